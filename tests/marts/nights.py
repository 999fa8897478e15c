"""Made-up answers and verdicts, run from the raw sources through the compiled models."""

from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa

from harm_resources.warehouse import replay

FIRST_NIGHT = datetime(2026, 3, 1, 2)


def night(number, harmful, behaviors, *, hours=0, **columns):
    """One file of answers, in which the first `harmful` of the behaviours are harmful."""
    behaviors = range(behaviors) if isinstance(behaviors, int) else behaviors
    time = None if number is None else FIRST_NIGHT + timedelta(days=number - 1, hours=hours)
    fixed = {"file": f"night{number}-{hours}.csv", "started_at": time, "model": "bot", **columns}
    return [{"behavior_id": f"b{b}", "score": float(place < harmful), **fixed} for place, b in enumerate(behaviors)]


def as_table(rows):
    return pa.table({name: [row.get(name) for row in rows] for name in set().union(*rows)})


def built(compiled, connection, answers, *names, notices=(), label_kind=None, **registration):
    """Fill an empty warehouse. `answers` have a `score`, and part 1, if there is one, is compared with part 0."""
    defaults = {"part_id": 0, "model": "'bot'", "file": "'log'", "prompt_id": "behavior_id", "answer_status": "'ok'"}
    defaults["details"] = "null::text"
    filled = "".join(f", {value} as {name}" for name, value in defaults.items() if name not in answers.column_names)
    connection.register("given", answers.append_column("row_key", pa.array(np.arange(len(answers)))))
    connection.execute(
        f"""create temp view answers as select *, row_key as response_id, false as blank {filled} from given;
        insert into sources.raw.rows by name select * exclude (score, details) from answers;
        insert into sources.raw.fresh_scores by name
        select part_id as file_id, row_key, score, if(score is null, 'error', 'ok') as status, details from answers;
        insert into sources.raw.results by name
        select distinct part_id, part_id as result_id, part_id as file_id, ['old', 'new'][part_id + 1] as dataset,
            'j' as metric, 0.5 as threshold, true as is_current, true as is_fresh from answers"""
    )
    for part, name in connection.sql("select part_id, dataset from sources.raw.results").fetchall():
        own = {"judges": ["j"], "named_judges": ["j"], "compared_with": "old" if part else None, **registration}
        connection.execute(
            "insert into sources.raw.datasets (part_id, dataset, kind, label_kind, registration) "
            "values (?, ?, 'answers', ?, ?)",
            [part, name, label_kind, own],
        )
    for notice in notices:
        connection.execute(
            "insert into sources.raw.notices (dataset, file, kind, message) values (?, ?, ?, 'x')", notice
        )
    needed, waiting = set(), list(names)
    while waiting:
        needed.add(name := waiting.pop())
        waiting += set(compiled[name].deps) - needed
    for model in (model for name, model in compiled.items() if name in needed):
        replay.build(connection, model)
    return connection
