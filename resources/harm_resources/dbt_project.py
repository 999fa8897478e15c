"""Running the dbt project in this process, with its target and logs in the home."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

from harm_resources.errors import HarmError
from harm_resources.files import atomic
from harm_resources.home import Home, duckdb_settings

# Parsed projects by version, so that one process never parses twice.
_parsed: dict[str, Any] = {}


class DbtProject:
    def __init__(self, folder: Path, home: Home) -> None:
        self.folder, self.home = folder, home
        self.staging = home.path / "warehouse" / "staging" / "harm.duckdb"
        self._target = home.path / "dbt"

    @cached_property
    def version(self) -> str:
        files = [*self.folder.glob("*_project.yml"), *self.folder.glob("m*/**/*.*")]
        return self.home.content_hash(sorted(files))

    def manifest(self) -> Path:
        """The parsed project, parsed again only when its files have changed."""
        path = self._target / f"manifest-{self.version}.json"
        if not path.exists():
            with self.home.lock("dbt"):
                parsed = self._parse()
                for stale in self._target.glob("manifest-*.json"):
                    stale.unlink()
                with atomic(path) as temporary:
                    parsed.write(str(temporary))
        return path

    def _parse(self) -> Any:
        if self.version not in _parsed:
            _parsed[self.version] = self.invoke("parse")
        return _parsed[self.version]

    def run(self) -> dict[str, float]:
        """Build every model in the staging database, and return the seconds that each took."""
        with self.home.lock("dbt"):
            self._parse()
            return {result.node.name: result.execution_time for result in self.invoke("run", "--fail-fast")}

    def invoke(self, *arguments: str) -> Any:
        settings = duckdb_settings()
        os.environ.update(
            HARM_DBT_DATABASE=str(self.staging),
            HARM_DBT_MEMORY=str(settings["memory_limit"]),
            HARM_DBT_THREADS=str(settings["threads"]),
        )
        from dbt.adapters.duckdb.connections import DuckDBConnectionManager
        from dbt.cli.main import dbtRunner

        options = {
            "project-dir": self.folder,
            "profiles-dir": self.folder,
            "target": "home",
            "target-path": self._target,
            "log-path": self._target,
            "log-level": "none",
            "log-level-file": "warn",
        }
        flags = ["--no-send-anonymous-usage-stats", "--no-write-json", "--no-version-check"]
        try:
            outcome = dbtRunner(manifest=_parsed.get(self.version)).invoke(
                [*arguments, *flags, *(f"--{name}={value}" for name, value in options.items())]
            )
        finally:
            DuckDBConnectionManager.close_all_connections()
        if not outcome.success:
            failures = [r.message for r in outcome.result or () if r.status in ("error", "fail")]
            raise HarmError(f"dbt {arguments[0]} failed: {outcome.exception or ' '.join(failures)}")
        return outcome.result
