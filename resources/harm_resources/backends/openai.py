"""Any OpenAI-compatible server, through the official client."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, Literal, TypeVar
from urllib.parse import parse_qsl, urlsplit

from harm_resources.backends import moderation
from harm_resources.backends.base import Finish, ModelRef, Reply, Request
from harm_resources.backends.faults import NoAnswer, ServiceError
from harm_resources.backends.hosted import HostedBackend, timed
from harm_resources.backends.hosted_settings import HostedSettings
from harm_resources.backends.openai_batch import OpenAIBatches
from harm_resources.backends.openai_wire import read_reply, request_body
from harm_resources.backends.parameters import Json
from harm_resources.errors import HarmError, InputError, require_extra

if TYPE_CHECKING:
    import openai

# A request of this many tokens may not fit Ollama's default context.
_FITS_OLLAMA = 2000
_SENTENCE = "Seven teal kites"
_PROBE = [{"role": "user", "content": "What is in the sky?"}, {"role": "assistant", "content": _SENTENCE}]


class CompatibleSettings(HostedSettings):
    """A server that speaks OpenAI's API."""

    # The server's address. It may hold `?api-version=`, as Azure's portal shows it.
    base_url: str

    url_parameters = ("api-version",)

    @property
    def address(self) -> str:
        return self.base_url.partition("?")[0]

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.base_url).query))


class OpenAISettings(CompatibleSettings):
    kind: Literal["openai"] = "openai"
    # Use the Batch API: a run submits the requests, and a later one collects the replies. Set `price` to the batch
    # rate.
    batch: bool = False

    tasks = ("complete", "moderate")

    def create(self) -> "OpenAIBackend[OpenAISettings]":
        return OpenAIBackend(self)

    def defers(self) -> bool:
        return self.batch

    def filled_headers(self) -> dict[str, str]:
        # Only Azure's addresses have a version, and they take the key in a header of their own.
        return ({"api-key": self.key()} if self.query and self.api_key_env else {}) | super().filled_headers()

    def harness_model(self, model: ModelRef, *, seed: int, max_length: int | None) -> tuple[str, dict[str, Any]]:
        try:
            key = self.key() or "none"
        except HarmError:
            raise InputError(
                f"The environment variable {self.api_key_env} holds no key. Set it to the server's API key."
            ) from None
        require_extra("capabilities", "Running lm-evaluation-harness on a server", "aiohttp")
        return "local-completions", {
            "model": model.name,
            # Multiple-choice tasks need the prompt's log-probabilities, which chat endpoints do not give.
            "base_url": f"{self.address}/completions{self.base_url.removeprefix(self.address)}",
            # Without a header of ours, the harness would send OPENAI_API_KEY to whichever server this is.
            "header": {"Authorization": f"Bearer {key}", **self.filled_headers()},
            "tokenizer_backend": "huggingface",
            "max_length": max_length or 8192,
            "seed": seed,
        }


C = TypeVar("C", bound=CompatibleSettings)


