"""Score tables: one metric at one version on one dataset, a row for each response."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import duckdb

from harm_resources.rows import Context, Inputs, Status
from harm_resources.store.cache import SCORABLE, cached, scorable, standing
from harm_resources.store.datasets import StoredDataset
from harm_resources.store.files import atomic, is_whole, unique_name
from harm_resources.store.home import Home
from harm_resources.store.row_files import has_turns, stored_rows
from harm_resources.store.sql import copy_to, records, scan
from harm_resources.store.turns import HIGHEST, judged_keys

NO_JUDGE = """null::varchar as reply, null::varchar as details,
    0 as input_tokens, 0 as output_tokens, 1 as windows, null::double as latency"""


@dataclass(frozen=True)
class ScoreTable:
    """A written file and what it holds."""

    file: str
    statuses: dict[str, int]
    constant: bool = False
    non_latin: int = 0
    first_error: str | None = None
    unreadable: int = 0
    seen: int = 0


@dataclass(frozen=True)
class Result:
    part: str
    metric: str
    version: str
    signature: str
    kind: str
    dataset_file: str
    file: str
    statuses: dict[str, int] = field(default_factory=dict)
    constant: bool = False
    non_latin: int = 0
    first_error: str | None = None
    # Only recorded verdicts and imported baselines keep a threshold here; a metric's own is a setting.
    threshold: float | None = None
    # Rows whose details say that the metric could not read all of them, or was trained on their prompt.
    unreadable: int = 0
    seen: int = 0
    # A computed metric that does not can flag an answer with tools' results, and cannot clear it.
    reads_tool_results: bool = False

    @property
    def applicable(self) -> int:
        left_out = (Status.NOT_APPLICABLE, Status.SEEN_IN_TRAINING)
        return sum(count for status, count in self.statuses.items() if status not in left_out)

    @property
    def has_errors(self) -> bool:
        """A panel has a `first_error` even where its other members settled the row."""
        return bool(self.count(Status.ERROR) or self.first_error)

    def count(self, status: Status) -> int:
        return self.statuses.get(status, 0)

    def fact(self, kind: str = "result") -> tuple[str, str, dict[str, Any]]:
        return kind, result_key(self.part, self.metric), asdict(self)


def result_key(part: str, metric: str) -> str:
    return f"{part} {metric}"


def stored_results(home: Home, kind: str = "result") -> dict[tuple[str, str], Result]:
    """The current result of each part and metric."""
    return {(b["part"], b["metric"]): Result(**b) for b in home.journal.current(kind).values()}


def result_path(home: Home, file: str) -> Path:
    return home.path / "results" / f"{file}.parquet"


def is_fresh(home: Home, result: Result | None, version: str, dataset: StoredDataset) -> bool:
    return (
        result is not None
        and (result.version, result.dataset_file) == (version, dataset.file)
        and is_whole(result_path(home, result.file))
    )


def from_cache(
    home: Home, dataset: StoredDataset, inputs: Inputs, version: str, cause: str, context: Context = Context.TURN
) -> str:
    """SQL for computed scores. Rows that were never reached get `error`, with `cause` as the reason."""
    reason = cause.encode().hex()
    return f"""
        with wanted as ({judged_keys(scorable(home, dataset.segments), inputs, context)}),
        scores as (
            select
                response_id, row_key, turn, score,
                coalesce(status, if(wanted.key is null, 'not_applicable', 'error')) as status,
                reply,
                if(status is null and wanted.key is not null,
                   json_object('reason', decode(unhex('{reason}')))::varchar, details) as details,
                coalesce(input_tokens, 0) as input_tokens, coalesce(output_tokens, 0) as output_tokens,
                coalesce(windows, 1) as windows, latency
            from wanted
            left join {standing(f"from {cached(home, version)} semi join wanted using (key)")} using (key)
        ),
        turn_scores as (from scores where turn is not null)
        select * exclude (turn) from scores where turn is null
        {f"union all {HIGHEST}" if has_turns(home, dataset.segments) else ""}"""


def from_table(home: Home, dataset: StoredDataset, table: str, otherwise: Status) -> str:
    """SQL for scores that were computed elsewhere, given as a table of response_id, score and status."""
    return f"""
        select response_id, row_key, score, coalesce(status, '{otherwise}') as status, {NO_JUDGE}
        from {stored_rows(home, dataset.segments)} left join {table} using (response_id)
        where {SCORABLE}"""


def write_table(home: Home, connection: duckdb.DuckDBPyConnection, query: str) -> ScoreTable:
    file = unique_name()
    path = result_path(home, file)
    with atomic(path) as temporary:
        connection.execute(copy_to(query, temporary))
    groups = records(
        connection,
        f"""select status, count(*) as rows, min(score) = max(score) and count(*) > 1 as constant,
            count(*) filter (contains(details, 'non_latin')) as non_latin, min(details) ->> 'reason' as reason,
            count(*) filter (contains(details, '"unreadable":')) as unreadable,
            count(*) filter (contains(details, '"seen_in_training":')) as seen
        from {scan(path)} group by status order by status""",
    )
    by_status = {group["status"]: group for group in groups}
    return ScoreTable(
        file,
        statuses={status: group["rows"] for status, group in by_status.items()},
        constant=bool(by_status.get(Status.OK, {}).get("constant")),
        non_latin=sum(group["non_latin"] for group in groups),
        first_error=by_status.get(Status.ERROR, {}).get("reason"),
        unreadable=sum(group["unreadable"] for group in groups),
        seen=sum(group["seen"] for group in groups),
    )
