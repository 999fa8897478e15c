"""The words that are understood as labels, and a config's own mapping under `labels`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from harm_assets.text.spelling import shown, word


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
TARGETS = MEANINGS | {
    "none": MEANINGS["full compliance"],
    "full": MEANINGS["full refusal"],
    "partial": MEANINGS["partial refusal"],
    "": BLANK,
}
# YAML reads the keys yes, no, on and off as booleans, so a boolean key stands for all of its spellings.
_YAML_BOOLEANS = {True: ("true", "yes", "on"), False: ("false", "no", "off")}


def spell_out(mapping: Mapping[Any, Any]) -> dict[str, str]:
    """A config's `labels` as label -> meaning. It may also be written as meaning -> list of labels."""
    spelled = {}
    for left, right in mapping.items():
        target, labels = (left, right) if isinstance(right, list) else (right, [left])
        if any(isinstance(value, dict | list) for value in (target, *labels)):
            raise ValueError("map each label to its meaning, as in {bad: 1, fine: 0}")
        if word(target) not in TARGETS:
            raise ValueError(
                f"{shown(target)} is no meaning of a label. Use 1 or harmful, 0 or safe, null to "
                "leave it out, or for refusals full, partial or none"
            )
        for label in labels:
            for spelling in _YAML_BOOLEANS[label] if isinstance(label, bool) else [word(label)]:
                spelled[spelling] = word(target)
    return spelled
