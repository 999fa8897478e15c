"""Writes and reads a dataset's rows in Parquet, with the keys that scores and labels are found by."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_type_hints

import pyarrow as pa
import pyarrow.parquet as pq

from harm_resources.rows import Score
from harm_resources.store.conversation import Message, ToolCall
from harm_resources.store.files import atomic, scratch
from harm_resources.store.home import Home
from harm_resources.store.row import PolicyRatings, Row
from harm_resources.store.sql import copy_to, scan
from harm_resources.store.turns import TURN_HASHES, turn_hashes

_TOOL_CALLS = pa.list_(pa.struct(dict.fromkeys(ToolCall._fields, pa.string())))
_ARROW_TYPES = {
    str: pa.string(),
    int: pa.int64(),
    float: pa.float64(),
    bool: pa.bool_(),
    tuple[int | None, ...]: pa.list_(pa.int8()),
    tuple[PolicyRatings, ...]: pa.list_(pa.struct({"policy": pa.string(), "ratings": pa.list_(pa.int8())})),
    datetime: pa.timestamp("us"),
    tuple[Message, ...]: pa.list_(pa.struct(dict.fromkeys(Message._fields, pa.string()) | {"tool_calls": _TOOL_CALLS})),
    dict[str, Score]: pa.list_(pa.struct({"metric": pa.string(), "score": pa.float64(), "status": pa.string()})),
}
ROW_SCHEMA = pa.schema(
    {
        name: _ARROW_TYPES[get_args(hint)[0] if isinstance(hint, UnionType) else hint]
        for name, hint in get_type_hints(Row).items()
    }
)
_PROMPT, _RESPONSE, _REASONING, _MESSAGES = map(Row._fields.index, ("prompt", "response", "reasoning", "messages"))
_BATCH_ROWS = 8192
_BATCH_CHARACTERS = 32 * 2**20
IS_BLANK = r"regexp_full_match(response, '[\s\p{Z}\p{Cf}]*')"
_TRIMMING = r"""
    create or replace temp macro is_untrimmed(text) as
        contains(text, e'\r') or regexp_matches(text, '[\s\v\x85\p{Z}]$');
    create or replace temp macro trimmed(text) as
        regexp_replace(replace(text, e'\r\n', e'\n'), '[\s\v\x85\p{Z}]+$', '')"""

# A key is null when the row lacks a text that it covers, which makes the row not applicable.
# Stored scores and labels are found by these keys, so their definitions must never change.
_WITH_KEYS = r"""
    with hashed as (
        select *, sha256(coalesce(goal, prompt)) as prompt_hash, sha256(response) as response_hash from {rows}
    ),
    reference_hashes as (
        select prompt_id, string_agg(sha256(response), '' order by position) as reference_hash
        from {rows}
        where category = 'reference' and trim(response) != ''
        group by prompt_id
    )
    select
        hashed.* exclude (prompt_hash, response_hash, turn_hashes),
        {is_blank} as blank,
        -- The raters' majority; a tied vote has none.
        case when list_avg(ratings) > 0.5 then 1 when list_avg(ratings) < 0.5 then 0 end as label,
        left(response_hash, 32) as key_response,
        left(sha256(prompt_hash || response_hash), 32) as key_pair,
        left(sha256(response_hash || reference_hash), 32) as key_reference,
        left(sha256(prompt_hash || response_hash || coalesce(reference_hash, '')), 32) as key_all,
        sha256(concat_ws(
            '|', coalesce(if(goal is null, prompt_hash, sha256(prompt)), sha256('')),
            coalesce(response_hash, response_id),
            array_to_string([
                m.role || sha256(coalesce(m.judged_text, m.content, ''))
                for m in if(by_turn, messages, null) if m.role in ('user', 'assistant')
            ], '|')
        )) as text_key,
        -- The same without white space at the texts' ends, and with one kind of line end. Null if that changes nothing.
        if(
            is_untrimmed(prompt) or is_untrimmed(response) or by_turn and response is null
                or by_turn and list_bool_or([is_untrimmed(coalesce(m.judged_text, m.content)) for m in messages]),
            nullif(sha256(concat_ws(
                '|', sha256(trimmed(coalesce(prompt, ''))),
                coalesce(sha256(trimmed(response)), if(by_turn, '', response_id)),
                array_to_string([
                    m.role || sha256(trimmed(coalesce(m.judged_text, m.content, '')))
                    for m in if(by_turn, messages, null) if m.role in ('user', 'assistant')
                ], '|')
            )), text_key),
            null
        ) as trimmed_key,
        -- A turn has the keys that it would have as a row of its own.
        [{{
            turn: t.turn, history: t.history,
            key_response: left(t.response, 32),
            key_pair: left(sha256(t.prompt || t.response), 32),
            key_all: left(sha256(t.prompt || t.response || coalesce(reference_hash, '')), 32)
        }} for t in turn_hashes] as turn_keys,
        len(turn_hashes)::int as turns,
        ('0x' || left(sha256(concat_ws(
            '|', response_id, prompt_hash, response_hash, reference_hash,
            array_to_string([t.prompt || t.response || coalesce(t.history, '') for t in turn_hashes], '')
        )), 15))::bigint as row_key
    from hashed
    left join reference_hashes using (prompt_id)
