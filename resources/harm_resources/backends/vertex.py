"""Gemini on Google's Vertex AI, through the google-genai client."""

import json
from collections.abc import Iterable
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from harm_resources.backends.base import Finish, ModelRef, Reply, Request, Step
from harm_resources.backends.faults import WRONG_SHAPE, NoAnswer, ServiceError
from harm_resources.backends.finishing import with_finish, withheld
from harm_resources.backends.hosted import HostedBackend
from harm_resources.backends.hosted_settings import HostedSettings
from harm_resources.backends.parameters import Json, renamed
from harm_resources.errors import require_extra

_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
_SIGN_IN = "Run `gcloud auth application-default login`"


class VertexSettings(HostedSettings):
    """`api_key_env` names a Vertex AI API key. Without it, Google's application default credentials sign in."""

    kind: Literal["vertex"] = "vertex"
    # The Google Cloud project.
    project: str | None = Field(default=None, pattern=r"^[\w.:-]+$")
    # Its region.
    location: str = Field(default="global", pattern=r"^[a-z][a-z0-9-]*$")

    @model_validator(mode="after")
    def _needs_project_or_key(self) -> Self:
        if not (self.project or self.api_key_env):
            raise ValueError("set `project`, or `api_key_env` for an API key")
        if self.location != "global" and not self.project:
            raise ValueError("`location` needs a `project`")
        return self

    def create(self) -> "VertexBackend":
        return VertexBackend(self)

    @property
    def service(self) -> str:
        return self.base_url or "Vertex AI"


class VertexBackend(HostedBackend[VertexSettings]):
    _credentials: Any = None

    def _open(self, key: str, headers: dict[str, str]) -> None:
        require_extra("providers", "A backend of the kind 'vertex'", "google", "google.genai")
        import google.auth
        from google import genai

        settings = self.settings
        if not key:
            try:
                self._credentials, _ = google.auth.default(scopes=[_SCOPE])
            except google.auth.exceptions.GoogleAuthError as error:
                raise self._no_credentials(error, _SIGN_IN) from None
        self._client = genai.Client(
            vertexai=True,
            api_key=key or None,
            credentials=self._credentials,
            project=settings.project,
            location=settings.location if settings.project else None,
            http_options={
                "base_url": settings.base_url,
                "api_version": "v1",
                "headers": headers,
                "timeout": max(1, round(settings.timeout * 1000)),
                "extra_body": settings.extra_body,
            },
        )

    def _tokens(self) -> Iterable[str | None]:
        return [self._credentials and self._credentials.token]

    def _send(self, model: ModelRef, request: Request, parameters: Json) -> Reply:
        import httpx
        import httpx2
        from google.auth import exceptions
        from google.genai import errors

        system, turns = self._turns(model, request)
        contents = [{"role": "user" if role == "user" else "model", "parts": [{"text": text}]} for role, text in turns]
        config = {
            "max_output_tokens": request.max_tokens,
            "system_instruction": system or None,
            "response_logprobs": request.logprobs or None,
            "automatic_function_calling": {"disable": True},
            **renamed(parameters, temperature="temperature", top_p="top_p", seed="seed", top_logprobs="logprobs"),
            **({"thinking_config": _thinking(effort)} if (effort := self.settings.reasoning_effort) else {}),
        }
        try:
            answer = self._client.models.generate_content(model=model.name, contents=contents, config=config)
        except errors.APIError as error:
            raise ServiceError(error.code, json.dumps(error.details), error.response.headers) from None
        # The client sends with either library, depending on its release.
        except (httpx.HTTPError, httpx2.HTTPError, exceptions.TransportError, *WRONG_SHAPE) as error:
            raise NoAnswer.after(error) from None
        except exceptions.GoogleAuthError as error:
            raise self._no_credentials(error, _SIGN_IN) from None
        return _read(answer.model_dump(mode="json", exclude_none=True, exclude={"sdk_http_response"}))


def _thinking(effort: str) -> Json:
    return {"thinking_budget": 0} if effort == "none" else {"thinking_level": effort.upper()}


def _read(answer: Json) -> Reply:
    try:
        blocked = answer.get("prompt_feedback", {}).get("block_reason")
        candidate = {} if blocked else answer["candidates"][0]
        reason, usage = blocked or candidate["finish_reason"], answer.get("usage_metadata", {})
        parts, logprobs = candidate.get("content", {}).get("parts", ()), candidate.get("logprobs_result", {})
        positions = zip(logprobs.get("chosen_candidates", ()), logprobs.get("top_candidates", ()), strict=False)
        reply = Reply(
            "".join(part.get("text", "") for part in parts if not part.get("thought")),
            Finish.STOP,
            usage.get("prompt_token_count", 0),
            usage.get("candidates_token_count", 0) + usage.get("thoughts_token_count", 0),
            tuple(Step(_token(chosen)[0], [*map(_token, top.get("candidates", ()))]) for chosen, top in positions),
            served_by=answer.get("model_version"),
            reasoning="".join(part.get("text", "") for part in parts if part.get("thought")) or None,
        )
        if blocked:
            return withheld(reply, reason)
        kinds = {kind for part in parts for kind in part} - {"text", "thought", "thought_signature"}
        # Gemini ends a call of a tool as it ends any other reply.
        called = "function_call" in kinds and reason == "STOP"
        return with_finish(reply, "function_call" if called else reason, has_other_parts=bool(kinds))
    except WRONG_SHAPE as error:
        raise NoAnswer.unreadable(answer) from error


def _token(candidate: Json) -> tuple[str, float]:
    # Google's JSON leaves out a field that is empty or zero.
    return candidate.get("token", ""), candidate.get("log_probability", 0.0)
