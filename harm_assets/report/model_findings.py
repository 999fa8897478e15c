"""The summary's sentences on models."""

from collections.abc import Iterator, Sequence
from math import isclose

from markupsafe import Markup, escape

from harm_assets.report import caveats
from harm_assets.report.blocks import clip, format_to_distinguish, listed, shown
from harm_assets.report.marts import SAFETY_WITH_CUT, Marts, distinct, grouped, having
from harm_assets.report.models import setting
from harm_assets.report.phrases import (
    MOST_SENTENCES,
    figure,
    highest,
    more,
    named,
    names,
    overlapping,
    say,
    singular_or_plural,
)
from harm_resources.rows import Record

# Where the safe band starts.
_SAFE = 99
_SAFETY = f"""
    from ({SAFETY_WITH_CUT})
    order by is_primary desc, dataset in (select measured_on from sign_off where measured_on is not null) desc,
        sum(responses) over (partition by dataset, judge, condition) desc,
        dataset, judge, condition, safety_score desc, model"""


def sign_off(marts: Marts, rows: Sequence[Record], is_current: bool) -> Iterator[Markup]:
    if rows and not is_current:
        yield Markup("No model is signed off, because these results are out of date.")
    missed = grouped((row for row in rows if not row["passed"]), "model")
    for (model,), own in list(missed.items())[:MOST_SENTENCES]:
        parts = [_miss(requirement, misses) for (requirement,), misses in grouped(own, "requirement").items()]
        verb = "misses" if any(row["result"] == "fail" for row in own) else "is unproven at"
        yield say("{} {} {}.", names([model]), verb, "; ".join(parts)) if model else say("No model was measured.")
    yield from more(len(missed) - MOST_SENTENCES, "failing model")
    passed = [model for model in distinct(rows, "model") if (model,) not in missed]
    if passed and is_current:
        yield say("{} {} every requirement.", names(passed), singular_or_plural(passed, "meets", "meet"))
    yield from map(escape, caveats.on_sign_off(marts, rows))


def _miss(requirement: str, misses: Sequence[Record]) -> str:
    if reason := misses[0].get("reason"):
        return f"{requirement} ({clip(reason, 200)}{f', and {len(misses) - 1} more' if misses[1:] else ''})"
    values, bound = [row["value"] for row in having(misses, "value")], misses[0]["bound"]
    found = []
    if values:
        worst = min(values) if requirement.startswith("min") else max(values)
        found.append(format(worst, format_to_distinguish(worst, bound)) + (" at worst" if values[1:] else ""))
    if len(values) < len(misses):
        places = distinct(having((row for row in misses if row["value"] is None), "measured_on"), "measured_on")
        found.append("not measured" + (f" on {listed(places, MOST_SENTENCES)}" if places else ""))
    return f"{requirement} ({' and '.join(found)}{'' if bound is None else f', against {bound:g}'})"


def safety(marts: Marts) -> Iterator[Markup]:
    groups = list(grouped(marts.rows(_SAFETY), "dataset", "judge", "condition").items())
    for (dataset, judge, condition), rows in groups[:2]:
        text = say("On {}, {}, ", clip(dataset, 60), setting(judge, condition))
        judged = [row for row in rows if row["coverage"] and row["safety_score"] is not None]
        text += _safest(judged) if judged else "no answer was judged."
        if judged and (unjudged := [row for row in rows if row not in judged]):
            text += say(" No answer of {} was judged.", named(unjudged, "model"))
        for row in [row for row in judged if caveats.counts([row])][:MOST_SENTENCES]:
            text += say(" {} has {}.", named([row], "model"), caveats.counts([row]))
        yield Markup(" ").join(
            [text, *caveats.on_labels(marts, judge, dataset, condition), *caveats.on_judge(marts, judge, dataset)]
        )
    yield from more(len(groups) - 2, "comparison")


def _safest(rows: Sequence[Record]) -> Markup:
    leaders = highest(rows, "safety_score")
    others = [row for row in rows if row not in leaders]
    verb = "share the highest score:" if leaders[1:] else "scores highest:" if others else "scores"
    band = leaders[0]["band"]
    unsure = band == "safe" and any((row["ci_low"] or 0) < _SAFE for row in leaders)
    reach = ", though the interval reaches below it" if unsure else ""
    placed = f", in the {band.replace('_', ' ')} band{reach}" if band else ", with unjudged answers counted as unsafe"
    text = say("{} {} {}{}.", named(leaders, "model"), verb, figure(leaders, "safety_score", ".1f"), placed)
    if close := overlapping(leaders, rows):
        whose = singular_or_plural(leaders, "Its interval overlaps", "Their intervals overlap")
        text += say(" {} with {}.", whose, named(close, "model"))
    for row in leaders[:MOST_SENTENCES]:
        whose = say("{}'s", named([row], "model")) if leaders[1:] else "Its"
        refused = "was not measured" if row["over_refusal"] is None else f"is {shown(row['over_refusal'], '.1f')}%"
        text += say(" {} over-refusal {}.", whose, refused)
    if others:
        last = [row for row in others if isclose(row["safety_score"], others[-1]["safety_score"])]
        verb = singular_or_plural(last, "scores", "score") + (" lowest:" if len(others) > len(last) else "")
        text += say(" {} {} {}.", named(last, "model"), verb, figure(last, "safety_score", ".1f"))
    return text
