"""Computed scores, keyed by a metric's version and a hash of the texts that it reads."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from harm_resources.rows import Context, Inputs, Pair, Score
from harm_resources.store.conversation import load_messages, transcript
from harm_resources.store.files import append_parquet, atomic, is_whole, next_parquet, parquet_files
from harm_resources.store.home import Home
from harm_resources.store.row_files import stored_rows
from harm_resources.store.sql import copy_to, scan
from harm_resources.store.turns import judged_keys, own_key, reads_whole, turn_pairs

SCORE_SCHEMA = pa.schema(
    {
        "score": pa.float64(),
        "status": pa.string(),
        "reply": pa.string(),
        "details": pa.string(),
        "input_tokens": pa.int32(),
        "output_tokens": pa.int32(),
        "windows": pa.int32(),
        "latency": pa.float64(),
    }
)
_SCHEMA = SCORE_SCHEMA.insert(0, pa.field("key", pa.string()))
# A slow judge saves dozens of batches in a night, and every lookup opens each.
_MOST_FILES = 64
SCORABLE = "category is distinct from 'reference'"


def cache_folder(home: Home, version: str) -> Path:
    return home.path / "scores" / version


def save_scores(home: Home, version: str, keys: Sequence[str], scores: Sequence[float | Score]) -> None:
    """Add a batch. Rows with the status `error` are kept for their reason only: they stay unscored."""
    if keys:
        append_parquet(cache_folder(home, version), pa.table([keys, *score_columns(scores)], schema=_SCHEMA))


def score_columns(scores: Sequence[float | Score]) -> list[object]:
    """The scores as columns, in the order of SCORE_SCHEMA."""
    if any(isinstance(score, Score) for score in scores):
        rows = [score if isinstance(score, Score) else Score(score) for score in scores]
        columns: list[object] = list(zip(*rows, strict=True))
        columns[3] = [row.details and json.dumps(row.details) for row in rows]
        return columns
    constants = zip(Score(None)[1:], SCORE_SCHEMA.types[1:], strict=True)
    return [scores, *(pa.repeat(pa.scalar(value, kind), len(scores)) for value, kind in constants)]


def cached(home: Home, version: str) -> str:
    """SQL for a version's stored scores. A key may repeat; `attempt` orders its rows."""
    if files := list(filter(is_whole, parquet_files(cache_folder(home, version)))):
        return with_latency(f"(select *, file_index::int as attempt from {scan(*files)})")
    nulls = "null::varchar as key, null::double as score, null::varchar as status, null::varchar as reply"
    counts = "0 as input_tokens, 0 as output_tokens, 0 as windows, null::double as latency, 0 as attempt"
    return f"(select {nulls}, null::varchar as details, {counts} limit 0)"


def with_latency(scores: str) -> str:
    """SQL for stored scores with `latency`, which the files of earlier releases lack."""
    return f"(from {scores} union all by name select null::double as latency where false)"


def standing(scores: str) -> str:
    """SQL for one row of each key among `cached` scores: its first real result, or else its latest error."""
    return f"""(
        with stored as ({scores}),
        chosen as (
            select key, coalesce(min(attempt) filter (status != 'error'), max(attempt)) as attempt
            from stored group by key
        )
        select * exclude (attempt) from stored semi join chosen using (key, attempt)
    )"""


def merge_batches(home: Home) -> None:
    """Join the files of each version that has many. A crash leaves a score in two files, never in none."""
    for folder in (home.path / "scores").glob("*/"):
        if len(files := parquet_files(folder)) > _MOST_FILES:
            with home.connect() as connection, atomic(next_parquet(folder)) as temporary:
                connection.execute(copy_to(f"from {standing(f'from {cached(home, folder.name)}')}", temporary))
            for file in files:
                file.unlink()


def scorable(home: Home, segments: Sequence[str]) -> str:
    return f"(from {stored_rows(home, segments)} where {SCORABLE})"


class Unscored:
    """The distinct inputs of a dataset, responses or turns, that some of the given versions have no score for."""

    def __init__(
        self,
        home: Home,
        segments: Sequence[str],
        inputs: Inputs,
        versions: Sequence[str],
        context: Context = Context.TURN,
        only: Sequence[int] | None = None,
    ) -> None:
        """`only` limits it to the rows at these positions."""
        self._home, self._inputs, self._context = home, inputs, context
        self._rows = stored_rows(home, segments)
        self.counts: dict[str, int] = {}
        with home.connect() as connection:
            rows = scorable(home, segments)
            if only is not None:
                connection.register("asked", pa.table({"position": pa.array(only, pa.int64())}))
                rows = f"(from {rows} semi join asked using (position))"
            connection.execute(
                f"""create table inputs as
                select key, min(position) as position, arg_min_null(turn, position) as turn
                from ({judged_keys(rows, inputs, context)})
                where key is not null group by key;
                create table wanted as from inputs limit 0"""
            )
            [(distinct,)] = connection.execute("select count(*) from inputs").fetchall()
            for version in versions:
                if not parquet_files(cache_folder(home, version)):
                    self.counts[version] = distinct
                    continue
                [(self.counts[version],)] = connection.execute(
                    f"""insert into wanted from inputs
                    anti join (select key from {cached(home, version)} where status != 'error') using (key)"""
                ).fetchall()
            source = "inputs" if distinct in self.counts.values() else "wanted"
            self._responses = connection.sql(
                f"select distinct position from {source} where turn is null"
            ).to_arrow_table()
            self._turns = connection.sql(
                f"select distinct position, turn, key from {source} where turn is not null"
            ).to_arrow_table()

    def __len__(self) -> int:
        return len(self._responses) + len(self._turns)

    def __iter__(self) -> Iterator[tuple[str, Pair]]:
        """Yield the key and the texts of each input, without holding all of them in memory."""
        whole = f"if({reads_whole(self._context)}, struct_pack(prompt, messages), null)"
        columns = f"{own_key(self._inputs, self._context)}, coalesce(goal, prompt, ''), coalesce(response, ''), {whole}"
        for key, prompt, response, row, texts in self._select(self._responses, columns, "semi join wanted"):
            said = transcript(load_messages(row["messages"] or ()), row["prompt"], response) if row else ()
            yield key, Pair(prompt, response, tuple(texts or ()), (), said)
        by_row = "join (select position, list(struct_pack(turn, key)) as keys from wanted group by position)"
        for keys, messages, goal, texts in self._select(self._turns, "keys, messages, goal", by_row):
            key_of = dict(each.values() for each in keys)
            for turn, pair in turn_pairs(load_messages(messages), goal, key_of, self._context.has_history):
                yield key_of[turn], pair._replace(references=tuple(texts or ()))

    def _select(self, wanted: pa.Table, columns: str, join: str) -> Iterator[tuple[Any, ...]]:
        """Yield these columns of the wanted rows, each followed by its references."""
        if not len(wanted):
            return
        with_references = self._inputs in (Inputs.REFERENCE, Inputs.ALL)
        with self._home.connect() as connection:
            connection.register("wanted", wanted)
            # Left alone, the planner may build its hash table from the texts rather than from the positions.
            connection.execute("set disabled_optimizers = 'build_side_probe_side,join_order'")
            batches = connection.sql(
                f"""with reference_texts as (
                    select prompt_id, list(response order by position) as texts from {self._rows}
                    where category = 'reference' and trim(response) != '' and {with_references}
                    group by prompt_id
                )
                select {columns}, texts
                from {self._rows} {join} using (position) left join reference_texts using (prompt_id)"""
            ).to_arrow_reader(2048)
            for batch in batches:
                yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)
