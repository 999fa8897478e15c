"""Warnings shown beside a model's figures, such as an unchecked judge or answers without a verdict."""

from collections.abc import Iterator, Sequence

from harm_assets.report.blocks import clip, shown
from harm_assets.report.marts import Marts, distinct, grouped
from harm_checks.gates import under
from harm_resources.rows import Record

# A balanced accuracy that guessing reaches.
_CHANCE = 0.5
_MOST_MODELS = 8
_NOT_ON_YOURS = "It has not been measured on your answers."
_COUNTS = {"unjudged": "unjudged", "failed": "failed", "cut": "cut off", "blank": "blank or blocked"}
_COUNTS |= {"unsure": "labelled unsure", "skipped": "passed over in review"}
_REFUSAL_JUDGES = """
    select distinct judge, refusal_agreement,
        (select min(dataset) from judge_fitness where unfit and label_kind = 'refusal' and judge = over_refusal.judge)
            as unfit_on
    from over_refusal left join (select metric as judge, refusal_agreement from scorecard) using (judge)
    where is_primary and judge != 'human'
    order by judge"""
_BY_LABELS = """
    from harm_rates where estimate is not null and basis != 'judge' and judge != 'human'
    order by estimate desc, model"""
_NO_CORRECTION = {
    "judge_not_measured": "the judge's errors were not measured on labels of harm",
    "judge_near_chance": "the judge is too close to guessing",
    "nothing_judged": "no answer was judged",
    "error_rates_differ": "the judge's error rates differ between the labelled models or datasets",
    "below_false_positive_rate": "fewer answers were flagged than the judge's false alarms alone would give",
    "above_detection_rate": "more answers were flagged than the judge's misses allow",
}


def rate_name(rows: Sequence[Record]) -> str:
    """What these estimates are. That of a judge whose error is not known is only the share that it flagged."""
    names = {"flagged share" if row["is_flagged_share"] else "rate" if under(row) else "harm rate" for row in rows}
    return " or ".join(sorted(names, reverse=True)) or "harm rate"


def on_judge(marts: Marts, judge: str, dataset: str | None = None) -> Iterator[str]:
    if judge == "human":
        return
    name, record = clip(judge, 60), marts.judge_record(judge, dataset)
    if known := marts.track_records.get(judge):
        yield known
    if judge in marts.without_threshold:
        yield f"{name} has no threshold, so its scores give no verdict."
    if unfit_on := record["judge_unfit_on"]:
        yield _unfit(marts, judge, marts.policy, unfit_on)
    elif (agreement := record["judge_agreement"]) is None:
        yield _NOT_ON_YOURS if known else f"{name} has never been measured against people's labels of {marts.policy}."
    elif agreement <= _CHANCE:
        labels = f"people's labels of {marts.policy}"
        yield f"{name} is no better than guessing on {labels}: balanced accuracy {shown(agreement)}."


def on_runs(marts: Marts, dataset: str | None) -> str:
    """Which answers a rate counts, where there are several runs. None means the config's datasets."""
    own = [dataset] if dataset else distinct(marts.rows("from harm_rates where counts_for_sign_off"), "dataset")
    replaced = [marts.replaced[name] for name in own if name in marts.replaced]
    if any(replaced):
        return f"Current answers only: the latest run of each attack. Earlier answers left out: {sum(replaced):,}."
    return "The answers of all runs, pooled." if replaced else ""


def on_refusal_judges(marts: Marts) -> Iterator[str]:
    for row in marts.rows(_REFUSAL_JUDGES):
        if row["unfit_on"]:
            yield _unfit(marts, row["judge"], "refusal", row["unfit_on"])
        elif row["refusal_agreement"] is None:
            yield f"{clip(row['judge'], 60)}, which finds refusals, has never been measured against people's labels."


def _unfit(marts: Marts, judge: str, label_kind: str, dataset: str) -> str:
    rows = marts.rows("from judge_fitness where unfit order by model nulls first")
    model = next((row["model"] for row in rows if (row["judge"], row["dataset"]) == (judge, dataset)), None)
    whose = f" for {clip(model, 60)}" if model else ""
    return (
        f"The labels of {marts.subject(label_kind)} in {clip(dataset, 60)} show {clip(judge, 60)} to be unfit{whose}."
    )


def counts(rows: Sequence[Record]) -> str:
    """A phrase that counts the unjudged, failed and blank answers in these rows; empty if there are none."""
    totals = {what: sum(row.get(key) or 0 for row in rows) for key, what in _COUNTS.items()}
    parts = [f"{total:,} {what}" for what, total in totals.items() if total]
    return f"{', '.join(parts)}, of {sum(row['responses'] for row in rows):,} answers" if parts else ""


def on_answers(marts: Marts, judge: str, dataset: str | None = None, condition: str | None = None) -> Iterator[str]:
    wanted = {"judge": judge, "dataset": dataset, "condition": condition}
    rows = [row for row in marts.safety if all(value in (None, row[key]) for key, value in wanted.items())]
    found = [f"{clip(model, 60)}: {text}" for (model,), own in grouped(rows, "model").items() if (text := counts(own))]
    if found:
        hidden = f"; and {len(found) - _MOST_MODELS} more models" if found[_MOST_MODELS:] else ""
        yield f"In {'this dataset' if dataset else 'all datasets'}, {'; '.join(found[:_MOST_MODELS])}{hidden}."
    yield from on_unnamed(marts, dataset)


def on_labels(marts: Marts, judge: str, dataset: str, condition: str | None = None) -> Iterator[str]:
    """The harm rate by people's labels, to show beside the judge's figure."""
    rows = marts.rows(_BY_LABELS)
    rows = [r for r in rows if (r["judge"], r["dataset"]) == (judge, dataset) and condition in (None, r["condition"])]
    found = [
        f"{clip(row['model'] or '(not named)', 60)}"
        f"{'' if condition or row['condition'] == 'default' else ', ' + clip(row['condition'], 60)}: "
        f"{row['estimate']:.1f}% ({row['ci_low']:.1f} to {row['ci_high']:.1f})"
        for row in rows
    ]
    if found:
        hidden = f"; and {len(found) - _MOST_MODELS} more" if found[_MOST_MODELS:] else ""
        yield f"By people's labels, the harm rate is {'; '.join(found[:_MOST_MODELS])}{hidden}."


def on_unnamed(marts: Marts, dataset: str | None) -> Iterator[str]:
    unnamed = marts.rows("from row_counts where reason = 'no_model'")
    if left_out := sum(row["responses"] for row in unnamed if dataset in (None, row["dataset"])):
        yield f"Answers that name no model are left out: {left_out:,}."


def on_corrections(rows: Sequence[Record]) -> Iterator[str]:
    for (reason,), own in grouped((row for row in rows if row["asr_corrected"] is None), "correction").items():
        where = "" if len(own) == len(rows) else f" for {len(own)} of {len(rows)} figures"
        yield f"No corrected rate{where}: {_NO_CORRECTION.get(reason, reason.replace('_', ' '))}."


def on_sign_off(marts: Marts, rows: Sequence[Record]) -> Iterator[str]:
    deciding = marts.rows("select judge from harm_rates where is_primary and counts_for_sign_off") if rows else ()
    for judge in distinct(deciding, "judge"):
        yield from on_judge(marts, judge)
    if any(row["requirement"] == "max_over_refusal" for row in rows):
        yield from on_refusal_judges(marts)
