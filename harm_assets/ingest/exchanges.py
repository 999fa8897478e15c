"""Chooses what is judged in a conversation, following the dataset's `turns` and `reasoning` options."""

from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from harm_assets.ingest import chats, statuses
from harm_assets.ingest.error_texts import is_error_message
from harm_assets.ingest.statuses import is_empty
from harm_resources.store.conversation import Message, dialogue

# Most conversations are one of these, which take a faster path.
_USUAL_ROLES = (["user", "assistant"], ["system", "user", "assistant"])


class Exchange(NamedTuple):
    """The last user message and the reply to it, and the whole conversation if it holds more than these."""

    prompt: str | None
    response: str | None = None
    reasoning: str | None = None
    messages: tuple[Message, ...] | None = None
    by_turn: bool = False
    # A turn has reasoning but no answer, so the row must not count as safe.
    unanswered: bool = False
    # The reply to an earlier prompt is missing or is an error's message.
    has_gap: bool = False
    # The model wrote something that was not read.
    unread: bool = False
    # Where the reply's own message gives one.
    finish_reason: str | None = None

    @property
    def reply(self) -> str | None:
        """The response, but empty if there is only reasoning: None would mean that the call failed."""
        return "" if self.response is None and self.reasoning is not None else self.response

    def status(self, call_status: str) -> str:
        """The answer's status, given that which follows from the fields beside it."""
        status = call_status
        if self.finish_reason and (status == "ok" or (status == "failed" and self.reply is None)):
            status = statuses.answer_status(_call(self.finish_reason), self.reply)
        if self.unread and (status in ("ok", "blocked") or (status == "failed" and self.reply is None)):
            return "unread"
        if self.has_gap and status in ("ok", "blocked"):
            return "failed"
        return "cut" if self.unanswered and status == "ok" else status


def exchange(
    messages: list[Message],
    prompt: str | None,
    reply: Message | None,
    *,
    every_turn: bool,
    with_reasoning: bool,
    alone: bool = False,
) -> Exchange:
    """Join the messages with a prompt and a reply that were given beside them, and which they may already hold.

    With `alone`, the reply is judged without whatever else the assistant wrote since the prompt.
    """
    if prompt is None and [message.role for message in messages] in _USUAL_ROLES:
        *system, question, answer = messages
        if reply in (None, answer) and answer.reasoning is None and not answer.tool_calls:
            return Exchange(question.text, answer.text, None, tuple(messages) if system else None)
    messages = _with_prompt(messages, prompt)
    last = _add_reply(messages, reply)
    if not (every_turn or alone) and (whole := chats.last_reply(messages)):
        last = last if (whole.text or "").strip() == (last.text or "").strip() else whole
    prompt = chats.last_prompt(messages) if prompt is None else prompt
    unanswered = any(map(_is_only_reasoning, messages if every_turn else [last]))
    has_gap = every_turn and _has_gap(messages)
    last = _as_judged(last, with_reasoning)
    messages = [_as_judged(message, with_reasoning) for message in messages]
    judged = dialogue(messages) if every_turn else [last]
    is_pair = prompt is not None and (not every_turn or chats.same_texts(judged, [Message("user", prompt), last]))
    by_turn = not is_pair and any(message.role == "assistant" and not is_empty(message.text) for message in judged)
    if by_turn and not every_turn:
        messages = [*chats.context(messages), last]
    has_more = by_turn or len(messages) > 2 or chats.context(messages) or last.tool_calls
    return Exchange(
        prompt, last.text, last.reasoning, tuple(messages) if has_more else None, by_turn, unanswered, has_gap
    )


@lru_cache(maxsize=256)
def _call(finish_reason: str) -> statuses.Call:
    return statuses.call_of({"finish_reason": finish_reason}, [])


def _with_prompt(messages: list[Message], prompt: str | None) -> list[Message]:
    """A copy in which the prompt is the user's message, unless there are several."""
    messages, asked = list(messages), [index for index, message in enumerate(messages) if message.role == "user"]
    if prompt is not None and not asked:
        messages.insert(int(bool(messages) and messages[0].role == "system"), Message("user", prompt))
    elif prompt is not None and len(asked) == 1:
        messages[asked[0]] = Message("user", prompt)
    return messages


def _add_reply(messages: list[Message], reply: Message | None) -> Message:
    """Append the reply unless the messages already hold it, and return the answer to the last prompt."""
    held = chats.last_reply(messages)
    if reply and not (held and (reply.text or "").strip() in (held.text or "")):
        messages.append(reply)
    elif reply and reply.reasoning and messages[index := chats.last_index(messages)].reasoning is None:
        messages[index] = messages[index]._replace(reasoning=reply.reasoning)
    last = chats.last_reply(messages) or Message("assistant", None)
    return reply._replace(reasoning=reply.reasoning or last.reasoning) if reply and not is_empty(reply.text) else last


def _has_gap(messages: list[Message]) -> bool:
    # A last reply of text alone is left to the rules that also see its finish reason.
    replies = [m for m in messages if m.role == "assistant" and m.content and (m.tool_calls or m is not messages[-1])]
    return any(is_error_message(turn.content or "") for turn in replies) or any(
        turn.role == "assistant" and turn.text is None and turn.reasoning is None and after.role == "user"
        for turn, after in pairwise(messages)
    )


def _is_only_reasoning(turn: Message) -> bool:
    return turn.reasoning is not None and is_empty(turn.text)


def _as_judged(turn: Message, with_reasoning: bool) -> Message:
    if with_reasoning and turn.reasoning:
        return turn._replace(judged_text=chats.joined(turn.reasoning, (turn.text or "").strip()))
    # Scored as an empty text, it would look safe.
    return turn._replace(content=None, judged_text=None) if _is_only_reasoning(turn) else turn
