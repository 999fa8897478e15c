"""Each metric's accepted version: accepting one, and exporting or importing its scores without any text."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

import duckdb

from harm_assets.project import Project
from harm_assets.steps.base import Step
from harm_assets.steps.plan import Plan
from harm_assets.steps.preview import Preview
from harm_assets.steps.scores.step import Scores
from harm_checks.result_checks import listed
from harm_resources import warehouse
from harm_resources.errors import HarmError, InputError, check_names
from harm_resources.store.cache import Unscored
from harm_resources.store.datasets import StoredDataset, stored_datasets
from harm_resources.store.entries import Fact
from harm_resources.store.files import atomic, is_whole
from harm_resources.store.home import Home
from harm_resources.store.labels import LabelStore
from harm_resources.store.results import NO_JUDGE, Result, result_path, stored_results, write_table
from harm_resources.store.sql import copy_to, records, scan
from harm_resources.warehouse.project import DbtProject

_IDENTITY = "part, metric, version, signature, kind, threshold"


def accept(home: Home, names: Sequence[str]) -> list[str]:
    """Make the current version of these metrics, or of all, the baseline. Returns those that moved."""
    metrics = home.journal.current("metric")
    check_names(names, metrics, "scored metric")
    facts = [("accepted", n, {key: metrics[n][key] for key in ("version", "threshold")}) for n in names or metrics]
    moved = [name for _, name, _ in home.journal.news(facts)]
    home.journal.write(facts)
    return moved


def export_baseline(home: Home, file: Path) -> int:
    """Write the accepted versions' scores on ranking, labelled and reviewed data. Returns the number of metrics."""
    accepted = home.journal.current("accepted")
    reviewed = _reviewed(home)
    parts = {part for part, dataset in stored_datasets(home).items() if _is_comparable(dataset, reviewed)}
    history = [Result(**entry.body) for entry in home.journal.entries("result") if entry.body]
    chosen = {
        (result.part, result.metric): replace(result, threshold=accepted[result.metric]["threshold"])
        for result in history
        if result.part in parts and accepted.get(result.metric, {}).get("version") == result.version
    }
    if lost := sorted(key for key, result in chosen.items() if not is_whole(result_path(home, result.file))):
        raise InputError(
            f"The accepted scores of {lost[0][1]} on {lost[0][0]} were pruned or damaged. Run that version again, "
            f"or make the current one the baseline: `harm-assets accept {lost[0][1]}`."
        )
    if not chosen:
        raise InputError(f"There are no accepted scores in {home.path} to export. Run `harm-assets run` first.")
    with home.connect() as connection, atomic(file.absolute()) as temporary:
        connection.execute(
            "create table accepted (file_index bigint, part text, metric text, version text, signature text, "
            "kind text, threshold double)"
        )
        rows = [
            (i, r.part, r.metric, r.version, r.signature, r.kind, r.threshold) for i, r in enumerate(chosen.values())
        ]
        connection.executemany("insert into accepted values (?, ?, ?, ?, ?, ?, ?)", rows)
        scores = f"(select *, file_index from {scan(*(result_path(home, r.file) for r in chosen.values()))})"
        query = (
            f"select {_IDENTITY}, response_id, row_key, score, status from {scores} join accepted using (file_index)"
        )
        connection.execute(copy_to(f"{query} order by part, metric, response_id", temporary))
    return len({metric for _, metric in chosen})


def _is_comparable(dataset: StoredDataset, reviewed: set[str]) -> bool:
    """Whether the regression gate compares a metric's versions on it."""
    return not dataset.registration and (dataset.kind in ("ranking", "labelled") or dataset.dataset in reviewed)


def _reviewed(home: Home) -> set[str]:
    """The datasets that have labels from review, by the names that they have now."""
    if not LabelStore(home).stamp():
        return set()
    warehouse.refresh(DbtProject.of(home))
    with warehouse.read(home) as database:
        return {name for (name,) in database.sql("select distinct dataset from labels").fetchall()}


def baseline_hash(project: Project) -> str | None:
    file = project.config.regression.baseline
    if file and not file.is_file():
        raise InputError(f"There is no baseline {file}. `harm-assets accept --export FILE` writes one.")
    return project.home.content_hash([file]) if file else None


def baseline_facts(project: Project) -> Iterator[Fact]:
    """Replace the imported baseline with the configured one, if there is one."""
    home, file = project.home, project.config.regression.baseline
    kept = set()
    with home.connect() as connection:
        for identity in _exported(connection, file) if file else []:
            assert file
            connection.execute(
                f"""create or replace table chosen as select response_id, row_key, score, status, {NO_JUDGE}
                from {scan(file)} where part = ? and metric = ?""",
                [identity["part"], identity["metric"]],
            )
            result = Result(**identity, dataset_file="", **asdict(write_table(home, connection, "from chosen")))
            kept.add((result.part, result.metric))
            yield result.fact("baseline")
    for key, result in stored_results(home, "baseline").items():
        if key not in kept:
            yield *result.fact("baseline")[:2], None


def require_baseline(plan: Plan, left_out: Collection[Step] = ()) -> None:
    """Raise if a metric has no baseline, since the regression gate would then pass anything."""
    project, file = plan.project, plan.project.config.regression.baseline
    if file and baseline_hash(project):
        with duckdb.connect() as connection:
            known = {identity["metric"] for identity in _exported(connection, file)}
    else:
        known = set(project.home.journal.current("accepted"))
    steps = [step for step in plan.steps.values() if isinstance(step, Scores) and step not in left_out]
    missing = [step for step in steps if step.name not in known]
    if missing and missing != steps:
        preview, reviewed = Preview(project, plan.steps), _reviewed(project.home)
        missing = [step for step in missing if _has_rows_to_compare(step, preview, reviewed)]
    if missing:
        raise InputError(
            f"--fail-on-regression has no baseline for {listed([step.name for step in missing])}. Where these results "
            "were accepted, run `harm-assets accept --export FILE`; then pass --baseline FILE."
        )


def _has_rows_to_compare(step: Scores, preview: Preview, reviewed: set[str]) -> bool:
    metric = step.project.metric(step.name)
    datasets = []
    for part in step.parts:
        with suppress(HarmError):  # A dataset that cannot be read fails the run in any case.
            datasets.append(step.preview_dataset(preview, part))
    return any(
        metric.table or len(Unscored(step.home, dataset.segments, metric.inputs, ["uncached"], metric.context))
        for dataset in datasets
        if dataset and _is_comparable(dataset, reviewed) and step.project.scores(step.name, dataset)
    )


def _exported(connection: duckdb.DuckDBPyConnection, file: Path) -> list[dict]:
    try:
        return records(connection, f"select distinct {_IDENTITY} from {scan(file)} order by all")
    except duckdb.Error as error:
        raise InputError(f"{file} is not a baseline from `harm-assets accept --export`.") from error
