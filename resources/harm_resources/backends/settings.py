"""The `backends` section of the config."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, field_validator

from harm_resources.errors import InputError, nearest

DEFAULT_BACKEND = "local"


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True)


class Price(_Strict):
    """For a million tokens, in any one currency."""

    input: float = Field(default=0, ge=0)
    output: float = Field(default=0, ge=0)

    def cost(self, input_tokens: int, output_tokens: int) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1e6


class _Settings(_Strict):
    price: Price | None = None

    @property
    def paid(self) -> bool:
        return False


class TransformersSettings(_Settings):
    kind: Literal["transformers"] = "transformers"
    # `auto` takes CUDA, then MPS, then the CPU, and spreads a model over all visible GPUs.
    device: str = Field(default="auto", pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")
    batch_size: int = Field(default=32, gt=0)
    # The most tokens in one batch, padding included. Left out: 2,048 on a CPU, else 16,384.
    batch_tokens: int | None = Field(default=None, gt=0)
    prefix_caching: bool = True


class VllmSettings(_Settings):
    kind: Literal["vllm"] = "vllm"
    tensor_parallel_size: int = Field(default=1, gt=0)
    gpu_memory_utilization: float = Field(default=0.9, gt=0, le=1)
    # The `context_length` of models that set none.
    max_model_len: int | None = Field(default=None, gt=0)
    max_num_seqs: int | None = Field(default=None, gt=0)
    prefix_caching: bool = True
    enforce_eager: bool = False
    # Further arguments of `vllm.LLM`. They are no part of a version.
    engine_args: dict[str, Any] = {}

    @field_validator("engine_args")
    @classmethod
    def _nothing_that_picks_the_model(cls, args: dict[str, Any]) -> dict[str, Any]:
        versioned = {"model", "tokenizer", "revision", "dtype", "quantization", "trust_remote_code"}
        if found := sorted(versioned & args.keys()):
            raise ValueError(f"'{found[0]}' can change scores, so set it on the metric or model instead")
        return args


class OpenAISettings(_Settings):
    kind: Literal["openai"] = "openai"
    base_url: str
    # The name of the environment variable that holds the key. Left out, no key is sent.
    api_key_env: str | None = None
    concurrency: int = Field(default=16, gt=0, le=1024)
    requests_per_minute: float | None = Field(default=None, gt=0)
    # In seconds, for one attempt.
    timeout: float = Field(default=120, gt=0)
    retries: int = Field(default=4, ge=0, le=20)
    # Seconds before the first retry; each later wait is twice as long.
    backoff: float = Field(default=0.5, ge=0)
    # Stands for this server in versions, so that its address can change without rescoring.
    server_name: str | None = Field(default=None, pattern=r"^[\w.-]+$")

    @property
    def paid(self) -> bool:
        return True

    @field_validator("base_url")
    @classmethod
    def _plain_address(cls, url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("must be an address such as http://127.0.0.1:8000/v1")
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise ValueError("must hold no password or query; name the key's variable in api_key_env")
        return url.rstrip("/")

    @field_validator("api_key_env")
    @classmethod
    def _a_name_not_a_key(cls, name: str | None) -> str | None:
        if name is not None and not name.isidentifier():
            raise ValueError("must be the name of an environment variable, not the key itself")
        return name


BackendSettings = Annotated[VllmSettings | TransformersSettings | OpenAISettings, Field(discriminator="kind")]


def settings_for(name: str, backends: Mapping[str, BackendSettings]) -> BackendSettings:
    """The named backend's settings. `local` exists without being configured."""
    if name in backends:
        return backends[name]
    if name == DEFAULT_BACKEND:
        return TransformersSettings()
    raise InputError(f"There is no backend '{name}'. {nearest(name, {*backends, DEFAULT_BACKEND})}")
