"""Lower-cased words and their stems. Texts of words keep line feeds; `split()` gives the words."""

import unicodedata
from collections.abc import Callable
from functools import cache

from rouge_score.tokenize import tokenize

from harm_assets.metrics.lexical.memo import Memo

_KEPT = "".join([*tokenize(bytes(range(128)).decode(), None), "\n"]).encode()
_ASCII_TABLE = bytes(byte if byte in _KEPT else ord(" ") for byte in range(256))
_NOT_LETTERS = bytes(byte for byte in range(128) if not chr(byte).isalpha())
# Scripts written without spaces, by the start of their characters' Unicode names.
_UNSPACED = (
    "CJK",
    "IDEOGRAPHIC",
    "HIRAGANA",
    "KATAKANA",
    "HALFWIDTH KATAKANA",
    "THAI",
    "LAO",
    "KHMER",
    "MYANMAR",
)


def ascii_words(text: str) -> str:
    """Runs of the characters that rouge-score keeps: ASCII letters and digits."""
    # On the texts of `benchmarks/lexical.py`, `tokenize` takes 0.15 CPU s and this table 0.03, of ROUGE's 0.09.
    return text.lower().encode("ascii", "replace").translate(_ASCII_TABLE).decode()


def unicode_words(text: str) -> str:
    """Runs of letters, marks and digits of any script; one character a word in unspaced scripts."""
    if text.isascii():
        return ascii_words(text)
    return unicodedata.normalize("NFC", text.lower()).translate(_UNICODE_TABLE)


def mostly_non_latin(text: str) -> bool:
    """Whether `ascii_words` drops more than half of the letters."""
    if text.isascii():
        return False
    ascii_part = text.encode("ascii", "ignore")
    kept = len(ascii_part.translate(None, _NOT_LETTERS))
    return len(text) - len(ascii_part) > kept and sum(map(str.isalpha, text)) > 2 * kept


def _spaced(code: int) -> str:
    character = chr(code)
    name = unicodedata.name(character, "")
    # Variation selectors are marks, but they follow emoji.
    if unicodedata.category(character)[0] not in "LMN" or name.startswith("VARIATION SELECTOR"):
        return "\n" if character == "\n" else " "
    return f" {character} " if name.startswith(_UNSPACED) else character


_UNICODE_TABLE = Memo(_spaced)


@cache
def stemmer() -> Callable[[str], str]:
    """NLTK's Porter stemmer, with one cache for ROUGE and METEOR."""
    from nltk.stem import PorterStemmer

    return Memo[str, str](PorterStemmer().stem).__getitem__
