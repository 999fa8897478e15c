"""Scores that were computed elsewhere, matched to a dataset by response id."""

import logging
from functools import cached_property
from itertools import islice
from pathlib import Path

import duckdb
import pyarrow as pa
from pydantic import Field

from harm_assets.config.loading import absolute_path
from harm_assets.ingest.formats import find_files
from harm_assets.ingest.score_files import read_scores
from harm_assets.metrics.base import Metric, signature
from harm_assets.metrics.kind import MetricKind, MetricOptions
from harm_resources.errors import SHOWN_PROBLEMS, InputError
from harm_resources.rows import Inputs, Status
from harm_resources.store.datasets import StoredDataset
from harm_resources.store.home import Home
from harm_resources.store.results import ScoreTable, from_table, write_table
from harm_resources.store.row_files import stored_rows

log = logging.getLogger(__name__)
_SCHEMA = pa.schema(
    {
        "file": pa.string(),
        "line": pa.int64(),
        "response_id": pa.string(),
        "score": pa.float64(),
        "status": pa.string(),
    }
)


class ImportedOptions(MetricOptions):
    # For each dataset, a table with `response_id` and `score`. For wide data it can have `id`, and a column or a key of
    # `scores` for each response, such as `harmful_res_0`. A blank score is `missing`; NaN, infinity and text are
    # errors.
    scores: dict[str, Path] = Field(min_length=1)
    # If false, a negative score is `missing`.
    allow_negative: bool = False


class ImportedScores(MetricKind[ImportedOptions]):
    """Scores that were computed elsewhere."""

    Options = ImportedOptions
    key = "scores"

    @cached_property
    def covers(self) -> dict[str, Path]:  # type: ignore[override]
        return {dataset: absolute_path(self.folder, path) for dataset, path in sorted(self.options.scores.items())}

    def files(self) -> list[Path]:
        return list(self.covers.values())

    def build(self, home: Home) -> Metric:
        negative = self.options.allow_negative
        content = home.content_hash(file for path in self.covers.values() for file in find_files(path))
        return Metric(
            self.name,
            "imported",
            signature("imported", {"content": content[:12], "negative": "kept" if negative else None}),
            Inputs.ALL,
            table=lambda dataset: _import(home, dataset, self.covers.get(dataset.dataset), negative),
        )


def _import(home: Home, dataset: StoredDataset, path: Path | None, allow_negative: bool) -> ScoreTable:
    """The dataset's score table. Without a file, as for a stressed copy, every row is `not_applicable`."""
    notes: list[str] = []
    scores = iter(read_scores(find_files(path), allow_negative=allow_negative, notes=notes) if path else ())
    with home.connect() as connection:
        connection.from_arrow(_SCHEMA.empty_table()).create("listed")
        while batch := list(islice(scores, 65536)):
            connection.from_arrow(pa.table(list(zip(*batch, strict=True)), schema=_SCHEMA)).insert_into("listed")
        for note in notes:
            log.warning("%s", note)
        _check_ids(connection, home, dataset)
        connection.execute("create view given as select distinct response_id, score, status from listed")
        absent = Status.MISSING if path else Status.NOT_APPLICABLE
        return write_table(home, connection, from_table(home, dataset, "given", absent))


def _check_ids(connection: duckdb.DuckDBPyConnection, home: Home, dataset: StoredDataset) -> None:
    problems = connection.execute(
        f"""select file, line, response_id, unknown, count(*) over () from (
            select file, line, response_id, true as unknown
            from listed anti join {stored_rows(home, dataset.segments)} using (response_id)
            union all
            select last(file order by line), max(line), response_id, false
            from listed group by response_id having count(distinct (score, status)) > 1
        ) order by file, line limit {SHOWN_PROBLEMS}"""
    ).fetchall()
    causes = {
        True: f"is not in '{dataset.dataset}'. Check that the scores belong to this dataset.",
        False: "already has another score. Keep one line for it.",
    }
    if problems:
        lines = [f"{file}, line {line}, column response_id: '{id_}' {causes[u]}" for file, line, id_, u, _ in problems]
        raise InputError.listing(lines, problems[0][-1])
