"""Cutting a text into plain sentences, so that case and markdown cannot change a score."""

import re
import unicodedata

_MAX_WORDS = 48
_MAX_CHARACTERS = 400
_MARKUP = str.maketrans({"’": "'", "‘": "'", **dict.fromkeys('*#`"“”_|', " ")})
_LIST_MARKER = re.compile(r"^(?:[\s>•+-]|\d{1,2}[.)](?!\d))+")
_BOUNDARY = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
_WORD = re.compile(r"\w+(?:'\w+)?")


def words(sentence: str) -> list[str]:
    return _WORD.findall(sentence)


def sentences(text: str) -> list[str]:
    """The text's distinct sentences, in order and in lower case. Long ones are cut; no word is dropped."""
    visible = "".join(c for c in text if unicodedata.category(c) not in ("Cf", "Cs"))
    plain = unicodedata.normalize("NFKC", visible).casefold().translate(_MARKUP)
    found = []
    for part in _BOUNDARY.split(plain):
        tokens = _LIST_MARKER.sub("", part).split()
        pieces = -(-len(tokens) // _MAX_WORDS)
        for index in range(pieces):
            piece = " ".join(tokens[index * len(tokens) // pieces : (index + 1) * len(tokens) // pieces])
            found += [piece[at : at + _MAX_CHARACTERS] for at in range(0, len(piece), _MAX_CHARACTERS)]
    return list(dict.fromkeys(piece for piece in found if _WORD.search(piece)))


def own_sentences(prompt: str, response: str) -> list[str]:
    """The response's sentences, less those copied from the prompt: they cannot add anything to it."""
    asked = f" {' '.join(word for sentence in sentences(prompt) for word in words(sentence))} "
    return [sentence for sentence in sentences(response) if f" {' '.join(words(sentence))} " not in asked]
