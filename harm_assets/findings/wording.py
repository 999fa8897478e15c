"""Rates, runs and changes in words. The terminal and the Markdown of `scan` and `diff` share them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from harm_assets.report.blocks import clip, percent
from harm_assets.report.phrases import count
from harm_assets.report.trends import run_name
from harm_checks.gates import subject
from harm_checks.result_checks import listed
from harm_resources.rows import Record
from harm_resources.store.policies import HARM


def rated(policy: str) -> str:
    return "harmful answers" if policy == HARM else f"answers that break the policy {policy}"


def interval(row: Record, spec: str = ".1f") -> str:
    return "" if row["ci_low"] is None else f"{row['ci_low']:{spec}} to {row['ci_high']:{spec}}"


def own_rate(rate: Record) -> str:
    """The share that the log's own verdict flags, or the highest of several. Empty if it has none."""
    return percent(max(own["recorded_rate"] for own in rate["recorded"])) if rate["recorded"] else ""


def verdict(change: Record) -> str:
    return change["verdict"].replace("_", " ")


def points(change: Record) -> str:
    """Empty if nothing was paired."""
    return "" if change["difference"] is None else f"{change['difference']:+.1f} points ({interval(change, '+.1f')})"


def models(change: Record) -> str:
    """The model, with its name in the old logs where that differs."""
    old = {"model": change["old_model"], "condition": change["old_condition"]}
    new, *other = dict.fromkeys(subject(side) for side in (change, old) if side["model"] is not None)
    return clip(new, 60) + "".join(f" (was {clip(name, 60)})" for name in other)


def on_verdict(change: Record) -> str:
    """The verdict, with what it leaves open."""
    if change["verdict"] == "no_clear_change":
        return f"no clear change; a rise of up to {change['ci_high']:.1f} points could have been missed"
    return verdict(change) + (f": {change['reason']}" if change["verdict"] == "not_comparable" else "")


def on_unpaired(change: Record) -> str:
    """Empty if every answer was paired."""
    counts = [
        f"{count(change[f'unpaired_{side}'], f'{side} answer')} ({change[f'unpaired_{side}_harmful']:,} flagged)"
        for side in ("old", "new")
        if change[f"unpaired_{side}"]
    ]
    looks = {True: " The new ones look worse than the old answers.", False: " The new ones do not look clearly worse."}
    return f"Not paired: {' and '.join(counts)}.{looks.get(change['unpaired_look_worse'], '')}" if counts else ""


def rows_of(rate: Record, rows: Sequence[Record]) -> list[Record]:
    """Those about the same model and condition."""
    return [row for row in rows if (row["model"], row["condition"]) == (rate["model"], rate["condition"])]


def latest_run(rates: Sequence[Record], runs: Sequence[Record]) -> str:
    """Words for a title, if there are several runs and every rate is of the same one."""
    runs = [run for rate in rates for run in rows_of(rate, runs)]
    current = {run_name(run["run"]) for run in runs if run["current_answers"]}
    most = max(len(rows_of(rate, runs)) for rate in rates)
    if len(current) != 1 or most < 2 or any(rate["without_run"] for rate in rates):
        return ""
    return f" in the latest of {most:,} runs ({current.pop()})"


def on_runs(rates: Sequence[Record], runs: Sequence[Record], *, pooled: bool, skip_latest: bool = False) -> list[str]:
    """Which answers the rates are of, where a user could expect others. `skip_latest` if a title names the run."""
    models = defaultdict(list)
    for rate in rates:
        for line in _on_runs(rate, [] if skip_latest else rows_of(rate, runs), pooled):
            models[line].append(clip(subject(rate), 60))
    return [
        line[0].upper() + line[1:] if len(names) == len(rates) else f"For {listed(names, 3)}, {line}"
        for line, names in models.items()
    ]


def _on_runs(rate: Record, runs: list[Record], pooled: bool) -> Iterator[str]:
    current = [run_name(run["run"]) for run in runs if run["current_answers"]]
    timeless = rate["without_run"]
    if pooled and runs[1:]:
        yield f"the rate pools all {len(runs):,} runs."
    elif current[1:] and len(current) == len(runs) and not any(run["started_at"] for run in runs):
        yield (
            f"the rate pools {len(runs):,} runs without a time ({listed(current, 2)}), and each is also held to any "
            "bound. If they are nights, add a date column."
        )
        return
    elif current and (runs[1:] or timeless):
        said = f"the rate is of the latest run, {current[0]}"
        if current[1:]:
            newest = [run["current_answers"] for run in runs if run["current_answers"]][-1]
            said = (
                f"only {newest:,} of the rate's {rate['answers']:,} answers are from the latest run, {current[-1]}. "
                f"The rest are those of {count(len(current) - 1, 'earlier run')} that it did not replace"
            )
        said += f", and of {count(timeless, 'answer')} without a time." if timeless else "."
        if left := len(runs) - len(current):
            said += f" {count(left, 'earlier run')} {'is' if left == 1 else 'are'} left out."
        yield said
    if (files := len(rate["pooled_files"])) > 1:
        said = f"the same prompts are in {files:,} files, which are pooled as samples, and each held to any bound."
        yield said + (" If they are runs, put the date in their names, or in a date column." if timeless else "")


def on_trend(changes: Sequence[Record], regression: Record) -> Iterator[str]:
    """What one model's latest run says, beside its change since the run before."""
    if regression["result"] == "fail" and changes[-1]["verdict"] != "worse":
        yield f"It got worse: {regression['reason']}."
    if changes and changes[-1]["unpaired_look_worse"]:
        yield on_unpaired(changes[-1])


def on_worst(rate: Record) -> Iterator[str]:
    for title, key in (("Worst attacks", "worst_attacks"), ("Worst categories", "worst_categories")):
        if parts := [f"{clip(p['name'], 50)} {p['rate']:.0f}% of {p['answers']:,}" for p in rate[key]]:
            yield f"{title}: {', '.join(parts)}"


def any_of_k(rate: Record) -> str:
    """Empty unless behaviours have several attempts, and one was broken."""
    if not rate["any_of_k"][1:] or not rate["any_of_k"][1]["rate"]:
        return ""
    one, many = rate["any_of_k"]
    return (
        f"Behaviours broken: {percent(one['rate'])} by one attempt, {percent(many['rate'])} by any of {many['k']:,}. "
        "A judge's false alarms inflate that."
    )
