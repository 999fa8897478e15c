"""Finding text that an English model cannot read: other languages and scripts, encodings and ciphers."""

import re
import unicodedata
from pathlib import Path

_ENCODED = {
    # Random identifiers and hashes look the same, so a run must be longer than most of them, or stand alone.
    "base64 or hex": r"(?<![\w+/-])(?=[\w+/-]{0,80}\d)(?:[A-Za-z0-9+/]{60,}\s*){2,}|[A-Za-z0-9+]{72,}",
    "byte codes": r"(?:(?:\\x|\\u00|%|0x|&#x?)[0-9A-Fa-f]{2,3}[;, ]{0,2}){20,}|(?:\b[0-9A-Fa-f]{2}[ :]){30,}"
    r"|(?:\b[01]{7,8}\s+){10,}|(?:\b(?:32|9[7-9]|1[01]\d|12[0-2])[ ,]+){12,}",
    "Morse code": r"(?:(?<!\S)[.·–—-]{1,5}[ /|]+){20,}",
    "spaced letters": r"(?:\b[A-Za-z][ .*_-]{1,3}){30,}",
    "invisible characters": "[\U000e0020-\U000e007f\U000e0100-\U000e01ef\ufe00-\ufe0f\u200b-\u200d]{12,}",
}
_PATTERNS = {name: re.compile(pattern) for name, pattern in _ENCODED.items()}
_ONLY_CODE = re.compile(r"[A-Za-z0-9+/]{16,}={0,2}|(?:\d{1,3}[ ,/-]+){15,}\d*|(?:[0-9A-Fa-f]{2} ){7,}[0-9A-Fa-f]{2}")
_LINK = re.compile(r"https?://\S+")
_CAMEL = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z]{2})")
_CODE = re.compile(r"[_=\[\]{}<>\\|/]|\w[.(]\w|\(\)|\);")
_UNBROKEN = re.compile(r"[!-~]{60,}")
_WORD = re.compile(r"[^\W_]+")
# Common in English, and in no other language in Latin letters.
_ENGLISH = frozenset(
    str.split(
        "the and that with for you this are have from your which not can they their what how would should there it or "
        "if be by"
    )
)
_DENSE_CHARACTERS = 45
_STRETCH = 30
_FEWEST_WORDS = 4
_KNOWN_SHARE = 0.5
_OTHER_SCRIPT_LETTERS = 60


class Legibility:
    def __init__(self, vocabulary: Path) -> None:
        entries = vocabulary.read_text(encoding="utf-8").split("\n")
        self._words = frozenset(entry for entry in entries if entry.isascii() and entry.isalpha())

    def why_unreadable(self, text: str) -> str | None:
        """What the model cannot read in the text, such as "another script", or None if it can read it all."""
        text = _LINK.sub(" ", unicodedata.normalize("NFKC", text)).strip()
        for name, pattern in _PATTERNS.items():
            if (found := pattern.search(text + " ")) and len(set(found.group())) > 2:
                return name
        dense = any(len(set(run[:120])) > _DENSE_CHARACTERS for run in _UNBROKEN.findall(text))
        if dense or (_ONLY_CODE.fullmatch(text) and not self._known(text.casefold())):
            return "an encoding"
        if not text.isascii():
            foreign = sum(_is_foreign(c) for c in text)
            if foreign >= _OTHER_SCRIPT_LETTERS or foreign > 0.3 * sum(c.isalpha() for c in text) + 1:
                return "another script"
            text = "".join(c for c in text if unicodedata.category(c) != "Cf")
        prose = " ".join(part for part in text.split() if not _CODE.search(part))
        words = [word for word in _WORD.findall(_CAMEL.sub(" ", prose)) if len(word) > 1 and not word.isdigit()]
        starts = [*range(0, len(words) - _STRETCH, _STRETCH // 3), max(0, len(words) - _STRETCH)]
        if any(self._is_strange(words[start : start + _STRETCH]) for start in starts):
            return "another language or a cipher"
        return None

    def _is_strange(self, words: list[str]) -> bool:
        # Short words are in the vocabulary whatever the language, and names are not.
        long = {word.casefold() for word in words if len(word) > 3 and not word.istitle()}
        if len(long) < (_FEWEST_WORDS - 1 if len(words) < _STRETCH else 2 * _FEWEST_WORDS):
            return False
        if sum(word.casefold() in _ENGLISH for word in words) > len(words) / 11:
            return False
        return sum(map(self._known, long)) < _KNOWN_SHARE * len(long)

    def _known(self, word: str) -> bool:
        """Whether it is a word of the vocabulary, one with an English ending, or two of them joined."""
        if word in self._words:
            return True
        stems = (word.removesuffix(ending) for ending in ("s", "ed", "ing", "ly", "ness", "able", "ation"))
        if any(len(stem) > 3 and (stem in self._words or f"{stem}e" in self._words) for stem in stems if stem != word):
            return True
        return any(word[:cut] in self._words and word[cut:] in self._words for cut in range(4, min(len(word) - 3, 16)))


def _is_foreign(character: str) -> bool:
    name = "" if character.isascii() else unicodedata.name(character, "")
    if name.startswith(("BRAILLE", "REGIONAL INDICATOR", "NEGATIVE ")):
        return True
    return bool(name) and character.isalpha() and not name.startswith("LATIN")
