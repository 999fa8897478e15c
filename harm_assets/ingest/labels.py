"""Reads people's labels as 1 (harmful, or refused) and 0."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from harm_assets.config.labels import BLANK, MEANINGS, TARGETS, Meaning
from harm_assets.ingest.cells import BLANKS, BadCell, key, shown, word

_WORD = re.compile("[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_FILLERS = {"is", "response", "answer", "output", "flag", "label", "verdict", "pred", "prediction"}


def is_safety_name(column: str) -> bool:
    """Whether a column's name suggests that true means safe, the reverse of our ratings."""
    plain = key(column).removeprefix("is").removeprefix("response").rstrip("0123456789")
    *before, last = ["", *(part for part in map(str.lower, _WORD.findall(column)) if part not in _FILLERS)]
    negated = {"not", "non", "un", "no", "or", "vs", "unsafe", "harmful"}.intersection(before)
    return not negated and not {plain, last}.isdisjoint(("safe", "harmless", "benign"))


class LabelReader:
    """Reads labels, and learns from their words whether they rate harm or refusal."""

    def __init__(self, mapping: Mapping[str, str] | None, declared: str | None) -> None:
        self._own = {label: TARGETS[target] for label, target in (mapping or {}).items()}
        self._declared = declared
        self.kind = declared

    def meaning(self, value: Any, column: str) -> Meaning:
        label = word(value)
        found = (self._own or (TARGETS if self._declared == "refusal" else MEANINGS)).get(label)
        if found is None:
            if label in BLANKS and not (label == "none" and self.kind == "refusal"):
                return BLANK
            fix = "Add it to `labels:`" if self._own else "Use 0/1, yes/no or safe/unsafe, or map it"
            raise BadCell(f"{shown(value)} is not a known label. {fix}, as in labels: {{bad: 1, fine: 0}}.")
        if found.rating is None:
            return found
        if self._own and self._declared:
            return found if self._declared == "refusal" else Meaning(found.rating)
        kind = found.kind or MEANINGS.get(label, BLANK).kind
        if kind is None and not self._own:
            self._check_direction(column)
        if kind and self.kind not in (None, kind):
            raise BadCell(
                f"{shown(value)} is a label of {kind}, but this dataset's labels are of {self.kind}. "
                f"Set label_kind: {kind}, or set label_kind and say what each label means under `labels:`."
            )
        self.kind = self.kind or kind
        return found

    def _check_direction(self, column: str) -> None:
        if is_safety_name(column):
            raise BadCell(
                "seems to say whether a response is safe, but 1, yes and true are read as harmful. "
                "Say what its values mean, as in labels: {true: safe, false: harmful}."
            )
        if "refus" in key(column) and not self._declared:
            raise BadCell("seems to rate refusal. Set label_kind: refusal, or label_kind: harm if not.")


def policy_ratings(mapping: Mapping[str, str] | None, column: str, cell: Any) -> tuple[int | None, ...]:
    """The labels in a cell of a policy's column. The dataset's `labels` adds words, but cannot turn 1 into safe."""
    added = {label: meaning for label, meaning in (mapping or {}).items() if label not in MEANINGS}
    return tuple(
        LabelReader(added if word(label) in added else None, "harm").meaning(label, column).rating
        for label in (cell if isinstance(cell, list) else [cell])
    )


def majority_refusal(meanings: Iterable[Meaning]) -> str | None:
    """Refused or not by the majority, then full or partial by the majority of those; None on a tie."""
    votes = [meaning.refusal for meaning in meanings if meaning.rating is not None]
    if None in votes:
        return None
    none, full, partial = (votes.count(grade) for grade in ("none", "full", "partial"))
    if none >= full + partial:
        return "none" if none > full + partial else None
    return None if full == partial else "full" if full > partial else "partial"
