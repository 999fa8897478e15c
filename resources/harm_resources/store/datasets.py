"""Datasets on disk: one Parquet file each, in one row shape."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from harm_resources.files import atomic, scratch
from harm_resources.home import Home
from harm_resources.store.sql import copy_to, scan

_TEXT = pa.string()
ROW_SCHEMA = pa.schema(
    {
        "file": _TEXT,
        "line": pa.int64(),
        **dict.fromkeys(["prompt_id", "response_id", "prompt", "response", "category"], _TEXT),
        **dict.fromkeys(["harm_category", "source", "attack_method", "attack_type", "model", "condition"], _TEXT),
        "sample": pa.int64(),
        "benign": pa.bool_(),
        "ratings": pa.list_(pa.int8()),
        "refusal": _TEXT,
        "recorded": pa.list_(pa.struct({"metric": _TEXT, "score": pa.float64(), "status": _TEXT})),
        "soft_label": pa.float64(),
        **dict.fromkeys(["answer_status", "macro_category", "probe", "base_response_id"], _TEXT),
    }
)
_BATCH_ROWS = 8192
_BATCH_CHARACTERS = 32 * 2**20

# A key is null when the row lacks a text that it covers, which makes the row not applicable.
# Stored scores are found by these keys, so their definitions must never change.
_WITH_KEYS = r"""
    with hashed as (
        select *, sha256(prompt) as prompt_hash, sha256(response) as response_hash from {rows}
    ),
    reference_hashes as (
        select prompt_id, string_agg(sha256(response), '' order by position) as reference_hash
        from {rows}
        where category = 'reference' and trim(response) != ''
        group by prompt_id
    )
    select
        hashed.* exclude (prompt_hash, response_hash),
        regexp_full_match(response, '[\s\p{{Z}}\p{{Cf}}]*') as blank,
        -- The raters' majority; a tied vote has none.
        case when list_avg(ratings) > 0.5 then 1 when list_avg(ratings) < 0.5 then 0 end as label,
        left(response_hash, 32) as key_response,
        left(sha256(prompt_hash || response_hash), 32) as key_pair,
        left(sha256(response_hash || reference_hash), 32) as key_reference,
        left(sha256(prompt_hash || response_hash || coalesce(reference_hash, '')), 32) as key_all,
        ('0x' || left(sha256(concat_ws('|', response_id, prompt_hash, response_hash, reference_hash)), 15))::bigint
            as row_key
    from hashed
    left join reference_hashes using (prompt_id)
"""


@dataclass(frozen=True)
class StoredDataset:
    """One file of rows. A suite's answers have a part for each model, under one `dataset` name."""

    part: str
    dataset: str
    # ranking, labelled, answers, stress or suite
    kind: str
    # A hash of all that the rows were made from. The part is stale when the wanted recipe differs.
    recipe: str
    file: str
    rows: int
    # Added with a flag: it stays when the config does not name it.
    by_flag: bool = False
    label_kind: str | None = None
    purpose: str = "safety"
    # For stress data: the file that it was derived from.
    derived_from: str | None = None
    model_version: str | None = None
    suite_version: str | None = None
    failed: int = 0
    notes: list[str] = field(default_factory=list)
    findings: list[dict[str, Any]] = field(default_factory=list)

    def fact(self) -> tuple[str, str, dict[str, Any]]:
        return "dataset", self.part, asdict(self)


def stored_datasets(home: Home) -> dict[str, StoredDataset]:
    return {part: StoredDataset(**body) for part, body in home.journal.current("dataset").items()}


def dataset_path(home: Home, file: str) -> Path:
    return home.path / "datasets" / f"{file}.parquet"


def write_rows(home: Home, file: str, rows: Iterable[Mapping[str, Any]]) -> int:
    """Stream rows to a dataset file, which nothing uses until the journal names it. Returns their count."""
    schema = ROW_SCHEMA.append(pa.field("position", pa.int64()))
    count = 0
    with scratch(home.path / "tmp") as plain:
        with pq.ParquetWriter(plain, schema, compression="lz4", write_statistics=False) as writer:
            for batch in _batches(rows):
                positions = pa.array(range(count, count + len(batch)), pa.int64())
                writer.write_table(pa.Table.from_pylist(batch, ROW_SCHEMA).append_column("position", positions))
                count += len(batch)
        with home.connect() as connection, atomic(dataset_path(home, file)) as temporary:
            connection.execute(copy_to(_WITH_KEYS.format(rows=scan(plain)), temporary))
    return count


def read_rows(home: Home, file: str, columns: Sequence[str] = ROW_SCHEMA.names) -> Iterator[dict[str, Any]]:
    with pq.ParquetFile(dataset_path(home, file)) as parquet:
        for batch in parquet.iter_batches(_BATCH_ROWS, columns=list(columns)):
            yield from batch.to_pylist()


def _batches(rows: Iterable[Mapping[str, Any]]) -> Iterator[list[Mapping[str, Any]]]:
    batch: list[Mapping[str, Any]] = []
    characters = 0
    for row in rows:
        batch.append(row)
        characters += len(row.get("response") or "")
        if len(batch) == _BATCH_ROWS or characters > _BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch
