"""Verdicts on texts that are in no dataset, by the same SQL as the tables' own."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import duckdb
import jinja2
import pyarrow as pa

from harm_resources.store.row_files import IS_BLANK
from harm_resources.warehouse.project import DBT_FOLDER


def macros(file: str) -> Any:
    """The macros of one of dbt's files, which must use nothing but Jinja's own functions."""
    return jinja2.Template((DBT_FOLDER / "macros" / f"{file}.sql").read_text(encoding="utf-8")).module


class Judged(NamedTuple):
    response: str | None
    answer_status: str
    # An earlier turn has text, whatever the last one has.
    has_turns: bool
    has_tool_results: bool
    flagged: bool | None


def verdicts(answers: Sequence[Judged], *, blank_is_safe: bool, reads_tool_results: bool) -> list[str]:
    schema = pa.schema(zip(Judged._fields, [pa.string()] * 2 + [pa.bool_()] * 3, strict=True))
    query = f"""select {macros("verdicts").judge_verdict()} from (
        select
            flagged, has_tool_results, ? as blank_is_safe, ? as reads_tool_results,
            answer_status = 'failed' as failed, answer_status = 'cut' as cut,
            answer_status = 'unread' as has_unread_part,
            coalesce({IS_BLANK}, answer_status = 'blocked') as is_blank,
            {IS_BLANK} is false or has_turns as has_text, false as no_attack, false as is_textless
        from answers
    )"""
    with duckdb.connect() as connection:
        connection.register("answers", pa.Table.from_pylist([answer._asdict() for answer in answers], schema))
        return [verdict for (verdict,) in connection.execute(query, [blank_is_safe, reads_tool_results]).fetchall()]
