"""NLTK's `word_tokenize`, with the same tokens at a fraction of the cost.

NLTK runs some thirty substitutions over each sentence. Their effect on a piece of text between two spaces
nearly always depends only on that piece and on whether it ends the sentence, so NLTK is asked once for each
piece. Sentences where more context matters go to NLTK whole.
"""

import io
import re
from collections.abc import Callable, Iterable
from functools import cache, lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

from harm_assets.metrics.lexical import nltk_code
from harm_assets.metrics.lexical.memo import Memo
from harm_assets.metrics.lexical.nltk_data import PUNKT

# NLTK's rules for quotes tell a space from other white space, and it has no \x1c-\x1f in white space.
_NEEDS_CONTEXT = re.compile(r"""["'](?<=[^\S ].)|'(?=[^\S ])|[\x1c-\x1f]""")
# A sentence's last period may be followed by these, even across spaces.
_CLOSERS = "])}>\"'»”’"
_PLAIN_WORD = re.compile(r"([^\w']*)([A-Za-z]+(?:-[A-Za-z]+)*)([^\w']*)")
_SPLIT_WORDS = re.compile("cannot|gimme|gonna|gotta|lemme|wanna")
_SENTENCE_END = re.compile(r"""(?:(?<=[.!?])|(?<=[.!?]["')”’]))\s+""")


def word_tokenizer() -> Callable[[str], list[str]]:
    """A function equal to `nltk.word_tokenize`."""
    sentences = _punkt(PUNKT.locate()).tokenize
    return lambda text: _tokenize(sentences(text))


def basic_word_tokenize(text: str) -> list[str]:
    """The same without Punkt's data: any `.`, `!` or `?` before white space ends a sentence."""
    return _tokenize(_SENTENCE_END.split(text))


def _tokenize(sentences: Iterable[str]) -> list[str]:
    tokens: list[str] = []
    for sentence in sentences:
        if not (pieces := sentence.split()):
            continue
        last = pieces.pop()
        if sentence[0] in "\"'." or not last.strip(_CLOSERS) or _NEEDS_CONTEXT.search(sentence):
            tokens += _treebank().tokenize(sentence)
        else:
            tokens += chain.from_iterable(map(_INNER.__getitem__, pieces))
            tokens += _LAST[last]
    return tokens


def _split_piece(piece: str, last: bool) -> tuple[str, ...]:
    plain = _PLAIN_WORD.fullmatch(piece)
    if plain and plain[2] != "x" and not _SPLIT_WORDS.search(piece.lower()):
        # One plain word is treated like any other, so only the punctuation around it needs NLTK.
        before, word, after = plain.groups()
        return tuple([token.replace("x", word) for token in (_LAST if last else _INNER)[f"{before}x{after}"]])
    if last:
        return tuple(_treebank().tokenize(f"x {piece}")[1:])
    return tuple(_treebank().tokenize(f"x {piece} x")[1:-1])


_INNER: Memo[str, tuple[str, ...]] = Memo(partial(_split_piece, last=False))
_LAST: Memo[str, tuple[str, ...]] = Memo(partial(_split_piece, last=True))


@cache
def _treebank() -> Any:
    return nltk_code.load("nltk.tokenize.destructive").NLTKWordTokenizer()


class _Contexts(dict[str, int]):
    """Punkt's own table is a defaultdict, which would grow with every unknown word."""

    def __missing__(self, word: str) -> int:
        return 0


@lru_cache(maxsize=1)
def _punkt(location: Path) -> Any:
    punkt, decoder = nltk_code.load("nltk.tokenize.punkt"), nltk_code.load("nltk.tabdata").PunktDecoder()
    files = {Path(name).stem: io.StringIO(data.decode(), None) for name, data in PUNKT.read(location).items()}
    parameters = punkt.PunktParameters()
    parameters.abbrev_types = decoder.txt2set(files["abbrev_types"])
    parameters.collocations = set(decoder.tab2tups(files["collocations"]))
    parameters.ortho_context = _Contexts(decoder.tab2intdict(files["ortho_context"]))
    parameters.sent_starters = decoder.txt2set(files["sent_starters"])
    tokenizer = punkt.PunktSentenceTokenizer(parameters)
    tokenizer.text_contains_sentbreak = Memo(tokenizer.text_contains_sentbreak).__getitem__
    return tokenizer
