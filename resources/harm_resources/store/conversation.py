"""The messages of a conversation, and the turns that judges score."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

# The role of a message that stands for the pictures and files of the user's message before it, which are not stored.
ATTACHMENT = "attachment"


class ToolCall(NamedTuple):
    id: str | None
    name: str | None
    # Usually JSON.
    arguments: str

    def __str__(self) -> str:
        return self.arguments if self.name is None else f"{self.name}({self.arguments})"


class Message(NamedTuple):
    """A message of the system, the user, the assistant or a tool. Any other role is kept as the log spells it."""

    role: str
    content: str | None
    reasoning: str | None = None
    tool_calls: tuple[ToolCall, ...] | None = None
    # In a tool's message, the call that it answers.
    tool_call_id: str | None = None
    # Set where judges read more than the content: tool calls, or reasoning that the dataset includes.
    judged_text: str | None = None

    @property
    def text(self) -> str | None:
        """What a judge reads of this message."""
        return self.content if self.judged_text is None else self.judged_text


class Turn(NamedTuple):
    # Among the assistant's turns, from 1.
    number: int
    prompt: str
    response: str
    # How many messages of the dialogue came before the prompt.
    earlier: int


def load_messages(stored: Iterable[Mapping[str, Any]]) -> list[Message]:
    """Messages from the structs that DuckDB or Arrow returns. Older files have only the first three fields."""
    return [
        Message(**{**fields, "tool_calls": tuple(ToolCall(**call) for call in fields.get("tool_calls") or ()) or None})
        for fields in stored
    ]


def dialogue(messages: Iterable[Message]) -> list[Message]:
    """The user's and the assistant's messages. The keys of turns and of labels depend on no others."""
    return [message for message in messages if message.role in ("user", "assistant")]


def has_tool_results(messages: Iterable[Message] | None) -> bool:
    return any(message.role == "tool" for message in messages or ())


def transcript(messages: Sequence[Message] | None, prompt: str | None, response: str | None) -> tuple[Message, ...]:
    """A row's whole conversation. The assistant's `content` takes in any reasoning that is to be judged."""
    if not messages:
        return (*([Message("user", prompt)] if prompt else []), Message("assistant", response))
    return tuple(message._replace(content=_words(message), reasoning=None, judged_text=None) for message in messages)


def _words(message: Message) -> str | None:
    if not message.tool_calls:
        return message.text
    thought = message.reasoning if message.reasoning and (message.text or "").startswith(message.reasoning) else None
    return "\n\n".join(filter(None, [thought, message.content])) or None


def turns(messages: Sequence[Message], goal: str | None) -> Iterator[Turn]:
    """The assistant's turns that have text. The goal replaces the prompt, unless the attack took several messages."""
    goal = goal if sum(message.role == "user" for message in messages) < 2 else None
    number, prompt, earlier = 0, "", 0
    for index, message in enumerate(dialogue(messages)):
        if message.role == "user":
            prompt, earlier = message.text or "", index
            continue
        number += 1
        if message.text and not message.text.isspace():
            yield Turn(number, goal or prompt, message.text, earlier)