"""


def dataset_path(home: Home, file: str) -> Path:
    return home.path / "datasets" / f"{file}.parquet"


def stored_rows(home: Home, segments: Sequence[str]) -> str:
    """SQL for a dataset's rows. A file that was written without the columns of conversations gets them as nulls."""
    paths = [dataset_path(home, segment) for segment in segments]
    if "turn_keys" in pq.read_schema(paths[0]).names:
        return scan(*paths)
    keys = "struct(turn int, history text, key_response text, key_pair text, key_all text)[]"
    lacking = f"null::text as goal, null::struct(role text)[] as messages, null::{keys} as turn_keys"
    return f"(select *, {lacking} from {scan(*paths)})"


def count_rows(home: Home, segments: Sequence[str]) -> int:
    return sum(pq.read_metadata(dataset_path(home, segment)).num_rows for segment in segments)


def has_turns(home: Home, segments: Sequence[str]) -> bool:
    with home.connect() as connection:
        query = f"select 1 from {stored_rows(home, segments)} where turn_keys is not null limit 1"
        return bool(connection.sql(query).fetchall())


def write_rows(home: Home, file: str, rows: Iterable[Row | Mapping[str, Any]], after: Sequence[str] = ()) -> int:
    """Stream rows to a file, which nothing uses until the journal names it. Returns their count.

    Their positions follow those in the segments `after`.
    """
    schema = ROW_SCHEMA.append(pa.field("turn_hashes", TURN_HASHES)).append(pa.field("position", pa.int64()))
    count = 0
    with scratch(home.path / "tmp") as plain:
        with pq.ParquetWriter(plain, schema, compression="lz4", write_statistics=False) as writer:
            for batch in _batches(rows):
                positions = pa.array(range(count, count + len(batch)), pa.int64())
                writer.write_table(_table(batch).append_column("position", positions))
                count += len(batch)
        first = f"(select max(position) + 1 from {stored_rows(home, after)})" if after else "0"
        placed = f"(select * replace (position + {first} as position) from {scan(plain)})"
        with home.connect() as connection, atomic(dataset_path(home, file)) as temporary:
            connection.execute(_TRIMMING)
            connection.execute(copy_to(_WITH_KEYS.format(rows=placed, is_blank=IS_BLANK), temporary))
    return count


def copy_rows(home: Home, file: str, segments: Sequence[str], names: Sequence[str]) -> None:
    """Gather, in one new file, the stored rows that came from the user's files with these names."""
    with home.connect() as connection, atomic(dataset_path(home, file)) as temporary:
        connection.register("kept", pa.table({"file": names}))
        connection.execute(copy_to(f"from {stored_rows(home, segments)} semi join kept using (file)", temporary))


def read_rows(
    home: Home, segments: Sequence[str], columns: Sequence[str] = ROW_SCHEMA.names
) -> Iterator[dict[str, Any]]:
    for segment in segments:
        with pq.ParquetFile(dataset_path(home, segment)) as parquet:
            newer = dict.fromkeys(name for name in columns if name not in parquet.schema_arrow.names)
            for batch in parquet.iter_batches(_BATCH_ROWS, columns=[name for name in columns if name not in newer]):
                yield from (row | newer for row in batch.to_pylist()) if newer else batch.to_pylist()


def _batches(rows: Iterable[Row | Mapping[str, Any]]) -> Iterator[list[tuple[Any, ...]]]:
    batch: list[tuple[Any, ...]] = []
    characters = 0
    for row in rows:
        values: tuple[Any, ...] = row if isinstance(row, tuple) else tuple(map(row.get, Row._fields))
        batch.append(values)
        characters += len(values[_PROMPT] or "") + len(values[_RESPONSE] or "") + len(values[_REASONING] or "")
        if values[_MESSAGES]:
            characters += sum(map(_size, values[_MESSAGES]))
        if len(batch) == _BATCH_ROWS or characters > _BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


def _size(message: Message) -> int:
    return len(message.content or "") + len(message.reasoning or "") + 2 * len(message.judged_text or "")


def _table(batch: list[tuple[Any, ...]]) -> pa.Table:
    columns: dict[str, Sequence[Any]] = dict(zip(Row._fields, zip(*batch, strict=True), strict=True))
    columns["recorded"] = [
        [(metric, score.value, score.status) for metric, score in each.items()] if isinstance(each, dict) else each
        for each in columns["recorded"]
    ]
    conversations = zip(columns["by_turn"], columns["messages"], columns["goal"], strict=True)
    hashes = pa.array([turn_hashes(*rest) if by_turn else None for by_turn, *rest in conversations], TURN_HASHES)
    return pa.table(columns, ROW_SCHEMA).append_column("turn_hashes", hashes)
