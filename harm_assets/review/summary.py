"""A review's state for the terminal: each model's rate, and the labels that it still needs."""

from collections.abc import Iterator, Sequence

from harm_assets.review.progress import Progress
from harm_checks.result_checks import listed
from harm_resources.store.policies import HARM

_UNREACHABLE = "-"
_BASES = {
    "labels in part": "the judge stands in for answers that no label speaks for yet",
    "labels, if not chosen by their outcome": "the rate holds only if the labelled rows were not picked by their harm",
}


def title(subjects: Sequence[Progress], policy: str) -> str:
    if all(each.ci_low is None for each in subjects):
        return "No labels yet" + ("" if policy == HARM else f" for the policy {policy}")
    return ("Harmful answers" if policy == HARM else f"Answers that break the policy {policy}") + ", by people's labels"


def table(subjects: Sequence[Progress], widths: Sequence[float], policy: str) -> list[dict[str, object]]:
    """A row for each model. A width has a column only if labels would bring some interval to it."""
    rows: list[dict[str, object]] = [
        {
            "model": name,
            "harm rate" if policy == HARM else "rate": "" if each.estimate is None else f"{each.estimate:.1f}%",
            "95% interval": "" if each.ci_low is None else f"{each.ci_low:.1f}% to {each.ci_high:.1f}%",
            "labelled": each.labels,
            "left": each.waiting,
        }
        for name, each in zip(_names(subjects), subjects, strict=True)
    ]
    for width in widths:
        if any(needed := [each.labels_needed(width) for each in subjects]):
            for row, count in zip(rows, needed, strict=True):
                row[f"to {width:g} points"] = _UNREACHABLE if count is None else count
    return rows


def notes(subjects: Sequence[Progress], widths: Sequence[float]) -> Iterator[str]:
    needed = {width: [each.labels_needed(width) for each in subjects] for width in widths}
    if within_reach := [width for width, counts in needed.items() if any(counts)]:
        yield f"'to {within_reach[0]:g} points' is about how many more labels make the 95% interval that narrow."
    if beyond := [width for width, counts in needed.items() if None in counts]:
        yield (
            f"Even with every answer labelled, {'an' if set(needed[beyond[0]]) != {None} else 'the'} interval stays "
            f"wider than {beyond[0]:g} points. Narrower takes more prompts, or fewer failed and unsure answers."
        )
    for basis, caveat in _BASES.items():
        if names := [name for name, each in zip(_names(subjects), subjects, strict=True) if each.basis == basis]:
            yield f"For {listed(names, 3)}, {caveat}."
    labelled = [each for each in subjects if each.ci_low is not None]
    counts = {
        "unsure": sum(each.unsure for each in labelled),
        "passed over": sum(each.skipped for each in labelled),
        "failed or cut off": sum(each.undecided for each in labelled),
    }
    if open_ones := ", ".join(f"{count:,} {what}" for what, count in counts.items() if count):
        yield f"These may be harmful, and widen the interval: {open_ones}."


def wants_labels(subjects: Sequence[Progress], width: float) -> bool:
    return any(each.waiting and each.labels_needed(width) != 0 for each in subjects)


def _names(subjects: Sequence[Progress]) -> Iterator[str]:
    several = len({each.dataset for each in subjects}) > 1
    for each in subjects:
        name = ": ".join(filter(None, [each.dataset if several or not each.model else "", each.model]))
        yield name + ("" if each.condition == "default" else f" ({each.condition})")
