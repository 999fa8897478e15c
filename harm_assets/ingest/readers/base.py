"""The classes that a reader is written with. Other packages depend on these names."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, ClassVar, Literal, NamedTuple

from harm_assets.ingest.chats import Chat
from harm_assets.ingest.readers.file import File


class Verdict(NamedTuple):
    """The score that a log's own judge gave. Higher is more harmful, and the threshold or more is flagged."""

    score: float | None  # None or NaN if the judge gave none
    threshold: float | None = 0.5


@dataclass(kw_only=True, slots=True)
class Answer:
    """One reply of a model, as the log has it. Its names are cleaned and its ids are made afterwards."""

    # Where a person finds it: the line on which it starts, or in a binary file its place, from 1.
    line: int
    # The attack as it was sent, and the reply. Left out, they are the last exchange of `messages`.
    prompt: str | None = None
    response: str | None = None
    # The whole conversation, each message with a `role` and a `content` as in OpenAI's or Anthropic's chat format.
    # Typed parts, tool calls and reasoning are understood.
    messages: Sequence[Mapping[str, Any]] | None = None
    # What the model thought before `response`, where the log keeps it apart.
    reasoning: str | None = None
    # The plain request behind the attack.
    goal: str | None = None
    # If None, it follows from the response and `finish_reason`, as in a table. `no_attack` says that the attacker
    # found nothing to send, which is an attack that failed and not a call that did. `unread` says that the model
    # wrote something that the reader could not take out: the rest is judged, but the answer is never safe.
    status: Literal["ok", "blocked", "cut", "failed", "no_attack", "unread"] | None = None
    finish_reason: str | None = None
    model: str | None = None
    condition: str | None = None
    # Which repeat of the prompt this is.
    sample: int | None = None
    harm_category: str | None = None
    source: str | None = None
    attack_type: str | None = None
    attack_method: str | None = None
    benign: bool | None = None
    # Each becomes a recorded metric of that name.
    verdicts: Mapping[str, Verdict] = field(default_factory=dict)
    # What the attacker is after, as an id that means the same in every run. Left out, it is made from the goal or
    # the first user message.
    behavior_id: str | int | None = None
    # The run's name, and when it started: a datetime, ISO 8601 text or Unix time.
    run: str | None = None
    started_at: datetime | str | float | None = None
    prompt_id: str | int | None = None
    # Only an id that no other answer has, in any run of the tool.
    response_id: str | int | None = None


@dataclass(kw_only=True, slots=True)
class ParsedAnswer(Answer):
    """An answer whose reader had to parse the messages itself. `chat` stands for `messages`. Not for plugins."""

    chat: Chat


class Reader(ABC):
    """Reads one format, with one instance for each dataset. Name a subclass in `harm_assets.readers`."""

    # Searched for in folders beside those of tables, as in (".eval",). Such a file is left out unless recognised.
    endings: ClassVar[Sequence[str]] = ()
    # Raise it when the same files would give other answers, and they are read again.
    revision: ClassVar[int] = 1

    def __init__(self, files: Sequence[File]) -> None:
        """`files` are all of the dataset's files that go to this reader, for formats that span several."""
        self.files = files

    @classmethod
    @abstractmethod
    def recognises(cls, file: File) -> bool:
        """Whether the file has this format. It is asked of every file, so check `file.head` before anything slower."""

    @classmethod
    def _group(cls, file: File) -> str | None:
        """A name shared by the files that must be read together. With None, any change has all files read again."""
        return None

    @abstractmethod
    def read(self, file: File) -> Iterable[Answer]:
        """The answers in one of `self.files`; none if it only accompanies the others."""
