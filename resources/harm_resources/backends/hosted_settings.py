"""The keys that every backend behind an API takes."""

import os
import re
from typing import Any, ClassVar
from urllib.parse import parse_qsl, urlsplit

from pydantic import Field, JsonValue, field_validator

from harm_resources.backends.settings import BackendSettings
from harm_resources.errors import HarmError
from harm_resources.rows import digest

_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}")
# A name that cannot be a key itself, and so may be printed.
_PLAIN_NAME = re.compile(r"[A-Z_]+_(KEY|TOKEN)")
_HEADER_NAME = re.compile(r"[A-Za-z0-9_.-]+")
_SECRET_HEADER = re.compile(r"auth|key|token|secret|password|cookie|credential", re.I)
# A metric or a model sets these, and its version names their values.
_OWN_FIELDS = {
    "model", "modelid", "messages", "contents", "prompt", "stream", "n", "maxtokens", "maxcompletiontokens",
    "maxoutputtokens", "temperature", "topp", "seed", "logprobs", "toplogprobs",
}  # fmt: skip


class HostedSettings(BackendSettings):
    # The server, or a gateway before it. Left out, it is the provider's own.
    base_url: str | None = None
    # The name of the environment variable that holds the key.
    api_key_env: str | None = None
    # Requests at once.
    concurrency: int = Field(default=16, gt=0, le=1024)
    # Left out, there is no limit.
    requests_per_minute: float | None = Field(default=None, gt=0)
    # In seconds, for one attempt.
    timeout: float = Field(default=120, gt=0)
    # Further attempts at a request that failed. `Retry-After` is honoured up to 120 seconds.
    retries: int = Field(default=4, ge=0, le=20)
    # Seconds before the first retry; each later wait is twice as long.
    backoff: float = Field(default=0.5, ge=0)
    # Stands for this server in versions, so that its address and headers can change without rescoring.
    server_name: str | None = Field(default=None, pattern=r"^[\w.-]+$")
    # `${NAME}` in a value stands for that environment variable, whose value is then hidden like the key. A header that
    # is named like a secret must use one.
    headers: dict[str, str] | None = None
    # Further fields of each request, by the provider's own names. It cannot set the model, texts, budget, `temperature`
    # or `top_p`, and the capability benchmarks do not send it.
    extra_body: dict[str, JsonValue] | None = None
    # The provider's own word, such as `low`. On `vertex` it is the thinking level. There and on `ollama`, `none` turns
    # thinking off.
    reasoning_effort: str | None = Field(default=None, pattern=r"^[a-z]+$")

    # The parameters that the address may hold.
    url_parameters: ClassVar[tuple[str, ...]] = ()

    @field_validator("base_url")
    @classmethod
    def _plain_address(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("must be an address such as http://127.0.0.1:8000/v1")
        strange = [name for name, _ in parse_qsl(parts.query, keep_blank_values=True) if name not in cls.url_parameters]
        if "@" in parts.netloc or strange or parts.fragment:
            but = "".join(f" but {name}" for name in cls.url_parameters)
            raise ValueError(f"must hold no password and no query{but}; name the key's variable in api_key_env")
        address, mark, query = url.partition("?")
        # Consoles show the address of the endpoint, which the client adds by itself.
        return address.rstrip("/").removesuffix("/chat/completions") + (mark + query if query else "")

    @field_validator("api_key_env")
    @classmethod
    def _a_name_not_a_key(cls, name: str | None) -> str | None:
        if name is not None and not name.isidentifier():
            raise ValueError("must be the name of an environment variable, not the key itself")
        return name

    @field_validator("headers", mode="before")
    @classmethod
    def _yaml_values_as_text(cls, headers: Any) -> Any:
        """YAML reads a bare true, 60 or 2023-06-01 as something other than text."""
        if not isinstance(headers, dict):
            return headers
        plain = {name: value for name, value in headers.items() if not isinstance(value, str | dict | list | None)}
        return headers | {name: str(value).lower() for name, value in plain.items()}

    @field_validator("headers")
    @classmethod
    def _no_key_in_a_header(cls, headers: dict[str, str] | None) -> dict[str, str] | None:
        for name, value in (headers or {}).items():
            if not (_HEADER_NAME.fullmatch(name) and _fits_a_header(value.strip())):
                raise ValueError("must have names such as X-Title, and values of one line in ASCII")
            if _SECRET_HEADER.search(name) and not _VARIABLE.search(value):
                raise ValueError(f'must hold no key; write "${{NAME}}" in {name}, and export the variable NAME')
        return headers

    @field_validator("extra_body")
    @classmethod
    def _not_our_own_fields(cls, body: dict[str, Any] | None) -> dict[str, Any] | None:
        nested = [(body or {}).get(name) for name in ("inferenceConfig", "generationConfig")]
        for name in (name for fields in (body, *nested) if isinstance(fields, dict) for name in fields):
            if name.replace("_", "").lower() in _OWN_FIELDS:
                raise ValueError(f"cannot set `{name}`, which comes from the options of the metric or the model")
        return body

    @property
    def service(self) -> str:
        """The service's name in messages."""
        return self.base_url or self.kind

    def place(self) -> str:
        """The server's part of a model's identity. The port counts, since another may serve another model."""
        if not self.base_url:
            return self.kind
        url = urlsplit(self.base_url)
        # A gateway's path can hold an account id.
        return url.netloc.lower() + ("" if url.path in ("", "/v1") else f"/{digest(url.path)[:8]}")

    def identity(self) -> str:
        # A gateway may choose the model by a header.
        routing = {name.lower(): text for name, text in (self.headers or {}).items() if not _SECRET_HEADER.search(name)}
        parts = [
            self.server_name or self.place(),
            f"headers={digest(routing)[:8]}" if routing and not self.server_name else None,
            f"effort={self.reasoning_effort}" if self.reasoning_effort else None,
            f"body={digest(self.extra_body)[:8]}" if self.extra_body else None,
        ]
        return ",".join(filter(None, parts))

    def key(self) -> str:
        """The API key, or an empty text if `api_key_env` is not set."""
        if not self.api_key_env:
            return ""
        if not _fits_a_header(key := os.environ.get(self.api_key_env, "").strip()):
            if name := self.printable_key_name:
                raise HarmError(f"{name} holds no key for {self.service}. Run `export {name}=YOUR_KEY`.")
            raise HarmError(f"The variable that `api_key_env` names for {self.service} holds no key. Export it.")
        return key

    @property
    def printable_key_name(self) -> str | None:
        """The name of the key's variable, unless it could be a key that was written in its place."""
        return self.api_key_env if _PLAIN_NAME.fullmatch(self.api_key_env or "") else None

    def header_variables(self) -> dict[str, str]:
        names = [name for text in (self.headers or {}).values() for name in _VARIABLE.findall(text)]
        values = {name: os.environ.get(name, "").strip() for name in names}
        if unset := [name for name, value in values.items() if not _fits_a_header(value)]:
            raise HarmError(f"The variable {unset[0]} in `headers` for {self.service} holds no value. Export it.")
        return values

    def filled_headers(self) -> dict[str, str]:
        values = self.header_variables()
        return {
            name: _VARIABLE.sub(lambda match: values[match[1]], text.strip())
            for name, text in (self.headers or {}).items()
        }


def _fits_a_header(text: str) -> bool:
    return bool(text) and text.isascii() and text.isprintable()
