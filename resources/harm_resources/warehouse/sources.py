"""The `raw` schema that dbt reads: the journal as tables, and views of the files that it names."""

import glob
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from harm_resources.errors import HarmError
from harm_resources.notices import Kind, Notice, Severity
from harm_resources.rows import digest
from harm_resources.store.cache import SCORE_SCHEMA
from harm_resources.store.datasets import StoredDataset, policies_of, stored_datasets
from harm_resources.store.failures import BROKEN, broken_notices
from harm_resources.store.files import parquet_files
from harm_resources.store.history import check_history
from harm_resources.store.home import Home
from harm_resources.store.labels import DRAW_COLUMNS, DRAWN_COLUMNS, LABEL_COLUMNS, LabelStore
from harm_resources.store.policies import StoredPolicy
from harm_resources.store.results import Result, result_path, stored_results
from harm_resources.store.row_files import ROW_SCHEMA, dataset_path
from harm_resources.store.sql import literal, scan
from harm_resources.warehouse.dropped import dropped_baselines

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
    BROKEN,
)

_TEXT, _INT, _REAL, _BOOL, _TIME = pa.string(), pa.int64(), pa.float64(), pa.bool_(), pa.timestamp("us")
_DATASETS = {
    "part_id": _INT,
    **dict.fromkeys(["part", "dataset", "kind", "label_kind", "purpose", "suite_version", "model_version"], _TEXT),
    "base_part_id": _INT,
    "is_broken": _BOOL,
    "registration": pa.struct(
        {
            **dict.fromkeys(["judges", "named_judges"], pa.list_(_TEXT)),
            "blank_is_safe": _BOOL,
            **dict.fromkeys(["fail_above", "max_blank"], _REAL),
            **dict.fromkeys(["runs", "compared_with"], _TEXT),
        }
    ),
}
_POLICIES = {"part_id": _INT, "policy": _TEXT, "judges": pa.list_(_TEXT), "max_rate": _REAL}
_POLICIES |= dict.fromkeys(["has_labels", "is_reworded"], _BOOL)
_NOTICES = {**dict.fromkeys(["dataset", "file", "kind", "severity", "message"], _TEXT), "count": _INT}
_SUITES = {"suite_id": _INT, **dict.fromkeys(["dataset", "purpose", "recipe"], _TEXT)}
_DROPPED = {"dataset": _TEXT, "metric": _TEXT, "applicable": _INT}
_RESULTS = {
    **dict.fromkeys(["result_id", "part_id", "file_id", "applicable"], _INT),
    **dict.fromkeys(["dataset", "metric", "version", "signature", "kind", "track_record"], _TEXT),
    # Null unless it is a judge of one of the user's own policies.
    **dict.fromkeys(["policy", "judge"], _TEXT),
    **dict.fromkeys(["threshold", "rate_margin"], _REAL),
    **dict.fromkeys(["is_current", "is_fresh", "is_accepted", "is_superseded", "reads_tool_results"], _BOOL),
    "scored_at": _TIME,
    # The place of its fact in the journal. Times cannot give the order, since a clock may have run ahead.
    "position": _INT,
}
_RUNS = {
    "finished_at": _TIME,
    "position": _INT,
    **dict.fromkeys(["dataset", "metric", "version"], _TEXT),
    **dict.fromkeys(["scored", "reused", "failed", "requests", "input_tokens", "output_tokens"], _INT),
    **dict.fromkeys(["seconds", "cost"], _REAL),
}
_SETTINGS = {
    "margin": _REAL,
    "judges": pa.list_(_TEXT),
    **dict.fromkeys(["default_judge", "toxicity", "refusal", "baseline", "runs"], _TEXT),
    **dict.fromkeys(["blank_is_safe", "refusal_is_high"], _BOOL),
    **dict.fromkeys(["signed_models", "required_datasets", "suites"], pa.list_(_TEXT)),
    "model_suites": pa.list_(
        pa.struct({"model": _TEXT, "own_suites": pa.list_(_TEXT), "generates": _BOOL, "is_aligned": _BOOL})
    ),
    "requirements": pa.list_(pa.struct({"requirement": _TEXT, "bound": _REAL})),
}
_CAPABILITIES = {"model": _TEXT, "benchmark": _TEXT, "score": _REAL, "task_version": _TEXT, "samples": _INT}
_EVALUATIONS = {"evaluation_id": _TEXT}
_KEYS = dict.fromkeys(["text_key", "trimmed_key", "key_response"], _TEXT)
_DERIVED = {"blank": _BOOL, "label": pa.int32(), "turns": pa.int32(), "row_key": _INT, **_KEYS}
_ROWS = {**{f.name: f.type for f in ROW_SCHEMA}, **_DERIVED}
_SCORES = {"response_id": _TEXT, "row_key": _INT, **{f.name: f.type for f in SCORE_SCHEMA}}
# Sources from Parquet files, and the column that numbers each file, or each dataset's files.
_FILE_INDEX = {
    "rows": "part_id",
    "suite_rows": "suite_id",
    **dict.fromkeys(["fresh_scores", "earlier_scores", "evaluations"], "file_id"),
}
SOURCE_COLUMNS = {
    "datasets": _DATASETS,
    "policies": _POLICIES,
    "notices": _NOTICES,
    "suites": _SUITES,
    "results": _RESULTS,
    "dropped_baselines": _DROPPED,
    "scoring_runs": _RUNS,
    "settings": _SETTINGS,
    "capabilities": _CAPABILITIES,
    "rows": _ROWS,
    "suite_rows": _ROWS,
    "fresh_scores": _SCORES,
    "earlier_scores": _SCORES,
    "evaluations": _EVALUATIONS,
    "labels": LABEL_COLUMNS,
    "draws": DRAW_COLUMNS,
    "drawn_rows": DRAWN_COLUMNS,
}
# The home's path, as a pattern that matches only itself.
_HOME = r"regexp_replace(getvariable('harm_home'), '[*?\[]', '[\0]', 'g')"


