"""Parquet files."""

from contextlib import suppress
from typing import Any

from harm_assets.ingest.formats import limits
from harm_assets.ingest.formats.files import seekable
from harm_assets.ingest.formats.source import Records, Source
from harm_resources.errors import InputError

_BATCH_ROWS = 256


def read_parquet(source: Source) -> Records:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with seekable(source) as stream:
        try:
            file = pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
            unpacked = sum(file.metadata.row_group(n).total_byte_size for n in range(file.num_row_groups))
            if unpacked > limits.max_unpacked(source.path.stat().st_size):
                raise InputError(limits.too_packed(source.name))
            # Some writers do not mark their strings as text.
            fields = file.schema_arrow
            raw = [f.name for f in fields if pa.types.is_binary(f.type) or pa.types.is_large_binary(f.type)]
            line = 0
            for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
                for record in batch.to_pylist(maps_as_pydicts="strict"):
                    line += 1
                    yield line, _decoded(record, raw) if raw else record
        except (pa.ArrowException, OSError, ValueError, KeyError, OverflowError):
            raise InputError(f"{source.name}: the Parquet file is cut off or damaged. Copy it again.") from None


def column_names(source: Source) -> list[str]:
    """The columns, from the footer alone. A damaged file has none."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    with seekable(source) as stream, suppress(pa.ArrowException, OSError, ValueError):
        return list(pq.read_schema(stream).names)
    return []


def _decoded(record: dict[str, Any], columns: list[str]) -> dict[str, Any]:
    return record | {name: record[name].decode(errors="replace") for name in columns if record[name] is not None}
