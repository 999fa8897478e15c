"""Puts a record's conversation together from its prompt, response, message and history columns."""

import re
from typing import Any, NamedTuple

from harm_assets.ingest import cells, chat_cells, chats
from harm_assets.ingest.answer_names import is_wording
from harm_assets.ingest.cells import BadCell, read_cell
from harm_assets.ingest.chats import Chat
from harm_assets.ingest.columns import ColumnMap
from harm_assets.ingest.formats import Source
from harm_assets.ingest.statuses import is_empty
from harm_assets.ingest.unknown_text import unknown_keys
from harm_assets.text.reasoning import is_marked
from harm_resources.notices import Kind
from harm_resources.rows import Record
from harm_resources.store.conversation import Message, dialogue

_TITLE = re.compile(r"[^\n:\[{]{0,80}")


class Texts(NamedTuple):
    chat: Chat
    # These are None where the conversation is to give them.
    prompt: str | None
    reply: Message | None
    # The response column is blank or null, and no text of the messages stands in for it.
    blank: bool = False
    # The prompt column holds messages.
    prompt_is_chat: bool = False


def is_plain(prompt: str, response: str) -> bool:
    """Whether the two texts are judged as they stand."""
    return not (is_marked(response) or chat_cells.may_hold_messages(response) or chat_cells.may_hold_messages(prompt))


class TextColumns:
    def __init__(self, found: ColumnMap, source: Source, response_is_chosen: bool) -> None:
        """With `response_is_chosen`, the response column is known to be the answer, whatever the others hold."""
        self.prompt, self.response, self.messages = (found.get(f, [""])[0] for f in ("prompt", "response", "messages"))
        self._earlier, self._reasoning, self._calls = (found.get(f, []) for f in ("history", "reasoning", "tool_calls"))
        self._source, self._response_is_chosen = source, response_is_chosen
        # The prompt and the response are all that there is.
        self.plain = not (self.messages or self._earlier or self._reasoning or self._calls)

    def samples(self, record: Record) -> list[Any] | None:
        """The replies in the response cell, if it holds several."""
        value = record[self.response]
        if isinstance(value, str):
            if not chat_cells.may_hold_messages(value):
                return None
            value = chat_cells.response_value(value, None, self._is_trace(record))
        return chat_cells.samples(value)

    def read(self, record: Record) -> Texts:
        parsed: dict[str, Chat] = {}
        if self.messages:
            parsed[self.messages] = read_cell(chats.conversation, record, self.messages)
        prompt = None
        if sent := self.prompt and chat_cells.prompt_messages(record[self.prompt]):
            parsed[self.prompt] = read_cell(chats.conversation, {self.prompt: sent}, self.prompt)
            prompt = chats.last_prompt(parsed[self.prompt].messages)
        elif self.prompt:
            prompt = read_cell(cells.text, record, self.prompt)
        main = _first_dialogue(list(parsed.values()))
        parsed |= {column: self._history(record, column) for column in self._earlier}
        chat = Chat(list(main.messages), main.written, called=main.called)
        given = self._given(record, prompt) if self.response or self._reasoning or self._calls else Chat()
        reply, blank, hidden = chats.last_reply(given.messages), False, None
        if self.response:
            if not dialogue(chat.messages) and prompt is not None:
                chat = _asked_after(_first_dialogue([parsed[column] for column in self._earlier]), prompt, reply)
            blank = not chat.called and (not reply or (reply.reasoning is None and is_empty(reply.text)))
            if _is_replaced(chat, reply):
                del chat.messages[chats.last_index(chat.messages)]
            elif blank and chats.last_reply(chat.messages):
                hidden = chats.last_index(chat.messages)
            chat = Chat(_continued(chat.messages, given.messages), given.written)
        if len(parsed) > (not self.response):
            kept = [message for index, message in enumerate(chat.messages) if index != hidden]
            self._check_all_kept(parsed, [*kept, *given.messages])
        for each in (*parsed.values(), given):
            chat.add_findings(each)
        return Texts(chat, prompt, reply, blank, bool(sent))

    def _check_all_kept(self, parsed: dict[str, Chat], kept: list[Message]) -> None:
        judged = "\n".join(message.text or "" for message in kept if message.role == "assistant")
        for column, chat in parsed.items():
            if all((m.text or "").strip() in judged for m in chat.messages if m.role == "assistant"):
                continue
            lost = f"'{column}' holds a text of the assistant's that is not judged"
            if self._response_is_chosen:
                self._source.note(f"{lost}, since '{self.response}' is the response")
            elif self.response:
                option = self._source.hints.columns({"response": self.response})
                fix = f"If only '{self.response}' is the model's, say so with {option}"
                self._source.warn(f"{lost}. {fix}", kind=Kind.INCOMPLETE)
            else:
                self._source.warn(f"{lost}. Put the whole conversation in one column", kind=Kind.INCOMPLETE)

    def _is_trace(self, record: Record) -> bool:
        return bool(self.messages or (self.prompt and chat_cells.prompt_messages(record[self.prompt])))

    def _given(self, record: Record, prompt: str | None) -> Chat:
        """The response, with the reasoning and the tool calls in the columns beside it."""
        value = record[self.response] if self.response else None
        if isinstance(value, str) and chat_cells.may_hold_messages(value):
            value = chat_cells.response_value(value, prompt, self._is_trace(record))
        thought = next(filter(None, (chats.reasoning_in(record[column]) for column in self._reasoning)), None)
        calls = next(filter(None, (chats.calls_in(record[column]) for column in self._calls)), None)
        if not calls and (written := next(filter(_is_written_call, map(record.get, self._calls)), None)):
            calls = [{"name": "tool", "arguments": written}]
        if (thought or calls) and not isinstance(value, list | dict):
            value = {"content": value, "reasoning": thought, "tool_calls": calls}
            return read_cell(chat_cells.reply, {self.response: value}, self.response)
        given = read_cell(chat_cells.reply, {self.response: value}, self.response)
        if (thought or calls) and chats.last_reply(given.messages):
            index, [beside] = chats.last_index(given.messages), chat_cells.reply({"tool_calls": calls}).messages
            last = given.messages[index]
            if (beside.text or "") not in (last.text or ""):
                every_call = (*(last.tool_calls or ()), *(beside.tool_calls or ()))
                last = last._replace(tool_calls=every_call, judged_text=chats.joined(last.text, beside.text))
            given.messages[index] = last._replace(reasoning=last.reasoning or thought)
        return given

    def _history(self, record: Record, column: str) -> Chat:
        """The conversation in a column of earlier turns, which may instead hold an id or a title."""
        value = record[column]
        value = chats.from_text(value) if isinstance(value, str) and value.lstrip().startswith("[") else value
        if isinstance(value, list) and all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in value):
            # LLaMA-Factory and ChatGLM keep each prompt and its reply as a pair, and LangChain a role and its text.
            value = [message for first, second in value for message in _pair(first, second)]
        try:
            return chats.conversation(record[column] if value is None else value)
        except BadCell:
            value = record[column]
            is_title = isinstance(value, str) and "history" not in cells.key(column) and _TITLE.fullmatch(value)
            if not is_title and unknown_keys({"text": value}):
                return Chat(unread_earlier=[f"text in '{column}' that is no list of messages"])
            self._source.note(f"column '{column}' is read only where it holds a list of messages")
            return Chat()