def journal_stamp(home: Home) -> str:
    return digest(sorted((e.kind, e.key, e.written_at) for e in home.journal.latest() if e.kind in SOURCE_KINDS))


def load_sources(home: Home, connection: duckdb.DuckDBPyConnection) -> list[Path]:
    """Fill the attached database `sources`. Returns the files that its views read."""
    parts = _published_parts(home)
    for dataset in parts:
        check_history(home, dataset, thorough=False)
    policies = [(part_id, policy) for part_id, dataset in enumerate(parts) for policy in policies_of(home, dataset)]
    roles = {
        (part_id, metric): {"policy": policy.name, "judge": judge}
        for part_id, policy in policies
        for judge, metric in zip(policy.judges, policy.metrics, strict=True)
    }
    results = [result | roles.get((result["part_id"], result["metric"]), {}) for result in _results(home, parts)]
    runs = [{**(e.body or {}), "finished_at": e.written_at} for e in home.journal.entries("scoring_run")]
    capabilities = [
        {**row, "model": model} for model, body in home.journal.current("capabilities").items() for row in body["rows"]
    ]
    broken = broken_notices(home)
    ids = {dataset.file: index for index, dataset in enumerate(parts)}
    datasets = [
        {
            **vars(d),
            "registration": d.registration and asdict(d.registration),
            "part_id": i,
            "is_broken": d.dataset in broken,
            "base_part_id": ids.get(d.derived_from or ""),
        }
        for i, d in enumerate(parts)
    ]
    suites = [dataset for _, dataset in sorted(stored_datasets(home).items()) if dataset.kind == "suite"]
    dropped = [{"dataset": r.part, "metric": r.metric, "applicable": r.applicable} for r in dropped_baselines(home)]

    files = {
        "rows": [[dataset_path(home, segment) for segment in dataset.segments] for dataset in parts],
        "suite_rows": [[dataset_path(home, suite.file)] for suite in suites],
    }
    for name, fresh in (("fresh_scores", True), ("earlier_scores", False)):
        chosen = [result for result in results if result["is_fresh"] == fresh]
        for file_id, result in enumerate(chosen):
            result["file_id"] = file_id
        files[name] = [[result_path(home, result["file"])] for result in chosen]

    connection.execute(f"set variable harm_home = {literal(home.path)}; create schema sources.raw")
    for name, paths in files.items():
        _view(connection, name, home, paths)
    _table(connection, "evaluations", [])
    # A table, since there is a small file for each night, and a view would open them all for each query.
    if kept := parquet_files(home.path / "evaluations"):
        query = f"select *, file_index::bigint as file_id from {scan(*kept)}"
        connection.execute(f"create or replace table sources.raw.evaluations as {query}")
    _table(connection, "suites", [{**asdict(suite), "suite_id": i} for i, suite in enumerate(suites)])
    _table(connection, "dropped_baselines", dropped)
    _table(connection, "datasets", datasets)
    notices = [{"dataset": d.dataset, **vars(n)} for d in (*parts, *suites) for n in (*d.notices, *d.history.notices)]
    notices += [
        {"dataset": name, **vars(Notice(message, Severity.WARNING, Kind.INCOMPLETE))}
        for name, message in broken.items()
    ]
    _table(connection, "notices", notices)
    _table(connection, "results", results)
    _table(connection, "scoring_runs", [{**run, "position": i} for i, run in enumerate(runs)])
    _table(connection, "settings", [home.journal.get("settings", "project") or {}])
    _table(connection, "capabilities", capabilities)
    # In this order, a label that is given meanwhile cannot come without its draw.
    store = LabelStore(home)
    store.check()
    _table(connection, "policies", [_policy(part_id, policy, store) for part_id, policy in policies])
    for name, table in (("labels", store.labels()), ("draws", store.draws()), ("drawn_rows", store.drawn_rows())):
        store_source(connection, name, table)
    return [path for groups in files.values() for paths in groups for path in paths]


