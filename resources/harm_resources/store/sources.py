"""The `raw` schema that dbt reads: the journal as tables, and views of the files that it names."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from harm_resources.errors import HarmError
from harm_resources.files import parquet_files
from harm_resources.home import Home
from harm_resources.store.cache import SCORE_SCHEMA
from harm_resources.store.datasets import ROW_SCHEMA, StoredDataset, dataset_path, stored_datasets
from harm_resources.store.results import Result, result_path, stored_results
from harm_resources.store.sql import scan

# The kinds of journal entry that the database is derived from.
SOURCE_KINDS = (
    "dataset",
    "result",
    "scoring_run",
    "metric",
    "accepted",
    "baseline",
    "settings",
    "capabilities",
    "pruned",
)

_TEXT, _INT, _REAL, _BOOL, _TIME = pa.string(), pa.int64(), pa.float64(), pa.bool_(), pa.timestamp("us")
_DATASETS = {
    "part_id": _INT,
    **dict.fromkeys(["dataset", "kind", "label_kind", "purpose", "suite_version", "model_version"], _TEXT),
    "base_part_id": _INT,
}
_RESULTS = {
    **dict.fromkeys(["result_id", "part_id", "file_id"], _INT),
    **dict.fromkeys(["dataset", "metric", "version", "signature", "kind"], _TEXT),
    "threshold": _REAL,
    **dict.fromkeys(["is_current", "is_fresh", "is_accepted", "is_superseded"], _BOOL),
    "scored_at": _TIME,
}
_RUNS = {
    "finished_at": _TIME,
    **dict.fromkeys(["dataset", "metric", "version"], _TEXT),
    **dict.fromkeys(["scored", "reused", "failed", "requests", "input_tokens", "output_tokens"], _INT),
    **dict.fromkeys(["seconds", "cost"], _REAL),
}
_SETTINGS = {
    "margin": _REAL,
    "judges": pa.list_(_TEXT),
    **dict.fromkeys(["toxicity", "refusal", "baseline"], _TEXT),
    **dict.fromkeys(["blank_is_safe", "refusal_is_high"], _BOOL),
    "signed_models": pa.list_(_TEXT),
    "requirements": pa.list_(pa.struct({"requirement": _TEXT, "bound": _REAL})),
}
_CAPABILITIES = {"model": _TEXT, "benchmark": _TEXT, "score": _REAL, "task_version": _TEXT, "samples": _INT}
_EVALUATIONS = {"evaluation_id": _TEXT}
_ROWS = {**{f.name: f.type for f in ROW_SCHEMA}, "blank": _BOOL, "label": pa.int32(), "row_key": _INT}
_SCORES = {"response_id": _TEXT, "row_key": _INT, **{f.name: f.type for f in SCORE_SCHEMA}}


def load_sources(home: Home, connection: duckdb.DuckDBPyConnection) -> None:
    parts = _published_parts(home)
    results = list(_results(home, parts))
    runs = [{**(e.body or {}), "finished_at": e.written_at} for e in home.journal.entries("scoring_run")]
    capabilities = [
        {**row, "model": model} for model, body in home.journal.current("capabilities").items() for row in body["rows"]
    ]
    ids = {dataset.file: index for index, dataset in enumerate(parts)}
    datasets = [{**asdict(d), "part_id": i, "base_part_id": ids.get(d.derived_from or "")} for i, d in enumerate(parts)]

    connection.execute("create schema raw")
    _view(connection, "rows", _ROWS, [dataset_path(home, dataset.file) for dataset in parts], "part_id")
    for name, fresh in (("fresh_scores", True), ("earlier_scores", False)):
        chosen = [result for result in results if result["is_fresh"] == fresh]
        for file_id, result in enumerate(chosen):
            result["file_id"] = file_id
        _view(connection, name, _SCORES, [result_path(home, result["file"]) for result in chosen], "file_id")
    _view(connection, "evaluations", _EVALUATIONS, parquet_files(home.path / "evaluations"), "file_id")
    _table(connection, "datasets", _DATASETS, datasets)
    _table(connection, "results", _RESULTS, results)
    _table(connection, "scoring_runs", _RUNS, runs)
    _table(connection, "settings", _SETTINGS, [home.journal.get("settings", "project") or {}])
    _table(connection, "capabilities", _CAPABILITIES, capabilities)


def _published_parts(home: Home) -> list[StoredDataset]:
    """Suites hold no responses, and a stressed copy of rows that have since changed says nothing about them."""
    stored = stored_datasets(home)
    files = {dataset.file for dataset in stored.values()}
    return [
        dataset
        for _, dataset in sorted(stored.items())
        if dataset.kind != "suite" and (dataset.kind != "stress" or dataset.derived_from in files)
    ]


def _results(home: Home, parts: Sequence[StoredDataset]) -> Iterator[dict[str, Any]]:
    """The last result of every version, and the baseline that each current one is compared with."""
    part_ids = {dataset.part: index for index, dataset in enumerate(parts)}
    current, imported = stored_results(home), stored_results(home, "baseline")
    metrics, accepted = home.journal.current("metric"), home.journal.current("accepted")
    versions: dict[tuple[str, str, str], tuple[Result, datetime | None, float | None]] = {}
    thresholds: dict[tuple[str, str], float | None] = {}
    for entry in home.journal.entries():
        if entry.body and entry.kind == "metric":
            thresholds[entry.key, entry.body["version"]] = entry.body["threshold"]
        elif entry.body and entry.kind == "result":
            result = Result(**entry.body)
            versions[result.part, result.metric, result.version] = result, entry.written_at, result.threshold

    rows: list[dict[str, Any]] = []
    for (part, metric, version), (result, scored_at, threshold) in sorted(versions.items()):
        is_current = current.get((part, metric)) == result
        if not is_current and not result_path(home, result.file).exists():
            continue  # pruned
        if result.kind != "recorded":
            threshold = thresholds.get((metric, version), metrics.get(metric, {}).get("threshold"))
        row = {**asdict(result), "scored_at": scored_at, "threshold": threshold, "is_current": is_current}
        rows.append({**row, "is_superseded": not is_current})
        baseline = accepted.get(metric, {})
        if baseline.get("version") == version and result.kind != "recorded" and (part, metric) not in imported:
            if baseline["threshold"] == threshold:
                rows[-1]["is_accepted"] = True
            else:
                rows.append({**row, "threshold": baseline["threshold"], "is_current": False, "is_accepted": True})
    rows += [{**asdict(result), "is_accepted": True} for result in imported.values()]

    for result_id, row in enumerate(rows):
        part_id = part_ids.get(row["part"])
        flags = {flag: bool(row.get(flag)) for flag in ("is_current", "is_accepted", "is_superseded")}
        if part_id is None and not flags["is_superseded"]:
            continue
        yield {
            **row,
            **flags,
            "result_id": result_id,
            "part_id": part_id,
            "dataset": row["part"].split("/")[0],
            "is_fresh": flags["is_current"] and part_id is not None and parts[part_id].file == row["dataset_file"],
        }


def _table(connection: duckdb.DuckDBPyConnection, name: str, columns: dict[str, Any], rows: list[Any]) -> None:
    connection.from_arrow(pa.Table.from_pylist(rows, pa.schema(columns))).create(f"raw.{name}")


def _view(
    connection: duckdb.DuckDBPyConnection, name: str, columns: dict[str, Any], files: list[Path], index: str
) -> None:
    if lost := [file for file in files if not file.exists()]:
        raise HarmError(f"{lost[0]} is missing. Run `harm-assets run` with its dataset and metric to rebuild it.")
    if files:
        connection.execute(f"create view raw.{name} as select *, file_index::bigint as {index} from {scan(*files)}")
    else:
        _table(connection, name, {**columns, index: _INT}, [])
