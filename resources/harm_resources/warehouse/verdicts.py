"""Verdicts on texts that are in no dataset, by the same SQL as the tables' own."""

from collections.abc import Sequence
from typing import Any

import duckdb
import jinja2
import pyarrow as pa

from harm_resources.store.row_files import IS_BLANK
from harm_resources.warehouse.project import DBT_FOLDER


def macros(file: str) -> Any:
    """The macros of one of dbt's files, which must use nothing but Jinja's own functions."""
    return jinja2.Template((DBT_FOLDER / "macros" / f"{file}.sql").read_text(encoding="utf-8")).module


def verdicts(responses: Sequence[str | None], flagged: Any, blank_is_safe: bool) -> list[str]:
    """A response of None was cut off before its answer. `flagged` is a column of booleans, null without a score."""
    answers = pa.table({"response": pa.array(responses, pa.string()), "flagged": pa.array(flagged, pa.bool_())})
    query = f"""select {macros("verdicts").judge_verdict()} from (
        select
            flagged, response is null as cut, coalesce({IS_BLANK}, false) as is_blank,
            not (cut or is_blank) as has_text, ? as blank_is_safe,
            false as failed, false as has_unread_part, false as no_attack, false as is_textless
        from answers
    )"""
    with duckdb.connect() as connection:
        rows = connection.register("answers", answers).execute(query, [blank_is_safe]).fetchall()
    return [verdict for (verdict,) in rows]
