"""dbt's models in a DuckDB session in memory, so that figures are updated after each label without a run."""

from contextlib import ExitStack

import pyarrow as pa

from harm_resources.store.home import Home
from harm_resources.store.policies import HARM
from harm_resources.warehouse.project import DbtProject
from harm_resources.warehouse.replay import build
from harm_resources.warehouse.sources import load_sources, store_source


class LiveModels(ExitStack):
    """Builds models on demand from the home's files, for one policy. It never opens `harm.duckdb`."""

    def __init__(self, home: Home, policy: str = HARM) -> None:
        super().__init__()
        project = DbtProject(home)
        project.prepare()
        self._models = {model.name: model for model in project.models()}
        self._built: set[str] = set()
        self.connection = self.enter_context(home.connect())
        self.connection.execute("attach ':memory:' as sources; attach ':memory:' as harm; use harm")
        self.connection.execute("create schema staging; set variable harm_reviewing = ?", [policy])
        load_sources(home, self.connection)

    def ensure_built(self, *names: str) -> None:
        """Build these models, and whatever they read, unless they are current."""
        for model in (self._models[name] for name in names):
            if model.name not in self._built:
                self.ensure_built(*model.deps)
                build(self.connection, model)
                self._built.add(model.name)

    def replace(self, source: str, rows: pa.Table, *, keep: tuple[str, ...] = ()) -> None:
        """Give a source new rows. Models that read it are built again when next needed, but for those to `keep`."""
        store_source(self.connection, source, rows)
        stale: set[str] = set()
        for model in self._models.values():
            if model.name not in keep and (source in model.sources or stale.intersection(model.deps)):
                stale.add(model.name)
        self._built -= stale