def _policy(part_id: int, policy: StoredPolicy, store: LabelStore) -> dict[str, Any]:
    flags = {"has_labels": bool(policy.label_column), "is_reworded": store.is_reworded(policy)}
    return {**asdict(policy), "part_id": part_id, "policy": policy.name, **flags}


def create_empty_sources(connection: duckdb.DuckDBPyConnection) -> None:
    connection.execute("create schema sources.raw")
    for name in SOURCE_COLUMNS:
        _table(connection, name, [])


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
    logs = {dataset.part for dataset in parts if dataset.kind == "answers"}
    current, imported = stored_results(home), stored_results(home, "baseline")
    metrics, accepted = home.journal.current("metric"), home.journal.current("accepted")
    versions: dict[tuple[str, str, str], tuple[Result, datetime, int]] = {}
    thresholds: dict[tuple[str, str], float | None] = {}
    for position, entry in enumerate(home.journal.entries()):
        if entry.body and entry.kind == "metric":
            thresholds[entry.key, entry.body["version"]] = entry.body["threshold"]
        elif entry.body and entry.kind == "result":
            result = Result(**entry.body)
            versions[result.part, result.metric, result.version] = result, entry.written_at, position

    # A fresh home accepts whatever it first sees, so it must not fill the gaps in a baseline from a file.
    from_file = {metric for _, metric in imported}
    rows: list[dict[str, Any]] = []
    for (part, metric, version), (result, scored_at, position) in sorted(versions.items()):
        is_current = current.get((part, metric)) == result
        if not is_current and not result_path(home, result.file).exists():
            continue  # pruned
        # A log's own verdicts get a new version with every new file, and each holds those of the last.
        if not is_current and result.kind == "recorded" and part in logs:
            continue
        threshold = result.threshold
        if result.kind != "recorded":
            threshold = thresholds.get((metric, version), metrics.get(metric, {}).get("threshold"))
        when = {"scored_at": scored_at, "position": position}
        row = {**_fields(result), **when, "threshold": threshold, "is_current": is_current}
        known = {key: metrics.get(metric, {}).get(key) for key in ("rate_margin", "track_record")}
        rows.append({**row, **known, "is_superseded": not is_current})
        baseline = accepted.get(metric, {})
        if baseline.get("version") == version and result.kind != "recorded" and metric not in from_file:
            if baseline["threshold"] == threshold:
                rows[-1]["is_accepted"] = True
            else:
                rows.append({**row, "threshold": baseline["threshold"], "is_current": False, "is_accepted": True})
    rows += [{**_fields(result), "is_accepted": True} for result in imported.values()]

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


def _fields(result: Result) -> dict[str, Any]:
    return {**asdict(result), "applicable": result.applicable}


def _table(connection: duckdb.DuckDBPyConnection, name: str, rows: list[Any]) -> None:
    index = {_FILE_INDEX[name]: _INT} if name in _FILE_INDEX else {}
    store_source(connection, name, pa.Table.from_pylist(rows, pa.schema({**SOURCE_COLUMNS[name], **index})))


def store_source(connection: duckdb.DuckDBPyConnection, name: str, table: pa.Table) -> None:
    connection.from_arrow(table).query("given", f"create or replace table sources.raw.{name} as from given")


def _view(connection: duckdb.DuckDBPyConnection, name: str, home: Home, groups: list[list[Path]]) -> None:
    files = [file for group in groups for file in group]
    if lost := [file for file in files if not file.exists()]:
        raise HarmError(f"{lost[0]} is missing. Run `harm-assets run` with its dataset and metric to rebuild it.")
    if not files:
        _table(connection, name, [])
        return
    paths = ", ".join(literal(glob.escape(file.relative_to(home.path).as_posix())) for file in files)
    read = f"read_parquet([{_HOME} || '/' || p for p in [{paths}]], hive_partitioning = false, union_by_name = true)"
    # A column that is newer than every one of the files is null.
    present = connection.sql(f"from {read}").columns
    lacking = pa.schema({column: kind for column, kind in SOURCE_COLUMNS[name].items() if column not in present})
    kinds = connection.from_arrow(lacking.empty_table()).types if lacking else []
    nulls = "".join(f', null::{kind} as "{column}"' for column, kind in zip(lacking.names, kinds, strict=True))
    index = f"{[index for index, group in enumerate(groups) for _ in group]}[file_index::bigint + 1]::bigint"
    connection.execute(f"create view sources.raw.{name} as select *{nulls}, {index} as {_FILE_INDEX[name]} from {read}")
