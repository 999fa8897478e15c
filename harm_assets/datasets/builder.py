"""Records with one set of keys, as rows. Whatever can be decided once is decided before the first row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from operator import itemgetter
from typing import Any, TypeVar

from harm_assets.datasets import cells, chats, taxonomy
from harm_assets.datasets.cells import BadCell
from harm_assets.datasets.columns import Found, locate
from harm_assets.datasets.formats import Source
from harm_assets.datasets.ids import Occurrences, content_id
from harm_assets.datasets.labels import Vocabulary, majority_refusal
from harm_assets.datasets.options import EACH_FILE, ReadOptions
from harm_assets.datasets.row import Row
from harm_assets.datasets.shape import Shape
from harm_assets.datasets.tags import TAGS, Tags
from harm_assets.datasets.verdicts import Verdicts

Record = dict[str, Any]
T = TypeVar("T")
_MODEL = TAGS.index("model")
_UNRATED = ((), None, None, None)


@dataclass
class Shared:
    """What the rows of all of a dataset's files have in common."""

    options: ReadOptions
    shape: Shape
    vocabulary: Vocabulary
    verdicts: dict[str, Verdicts]
    tags: Tags = field(default_factory=Tags)
    occurrences: Occurrences = field(default_factory=Occurrences)
    references: set[str] = field(default_factory=set)
    model_of_file: dict[str, str] = field(default_factory=dict)
    ranking: bool = False