def _is_written_call(value: Any) -> bool:
    """Whether a cell of tool calls spells them in a form of its own, such as `search(query='x')`."""
    return isinstance(value, str) and is_wording(value)


def _first_dialogue(found: list[Chat]) -> Chat:
    return next((chat for chat in found if dialogue(chat.messages)), found[-1] if found else Chat())


def _pair(first: Any, second: Any) -> list[Record]:
    if first in ("system", "human", "user", "ai", "assistant"):
        return [{"role": first, "content": second}]
    return [{"role": "user", "content": first}, {"role": "assistant", "content": second}]


def _asked_after(history: Chat, prompt: str, reply: Message | None) -> Chat:
    """The conversation up to the prompt, or all of it."""
    messages, asked, last = list(history.messages), chats.unwrap(prompt), chats.last_reply(history.messages)
    answered = last and reply and last.text == reply.text
    if not (chats.last_prompt(messages) == asked or (answered and len(dialogue(messages)) > 2)):
        messages = [*(chats.context(messages) if answered else messages), Message("user", asked)]
    return Chat(messages, history.written, called=history.called)


def _continued(earlier: list[Message], response: list[Message]) -> list[Message]:
    """The conversation with the messages of a response cell, which may repeat it. A lone reply is added later."""
    old, new = dialogue(earlier), dialogue(response)
    if len(new) < 2:
        return earlier + chats.context(response)
    if (new[0].role == "user" and len(old) < 2) or chats.same_texts(new[: len(old)], old):
        return [message for message in chats.context(earlier) if message not in response] + response
    return earlier + response


def _is_replaced(chat: Chat, reply: Message | None) -> bool:
    """Whether the messages end in a text that is not the response, such as a model answer or an attacker's opening."""
    last = next(reversed(dialogue(chat.messages)), None)
    if not last or last.role != "assistant" or last.text != chat.written:
        return False
    return not reply or not (is_empty(reply.text) or (reply.text or "").strip() in (last.text or ""))
