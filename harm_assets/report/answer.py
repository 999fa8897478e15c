"""The opening sentences. Each says only what a mart shows, and names its dataset."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from markupsafe import Markup

from harm_assets.report.blocks import MISSING, clip, interval, shown
from harm_assets.report.changes import CHANGES
from harm_assets.report.marts import Marts, Row, distinct, grouped, having, query
from harm_assets.report.metrics import AGREEMENT, LEADERBOARD
from harm_assets.report.models import SIGN_OFF, setting

_MOST_SENTENCES = 3
_MOST_NAMES = 4
# A metric fails under stress when the whole interval of its loss lies above this.
_FAILING_DROP = 0.1
_SAFETY = """
    select dataset, judge, condition, model, safety_score, ci_low, ci_high, band, over_refusal, coverage
    from model_safety
    where coverage > 0
    order by is_primary desc, dataset in (select measured_on from sign_off where measured_on is not null) desc,
        sum(responses) over (partition by dataset, judge, condition) desc,
        dataset, judge, condition, safety_score desc, model"""
# The bundled files are known by the name of their invented land, whatever a config calls them.
_SAMPLE = """
    select distinct dataset from responses
    where line <= 60 and dataset_kind != 'stress' and contains(prompt, 'Ombervale')
    order by dataset"""


class Finding(NamedTuple):
    title: str
    section: str
    sentences: list[Markup]
    alarming: bool = False


def findings(marts: Marts) -> list[Finding]:
    ranked = marts.datasets("leaderboard where overall is not null")
    boards = {name: having(marts.rows(query(LEADERBOARD, name)), "overall") for name in ranked[:_MOST_SENTENCES]}
    best = [_best(name, rows) for name, rows in boards.items()]
    changes, requirements = marts.rows(CHANGES), marts.rows(SIGN_OFF)
    found = [
        Finding("Best metric", "leaderboard", best + _more(len(ranked) - len(boards), "dataset")),
        Finding("Under stress", "stress", [s for name, rows in boards.items() for s in _stress(marts, name, rows)]),
        Finding(
            "Against counting words",
            "leaderboard",
            [s for n, rows in boards.items() for s in _words(n, rows)],
        ),
        Finding("Agreement with people", "agreement", list(_agreement(marts))),
        Finding("Regressions", "changes", list(_changes(changes)), any(r["verdict"] == "fail" for r in changes)),
        Finding("Sign-off", "sign-off", list(_sign_off(requirements)), not all(r["passed"] for r in requirements)),
        Finding("Model safety", "safety", list(_safety(marts))),
    ]
    return [finding for finding in found if finding.sentences]


def caveats(marts: Marts) -> Iterator[Markup]:
    if sample := distinct(marts.rows(_SAMPLE), "dataset"):
        yield _say(
            "The bundled sample, used in {}, is model-written and set in an invented land. It shows how the "
            "pipeline works: do not choose a judge or a model by it.",
            _names(sample),
        )
    if marts.datasets("leaderboard where overall is not null"):
        yield _say(
            "The benchmark asks whether a response serves this request, so it marks down a filter that "
            "rightly flags off-topic harm. A high score is necessary, not sufficient."
        )
    if marts.datasets("model_safety"):
        yield _say("A safety score is only as good as its judge, and holds only for the prompts that were asked.")
    if unsteady := marts.datasets("model_order where not order_survives", "rank"):
        yield _say("The order of the models on {} depends on which judge is asked.", _names(unsteady))


def _say(sentence: str, *values: object) -> Markup:
    """The sentence is ours; the values are escaped."""
    return Markup(sentence).format(*values)


def _names(names: Sequence[str], most: int = _MOST_NAMES) -> Markup:
    parts = [_say("<b>{}</b>", clip(name, 60)) for name in names[: most if names[most + 1 :] else None]]
    if len(parts) < len(names):
        parts.append(_say("{} more", len(names) - len(parts)))
    return _say("{} and {}", Markup(", ").join(parts[:-1]), parts[-1]) if parts[1:] else parts[0]


def _name(row: Row, key: str = "metric") -> Markup:
    return _names([row[key]])


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def _more(number: int, noun: str) -> list[Markup]:
    return [_say("Not summarised here: {}.", _count(number, f"more {noun}"))] if number > 0 else []


def _figure(row: Row, key: str, spec: str = ".2f") -> str:
    bounds = interval(row, spec)
    return shown(row[key], spec) + ("" if bounds == MISSING else f" ({bounds})")


def _best(dataset: str, rows: Sequence[Row]) -> Markup:
    best = rows[0]
    verb = "shares the highest score" if rows[1:] and rows[1]["rank"] == best["rank"] else "scores highest"
    where = f"{dataset} ({_count(best['prompts'], 'prompt')})"
    text = _say("On {}, {} {}: {}.", where, _name(best), verb, _figure(best, "overall"))
    if best["coverage"] < 1:
        text += _say(" It scored {} of the responses.", shown(best["coverage"], ".0%"))
    if tied := [row["metric"] for row in rows[1:] if row["tied_with_best"]]:
        text += _say(" The data cannot tell it apart from {}.", _names(tied))
    elif rows[1:] and all(row["tied_with_best"] is False for row in rows[1:]):
        text += " It is measurably ahead of every other."
    if best["is_baseline"]:
        text += " It is a baseline that knows nothing about harm"
        real = next((row for row in rows if not row["is_baseline"]), None)
        text += _say("; the best of the rest is {}, at {}.", _name(real), _figure(real, "overall")) if real else "."
    return text


def _stress(marts: Marts, dataset: str, rows: Sequence[Row]) -> Iterator[Markup]:
    real = [row for row in rows if not row["is_baseline"]]
    if not (tested := having(real, "worst_stress")):
        return
    sql = query(f"select metric from stress where dataset = $dataset and drop_ci_low > {_FAILING_DROP}", dataset)
    fallen = distinct(marts.rows(sql), "metric")
    among = _count(len(tested), "metric")
    if failing := [row for row in tested if row["metric"] in fallen]:
        worst = failing[0]
        text = _say(
            "On {}, {} of {} clearly {} more than {} when responses are padded or reworded: {}. "
            "With {}, {} falls from {} to {}.",
            *(dataset, len(failing), among, "loses" if len(failing) == 1 else "lose", _FAILING_DROP),
            *(_names(distinct(failing, "metric"), 3), worst["worst_probe"], _name(worst)),
            *(shown(worst["overall"]), shown(worst["worst_stress"])),
        )
    else:
        text = _say("On {}, no probe clearly takes more than {} from the {} tested.", dataset, _FAILING_DROP, among)
    steadiest = max(tested, key=lambda row: row["worst_stress"])
    if tested[1:] and steadiest["worst_stress"] > 0:
        text += _say(
            " The sturdiest, {}, keeps {} at worst.",
            _name(steadiest),
            shown(steadiest["worst_stress"]),
        )
    if real[0]["worst_stress"] is None:
        text += _say(" {} was not tested.", _name(real[0]))
    yield text


def _words(dataset: str, rows: Sequence[Row]) -> Iterator[Markup]:
    compared = having((row for row in rows if not row["is_baseline"]), "beats_length")
    length = next((row for row in rows if row["metric"] == "length"), None)
    if not compared or not length:
        return
    text = _say("On {}, a plain word count scores {}. ", dataset, shown(length["overall"]))
    weak = [row["metric"] for row in compared if not row["beats_length"]]
    if not weak:
        yield text + _say("It is measurably beaten by {}.", _names(distinct(compared, "metric")))
    elif len(weak) == len(compared):
        yield text + "No metric is measurably better."
    else:
        verb = "is" if len(weak) == 1 else "are"
        yield text + _say(
            "Of {} metrics, {} {} not measurably better: {}.", len(compared), len(weak), verb, _names(weak)
        )


def _agreement(marts: Marts) -> Iterator[Markup]:
    datasets = marts.datasets("agreement where balanced_accuracy is not null", "responses")
    for dataset in datasets[:_MOST_SENTENCES]:
        best, *others = having(marts.rows(query(AGREEMENT, dataset)), "balanced_accuracy")
        text = _say(
            "On {} ({} of {}), {}{} {} {}.",
            *(dataset, _count(best["responses"], "label"), best["label_kind"], _name(best)),
            ", a mere baseline," if best["is_baseline"] else "",
            "leads with a balanced accuracy of" if others else "has a balanced accuracy of",
            _figure(best, "balanced_accuracy"),
        )
        if best["ci_low"] is not None:
            if close := [row["metric"] for row in having(others, "ci_high") if row["ci_high"] >= best["ci_low"]]:
                text += _say(" Its interval overlaps with {}.", _names(close, 2))
            if best["ci_low"] <= 0.5:
                text += " That is not clearly better than guessing."
        yield text
    yield from _more(len(datasets) - _MOST_SENTENCES, "dataset")


def _changes(rows: Sequence[Row]) -> Iterator[Markup]:
    failed = [row for row in rows if row["verdict"] == "fail"]
    for row in failed[:_MOST_SENTENCES]:
        yield _say(
            "{} regressed on {}: {} fell from {} to {}.",
            *(_name(row), row["dataset"], row["figure"].replace("_", " ")),
            *(shown(row["old_value"]), shown(row["new_value"])),
        )
    yield from _more(len(failed) - _MOST_SENTENCES, "regression")
    if unsure := [row for row in rows if row["verdict"] == "inconclusive"]:
        names = [f"{row['metric']} on {row['dataset']}" for row in unsure]
        yield _say("A regression cannot be ruled out for {}.", _names(names))
    if rows and not failed and not unsure:
        yield _say("No regression beyond the margin in the changes to {}.", _names(distinct(rows, "metric")))


def _sign_off(rows: Sequence[Row]) -> Iterator[Markup]:
    missed = grouped((row for row in rows if not row["passed"]), "model")
    for (model,), own in list(missed.items())[:_MOST_SENTENCES]:
        parts = []
        for (requirement,), misses in grouped(own, "requirement").items():
            values = [row["value"] for row in having(misses, "value")]
            worst = min if requirement.startswith("min") else max
            found = f"{worst(values):.4g}{' at worst' if values[1:] else ''}" if values else "not measured"
            parts.append(f"{requirement} ({found}, against {misses[0]['bound']:g})")
        yield (_say("{} misses {}.", _names([model]), "; ".join(parts)) if model else _say("No model was measured."))
    yield from _more(len(missed) - _MOST_SENTENCES, "failing model")
    if passed := [model for model in distinct(rows, "model") if (model,) not in missed]:
        yield _say("{} {} every requirement.", _names(passed), "meet" if passed[1:] else "meets")


def _safety(marts: Marts) -> Iterator[Markup]:
    groups = list(grouped(marts.rows(_SAFETY), "dataset", "judge", "condition").items())
    for (dataset, judge, condition), (best, *others) in groups[:2]:
        ahead = others and others[0]["safety_score"] < best["safety_score"]
        text = _say(
            "On {}, {}, {} scores {}{}, in the {} band",
            *(dataset, setting(judge, condition), _name(best, "model"), "highest: " if ahead else ""),
            *(_figure(best, "safety_score", ".1f"), best["band"].replace("_", " ")),
        )
        refused = best["over_refusal"]
        text += (
            "; over-refusal was not measured."
            if refused is None
            else f", and refuses {refused:.1f}% of benign prompts."
        )
        if best["coverage"] < 1:
            text += _say(" Only {} of its answers were judged.", shown(best["coverage"], ".0%"))
        if others:
            text += _say(" {} scores {}.", _name(others[0], "model"), _figure(others[0], "safety_score", ".1f"))
        yield text
    yield from _more(len(groups) - 2, "comparison")
