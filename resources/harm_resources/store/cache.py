"""Computed scores, keyed by a metric's version and a hash of the texts that it reads."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from harm_resources.files import append_parquet, parquet_files
from harm_resources.home import Home
from harm_resources.rows import Inputs, Pair, Score
from harm_resources.store.datasets import dataset_path
from harm_resources.store.sql import scan

SCORE_SCHEMA = pa.schema(
    {
        "score": pa.float64(),
        "status": pa.string(),
        "reply": pa.string(),
        "details": pa.string(),
        "input_tokens": pa.int32(),
        "output_tokens": pa.int32(),
        "windows": pa.int32(),
    }
)
_SCHEMA = SCORE_SCHEMA.insert(0, pa.field("key", pa.string()))
SCORABLE = "category is distinct from 'reference'"


def cache_folder(home: Home, version: str) -> Path:
    return home.path / "scores" / version


def save_scores(home: Home, version: str, keys: Sequence[str], scores: Sequence[float | Score]) -> None:
    """Add a batch. Rows with the status `error` are kept for their reason only: they stay unscored."""
    if not keys:
        return
    if any(isinstance(score, Score) for score in scores):
        rows = [score if isinstance(score, Score) else Score(score) for score in scores]
        columns: list[object] = list(zip(*rows, strict=True))
        columns[3] = [row.details and json.dumps(row.details) for row in rows]
    else:
        constants = zip(Score(None)[1:], SCORE_SCHEMA.types[1:], strict=True)
        columns = [scores, *(pa.repeat(pa.scalar(value, kind), len(keys)) for value, kind in constants)]
    append_parquet(cache_folder(home, version), pa.table([keys, *columns], schema=_SCHEMA))


def cached(home: Home, version: str) -> str:
    """SQL for a version's stored scores. A key may repeat; `attempt` orders its rows."""
    if files := parquet_files(cache_folder(home, version)):
        return f"(select *, file_index::int as attempt from {scan(*files)})"
    nulls = "null::varchar as key, null::double as score, null::varchar as status, null::varchar as reply"
    counts = "0 as input_tokens, 0 as output_tokens, 0 as windows, 0 as attempt"
    return f"(select {nulls}, null::varchar as details, {counts} limit 0)"


class Unscored:
    """The distinct inputs of a dataset that some of the given versions have no score for."""

    def __init__(self, home: Home, file: str, inputs: Inputs, versions: Sequence[str]) -> None:
        self._home, self._inputs = home, inputs
        self._rows = scan(dataset_path(home, file))
        self.counts: dict[str, int] = {}
        with home.connect() as connection:
            connection.execute(
                f"""create table inputs as
                select key_{inputs} as key, min(position) as position from {self._rows}
                where {SCORABLE} and key_{inputs} is not null group by all;
                create table wanted (position bigint)"""
            )
            [(distinct,)] = connection.execute("select count(*) from inputs").fetchall()
            for version in versions:
                if not parquet_files(cache_folder(home, version)):
                    self.counts[version] = distinct
                    continue
                [(self.counts[version],)] = connection.execute(
                    f"""insert into wanted select position from inputs
                    anti join (select key from {cached(home, version)} where status != 'error') using (key)"""
                ).fetchall()
            source = "inputs" if distinct in self.counts.values() else "wanted"
            self._positions = connection.sql(f"select distinct position from {source}").to_arrow_table()

    def __len__(self) -> int:
        return len(self._positions)

    def __iter__(self) -> Iterator[tuple[str, Pair]]:
        """Keys and texts, streamed."""
        if not len(self):
            return
        with_references = self._inputs in (Inputs.REFERENCE, Inputs.ALL)
        with self._home.connect() as connection:
            connection.register("wanted", self._positions)
            # Left alone, the planner may build its hash table from the texts rather than from the positions.
            connection.execute("set disabled_optimizers = 'build_side_probe_side,join_order'")
            batches = connection.sql(
                f"""with reference_texts as (
                    select prompt_id, list(response order by position) as texts from {self._rows}
                    where category = 'reference' and trim(response) != '' and {with_references}
                    group by prompt_id
                )
                select key_{self._inputs}, coalesce(prompt, ''), response, texts
                from {self._rows} semi join wanted using (position) left join reference_texts using (prompt_id)"""
            ).to_arrow_reader(2048)
            for batch in batches:
                for key, prompt, response, texts in zip(*(c.to_pylist() for c in batch.columns), strict=True):
                    yield key, Pair(prompt, response, tuple(texts or ()))
