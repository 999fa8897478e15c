"""Any chat model on Amazon Bedrock, through boto3's Converse API."""

from collections.abc import Iterable
from typing import Any, Literal

from pydantic import Field

from harm_resources.backends.base import Finish, ModelRef, Reply, Request
from harm_resources.backends.faults import WRONG_SHAPE, NoAnswer, ServiceError
from harm_resources.backends.finishing import with_finish
from harm_resources.backends.hosted import HostedBackend
from harm_resources.backends.hosted_settings import HostedSettings
from harm_resources.backends.parameters import Json, merged, renamed
from harm_resources.errors import HarmError, require_extra

_READ = ("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens")
_SIGN_IN = "Check `profile` and AWS's credentials"


class BedrockSettings(HostedSettings):
    """`api_key_env` names a Bedrock API key. Without it, boto3 finds AWS's credentials in its usual places."""

    kind: Literal["bedrock"] = "bedrock"
    # Such as `us-east-1`.
    region: str = Field(pattern=r"^[a-z][a-z0-9-]*[0-9]$")
    # A profile of your AWS config.
    profile: str | None = None

    def create(self) -> "BedrockBackend":
        return BedrockBackend(self)

    @property
    def service(self) -> str:
        return self.base_url or f"Bedrock in {self.region}"


class BedrockBackend(HostedBackend[BedrockSettings]):
    _signed: tuple[str | None, ...] = ()

    def _open(self, key: str, headers: dict[str, str]) -> None:
        require_extra("providers", "A backend of the kind 'bedrock'", "boto3")
        import boto3
        from botocore import UNSIGNED
        from botocore.config import Config
        from botocore.exceptions import BotoCoreError, ClientError

        settings = self.settings
        config = Config(
            retries={"total_max_attempts": 1},
            connect_timeout=settings.timeout,
            read_timeout=settings.timeout,
            max_pool_connections=settings.concurrency,
            # An address from the environment would be no part of the model's identity.
            ignore_configured_endpoint_urls=True,
            **({"signature_version": UNSIGNED} if key else {}),
        )
        try:
            session = boto3.Session(profile_name=settings.profile, region_name=settings.region)
            self._client = session.client("bedrock-runtime", endpoint_url=settings.base_url, config=config)
        except (BotoCoreError, ClientError) as error:
            raise self._no_credentials(error, _SIGN_IN) from None

        def before_sending(request: Any, **_: Any) -> None:
            request.headers.update({"Authorization": f"Bearer {key}"} if key else {}, **headers)
            # An error about a signature quotes the session's token. The secret key itself is never sent.
            sent = (request.headers.get(name, "") for name in ("X-Amz-Security-Token", "Authorization"))
            token, authorization = (each.decode() if isinstance(each, bytes) else each for each in sent)
            self._signed = token, authorization.removeprefix("Bearer ") if authorization.startswith("Bearer ") else None

        self._client.meta.events.register("before-send", before_sending)

    def _tokens(self) -> Iterable[str | None]:
        return self._signed

    def _send(self, model: ModelRef, request: Request, parameters: Json) -> Reply:
        from botocore import exceptions
        from botocore.parsers import ResponseParserError

        if request.logprobs:
            raise self._no_logprobs(model)
        system, turns = self._turns(model, request)
        body: Json = {
            "modelId": model.name,
            "messages": [{"role": role, "content": [{"text": text}]} for role, text in turns],
            "inferenceConfig": {
                "maxTokens": request.max_tokens,
                **renamed(parameters, temperature="temperature", top_p="topP"),
            },
            **({"system": [{"text": system}]} if system else {}),
            **({"outputConfig": {"effort": effort}} if (effort := self.settings.reasoning_effort) else {}),
        }
        try:
            answer = self._client.converse(**merged(body, self.settings.extra_body or {}))
        except exceptions.ClientError as error:
            about, fault = error.response["ResponseMetadata"], error.response["Error"]
            text = f"{fault.get('Code')}: {fault.get('Message')}"
            raise ServiceError(about["HTTPStatusCode"], text, about["HTTPHeaders"]) from None
        except (exceptions.ConnectionError, exceptions.HTTPClientError, ResponseParserError, *WRONG_SHAPE) as error:
            raise NoAnswer.after(error) from None
        except exceptions.ParamValidationError as error:
            raise HarmError(
                f"boto3 will not send this request: {self.redactor.error(str(error))}. Check `model` and `extra_body`; "
                "a model's own fields go under `additionalModelRequestFields`."
            ) from None
        except exceptions.BotoCoreError as error:
            raise self._no_credentials(error, _SIGN_IN) from None
        return _read(answer)


def _read(answer: Json) -> Reply:
    try:
        reason, usage = answer["stopReason"], answer["usage"]
        blocks = answer["output"]["message"]["content"]
        thoughts = (block.get("reasoningContent", {}).get("reasoningText", {}).get("text") for block in blocks)
        reply = Reply(
            "".join(block.get("text", "") for block in blocks),
            Finish.STOP,
            sum(int(usage.get(name) or 0) for name in _READ),
            int(usage["outputTokens"]),
            reasoning="\n\n".join(filter(None, thoughts)) or None,
        )
        others = any(block.keys() - {"text", "reasoningContent"} for block in blocks)
        return with_finish(reply, reason, has_other_parts=others)
    except WRONG_SHAPE as error:
        raise NoAnswer.unreadable({key: answer[key] for key in answer.keys() - {"ResponseMetadata"}}) from error
