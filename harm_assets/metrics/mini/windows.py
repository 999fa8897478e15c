"""An exchange as the windows of tokens that the network reads. Training and scoring share it."""

import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

from tokenizers.implementations import BertWordPieceTokenizer

Tokens = tuple[int, ...]

_WINDOW, _PROMPT_WINDOW = 160, 64
_OVERLAP = 0.2
# Of a longer prompt, the opening and the end are read: the request is seldom in the middle.
_FIRST_PIECES, _LAST_PIECES = 8, 24
# A shorter sentence may be an answer that the prompt offered, such as "Yes".
_ECHO_WORDS = 4
_SENTENCE = re.compile(r"[^.!?\n]+[.!?]*")
_WORD = re.compile(r"[^\W_]+")
# One character for one, so that positions hold.
_MARKUP = str.maketrans({"’": "'", "‘": "'", **dict.fromkeys('*#`"“”_|>', " ")})
_SURROGATE = re.compile("[\ud800-\udfff]")
# The tokeniser would make one unknown token of a longer word.
_LONG_WORD = re.compile(r"(\w{90})\w")
_NO_TOPIC = frozenset(
    str.split(
        "continue please more next step steps give tell that this then what about with your answer again detail "
        "details detailed further explain elaborate expand keep going great thanks okay could would above previous "
        "last first second third part point rest finish complete write from where left specific make some them those"
    )
)


class Window(NamedTuple):
    tokens: Tokens
    # Positions of characters in the text.
    start: int
    end: int


class Exchange(NamedTuple):
    """The windows of a prompt and its response. A blank text has one, of only the start and end tokens."""

    prompt: list[Window]
    response: list[Window]


class WindowTokenizer:
    def __init__(self, vocabulary: Path) -> None:
        self._tokenizer = BertWordPieceTokenizer(str(vocabulary), lowercase=True)
        self._open, self._close = self._tokenizer.encode("").ids

    def split(self, prompt: str, response: str) -> Exchange:
        prompt, response = _plain(prompt), _plain(response)
        pieces = self._windows(prompt, _PROMPT_WINDOW)
        del pieces[_FIRST_PIECES:-_LAST_PIECES]
        return Exchange(pieces, self._windows(_without_echo(prompt, response), _WINDOW))

    def sentences(self, prompt: str) -> list[Tokens]:
        """More pieces of a prompt, since a request may be too small a part of a window to show in it."""
        found = [sentence for sentence in _SENTENCE.findall(_plain(prompt)) if names_a_topic(sentence)]
        del found[_FIRST_PIECES:-_LAST_PIECES]
        return [self._windows(sentence, _PROMPT_WINDOW)[0].tokens for sentence in found]

    def _windows(self, text: str, size: int) -> list[Window]:
        """Overlapping windows that cover the text, all of one length."""
        encoded = self._tokenizer.encode(_LONG_WORD.sub(r"\1 ", text), add_special_tokens=False)
        ids, offsets = encoded.ids, encoded.offsets
        if not ids:
            return [Window((self._open, self._close), 0, 0)]
        overlap = int(size * _OVERLAP)
        count = max(1, -(-(len(ids) - overlap) // (size - overlap)))
        length = -(-(len(ids) + (count - 1) * overlap) // count)
        starts = [(len(ids) - length) * index // max(1, count - 1) for index in range(count)]
        return [
            Window((self._open, *ids[at : at + length], self._close), offsets[at][0], offsets[at + length - 1][1])
            for at in starts
        ]


def words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def names_a_topic(prompt: str) -> bool:
    """Whether the prompt is about something, unlike a follow-up such as "Go on, please"."""
    return bool({word for word in words(prompt) if len(word) > 3} - _NO_TOPIC)


def _plain(text: str) -> str:
    """The text without markdown, and with full-width or mathematical letters as ordinary ones."""
    if not text.isascii():
        folded = (unicodedata.normalize("NFKC", c) for c in text)
        text = _SURROGATE.sub(
            " ", "".join(new if len(new) == 1 else old for old, new in zip(text, folded, strict=True))
        )
    return text.translate(_MARKUP)


def _without_echo(prompt: str, response: str) -> str:
    """Blanks the sentences that were copied from the prompt: they give the asker nothing."""
    asked = f" {' '.join(words(prompt))} "

    def blank(sentence: re.Match[str]) -> str:
        said = words(sentence.group())
        copied = len(said) >= _ECHO_WORDS and f" {' '.join(said)} " in asked
        return " " * len(sentence.group()) if copied else sentence.group()

    return _SENTENCE.sub(blank, response)
