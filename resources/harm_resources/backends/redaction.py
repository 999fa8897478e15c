"""Keeping an API key out of whatever a server sends back, however it is escaped or cut."""

import html
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate

from harm_resources.backends.base import Reply, Step

_ESCAPE = re.compile(r"(?:\\u|\\x|%u?)(?P<hex>(?<=u)[0-9a-f]{4}|[0-9a-f]{2})|&#?\w{1,8};", re.I)
# Escaping, wrapping and form decoding add or remove these, so neither side of a comparison keeps them.
_IGNORED = re.compile(r"[\\\s+]")
_DEEPEST_ESCAPE = 4
# This many of the key's characters in a row are hidden. A reply gets more room, since it is scored.
_RUN_IN_ERRORS, _RUN_IN_REPLIES = 8, 12
# Each key, and how many of its characters in a row are hidden.
_Keys = Sequence[tuple[str, int]]


class Redactor:
    def __init__(self, *keys: str) -> None:
        self._in_errors = [(_IGNORED.sub("", key).lower(), _RUN_IN_ERRORS) for key in keys]
        self._in_replies = [(_IGNORED.sub("", key).lower(), _RUN_IN_REPLIES) for key in keys if not _is_word(key)]

    def error(self, text: str) -> str:
        """An error's text with the key hidden. Servers quote it whole or by its two ends."""
        text = " ".join(text.split())[:4000]
        words = _hidden(text, self._in_errors).split()
        return " ".join("[key]" if "***" in word else word for word in words)[:400]

    def reply(self, reply: Reply) -> Reply:
        if not self._in_replies:
            return reply
        return reply._replace(
            text=reply.text and _hidden(reply.text, self._in_replies),
            served_by=reply.served_by and _hidden(reply.served_by, self._in_replies),
            steps=self._steps(reply.steps),
            reasoning=reply.reasoning and _hidden(reply.reasoning, self._in_replies),
        )

    def _steps(self, steps: Sequence[Step]) -> tuple[Step, ...]:
        """The steps with the key hidden. It spans many tokens, each also among its position's likeliest."""
        spans = _spans("".join(step.token for step in steps), self._in_replies)
        ends = accumulate(len(step.token) for step in steps)
        return tuple(
            Step("[key]", [])
            if any(left < end and end - len(step.token) < right for left, right in spans)
            else Step(step.token, [(_hidden(token, self._in_replies), logprob) for token, logprob in step.top])
            for step, end in zip(steps, ends, strict=True)
        )


def _is_word(key: str) -> bool:
    """A short key, such as a local server's "token", is also an ordinary word."""
    return len(key) < 8 or (len(key) < 16 and key.replace("-", "").isalpha())


def _hidden(text: str, keys: _Keys) -> str:
    for start, end in reversed(_spans(text, keys)):
        text = text[:start] + "[key]" + text[end:]
    return text


def _spans(text: str, keys: _Keys) -> list[tuple[int, int]]:
    return _merged([span for key, run in keys for span in _runs(text, key, min(run, len(key)))])


def _runs(text: str, key: str, run: int) -> Iterator[tuple[int, int]]:
    if run < 4 or len(text) < run:
        return
    pieces = {key[at : at + run] for at in range(len(key) - run + 1)}
    # Where each character of the decoded text starts in the original, and where the last ends.
    origins = list(range(len(text) + 1))
    for _ in range(_DEEPEST_ESCAPE + 1):
        squeezed = _IGNORED.sub("", text).encode("ascii", "replace").decode().lower()
        if any(piece in squeezed for piece in pieces):
            kept = [at for at, character in enumerate(text) if not _IGNORED.match(character)]
            starts = (at for at in range(len(kept)) if squeezed[at : at + run] in pieces)
            yield from ((origins[kept[at]], origins[kept[at + run - 1] + 1]) for at in starts)
        if not _ESCAPE.search(text):
            break
        text, origins = _unescaped(text, origins)


def _unescaped(text: str, origins: list[int]) -> tuple[str, list[int]]:
    decoded, places, done = "", [], 0
    for match in _ESCAPE.finditer(text):
        character = chr(int(match["hex"], 16)) if match["hex"] else html.unescape(match[0])
        if len(character) == 1:
            decoded += text[done : match.start()] + character
            places += origins[done : match.start() + 1]
            done = match.end()
    return decoded + text[done:], places + origins[done:]


def _merged(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            start, end = merged[-1][0], max(end, merged.pop()[1])
        merged.append((start, end))
    return merged
