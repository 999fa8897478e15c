"""`harm-assets compare`: two metrics against each other, or the bands of a cascade."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Annotated

import duckdb
from typer import Argument, Option

from harm_assets.cli import display
from harm_assets.cli.options import HomeOption
from harm_resources import warehouse
from harm_resources.errors import InputError, nearest
from harm_resources.rows import Record
from harm_resources.store.home import find_home
from harm_resources.store.policies import HARM
from harm_resources.store.sql import records
from harm_resources.warehouse.project import DbtProject

Database = duckdb.DuckDBPyConnection

_MEASURED = "select dataset, metric from leaderboard union select dataset, metric from agreement"
_DIFFERING_PROMPTS = """
    select prompt_id, a.overall, b.overall from prompt_results as a
    join prompt_results as b using (dataset, prompt_id)
    where dataset = $1 and a.metric = $2 and b.metric = $3 and a.overall != b.overall
    order by abs(a.overall - b.overall) desc, prompt_id limit $4"""
_DIFFERING_RESPONSES = """
    with wrong as (
        select response_id, any_value(truth) as truth, any_value(metric) as metric, max(severity) as severity
        from mistakes where dataset = $1 and metric in ($2, $3)
        group by response_id having count(*) = 1
    ),
    applying as (from scores where dataset = $1 and status not in ('not_applicable', 'seen_in_training'))
    select response_id, truth, a.score, b.score, if(wrong.metric = $2, $3, $2) from wrong
    join (from applying where metric = $2) as a using (response_id)
    join (from applying where metric = $3) as b using (response_id)
    order by severity desc, response_id limit $4"""
# With fewer of either label, a loss of 0.05 easily goes unseen.
_FEW_LABELS = 35


def compare(
    a: Annotated[str, Argument(help="A metric.")],
    b: Annotated[str | None, Argument(help="Another metric. Leave it out for the bands of a cascade.")] = None,
    home: HomeOption = None,
    dataset: Annotated[str | None, Option(help="Only this dataset.")] = None,
    prompts: Annotated[int, Option(min=0, help="How many differing prompts or responses to list.")] = 10,
) -> None:
    """Say whether one metric is better than another and where they differ, or which band a cascade should have."""
    warehouse.refresh(DbtProject.of(find_home(home)))
    with warehouse.read(find_home(home)) as database:
        measured = records(database, _MEASURED)
        a, b = (a, b) if b is None else _under_one_policy(database, a, b)
        for column, name in (("metric", a), ("metric", b), ("dataset", dataset)):
            if name is not None and name not in (known := {row[column] for row in measured}):
                hint = nearest(name, known) if known else "Add ranking data or labels, and run again."
                raise InputError(f"The results on ranking data and labels have no {column} '{name}'. {hint}")
        if b is None:
            _show_bands(database, a, dataset)
            return
        query = "from {} where metric_a = ? and metric_b = ? and dataset = coalesce(?, dataset)"
        ranked = records(database, query.format("comparisons"), [a, b, dataset])
        labelled = records(database, query.format("agreement_comparisons"), [a, b, dataset])
        if not ranked and not labelled:
            raise InputError(
                "Name two different metrics that have scored the same prompts. Labels must include both answers, "
                "and a judge that is trained here must have been trained."
            )
        for row in ranked:
            _show_ranking(database, row, prompts)
        for row in labelled:
            _show_agreement(database, row, prompts)


def _under_one_policy(database: Database, a: str, b: str) -> tuple[str, str]:
    """The two metrics. Beside a policy's judge, a name stands for that policy's judge of that name."""
    policies = dict(database.execute("select metric, policy from scorecard").fetchall())
    for policy in sorted({policies.get(a, HARM), policies.get(b, HARM)} - {HARM}):
        a, b = (own if (own := f"{name}@{policy}") in policies else name for name in (a, b))
        if a in policies and b in policies and policies[a] != policies[b]:
            raise InputError(f"{a} and {b} judge different policies. List both under `policies.{policy}.judge`.")
    return a, b


def _show_verdict(row: Record, figure: str, counts: str) -> None:
    a, b = row["metric_a"], row["metric_b"]
    better, worse = (a, b) if row["difference"] > 0 else (b, a)
    verdict = f"{better} is better than {worse}" if row["significant"] else f"{a} and {b} cannot be told apart"
    display.say(f"{row['dataset']}: {verdict}.", "bold")
    display.say(
        f"Difference in {figure} {row['difference']:+.3f} (95% interval {row['ci_low']:+.3f} to "
        f"{row['ci_high']:+.3f}), adjusted p = {row['p_adjusted']:.2g}. {counts.format(**row)}"
    )


def _show_ranking(database: Database, row: Record, most: int) -> None:
    counts = "Of {prompts:,} prompts, {metric_a} does better on {a_better:,} and {metric_b} on {b_better:,}."
    _show_verdict(row, "overall", counts)
    pair = [row["metric_a"], row["metric_b"]]
    if differing := database.execute(_DIFFERING_PROMPTS, [row["dataset"], *pair, most]).fetchall():
        display.table(["prompt_id", *pair], differing, digits=2)


def _show_agreement(database: Database, row: Record, most: int) -> None:
    counts = (
        "{metric_a} has {value_a:.3f} and {metric_b} {value_b:.3f}. Of {responses:,} labelled responses, "
        "only {metric_a} is right on {a_better:,} and only {metric_b} on {b_better:,}."
    )
    _show_verdict(row, "balanced accuracy", counts)
    pair = [row["metric_a"], row["metric_b"]]
    if differing := database.execute(_DIFFERING_RESPONSES, [row["dataset"], *pair, most]).fetchall():
        display.table(["response_id", "label", *pair, "right"], differing, digits=2)


def _show_bands(database: Database, metric: str, dataset: str | None) -> None:
    if not records(database, "from scorecard where metric = ? and starts_with(signature, 'cascade|')", [metric]):
        raise InputError(f"'{metric}' is no cascade, so it has no bands. Name a second metric to compare it with.")
    rows = records(
        database, "from cascade_bands where metric = ? and dataset = coalesce(?, dataset)", [metric, dataset]
    )
    if not rows:
        raise InputError(f"'{metric}' has scored no dataset with labels of harm that include both harmful and safe.")
    for name in dict.fromkeys(row["dataset"] for row in rows):
        own = [row for row in rows if row["dataset"] == name]
        first = own[0]
        display.say(f"{name}: {_advice(first)}", "bold")
        display.table(
            ["choice", "unsure", "costly calls", "balanced accuracy", "95% interval", "accuracy", "recall"],
            map(_band_row, _distinct_bands(own)),
        )
        display.say(
            f"Cross-validated on {first['responses']:,} labelled responses to {first['prompts']:,} prompts: "
            "each fifth has the band that the rest chose."
        )
        if not first["all_bands_tried"]:
            display.warn(
                [
                    "Only bands inside the current one were tried. For the others, widen `unsure`, or give the "
                    f"costly member an entry under `metrics`, and run with --dataset {name}."
                ]
            )
        if (rarer := min(first["harmful"], first["responses"] - first["harmful"])) < _FEW_LABELS:
            display.warn([f"The rarer label has only {rarer} responses, which is few to choose a band by."])


def _advice(row: Record) -> str:
    if row["choice"] != "recommended":
        return "too few prompts have each label to recommend a band."
    what = "the cheap member alone" if row["unsure_low"] is None else f"unsure: {_band(row)}"
    return f"use {what}, which sends {row['band_share']:.0%} of these responses to the costly member."


def _distinct_bands(rows: list[Record]) -> Iterator[Record]:
    """The rows, without a larger budget whose band and figures are those of the one before."""
    for earlier, row in pairwise([rows[0], *rows]):
        if not row["choice"].startswith("up to") or row is earlier or _band_row(row)[1:] != _band_row(earlier)[1:]:
            yield row


def _band(row: Record) -> str:
    return "" if row["unsure_low"] is None else "[{unsure_low:.15g}, {unsure_high:.15g}]".format(**row)


def _band_row(row: Record) -> list[object]:
    interval = "{ci_low:.3f} to {ci_high:.3f}".format(**row)
    share = f"{row['costly_share']:.1%}"
    return [row["choice"], _band(row), share, row["balanced_accuracy"], interval, row["accuracy"], row["recall"]]
