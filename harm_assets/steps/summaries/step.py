"""The step that tells the journal what the config now says, and publishes the database."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Self

from harm_assets.project import Project
from harm_assets.steps.base import Asset, Check, Outcome, RunContext, Step, StepState
from harm_assets.steps.broken import broken_datasets, broken_facts
from harm_assets.steps.summaries.baselines import baseline_facts, baseline_hash
from harm_assets.steps.summaries.checks import TableChecks
from harm_assets.steps.summaries.config_facts import config_facts
from harm_assets.steps.summaries.headlines import HEADLINES, TABLES, headlines
from harm_assets.steps.summaries.runs import run_figures
from harm_resources import warehouse
from harm_resources.errors import as_harm_error
from harm_resources.rows import digest
from harm_resources.store.damage import damaged_files
from harm_resources.store.datasets import stored_datasets
from harm_resources.store.entries import Body, Fact
from harm_resources.store.failures import CONFIG, failures, registered_dataset
from harm_resources.store.labels import labels_path
from harm_resources.warehouse.compiler import YOURS

# Steps lead to one table each in the graph, and whatever else reads their source follows that table.
_TABLE_OF = {"rows": "responses", "fresh_scores": "scores", "capabilities": "capabilities"}
_BY_RUN = "run_rates"


class Summaries(Step):
    """Its assets are reported only once the database is published, so they agree with each other."""

    key = "summaries"
    blocks = reruns_after_deps = True
    versioned = False
    needs = ()

    def __init__(self, project: Project, earlier: Sequence[Step]) -> None:
        super().__init__(project, self.key, [step.key for step in earlier if step.dbt_source])
        self._earlier = earlier
        self._checks = TableChecks(project).by_table()

    def files(self) -> list[Path]:
        config = self.project.config
        policies = (policy.file for policy in config.policies.values())
        paths = (config.regression.baseline, config.dbt.models, labels_path(self.home), *policies)
        return [path for path in paths if path]

    def state(self) -> StepState:
        news = self.home.journal.news(self._facts())
        held = not news and warehouse.is_published(self.project.dbt) and not damaged_files(self.home)
        return StepState(digest(warehouse.stamp(self.project.dbt), news), held)

    def assets(self) -> list[Asset]:
        return [asset for asset in self._tables() if asset.key != _BY_RUN]

    def assets_by_run(self) -> list[Asset]:
        description = (
            "Each run's harm rate, a partition for each. See [whether a model got worse]"
            "(/assets/run_regressions?view=checks)."
        )
        return [a._replace(description=description, columns=()) for a in self._tables() if a.key == _BY_RUN]

    def _tables(self) -> list[Asset]:
        """The published tables. dbt's other models show only as the edges between them."""
        models = {model.name: model for model in self.project.dbt.models()}
        shown = self._shown_tables()
        # A run cannot wait for an asset that Dagster does not start.
        started = set(shown) - {_BY_RUN}

        @cache
        def inputs(name: str) -> frozenset[str]:
            sources = (_TABLE_OF[source] for source in models[name].sources if source in _TABLE_OF)
            return frozenset(sources).union(*({dep} if dep in started else inputs(dep) for dep in models[name].deps))

        def deps(table: str) -> list[str]:
            steps = [step.key for step in self._earlier if _TABLE_OF.get(step.dbt_source or "") == table]
            return [*steps, *sorted(inputs(table).intersection(started) - {table})]

        return [
            Asset(
                model.name,
                deps(model.name),
                model.group,
                model.description or "One of your own dbt models.",
                ("dbt", "duckdb"),
                {name: Check(description) for name, (description, _) in self._checks.get(model.name, {}).items()},
                # The UI puts columns above results, so the tables that it shows go without theirs.
                [] if model.name in TABLES else [(c.name, c.type or "", c.description) for c in model.columns],
            )
            for model in map(models.__getitem__, shown)
        ]

    def _shown_tables(self) -> list[str]:
        """A table that has ever had rows stays, so that the graph does not change with every run."""
        published = [model for model in self.project.dbt.models() if model.is_published]
        if not self.project.flags.hide_empty_tables:
            return [model.name for model in published]
        required = {*self._main_tables(), *self._filled_tables()}
        return [model.name for model in published if model.name in required or model.group == YOURS]

    def _main_tables(self) -> set[str]:
        """Those that order the run, and those with checks or headlines that have rows, or before any build may have."""
        filled = self._filled_tables()
        return {
            "judge_changes",
            *(_TABLE_OF[step.dbt_source] for step in self._earlier if step.dbt_source),
            *(name for name in ("gate", "sign_off", "toxicity") if self._checks[name]),
            *(name for name in (*HEADLINES, "judge_fitness", "run_regressions") if name in filled or not filled),
        }

    def due(self, *, brief: bool = False) -> list[Asset]:
        """Recording every table in Dagster takes longer than building them all."""
        of_a_scan = {"responses", "scores", "harm_rates", "run_regressions"}
        of_a_scan |= {"gate"} if self._checks["gate"] else set()
        chosen = self._main_tables() if self.project.owns_home else of_a_scan
        # A check of some datasets must not clear the alarm about another. The sensor checks them all.
        answered = {d.dataset for d in stored_datasets(self.home).values() if d.kind in ("answers", "labelled")}
        if not answered.issubset(self.project.selection.datasets):
            chosen.discard("run_regressions")
        return [asset for asset in self.assets() if not brief or asset.key in chosen]

    def _filled_tables(self) -> list[str]:
        return list((self.home.journal.get("tables", "filled") or {}).get("names", ()))

    def has_unreported_materialization(self) -> bool:
        return self.home.journal.get("shown", self.key) != self._reported()

    def _reported(self) -> Body:
        return {"stamp": warehouse.published_stamp(self.home), "tables": self._shown_tables()}

    @classmethod
    def perform(cls, steps: Sequence[Self], run: RunContext) -> Iterator[Outcome]:
        [step] = steps
        try:
            outcomes = list(step._published(step._publish(), run))
        except Exception as cause:
            yield Outcome(step.key, error=as_harm_error(cause))
        else:
            if {outcome.key for outcome in outcomes}.issuperset(step._shown_tables()):
                step.home.journal.put("shown", step.key, step._reported())
            yield from outcomes

    def _publish(self) -> dict[str, float]:
        project, journal = self.project, self.home.journal
        held = (journal.get("settings", "project") or {}).get("baseline_file")
        imported = not project.owns_home or held == baseline_hash(project)
        journal.write([*self._facts(), *(() if imported else baseline_facts(project)), ("failure", self.key, None)])
        return warehouse.publish(project.dbt)

    def _published(self, seconds: dict[str, float], run: RunContext) -> Iterator[Outcome]:
        with warehouse.read(self.home) as database:
            sizes = dict(database.execute("select table_name, estimated_size from duckdb_tables()").fetchall())
            broken = broken_datasets(self.project)
            published = (model.name for model in self.project.dbt.models() if model.is_published)
            # Dagster wants each asset after those that it follows.
            for name in dict.fromkeys([*_TABLE_OF.values(), *published]):
                if run.wanted is not None and name not in run.wanted:
                    continue
                if name == _BY_RUN:
                    yield Outcome(name, runs=run_figures(database, self.project.selection.datasets))
                else:
                    shown = {"dagster/row_count": sizes[name], **headlines(database, name, broken)}
                    checks = {check: judge(database) for check, (_, judge) in self._checks.get(name, {}).items()}
                    yield Outcome(name, {**shown, "seconds": seconds.get(name, 0.0)}, checks)
        filled = {*self._filled_tables(), *(name for name, rows in sizes.items() if rows)}
        self.home.journal.put("tables", "filled", {"names": sorted(filled)})

    def _facts(self) -> list[Fact]:
        """A failure goes when the config stops naming what failed, and the config's own once it loads."""
        named = {step.key for step in self._earlier}
        recorded = failures(self.home) if self.project.selection.is_whole else {}
        gone = [key for key in recorded if "/" in key and key not in named and not registered_dataset(key)]
        gone += [CONFIG] if self.project.owns_home else []
        cleared: list[Fact] = [("failure", key, None) for key in gone]
        return [*config_facts(self.project), *cleared, *broken_facts(self.project, gone)]
