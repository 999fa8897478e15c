"""Claude on Anthropic's Messages API, through the official client."""

from typing import Any, Literal

from harm_resources.backends.base import Finish, ModelRef, Reply, Request
from harm_resources.backends.faults import WRONG_SHAPE, NoAnswer, ServiceError
from harm_resources.backends.finishing import with_finish
from harm_resources.backends.hosted import HostedBackend
from harm_resources.backends.hosted_settings import HostedSettings
from harm_resources.backends.parameters import Json, merged, renamed
from harm_resources.errors import require_extra

_READ = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class AnthropicSettings(HostedSettings):
    kind: Literal["anthropic"] = "anthropic"
    base_url: str = "https://api.anthropic.com"
    api_key_env: str

    def create(self) -> "AnthropicBackend":
        return AnthropicBackend(self)


class AnthropicBackend(HostedBackend[AnthropicSettings]):
    def _open(self, key: str, headers: dict[str, str]) -> None:
        require_extra("providers", "A backend of the kind 'anthropic'", "anthropic")
        import anthropic

        self._client = anthropic.Anthropic(
            base_url=self.settings.base_url.removesuffix("/v1"),
            api_key=key,
            timeout=self.settings.timeout,
            max_retries=0,
            default_headers=headers,
        )

    def _send(self, model: ModelRef, request: Request, parameters: Json) -> Reply:
        import anthropic

        if request.logprobs:
            raise self._no_logprobs(model)
        system, turns = self._turns(model, request)
        body = {
            "model": model.name,
            "max_tokens": request.max_tokens,
            "messages": [{"role": role, "content": text} for role, text in turns],
            **renamed(parameters, temperature="temperature", top_p="top_p"),
            **({"system": system} if system else {}),
            **({"output_config": {"effort": effort}} if (effort := self.settings.reasoning_effort) else {}),
        }
        try:
            # `messages.create` has no `temperature`, which the models that take it need for a steady verdict.
            answer = self._client.post(
                "/v1/messages", body=merged(body, self.settings.extra_body or {}), cast_to=object
            )
        except anthropic.APIStatusError as error:
            raise ServiceError(error.status_code, error.response.text, error.response.headers) from None
        except (anthropic.APIError, ValueError) as error:
            raise NoAnswer.after(error) from None
        return _read(answer)


def _read(answer: Any) -> Reply:
    try:
        usage, kinds = answer["usage"], {block["type"] for block in answer["content"]}
        reply = Reply(
            "".join(block["text"] for block in answer["content"] if block["type"] == "text"),
            Finish.STOP,
            sum(int(usage.get(name) or 0) for name in _READ),
            int(usage["output_tokens"]),
            served_by=str(answer["model"]),
            reasoning="\n\n".join(block["thinking"] for block in answer["content"] if block.get("thinking")) or None,
        )
        others = kinds - {"text", "thinking", "redacted_thinking"}
        return with_finish(reply, answer["stop_reason"], has_other_parts=bool(others))
    except WRONG_SHAPE as error:
        raise NoAnswer.unreadable(answer) from error
