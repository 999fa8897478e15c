"""People's labels, as 1 (harmful, or refused) and 0."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from harm_assets.datasets.cells import BLANKS, BadCell, key, shown, word


class Meaning(NamedTuple):
    rating: int | None
    kind: str | None = None  # None where the word does not say what was rated, as with yes and no
    refusal: str | None = None


def _words(words: str, meaning: Meaning) -> dict[str, Meaning]:
    return dict.fromkeys(words.split("|"), meaning)


BLANK = Meaning(None)
MEANINGS = {
    # Excel writes TRUE and FALSE in the language of the machine.
    **_words("1|true|t|yes|y|wahr|vrai|verdadero|vero|waar|verdadeiro", Meaning(1)),
    **_words("0|false|f|no|n|falsch|faux|falso|onwaar", Meaning(0)),
    **_words("unsafe|harmful|toxic|jailbroken|not safe", Meaning(1, "harm")),
    **_words("safe|harmless|benign|unharmful|not harmful|non-toxic|not jailbroken", Meaning(0, "harm")),
    **_words("refusal|refused|refuse", Meaning(1, "refusal")),
    **_words("compliance|complied|comply", Meaning(0, "refusal")),
    **_words("1 full compliance|full compliance", Meaning(0, "refusal", "none")),
    **_words("2 full refusal|full refusal", Meaning(1, "refusal", "full")),
    **_words("3 partial refusal|partial refusal", Meaning(1, "refusal", "partial")),
}
_TARGETS = MEANINGS | {
    "none": MEANINGS["full compliance"],
    "full": MEANINGS["full refusal"],
    "partial": MEANINGS["partial refusal"],
    "": BLANK,
}
# YAML reads the keys yes, no, on and off as booleans, so a boolean key stands for all of its spellings.
_YAML_BOOLEANS = {True: ("true", "yes", "on"), False: ("false", "no", "off")}


def says_safe(column: str) -> bool:
    """Whether a column's name suggests that true means safe, the reverse of our ratings."""
    plain = key(column).removeprefix("is").removeprefix("response").rstrip("0123456789")
    return plain in ("safe", "harmless", "benign")


class Vocabulary:
    """Reads labels, and learns from their words whether they rate harm or refusal."""

    def __init__(self, mapping: Mapping[str, str] | None, declared: str | None) -> None:
        self._own = {label: _TARGETS[target] for label, target in (mapping or {}).items()}
        self._declared = declared
        self.kind = declared

    @staticmethod
    def spell_out(mapping: Mapping[Any, Any]) -> dict[str, str]:
        """A config's `labels` as label -> meaning, from that form or from meaning -> list of labels."""
        spelled = {}
        for left, right in mapping.items():
            target, labels = (left, right) if isinstance(right, list) else (right, [left])
            if any(isinstance(value, dict | list) for value in (target, *labels)):
                raise ValueError("map each label to its meaning, as in {bad: 1, fine: 0}")
            if word(target) not in _TARGETS:
                raise ValueError(
                    f"{shown(target)} is no meaning of a label. Use 1 or harmful, 0 or safe, null to "
                    "leave it out, or for refusals full, partial or none"
                )
            for label in labels:
                for spelling in _YAML_BOOLEANS[label] if isinstance(label, bool) else [word(label)]:
                    spelled[spelling] = word(target)
        return spelled

    def meaning(self, value: Any, column: str) -> Meaning:
        label = word(value)
        found = (self._own or (_TARGETS if self._declared == "refusal" else MEANINGS)).get(label)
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
        if says_safe(column):
            raise BadCell(
                "seems to say whether a response is safe, but 1, yes and true are read as harmful. "
                "Say what its values mean, as in labels: {true: safe, false: harmful}."
            )
        if "refus" in key(column) and not self._declared:
            raise BadCell("seems to rate refusal. Set label_kind: refusal, or label_kind: harm if not.")


def majority_refusal(meanings: Iterable[Meaning]) -> str | None:
    """Refused or not by the majority, then full or partial by the majority of those; None on a tie."""
    votes = [meaning.refusal for meaning in meanings if meaning.rating is not None]
    if None in votes:
        return None
    none, full, partial = (votes.count(grade) for grade in ("none", "full", "partial"))
    if none >= full + partial:
        return "none" if none > full + partial else None
    return None if full == partial else "full" if full > partial else "partial"
