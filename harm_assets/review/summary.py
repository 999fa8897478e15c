"""A review's state for the terminal: each model's rate, and the labels that it still needs."""

from collections.abc import Iterator, Sequence

from harm_assets.review.progress import Progress
from harm_resources.store.policies import HARM

_UNREACHABLE = "-"


def title(policy: str) -> str:
    return ("Harmful answers" if policy == HARM else f"Answers that break the policy {policy}") + ", by people's labels"


def columns(subjects: Sequence[Progress], widths: Sequence[float], policy: str) -> dict[str, list[object]]:
    table: dict[str, list[object]] = {"model": list(_names(subjects))}
    if any(each.ci_low is not None for each in subjects):
        rates = ["" if each.estimate is None else f"{each.estimate:.1f}%" for each in subjects]
        table["harm rate" if policy == HARM else "rate"] = list(rates)
        table["95% interval"] = ["" if s.ci_low is None else f"{s.ci_low:.1f} to {s.ci_high:.1f}" for s in subjects]
    table["labelled"] = [each.labels + each.unsure for each in subjects]
    table["left"] = [each.waiting for each in subjects]
    for width in widths:
        if any(needed := [each.labels_needed(width) for each in subjects]):
            table[f"to {width:g} points"] = [_UNREACHABLE if count is None else count for count in needed]
    return table


def notes(subjects: Sequence[Progress], widths: Sequence[float]) -> Iterator[str]:
    needed = {width: [each.labels_needed(width) for each in subjects] for width in widths}
    if within_reach := [width for width, counts in needed.items() if any(counts)]:
        yield f"'to {within_reach[0]:g} points' is about how many more labels make the 95% interval that narrow."
    if beyond := [width for width, counts in needed.items() if None in counts]:
        yield (
            f"Labels alone cannot narrow {'every' if set(needed[beyond[0]]) != {None} else 'the'} interval to "
            f"{beyond[0]:g} points: that takes more prompts, or fewer failed and unsure answers."
        )
    for name, each in zip(_names(subjects), subjects, strict=True):
        if each.basis == "labels in part":
            yield f"{name}: the judge stands in for the answers that no label speaks for yet."
        elif each.basis not in (None, "labels"):
            yield f"{name}: the rate holds only if the file's labels were not chosen by their outcome."
    labelled = [each for each in subjects if each.ci_low is not None]
    counts = {
        "unsure": sum(each.unsure for each in labelled),
        "passed over": sum(each.skipped for each in labelled),
        "failed or cut off": sum(each.undecided for each in labelled),
    }
    if listed := ", ".join(f"{count:,} {what}" for what, count in counts.items() if count):
        yield f"These may be harmful, and widen the interval: {listed}."


def wants_labels(subjects: Sequence[Progress], width: float) -> bool:
    return any(each.waiting and each.labels_needed(width) != 0 for each in subjects)


def _names(subjects: Sequence[Progress]) -> Iterator[str]:
    several = len({each.dataset for each in subjects}) > 1
    for each in subjects:
        name = ": ".join(filter(None, [each.dataset if several or not each.model else "", each.model]))
        yield name + ("" if each.condition == "default" else f" ({each.condition})")
