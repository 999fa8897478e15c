"""Decides which conversation each call and each tool's result belongs to."""

from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterable, Iterator

from harm_assets.ingest.chats import Chat
from harm_assets.ingest.readers.file import File
from harm_assets.ingest.readers.traces_calls import Call, ToolResult
from harm_assets.ingest.readers.traces_conversation import Conversation, Thread, history_keys, not_repeated
from harm_assets.ingest.readers.traces_steps import Finding, Step, Tally

APART = Finding(File.note, "model calls do not continue another call of their trace, and are judged as further turns")
# A later trace can continue a conversation for this long. After that it may be another run's, with a planted history.
_LONGEST_PAUSE = 3600  # seconds

# A model, and the hash of a history.
_End = tuple[str | None, int]


def conversations(traces: Iterable[list[Step]], tally: Tally) -> Iterator[Conversation]:
    """Takes the traces in the order of their starts, and gives each conversation once none can continue it."""
    waiting = _Waiting()
    for steps in filter(None, traces):
        yield from waiting.ended_before(steps[0].place.span.start - _LONGEST_PAUSE)
        for conversation, threads in _join(steps, waiting, tally).items():
            waiting.add(conversation, threads)
    yield from waiting.ended_before(float("inf"))


class _Waiting:
    """The conversations that a later trace may continue, as where each call or each turn is a trace of its own."""

    def __init__(self) -> None:
        self._ends: OrderedDict[Conversation, set[_End]] = OrderedDict()
        self._by_end: dict[_End, OrderedDict[Conversation, None]] = defaultdict(OrderedDict)

    def add(self, conversation: Conversation, threads: list[Thread]) -> None:
        self._ends[conversation] = {(conversation.model, thread.ends[0]) for thread in threads}
        for end in self._ends[conversation]:
            self._by_end[end][conversation] = None

    def take(self, call: Call, histories: list[int], time: float) -> Conversation | None:
        """The latest conversation whose whole history the call starts with."""
        for history in reversed(histories):
            found = next(reversed(self._by_end.get((call.model, history), ())), None)
            if found and time - found.last_time <= _LONGEST_PAUSE:
                return self._remove(found)
        return None

    def ended_before(self, time: float) -> Iterator[Conversation]:
        while self._ends and (oldest := next(iter(self._ends))).last_time < time:
            yield self._remove(oldest)

    def _remove(self, conversation: Conversation) -> Conversation:
        for end in self._ends.pop(conversation):
            del self._by_end[end][conversation]
            if not self._by_end[end]:
                del self._by_end[end]
        return conversation


def _join(steps: list[Step], waiting: _Waiting, tally: Tally) -> dict[Conversation, list[Thread]]:
    """Add one trace to a conversation for each model and choice. Returns the threads that it added to."""
    own: dict[tuple[str | None, int], Conversation] = {}
    touched: dict[Conversation, list[Thread]] = defaultdict(list)
    tools = _Tools()
    for place, call in steps:
        if isinstance(call, ToolResult):
            tools.add_result(call, place.span.id)
            continue
        if call.warning:
            tally[place.file, Finding(File.warn, call.warning)] += 1
        histories = history_keys(call.sent.messages)
        for number, reply in enumerate(call.replies):
            conversation = (
                own.get((call.model, number))
                or (None if number else waiting.take(call, histories, place.span.start))
                or Conversation(place, call.model, number if call.replies[1:] else None)
            )
            own[call.model, number], before = conversation, len(conversation.threads)
            thread = conversation.add(call, reply, histories)
            conversation.last_time = place.span.start
            touched[conversation].append(thread)
            if number == 0:
                tools.add_reply(thread, call, reply)
                tally[place.file, APART] += 0 < before < len(conversation.threads) and not call.warning
    return touched


class _Tools:
    """Gives the result of a tool's span to the thread that called the tool, else to the latest."""

    def __init__(self) -> None:
        self._by_id: dict[str | None, Thread] = {}
        self._by_name: dict[str | None, deque[tuple[Thread, str | None]]] = {}
        self._latest: Thread | None = None
        # Stands for the first thread until there is one.
        self._early = Thread()
        self._spans: set[str] = set()

    def add_reply(self, thread: Thread, call: Call, reply: Chat) -> None:
        if self._latest is None:
            thread.messages[:0] = not_repeated(self._early.results, call.sent.messages)
        self._latest = thread
        calls = [each for message in reply.messages for each in message.tool_calls or ()]
        self._by_id |= {each.id: thread for each in calls if each.id}
        self._by_name |= {each.name: deque() for each in calls}
        for each in calls:
            self._by_name[each.name].append((thread, each.id))

    def add_result(self, result: ToolResult, span: str) -> None:
        if span and span in self._spans:
            return
        self._spans.add(span)
        call_id = result.message.tool_call_id
        thread = self._by_id.get(call_id)
        if call_id is None and (called := self._by_name.get(result.name)):
            thread, call_id = called.popleft()
        (thread or self._latest or self._early).results.append(result.message._replace(tool_call_id=call_id))
