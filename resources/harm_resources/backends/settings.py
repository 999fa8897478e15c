"""The `backends` section of the config, and what a kind of backend declares about itself."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from pydantic import BaseModel, GetCoreSchemaHandler, ValidationError
from pydantic_core import InitErrorDetails, PydanticCustomError, PydanticKnownError, core_schema

from harm_resources.backends.base import STRICT, Backend, ModelRef, Price, Task
from harm_resources.backends.providers import PROVIDERS, address_variable
from harm_resources.errors import HarmError, InputError, nearest
from harm_resources.registry import Registry
from harm_resources.rows import digest

DEFAULT_BACKEND = "local"


class BackendSettings(BaseModel):
    """A kind of backend: a subclass's fields are its keys in the config, and only `create` must be written.

    An entry point of the group `harm_assets.backends` names the subclass, and the entry point's name is the
    `kind`. Settings are shown in Dagster's UI, so they hold the name of a key's variable and never the key.
    As an annotation, this class stands for whichever subclass `kind` names.
    """

    model_config = STRICT

    # For a million tokens, as in `{input: 2.5, output: 10}`. Reasoning counts as output, and cached input at the full
    # price.
    price: Price | None = None
    # One of the kinds below.
    kind: str

    # What it can be asked to do.
    tasks: ClassVar[tuple[Task, ...]] = ("complete",)
    # Whether a model is a name that a service knows, which canaries watch for changes. If not, it is a hub id or
    # a folder, is known by its weights, and is held in memory here or on Ray's workers, one model at a time.
    hosted: ClassVar[bool] = True
    # Whether calls cost money, and so are estimated and confirmed first.
    paid: ClassVar[bool] = True
    # Whether it loads LoRA adapters.
    adapters: ClassVar[bool] = False
    # Whether a model's chat template can be given variables. If not, a preset's are left out.
    takes_template_args: ClassVar[bool] = True
    # The values that a model's `quantization` may have. None leaves the check to the engine.
    quantizations: ClassVar[tuple[str, ...] | None] = ()
    # The distributions of which Ray's workers must have the driver's versions.
    libraries: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def create(self) -> Backend[Any]:
        """The engine. This module is imported to read a config, so import heavy libraries where they are used."""

    def dagster_kind(self) -> str:
        """The tag on its assets."""
        return self.kind

    def identity(self) -> str:
        """What stands for this backend in its models' identities. When it changes, every reply is asked for again.

        Any key that differs from its default counts. Override this to leave out those that cannot change a reply.
        """
        chosen = self.model_dump(mode="json", exclude_defaults=True, exclude={"kind", "price"})
        return f"{self.kind}/{digest(chosen)[:8]}" if chosen else self.kind

    def defers(self) -> bool:
        """Whether requests go into batches that a later run collects."""
        return False

    def default_context(self) -> int | None:
        """The `context_length` of models that set none."""
        return None

    def harness_model(self, model: ModelRef, *, seed: int, max_length: int | None) -> tuple[str, dict[str, Any]]:
        """The name of lm-evaluation-harness's model class for this backend, and arguments for it."""
        raise InputError(
            f"The harness cannot use a backend of the kind '{self.kind}'. "
            "Run it yourself and name its results in `lm_eval`, or use another backend."
        )

    def replica_gpus(self, most: int) -> int:
        """The GPUs that one copy of a model takes on Ray, where the largest node has `most`."""
        return min(1, most)

    def replica_batch(self) -> int:
        """The most requests that a copy on Ray is sent at once."""
        return 32

    def for_replica(self) -> Self:
        """These settings as a copy on Ray needs them."""
        return self

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler, /) -> core_schema.CoreSchema:
        if BaseModel not in cls.__bases__:
            return handler(source)
        # Declared as "any", a value is dumped by its own class and so keeps all its fields.
        return core_schema.no_info_before_validator_function(
            lambda keys: _validate_by_kind(keys), core_schema.any_schema()
        )


BACKENDS: Registry[type[BackendSettings]] = Registry(
    "kind of backend",
    "harm_assets.backends",
    {
        "vllm": "harm_resources.backends.vllm:VllmSettings",
        "transformers": "harm_resources.backends.transformers:TransformersSettings",
        "openai": "harm_resources.backends.openai:OpenAISettings",
        "ollama": "harm_resources.backends.ollama:OllamaSettings",
        "anthropic": "harm_resources.backends.anthropic:AnthropicSettings",
        "azure": "harm_resources.backends.azure:AzureSettings",
        "bedrock": "harm_resources.backends.bedrock:BedrockSettings",
        "vertex": "harm_resources.backends.vertex:VertexSettings",
    },
)


def settings_for(name: str, backends: Mapping[str, BackendSettings]) -> BackendSettings:
    """The named backend's settings. `local` and the providers exist without being configured."""
    if name in backends:
        return backends[name]
    if name == DEFAULT_BACKEND:
        return BackendSettings.model_validate({"kind": "transformers"})
    if name not in PROVIDERS:
        raise InputError(f"There is no backend '{name}'. {nearest(name, {*backends, DEFAULT_BACKEND, *PROVIDERS})}")
    try:
        return BackendSettings.model_validate(PROVIDERS[name]())
    except ValueError:
        # The address is not repeated, since it may hold a password.
        raise InputError(
            f"{address_variable(name)} must be an address such as http://127.0.0.1:8000, with no password and no query."
        ) from None


def _validate_by_kind(keys: Any) -> BackendSettings:
    if isinstance(keys, BackendSettings):
        return keys
    if not isinstance(keys, Mapping):
        raise PydanticKnownError("dict_type")
    if not isinstance(kind := keys.get("kind"), str):
        *others, last = BACKENDS.names()
        raise ValueError(f"set `kind` to {', '.join(others)} or {last}")
    try:
        settings_type = BACKENDS[kind]
    except HarmError as error:
        raise _invalid({"kind": str(error)}) from error
    if not (isinstance(settings_type, type) and issubclass(settings_type, BackendSettings)):
        raise _invalid({"kind": f"the entry point '{kind}' must name a subclass of BackendSettings"})
    # Only here is the class known, and with it the valid keys.
    valid = {field.alias or name for name, field in settings_type.model_fields.items()}
    if unknown := [str(key) for key in keys if key not in valid]:
        raise _invalid({key: f"unknown key. {nearest(key, valid)}" for key in unknown})
    return settings_type.model_validate(keys)


def _invalid(problems: Mapping[str, str]) -> ValidationError:
    details = [
        InitErrorDetails(type=PydanticCustomError("backend", "{text}", {"text": text}), loc=(key,), input=None)
        for key, text in problems.items()
    ]
    return ValidationError.from_exception_data("BackendSettings", details, hide_input=True)