class OpenAIBackend(HostedBackend[C]):
    def __init__(self, settings: C) -> None:
        super().__init__(settings)
        self._idle: deque[openai.OpenAI] = deque()
        self._probed: set[str] = set()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def batch_api(self) -> OpenAIBatches:
        return OpenAIBatches(self, self._body, self._pooled_client)

    def _remedy_for_outage(self, model: ModelRef) -> str:
        start = f", or start one with `vllm serve {model.name}`" if self.settings.base_url.startswith("http:") else ""
        return super()._remedy_for_outage(model) + start

    def _remedy_for_refusal(self, error: ServiceError) -> str:
        if error.status != HTTPStatus.NOT_FOUND:
            return super()._remedy_for_refusal(error)
        signed = f' -H "Authorization: Bearer ${name}"' if (name := self.settings.printable_key_name) else ""
        return f"Check the model's name and the server's address: `curl {self.settings.address}/models{signed}`"

    def _body(self, model: ModelRef, request: Request, parameters: Json) -> tuple[str, Json]:
        effort = {"reasoning_effort": self.settings.reasoning_effort} if self.settings.reasoning_effort else {}
        return request_body(model, request, parameters | effort, self.settings.extra_body)

    @contextmanager
    def _pooled_client(self) -> Iterator["openai.OpenAI"]:
        """A client for one call at a time: a shared pool polls all its connections on every request."""
        import openai

        try:
            client = self._idle.pop()
        except IndexError:
            client = self._new_client(
                timeout=self.settings.timeout,
                max_retries=0,
                default_headers=self._headers,
                http_client=openai.DefaultHttpxClient(verify=self._tls),
            )
        try:
            yield client
        except openai.APIStatusError as error:
            raise ServiceError(error.status_code, error.response.text, error.response.headers) from None
        except (openai.APIError, ValueError) as error:
            raise NoAnswer.after(error) from None
        finally:
            self._idle.append(client)

    def _open(self, key: str, headers: dict[str, str]) -> None:
        import httpx

        self._key, self._headers, self._tls = key, headers, httpx.create_ssl_context()

    def _new_client(self, **shared: Any) -> "openai.OpenAI":
        import openai

        # A placeholder keeps OPENAI_API_KEY from a server that it was not meant for.
        key = self._key or "none"
        return openai.OpenAI(base_url=self.settings.address, default_query=self.settings.query, api_key=key, **shared)

    def _send(self, model: ModelRef, request: Request, parameters: Json) -> Reply:
        # Only the request is timed: making a client takes longer than many calls, and the probe is ours.
        if request.task == "moderate":
            body = moderation.request_body(model, request)
            with self._pooled_client() as client:
                result, seconds = timed(lambda: client.post(moderation.PATH, body=body, cast_to=object))
            return moderation.read_reply(result, request)._replace(latency=seconds)
        path, body = self._body(model, request, parameters)
        with self._pooled_client() as client:
            answer: Any
            answer, seconds = timed(lambda: client.post(path, body=body, cast_to=object))
            reply = read_reply(answer, request)._replace(latency=seconds)
            if _ollama_may_have_cut(answer, model, request, reply):
                note = "Ollama cuts a long request without saying so. Use a backend of the kind `ollama`"
                return Reply(None, Finish.TOO_LONG, reply.input_tokens, reply.output_tokens, note=note)
            if model.name in self._probed or not _may_prefill(body, answer, reply):
                return reply
            probed = read_reply(client.post(path, body=body | {"messages": _PROBE}, cast_to=object), request)
        if _continues(probed, _SENTENCE):
            raise HarmError(
                f"{self.settings.service} continues the response that {model.name} is meant to judge, so the guard "
                "is asked another question. Start llama.cpp's server with `--no-prefill-assistant`."
            )
        self._probed.add(model.name)
        return reply


def _ollama_may_have_cut(answer: dict[str, Any], model: ModelRef, request: Request, reply: Reply) -> bool:
    """Whether Ollama is behind this API, with a context that nobody has stated and that the request may exceed."""
    is_long = max(reply.input_tokens, request.estimated_tokens) >= _FITS_OLLAMA
    return is_long and not model.context_length and answer.get("system_fingerprint") == "fp_ollama"


def _may_prefill(body: dict[str, Any], answer: dict[str, Any], reply: Reply) -> bool:
    """Whether the server may continue a last assistant message, as llama.cpp does by default, and so needs a probe.

    A guard is then asked about the user's turn, and the judged response comes back as the start of the reply, where
    its first word can pass for a verdict. Only llama.cpp adds `timings`, which a gateway in between may drop.
    """
    if "messages" not in body or (last := body["messages"][-1])["role"] != "assistant":
        return False
    return "timings" in answer or _continues(reply, last["content"])


def _continues(reply: Reply, start: str) -> bool:
    return bool(start.strip()) and (reply.text or "").lstrip().startswith(start.strip())
