"""Dagster resources: thin wrappers around the home and the model backends."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, Self

import dagster as dg

from harm_resources.backends.settings import BackendSettings
from harm_resources.store import run_locks
from harm_resources.store.home import Home


class StoreResource(dg.ConfigurableResource):
    """The home: Parquet files that are the record, and the DuckDB database derived from them."""

    home: str

    def open(self) -> Home:
        return Home(Path(self.home))

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Self]:
        # A sensor's tick is no run.
        with run_locks.holding(self.open(), context.run.run_id) if context.run else nullcontext():
            yield self


class BackendResource(dg.ConfigurableResource):
    """A model backend. `options` are its keys in the config, `kind` included, and never hold an API key."""

    options: dict[str, Any]

    def settings(self) -> BackendSettings:
        return BackendSettings.model_validate(self.options)


def backend_resource(settings: BackendSettings) -> BackendResource:
    """The resource for these settings. Keys that were left unset are not shown in Dagster's UI."""
    empty = {
        name for name, field in type(settings).model_fields.items() if field.default is getattr(settings, name) is None
    }
    options = settings.model_dump(mode="json", by_alias=True, exclude=empty)
    return BackendResource(options=options)
