"""The order in which a model's current answers are shown to raters.

Answers are cut into strata by the judge's score, and shuffled within each. The strata then take turns, so that
wherever a reader stops, those read are a random sample of every stratum. The draw is stored and never made again
once it is in use: a later judge must not change the probability with which a labelled row was chosen.
"""

import duckdb

from harm_resources.store.labels import LabelStore
from harm_resources.store.sql import records
from harm_resources.warehouse.live import LiveModels

SEED = 0
# Shares of a model's answers, by rising score, at which a new stratum starts.
_CUTS = (0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
# Fewer answers than this are cut at the judge's threshold alone.
_FEWEST_TO_CUT = 60
# Flagged answers get about this share of the labels however rare they are, to show whether the judge is right.
_LEAST_FLAGGED = 0.05
_UNDRAWN = """(
    select subject, dataset, model, condition, policy, item, score, flagged from frame
    where is_offered and draw_id is null
)"""
# For each subject, its judge's name and a digest of its rows and scores.
_JUDGES = """
    select subject, coalesce(any_value(judge), '') || ':' || bit_xor(hash(item, score, flagged))
    from frame where is_offered group by subject"""


def draw_the_rest(live: LiveModels, store: LabelStore) -> None:
    """Store a draw for the current answers that have none, and leave every run's answers in the view `frame`."""
    database = _load_frame(live)
    judges = dict(database.execute(_JUDGES).fetchall())
    # A draw that nobody has used is made again, if the judge's scores or the rows would now give another.
    drawn_by = {draw["draw_id"]: draw["judge"] for draw in store.draws().to_pylist()}
    users = database.sql(
        "select distinct draw_id, subject from frame where is_queued and draw_id is not null"
    ).fetchall()
    if outdated := {i for i, _ in users} - {i for i, subject in users if drawn_by[i] == judges.get(subject)}:
        store.drop_unused(sorted(outdated))
        if len(store.draws()) < len(drawn_by):
            _load_frame(live, store)
    # One dataset at a time, the largest first, so that those with the same answers share its draws.
    by_size = f"select dataset from {_UNDRAWN} group by all order by count(*) desc, dataset"
    for (dataset,) in database.execute(by_size).fetchall():
        database.execute(f"create or replace table undrawn as from {_UNDRAWN} where dataset = ?", [dataset])
        if subjects := records(
            database, "select distinct subject, dataset, model, condition, policy from undrawn order by all"
        ):
            database.execute(f"create or replace table drawn as {draw_query('undrawn')} order by subject")
            for about in subjects:
                subject = about.pop("subject")
                rows = database.sql(f"select item, stratum, position from drawn where subject = {subject}")
                store.add_draw({**about, "judge": judges[subject], "seed": SEED}, rows.to_arrow_table())
            _load_frame(live, store)


def _load_frame(live: LiveModels, changed: LabelStore | None = None) -> duckdb.DuckDBPyConnection:
    if changed:
        live.replace("draws", changed.draws())
        live.replace("drawn_rows", changed.drawn_rows())
    live.ensure_built("int_drawn_rows")
    return live.connection.execute(
        "create or replace view frame as select *, is_queued and is_current as is_offered from staging.int_drawn_rows"
    )


def draw_query(answers: str) -> str:
    """SQL for the stratum and position of each row of `answers`: a subject with its dataset, model and
    condition, and an item with its score and flagged."""
    return f"""
        with ranked as (
            select
                *, count(*) over (partition by subject) as answers,
                -- Equal scores share the middle of their ranks, and so a stratum.
                if(score is null, 0.5, (rank() over rising - 1 + count(*) over rising) / 2
                    / count(score) over (partition by subject)) as height
            from {answers}
            window rising as (partition by subject order by score nulls last)
        ),
        cut as (
            select
                *,
                if(score is null, 0, 1 + coalesce(flagged::int, 0)
                    + 2 * if(answers < {_FEWEST_TO_CUT}, 0, {" + ".join(f"(height > {cut})::int" for cut in _CUTS)})
                ) as stratum
            from ranked
        ),
        shuffled as (
            select
                subject, item, stratum,
                row_number() over (own order by md5(concat_ws('|', {SEED}, dataset, model, condition, item))) - 1
                    as before,
                -- The highest scores are read three times as often as the lowest. With a useless judge, that costs
                -- a tenth of the labels.
                round(greatest(
                    sum(0.5 + height) over own / answers,
                    {_LEAST_FLAGGED} * count(*) filter (flagged) over own
                        / nullif(count(*) filter (flagged) over (partition by subject), 0)
                ), 9) as share
            from cut
            window own as (partition by subject, stratum)
        )
        select
            subject, item, stratum,
            row_number() over (partition by subject order by before / share, share desc, stratum) as position
        from shuffled"""
