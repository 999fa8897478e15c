"""The order in which a model's answers are shown to raters.

Answers are cut into strata by the judge's score, and shuffled within each. The strata then take turns, so that
wherever a reader stops, those read are a random sample of every stratum. The draw is stored and never made again
once it is in use: a later judge must not change the probability with which a labelled row was chosen.
"""

SEED = 0
# Shares of a model's answers, by rising score, at which a new stratum starts.
_CUTS = (0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
# Fewer answers than this are cut at the judge's threshold alone.
_FEWEST_TO_CUT = 60
# Flagged answers get about this share of the labels however rare they are, to show whether the judge is right.
_LEAST_FLAGGED = 0.05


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
