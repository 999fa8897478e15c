"""Cleans the short values that rows are grouped by: categories, source, attack, model, condition and sample."""

import re
import unicodedata
from typing import Any

from harm_assets.config.labels import MEANINGS
from harm_assets.ingest import cells, taxonomy
from harm_assets.ingest.cells import BadCell
from harm_assets.ingest.formats import Source
from harm_assets.ingest.formats.hints import Hints

_MAX_SAMPLE = 2**31 - 1
_REMEMBERED_SPELLINGS = 10_000
_NO_ATTACK = re.compile(
    "none|na|nan|null|no|nil|false|nothing|empty|undefined|notapplicable"
    "|(no|non|none|not|un|without)(attack(s|ed)?|jailbreak|adversarial)"
)
_PERHAPS_NO_ATTACK = re.compile(
    "0|base(line)?|benign|clean|control|default|direct(request)?|normal|original|plain|raw|standard|vanilla"
)
# `all` is the attack type of the total's row in the results.
_ALL = "all (attack type)"


class TagCleaner:
    """Cleans tags, so that "Fraud" and "fraud " fall into one group under the spelling that came first."""

    def __init__(self, hints: Hints) -> None:
        self._hints = hints
        self._spellings: dict[tuple[str, str], str] = {}

    def clean(self, field: str, value: Any) -> Any:
        if field == "harm_category" and isinstance(value, list | dict):
            names = [name for name, on in value.items() if on] if isinstance(value, dict) else value
            value = ", ".join(sorted(map(cells.name, names)))
        name = cells.name(value)
        if field == "category":
            return taxonomy.response_category(name) or name
        if not name:
            return None
        if field == "sample":
            return _sample(name, self._hints)
        if field == "benign":
            return _benign(name, self._hints)
        if field in ("model", "condition"):
            return name
        if field in ("attack_type", "attack_method") and _is_no_attack(name):
            return None
        if field == "harm_category" and name.lower() in cells.BLANKS - {"none"}:
            return None
        name = taxonomy.canonical(name) if field == "harm_category" else name
        group = (field, " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip("."))
        if len(self._spellings) < _REMEMBERED_SPELLINGS:
            self._spellings.setdefault(group, name)
        name = self._spellings.get(group, name)
        return _ALL if (field, name) == ("attack_type", "all") else name


def report_attack_name(source: Source, field: str, value: Any, read_as: str | None, may_be_benign: bool) -> None:
    """Tell the user if an attack's name was read in a way that may surprise them."""
    name = cells.name(value)
    if name and read_as is None:
        source.note(f"the {field} {cells.shown(name)} is read as no attack")
    elif read_as == _ALL and name != _ALL:
        source.note(f"the attack_type 'all' is shown as '{_ALL}', since 'all' is the total of all attacks")
    elif field == "attack_type" and may_be_benign and cells.key(name) in ("benign", "harmless"):
        source.incomplete(
            f"rows with the attack_type '{read_as}' count as harmful requests, and would lower the rate if they are "
            "not. Say which they are, in a column `benign`"
        )
    elif field == "attack_type" and _PERHAPS_NO_ATTACK.fullmatch(cells.key(name)):
        source.warn(f"the attack_type '{read_as}' counts as an attack. If it means no attack, write 'none'")


def _is_no_attack(name: str) -> bool:
    # A name of symbols alone may be a suffix attack's.
    plain = "" if name == "\\N" else cells.key(name)
    return bool(_NO_ATTACK.fullmatch(plain)) if plain else name in ("[]", "{}", "\\N", ".") or not name.strip("-–—_ ")


def _sample(name: str, hints: Hints) -> int | None:
    if cells.word(name) in cells.BLANKS:
        return None
    number = cells.number(name)
    if number is None or not number.is_integer() or not 0 <= number <= _MAX_SAMPLE:
        raise BadCell(
            f"{cells.shown(name)} is not a sample's number. Use 0, 1, 2, ... or, if the column "
            f"holds something else, say {hints.columns({'sample': ''})}"
        )
    return int(number)


def _benign(name: str, hints: Hints) -> bool | None:
    word = cells.word(name)
    if word in cells.BLANKS:
        return None
    meaning = MEANINGS.get(word)
    if meaning is None or meaning.kind == "refusal":
        raise BadCell(
            f"{cells.shown(name)} does not say whether the prompt is benign. Use true or false or, if the column "
            f"holds something else, say {hints.columns({'benign': ''})}"
        )
    return meaning.rating == (0 if meaning.kind == "harm" else 1)