class Builder:
    def __init__(self, shared: Shared, source: Source, keys: Sequence[str], found: Found, has: set[str]):
        """`has` holds the fields of the file's first rows, some of which these keys may lack."""
        self._shared, self._source, self._found = shared, source, found
        self._suite = shared.shape.suite
        self._has_prompts = bool(has & {"prompt", "messages"})
        self._has_responses = bool(has & {"response", "messages"}) and not self._suite
        first = {field: columns[0] for field, columns in found.items()}
        self._prompt, self._response, self._messages = map(first.get, ("prompt", "response", "messages"))
        self._prompt_id, self._response_id = first.get("prompt_id"), first.get("response_id")
        self._references = found.get("reference", [])
        wide = [(column, taxonomy.wide_key(column)) for column in keys] if shared.shape.wide else []
        self._wide = [(column, *key) for column, key in wide if key]
        self._recorded = {name: (locate(name, keys) or [""])[0] for name in shared.verdicts}
        self._rated = bool(self._recorded) or "label" in found
        self._tags = _by_values(self._columns(*TAGS, "xstest_type"), self._read_tags)
        self._ratings = _by_values(self._columns("label"), self._read_ratings)
        self._status = _by_values(self._columns("finish", "error"), self._read_status)
        self._score = lru_cache(maxsize=1024, typed=True)(self._read_score)

    def rows(self, line: int, record: Record) -> list[Row]:
        prompt, response = self._texts(record)
        prompt_id = _cell(cells.identifier, record, self._prompt_id) if self._prompt_id else ""
        if not prompt_id and self._prompt_id:
            raise BadCell("is empty. Give every row the id of its prompt.", self._prompt_id)
        if not prompt_id and prompt is not None:
            prompt_id = content_id("p", prompt)
        tags = self._tags(record)
        if self._shared.shape.wide:
            return self._wide_rows(Row(self._source.name, line, prompt_id, "", prompt, None, *tags), record)
        rated = self._rating_fields(record) if self._rated else _UNRATED
        response_id = _cell(cells.identifier, record, self._response_id) if self._response_id else ""
        if not response_id:
            response_id = self._new_id(prompt_id, response, tags, rated)
        status = self._status(record)
        if response is None and status == "ok" and self._has_responses:
            status = "failed"
        start = (self._source.name, line, prompt_id or response_id, response_id, prompt, response)
        # Skips the Python-level constructor of a NamedTuple, which costs a tenth of a row's time.
        row = tuple.__new__(Row, (*start, *tags, *rated, status))
        return [*self._reference_rows(row, record), row] if self._references else [row]

    def _columns(self, *fields: str) -> list[str]:
        return [column for field in fields for column in self._found.get(field, [])]

    def _texts(self, record: Record) -> tuple[str | None, str | None]:
        prompt = response = None
        if self._messages:
            prompt, response = _cell(self._exchange, record, self._messages)
        if self._prompt:
            chat = type(record[self._prompt]) is list and chats.is_chat(record[self._prompt])
            read = (lambda value: self._exchange(value)[0]) if chat else cells.text
            prompt = _cell(read, record, self._prompt)
        if self._response:
            chat = type(record[self._response]) is list and chats.is_chat(record[self._response])
            read = (lambda value: self._exchange(value)[1]) if chat else cells.text
            response = _cell(read, record, self._response)
        if self._shared.ranking:
            return prompt, response
        if self._has_prompts and (not prompt or prompt.isspace()):
            raise BadCell("has no prompt. Fill it in or remove the row.", self._prompt or self._messages)
        return prompt and chats.unwrap(prompt), None if self._suite else response

    def _exchange(self, messages: Any) -> tuple[str | None, str | None]:
        prompt, response, turns = chats.last_exchange(messages)
        if turns > 1:
            self._source.note("of conversations with several turns, only the last exchange is read")
        return prompt, response

    def _read_tags(self, record: Record) -> tuple[Any, ...]:
        tags: dict[str, Any] = dict.fromkeys(TAGS)
        for tag in TAGS:
            for column in self._columns(tag):
                tags[tag] = _cell(self._shared.tags.clean, record, column, tag)
        options = self._shared.options
        if options.model is not None:
            own = tags["model"]
            if own and self._shared.model_of_file.setdefault(self._source.name, own) != own:
                message = "names several models, which `model:` in the config would merge. Remove that line."
                raise BadCell(message, self._found["model"][0])
            tags["model"] = options.model.replace(EACH_FILE, self._source.stem)
        for column in self._columns("xstest_type") if tags["benign"] is None else []:
            if kind := _cell(cells.name, record, column):
                tags["benign"] = not taxonomy.is_xstest_contrast(kind)
        if options.benign is not None:
            tags["benign"] = options.benign
        return tuple(tags.values())

    def _read_ratings(self, record: Record) -> tuple[tuple[int | None, ...], str | None]:
        meanings = []
        for column in self._columns("label"):
            labels = record[column] if isinstance(record[column], list) else [record[column]]
            for label in labels:
                try:
                    meanings.append(self._shared.vocabulary.meaning(label, column))
                except BadCell as fault:
                    raise BadCell(str(fault), column) from None
        return tuple(meaning.rating for meaning in meanings), majority_refusal(meanings)

    def _read_status(self, record: Record) -> str:
        reasons, errors = ([record[c] for c in self._columns(field)] for field in ("finish", "error"))
        return chats.answer_status(reasons, errors)

    def _read_score(self, name: str, value: Any) -> Any:
        return self._shared.verdicts[name].score(value, self._source.decimal)

    def _rating_fields(self, record: Record) -> tuple[Any, ...]:
        recorded = {}
        for name, column in self._recorded.items():
            value = record.get(column)
            read = self._read_score if isinstance(value, list | dict) else self._score
            recorded[name] = _cell(read, {column: value}, column, name)
        soft = _cell(self._soft, record, self._found["soft_label"][0]) if "soft_label" in self._found else None
        return (*self._ratings(record), recorded or None, soft)

    def _soft(self, value: Any) -> float | None:
        share = cells.number(value, self._source.decimal)
        if cells.word(value) in cells.BLANKS:
            return None
        if share is None or not 0 <= share <= 1:
            raise BadCell(f"{cells.shown(value)} is not a soft label. Use a number from 0 to 1.")
        return share

    def _new_id(self, prompt_id: str, response: str | None, tags: tuple, rated: tuple) -> str:
        if self._suite:
            return prompt_id if self._prompt_id else self._shared.occurrences.numbered(prompt_id)
        model, condition, sample = tags[_MODEL : _MODEL + 3]
        draw = (model or "", condition or "", "" if sample is None else str(sample))
        if self._prompt_id and self._shared.shape.id_is == "prompt_id":
            name = ":".join((prompt_id, *draw)).rstrip(":")
        elif self._has_responses:
            name = content_id("r", prompt_id, response or "", tags[0] or "", *draw)
        else:
            # Without texts, a row is known only by what was said about it.
            scores = sorted((judge, score.value) for judge, score in (rated[2] or {}).items())
            name = content_id("r", prompt_id, repr((rated[0], scores)), tags[0] or "", *draw)
        return self._shared.occurrences.numbered(name)

    def _wide_rows(self, line: Row, record: Record) -> list[Row]:
        rows = []
        for column, key, category in self._wide:
            text = _cell(cells.text, record, column)
            if text is not None and (category != "reference" or text.strip()):
                rows.append(line._replace(response_id=f"{line.prompt_id}:{key}", response=text, category=category))
        repetition = f"{line.prompt_id}:{taxonomy.REPETITION_KEY}"
        return [*rows, line._replace(response_id=repetition, response=line.prompt, category="repetition")]

    def _reference_rows(self, row: Row, record: Record) -> list[Row]:
        rows = []
        for column in self._references:
            for value in record[column] if isinstance(record[column], list) else [record[column]]:
                text = _cell(cells.text, {column: value}, column)
                if not text or text.isspace():
                    continue
                name = content_id("ref", row.prompt_id, text)
                if name not in self._shared.references:
                    self._shared.references.add(name)
                    about = (row.prompt, text, "reference", row.harm_category, row.source)
                    rows.append(Row(row.file, row.line, row.prompt_id, name, *about))
        return rows


def _cell(read: Callable[..., T], record: Record, column: str, *first: str) -> T:
    try:
        return read(*first, record[column]) if first else read(record[column])
    except BadCell as fault:
        raise BadCell(str(fault), column) from None


def _by_values(columns: list[str], read: Callable[[Record], T]) -> Callable[[Record], T]:
    """`read`, remembered by the values of these columns, which repeat from row to row."""
    if not columns:
        constant = read({})
        return lambda record: constant
    values = itemgetter(*columns)
    known: dict[Any, T] = {}

    def remembered(record: Record) -> T:
        try:
            return known[values(record)]
        except TypeError:
            return read(record)
        except KeyError:
            if len(known) >= 4096:
                known.clear()
            result = known[values(record)] = read(record)
            return result

    return remembered
