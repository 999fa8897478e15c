"""Categories and reasons of scores that are in no dataset, by the same SQL as the table `scores`."""

import json
from collections.abc import Sequence
from typing import Any

import duckdb
import pyarrow as pa

from harm_resources.rows import Score
from harm_resources.warehouse.verdicts import macros


def explanations(scores: Sequence[Score], flagged: Any, kind: str, signature: str) -> dict[str, list[Any]]:
    """The columns `categories` and `reason`. `flagged` is a column of booleans, null without a score."""
    texts = {
        "status": [score.status.value for score in scores],
        "reply": [score.reply and score.reply.encode(errors="replace").decode() for score in scores],
        "details": [json.dumps(score.details, default=str) if score.details else None for score in scores],
    }
    columns = {name: pa.array(values, pa.string()) for name, values in texts.items()}
    sql = macros("explanations")
    query = f"""select {sql.score_categories()} as categories, {sql.score_reason()} as reason
        from (select *, ? as kind, ? as signature from scores)"""
    with duckdb.connect() as connection:
        connection.register("scores", pa.table({**columns, "flagged": pa.array(flagged, pa.bool_())}))
        return connection.sql(query, params=[kind, signature]).to_arrow_table().to_pydict()
