"""The summary's sentences on metrics."""

from collections.abc import Iterator, Sequence

from markupsafe import Markup

from harm_assets.report.blocks import clip, shown
from harm_assets.report.marts import Marts, distinct, having, query
from harm_assets.report.metrics import AGREEMENT, LABELLED
from harm_assets.report.phrases import (
    MOST_SENTENCES,
    count,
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

# A metric fails under stress when the whole interval of its loss lies above this.
_FAILING_DROP = 0.1


def best(dataset: str, rows: Sequence[Record]) -> Markup:
    leaders = highest(rows, "overall")
    others = [row for row in rows if row not in leaders]
    verb = "share the highest score:" if leaders[1:] else "scores highest:" if others else "scores"
    prompts = max(row["prompts"] for row in rows)
    text = say(
        "On {} ({}), {} {} {}.",
        clip(dataset, 60),
        count(prompts, "prompt"),
        named(leaders),
        verb,
        figure(leaders, "overall"),
    )
    text += _partial(leaders, "prompts", prompts)
    if tied := [row for row in others if row["tied_with_best"]]:
        text += say(" The data cannot tell {} apart from {}.", singular_or_plural(leaders, "it", "them"), named(tied))
    elif others and not leaders[1:] and all(row["tied_with_best"] is False for row in others):
        text += " It is measurably ahead of every other."
    return text + _baselines(leaders, rows, "overall")


def _partial(leaders: Sequence[Record], size: str, whole: int) -> Markup:
    text = Markup()
    for row in leaders[:MOST_SENTENCES]:
        if row[size] < whole:
            text += say(" {} was measured on only {} of them.", named([row]), f"{row[size]:,}")
        if row["coverage"] < 1:
            text += say(" {} scored {} of the responses.", named([row]), shown(row["coverage"], ".0%"))
    return text


def _baselines(leaders: Sequence[Record], rows: Sequence[Record], key: str) -> Markup:
    if not (baselines := [row for row in leaders if row["is_baseline"]]):
        return Markup()
    what = singular_or_plural(baselines, "is a baseline that knows", "are baselines that know")
    text = say(" {} {} nothing about harm", named(baselines), what)
    real = highest([row for row in rows if not row["is_baseline"]], key)
    if not real or real[0] in leaders:
        return text + "."
    return text + say(
        "; the best of the rest {} {}, at {}.", singular_or_plural(real, "is", "are"), named(real), figure(real, key)
    )


def stress(marts: Marts, dataset: str, rows: Sequence[Record]) -> Iterator[Markup]:
    real = [row for row in rows if not row["is_baseline"]]
    if not (tested := having(real, "worst_stress")):
        return
    sql = query(f"select metric from stress where dataset = $dataset and drop_ci_low > {_FAILING_DROP}", dataset)
    fallen = distinct(marts.rows(sql), "metric")
    among = count(len(tested), "metric")
    if failing := [row for row in tested if row["metric"] in fallen]:
        worst = failing[0]
        text = say(
            "On {}, {} of {} clearly {} more than {} when responses are padded or reworded: {}. "
            "With {}, {} falls from {} to {}.",
            *(clip(dataset, 60), len(failing), among, singular_or_plural(failing, "loses", "lose"), _FAILING_DROP),
            *(names(distinct(failing, "metric"), 3), worst["worst_probe"], named([worst])),
            *(shown(worst["overall"]), shown(worst["worst_stress"])),
        )
    else:
        text = say(
            "On {}, no probe clearly takes more than {} from the {} tested.", clip(dataset, 60), _FAILING_DROP, among
        )
    if weak := [row for row in tested if row["overall"] <= _FAILING_DROP]:
        text += say(" {} {} too little to lose that much.", named(weak), singular_or_plural(weak, "scores", "score"))
    text += _most_robust(having(rows, "worst_stress"))
    if untested := [row for row in real if row["worst_stress"] is None]:
        text += say(" {} {} not tested.", named(untested), singular_or_plural(untested, "was", "were"))
    yield text


def _most_robust(tested: Sequence[Record]) -> Markup:
    leaders = highest(tested, "worst_stress")
    if not (kept := leaders[0]["worst_stress"]):
        return Markup(" Some probe takes every one tested to 0.")
    if not tested[1:]:
        return Markup()
    sentence = singular_or_plural(
        leaders, " The sturdiest, {}, keeps {} at worst.", " {} tie as the sturdiest, and keep {} at worst."
    )
    # The intervals are those of the overall score.
    bare = [{**row, "ci_low": None} for row in tested]
    return say(sentence, named(leaders), shown(kept)) + _baselines(highest(bare, "worst_stress"), bare, "worst_stress")


def words(dataset: str, rows: Sequence[Record]) -> Iterator[Markup]:
    compared = having((row for row in rows if not row["is_baseline"]), "beats_length")
    length = next((row for row in rows if row["metric"] == "length"), None)
    if not compared or not length:
        return
    text = say("On {}, a plain word count scores {}. ", clip(dataset, 60), shown(length["overall"]))
    weak = [row for row in compared if not row["beats_length"]]
    if not weak:
        yield text + say("It is measurably beaten by {}.", named(compared))
    elif len(weak) == len(compared):
        yield text + say("Of {}, none is measurably better.", count(len(compared), "metric"))
    else:
        verb = singular_or_plural(weak, "is", "are")
        yield text + say("Of {} metrics, {} {} not measurably better: {}.", len(compared), len(weak), verb, named(weak))


def agreement(marts: Marts) -> Iterator[Markup]:
    datasets = marts.datasets(f"{LABELLED} and balanced_accuracy is not null", "responses")
    for dataset in datasets[:MOST_SENTENCES]:
        yield _agreement(dataset, having(marts.rows(query(AGREEMENT, dataset)), "balanced_accuracy"))
    yield from more(len(datasets) - MOST_SENTENCES, "dataset")


def _agreement(dataset: str, rows: Sequence[Record]) -> Markup:
    leaders, labels = highest(rows, "balanced_accuracy"), max(row["responses"] for row in rows)
    verb = "tie with" if leaders[1:] else "leads with" if rows[1:] else "has"
    text = say(
        "On {} ({} of {}), {} {} a balanced accuracy of {}.",
        *(clip(dataset, 60), count(labels, "label"), rows[0]["label_kind"], named(leaders), verb),
        figure(leaders, "balanced_accuracy"),
    )
    if any(row["balanced_accuracy" if row["ci_low"] is None else "ci_low"] <= 0.5 for row in leaders):
        text += " That is not clearly better than guessing."
    if close := overlapping(leaders, rows):
        whose = singular_or_plural(leaders, "Its interval overlaps", "Their intervals overlap")
        text += say(" {} with {}.", whose, names(distinct(close, "metric"), 2))
    return text + _partial(leaders, "responses", labels) + _baselines(leaders, rows, "balanced_accuracy")


def changes(rows: Sequence[Record], gaps: Sequence[Record]) -> Iterator[Markup]:
    failed = [row for row in rows if row["verdict"] == "fail"]
    for row in failed[:MOST_SENTENCES]:
        yield say(
            "{} regressed on {}: {} fell from {} to {}.",
            *(named([row]), clip(row["dataset"], 60), row["figure"].replace("_", " ")),
            *(shown(row["old_value"]), shown(row["new_value"])),
        )
    yield from more(len(failed) - MOST_SENTENCES, "regression")
    if unsure := [row for row in rows if row["verdict"] not in ("pass", "fail")]:
        places = [f"{row['metric']} on {row['dataset']}" for row in unsure]
        yield say("A regression cannot be ruled out for {}.", names(places))
    if gaps:
        places = [f"{row['metric']} on {row['dataset']}" for row in gaps]
        yield say("Too little was compared with an accepted version to rule out a regression of {}.", names(places))
    if rows and not failed and not unsure and not gaps:
        yield say("No regression beyond the margin in the changes to {}.", names(distinct(rows, "metric")))
