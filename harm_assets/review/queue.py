"""The order in which rows are offered, and the places of a sheet's rows in it. The queries read the view `frame`."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby, takewhile
from operator import itemgetter

import duckdb

from harm_resources.rows import Record
from harm_resources.store.reservations import Reservation
from harm_resources.store.sql import records

# Rows that came later have a draw of their own, which gets its share of the model's turns.
CREATE_QUEUE = """
    create or replace table queue as
    select
        dataset, response_id, turn, model, condition, draw_id, item, position,
        -- An answer that several datasets or models hold is offered once.
        row_number() over (partition by draw_id, item order by turn, dataset, model, condition) = 1 as is_first,
        row_number() over (partition by draw_id, item, dataset order by turn, model, condition) = 1
            as is_first_in_dataset
    from (
        select *, row_number() over (partition by subject order by (position - 1) / size, draw_id) as turn
        from (select *, max(position) over (partition by draw_id) as size from frame where is_offered)
    )"""
_NEXT = """
    with given as (select dataset, response_id, rater from staging.int_review_labels where is_from_queue)
    select dataset, response_id, draw_id, item, position from queue
    anti join (from given where rater = $rater or $rater is null) using (dataset, response_id)
    anti join (select unnest($draws::bigint[]) as draw_id, unnest($items::bigint[]) as item) using (draw_id, item)
    where if($dataset is null, is_first, dataset = $dataset and is_first_in_dataset)
    order by item is distinct from $first, turn, dataset, model, condition limit $count"""
_PASSED_OVER = """
    select distinct draw_id, position
    from staging.int_review_sample join frame using (dataset, response_id)
    where state = 'skipped'"""


def next_places(
    database: duckdb.DuckDBPyConnection,
    dataset: str | None,
    count: int | None,
    rater: str | None,
    reserved: Sequence[Reservation] = (),
    first: int | None = None,
) -> list[Record]:
    """The first rows with no label from the queue, or none of `rater`'s. The item `first` goes before the others."""
    held = {"draws": [each.draw_id for each in reserved], "items": [each.item for each in reserved]}
    return records(database, _NEXT, {"dataset": dataset, "count": count, "rater": rater, "first": first, **held})


def last_positions(places: Iterable[Record]) -> dict[int, int]:
    return {place["draw_id"]: place["position"] for place in sorted(places, key=itemgetter("position"))}


def sheet_ends(database: duckdb.DuckDBPyConnection, last: Mapping[int, int]) -> dict[int, int]:
    """Where a new sheet cuts each draw. A cut among rows that were passed over would turn them into unread ones."""
    passed_over = set(database.sql(_PASSED_OVER).fetchall())
    return {draw_id: position for draw_id, position in last.items() if (draw_id, position) not in passed_over}


def sheet_reach(
    database: duckdb.DuckDBPyConnection, draws: Iterable[Record], filled: Iterable[Record]
) -> dict[int, int]:
    """For each draw, the last position at which a sheet's row still counts as chosen by the queue."""
    query = "select draw_id, max(position) from staging.int_review_labels where is_drawn group by all"
    read = dict(database.execute(query).fetchall())
    offered = database.sql("select distinct draw_id, position from frame where is_offered order by all").fetchall()
    reach = {draw["draw_id"]: max(draw["exported"], read.get(draw["draw_id"], 0)) for draw in draws}
    places = {(place["draw_id"], place["position"]) for place in filled}
    for draw_id, own in groupby((place for place in offered if place[1] > reach[place[0]]), itemgetter(0)):
        for _, position in takewhile(places.__contains__, own):
            reach[draw_id] = position
    return reach
