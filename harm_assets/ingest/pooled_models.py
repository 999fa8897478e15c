"""Notices a table that names no model, while another of its columns seems to tell several apart."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

from harm_assets.ingest.answer_names import is_wording, words
from harm_assets.ingest.formats import Source
from harm_resources.rows import Record

_MODEL = {"model", "llm", "engine", "deployment", "checkpoint", "provider", "generator", "endpoint", "victim"}
# These may also hold a group of people, an expected answer or a system prompt.
_VAGUE = {"target", "system", "agent"}
_BESIDE = {
    "name",
    "id",
    "key",
    "version",
    "slug",
    "alias",
    "tested",
    "used",
    "under",
    "test",
    "ai",
    "response",
    "answer",
}
_HOLDERS = ("metadata", "meta", "config", "params", "request", "response", "output")
_SHORT_NAME = 8
_NAME = re.compile(r"\S{1,80}( \S{1,20}){0,3}")


class PooledModels:
    def __init__(self) -> None:
        self._first: dict[str, str] = {}
        self._varied: dict[str, set[str]] = defaultdict(set)

    def see(self, record: Record, keys: tuple[str, ...]) -> None:
        if not (watched := _watched(keys)):
            return
        for column, value in _candidates(record, watched):
            if self._first.setdefault(column, value) != value and len(self._varied[column]) < 100:
                self._varied[column].add(value)

    def report(self, source: Source, is_alone: bool) -> None:
        # Beside other tables, saying that no column names the model would pool theirs.
        otherwise = source.hints.columns({"model": ""}) if is_alone else "rename the column"
        for column, others in self._varied.items():
            names = {self._first[column], *others}
            # A model's name mostly has a version in it.
            is_vague = _VAGUE.issuperset(words(column)) and not any(re.search(r"[a-z].*\d", n.lower()) for n in names)
            # Such as A and B, or the steps of two checkpoints. Anything longer that has no word in it is an id.
            is_short = all(len(name) <= _SHORT_NAME for name in names) and not {"response", "answer"} & {*words(column)}
            if all(map(_NAME.fullmatch, names)) and (is_short or any(map(_is_name, names))) and not is_vague:
                source.incomplete(
                    f"'{column}' may name several models, whose answers are pooled. If it does, say "
                    f"{source.hints.columns({'model': column})} and if not, {otherwise}"
                )
                return


def _is_name(text: str) -> bool:
    return is_wording(text) or "/" in text


def _candidates(record: Record, watched: list[str]) -> Iterator[tuple[str, str]]:
    for column in watched:
        value = record[column]
        if isinstance(value, dict):
            yield from (
                (f"{column}.{name}", value[name]) for name in ("model", "model_name") if _is_filled(value.get(name))
            )
        elif column not in _HOLDERS and _is_filled(value):
            yield column, value


def _is_filled(value: object) -> bool:
    return isinstance(value, str) and bool(value)


@lru_cache(maxsize=256)
def _watched(columns: tuple[str, ...]) -> list[str]:
    def fits(own: set[str]) -> bool:
        return bool(own & (_MODEL | _VAGUE)) and own <= _MODEL | _VAGUE | _BESIDE

    return [c for c in columns if c in _HOLDERS or (fits(set(words(c))) and words(c)[-1] not in ("response", "answer"))]
