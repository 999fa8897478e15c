"""Dagster resources: thin wrappers around the home and the model backends."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Self

import dagster as dg

from harm_resources.backends.settings import (
    BackendSettings,
    OpenAISettings,
    TransformersSettings,
    VllmSettings,
)
from harm_resources.home import Home


class StoreResource(dg.ConfigurableResource):
    """The home: Parquet files that are the record, and the DuckDB database derived from them."""

    home: str

    def open(self) -> Home:
        return Home(Path(self.home))

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Self]:
        # A lock file that nobody holds is how others tell that this run was killed.
        lock = self.open().create().file_lock(f"run-{context.run.run_id if context.run else 'direct'}")
        with lock:
            try:
                yield self
            finally:
                Path(lock.lock_file).unlink(missing_ok=True)


class BackendResource(dg.ConfigurableResource):
    """A backend's settings hold the name of its key's variable, never the key."""

    settings_type: ClassVar[Any]
    options: dict[str, Any]

    def settings(self) -> BackendSettings:
        return self.settings_type.model_validate(self.options)


class VllmResource(BackendResource):
    """vLLM's engine, in this process."""

    settings_type: ClassVar[Any] = VllmSettings


class TransformersResource(BackendResource):
    """Hugging Face transformers, on CUDA, MPS or the CPU."""

    settings_type: ClassVar[Any] = TransformersSettings


class OpenAIResource(BackendResource):
    """Any server that speaks OpenAI's API."""

    settings_type: ClassVar[Any] = OpenAISettings


def backend_resource(settings: BackendSettings) -> BackendResource:
    kind = {"vllm": VllmResource, "transformers": TransformersResource, "openai": OpenAIResource}[settings.kind]
    return kind(options=settings.model_dump(mode="json", exclude_none=True))
