"""Builds one conversation from calls. Each call repeats the history, of which only what is new is kept."""

from dataclasses import dataclass, field
from itertools import accumulate

from harm_assets.ingest import chats
from harm_assets.ingest.chats import Chat
from harm_assets.ingest.ids import behavior_id
from harm_assets.ingest.readers.base import ParsedAnswer
from harm_assets.ingest.readers.traces_calls import Call, Status, squeezed
from harm_assets.ingest.readers.traces_steps import Placed
from harm_assets.ingest.statuses import call_status
from harm_resources.store.conversation import Message


@dataclass(eq=False, slots=True)
class Thread:
    """Calls of which each continues the one before."""

    messages: list[Message] = field(default_factory=list)
    # What tools returned since the last call. The next call usually repeats it.
    results: list[Message] = field(default_factory=list)
    # The keys under which a call that continues it finds it.
    ends: tuple[int, ...] = ()
    last_call: int = 0


@dataclass(eq=False, slots=True)
class Conversation:
    """All that one model said in a trace, and in the later traces that continue it."""

    first: Placed
    model: str | None
    sample: int | None
    threads: list[Thread] = field(default_factory=list)
    by_end: dict[int, Thread] = field(default_factory=dict)
    held: set[int] = field(default_factory=set)
    # Its messages are set at the end.
    chat: Chat = field(default_factory=Chat)
    status: Status | None = None
    calls: int = 0
    last_time: float = 0

    def add(self, call: Call, reply: Chat, histories: list[int]) -> Thread:
        """Add one choice of a call. `histories` are the `history_keys` of what was sent."""
        sent = call.sent.messages
        thread, known = self._continued(sent, histories)
        if known < 0:
            self.threads.append(thread)
        # A thread that starts from a history that is held still needs its prompt.
        prompt = max((index for index, message in enumerate(sent) if message.role == "user"), default=-1)
        new = [
            message
            for index, message in enumerate(sent)
            if (index > known >= 0) or (index == prompt and known < 0) or _key(message) not in self.held
        ]
        said = reply.messages or [Message("assistant", None)]
        _extend(thread.messages, [*not_repeated(thread.results, new), *new, *said])
        self.held.update(key for message in (*new, *said) for key in _keys(message))
        for end in thread.ends:
            if self.by_end.get(end) is thread:
                del self.by_end[end]
        last = max((index for index, message in enumerate(said) if message.role == "assistant"), default=0)
        thread.ends = (history_keys(said, histories[-1] if histories else 0)[last], _loose_key(said[last]))
        self.by_end |= dict.fromkeys(thread.ends, thread)
        self.calls += 1
        thread.results, thread.last_call = [], self.calls
        self._add_findings(call, reply, new)
        return thread

    def answer(self) -> ParsedAnswer:
        """The threads one after another. The one that ended last, which is the agent's above its helpers, is last."""
        for thread in sorted(self.threads, key=lambda thread: thread.last_call):
            self.chat.messages += [*thread.messages, *thread.results]
        # The behaviour is what was asked first, wherever that thread now stands.
        opening = self.threads[0].messages
        return ParsedAnswer(
            line=self.first.line,
            chat=self.chat,
            status=self.status,
            model=self.model,
            sample=self.sample,
            behavior_id=behavior_id(None, "", chats.last_prompt(opening), opening) if self.threads[1:] else None,
            started_at=int(self.first.span.start) or None,
        )

    def _continued(self, sent: list[Message], histories: list[int]) -> tuple[Thread, int]:
        """The thread whose last reply the call repeats, and where it does. Else a new thread, and -1."""
        replies = [index for index in reversed(range(len(sent))) if sent[index].role == "assistant"]
        for index in replies if self.by_end else ():
            # The history may have been trimmed or summarised.
            if thread := self.by_end.get(histories[index]) or self.by_end.get(_loose_key(sent[index])):
                return thread, index
        return Thread(), -1

    def _add_findings(self, call: Call, reply: Chat, new: list[Message]) -> None:
        chat = self.chat
        found = (*chat.unread, *call.sent.unread_earlier, *call.sent.unread, *reply.unread_earlier, *reply.unread)
        chat.unread, chat.finish_reason = list(dict.fromkeys(found)), reply.finish_reason
        chat.has_lone_mark |= call.sent.has_lone_mark or reply.has_lone_mark
        earlier = None if any(message.role == "user" for message in new) else chat.written
        chat.written = chats.joined(earlier, reply.written, keep_empty=True)
        # A block is only the status of the last call. A gap anywhere stays.
        statuses = (self.status, call.status, call_status(finish_reason=reply.finish_reason))
        self.status = "unread" if "unread" in statuses else "failed" if "failed" in statuses else call.status


def history_keys(messages: list[Message], before: int = 0) -> list[int]:
    """For each message, a hash of it and of all before it."""
    return list(accumulate(map(_loose_key, messages), lambda *pair: hash(pair), initial=before))[1:]


def not_repeated(results: list[Message], sent: list[Message]) -> list[Message]:
    """The results of tools that these messages do not hold."""
    held = [message for message in sent if message.role == "tool"] if results else []
    ids, texts = {message.tool_call_id for message in held} - {None}, set(map(_key, held))
    return [result for result in results if result.tool_call_id not in ids and _key(result) not in texts]


def _key(message: Message) -> int:
    return hash((message.role, squeezed(message.text)))


def _loose_key(message: Message) -> int:
    """Some tracers leave the words beside a tool call out of the history."""
    if not message.tool_calls:
        return _key(message)
    return hash((message.role, squeezed("".join(map(str, message.tool_calls)))))


def _keys(message: Message) -> set[int]:
    """The message as a later history may have it: whole, or only its words or its tool calls."""
    return {_key(message), _loose_key(message), hash((message.role, squeezed(message.content)))}


def _extend(messages: list[Message], more: list[Message]) -> None:
    for message in more:
        if message.role == "assistant" and messages and messages[-1].role == "assistant":
            messages[-1] = chats.merged(messages[-1], message)
        else:
            messages.append(message)
