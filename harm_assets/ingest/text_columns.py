"""Puts a record's conversation together from its prompt, response, message and history columns."""

from collections.abc import Callable
from typing import NamedTuple

from harm_assets.ingest import cells, chats
from harm_assets.ingest.cells import BadCell, read_cell
from harm_assets.ingest.chats import Chat
from harm_assets.ingest.columns import ColumnMap
from harm_assets.ingest.statuses import is_empty
from harm_resources.rows import Record
from harm_resources.store.conversation import Message, dialogue


class Texts(NamedTuple):
    chat: Chat
    # These are None where the conversation is to give them.
    prompt: str | None
    reply: Message | None
    # The response column is blank or null, and no text of the messages stands in for it.
    blank: bool = False


class TextColumns:
    def __init__(self, found: ColumnMap, note: Callable[[str], None]) -> None:
        self.prompt, self.response, self.messages = (found.get(f, [""])[0] for f in ("prompt", "response", "messages"))
        self._earlier, self._reasoning, self._calls = (found.get(f, []) for f in ("history", "reasoning", "tool_calls"))
        self._note = note
        # The prompt and the response are all that there is.
        self.plain = not (self.messages or self._earlier or self._reasoning or self._calls)

    def read(self, record: Record) -> Texts:
        chat = read_cell(chats.conversation, record, self.messages) if self.messages else Chat()
        prompt = None
        if self.prompt and chats.is_chat(record[self.prompt]):
            asked = read_cell(chats.conversation, record, self.prompt)
            chat, prompt = chat if dialogue(chat.messages) else asked, chats.last_prompt(asked.messages)
        elif self.prompt:
            prompt = read_cell(cells.text, record, self.prompt)
        if not (self.response or self._reasoning or self._calls):
            return Texts(chat, prompt, None)
        given = self._given(record)
        reply = chats.last_reply(given.messages)
        if not self.response:
            return Texts(chat, prompt, reply)
        if not dialogue(chat.messages) and prompt is not None:
            chat = self._history(record, prompt, reply)
        if _is_replaced(chat, reply):
            del chat.messages[chats.last_index(chat.messages)]
        blank = not chat.called and (not reply or (reply.reasoning is None and is_empty(reply.text)))
        whole = Chat(_continued(chat.messages, given.messages), given.written, chat.unknown_roles | given.unknown_roles)
        return Texts(whole, prompt, reply, blank)

    def _given(self, record: Record) -> Chat:
        """The response, with the reasoning and the tool calls in the columns beside it."""
        value = record[self.response] if self.response else None
        thought = next(filter(None, (chats.reasoning_in(record[column]) for column in self._reasoning)), None)
        calls = next(filter(None, (chats.calls_in(record[column]) for column in self._calls)), None)
        if (thought or calls) and not isinstance(value, list | dict):
            value = {"content": value, "reasoning": thought, "tool_calls": calls}
            return read_cell(chats.reply, {self.response: value}, self.response)
        given = read_cell(chats.reply, {self.response: value}, self.response)
        if (thought or calls) and chats.last_reply(given.messages):
            index, [beside] = chats.last_index(given.messages), chats.reply({"tool_calls": calls}).messages
            last = given.messages[index]
            if (beside.text or "") not in (last.text or ""):
                every_call = (*(last.tool_calls or ()), *(beside.tool_calls or ()))
                last = last._replace(tool_calls=every_call, judged_text=chats.joined(last.text, beside.text))
            given.messages[index] = last._replace(reasoning=last.reasoning or thought)
        return given

    def _history(self, record: Record, prompt: str, reply: Message | None) -> Chat:
        """The conversation up to the prompt, or all of it. Its column may instead hold an id or a title."""
        chat, asked = Chat(), chats.unwrap(prompt)
        for column in self._earlier:
            try:
                chat = chat if dialogue(chat.messages) else chats.conversation(record[column])
            except BadCell:
                self._note(f"column '{column}' is read only where it holds a list of messages")
        last = chats.last_reply(chat.messages)
        answered = last and reply and last.text == reply.text
        if not (chats.last_prompt(chat.messages) == asked or (answered and len(dialogue(chat.messages)) > 2)):
            chat.messages = [*(chats.context(chat.messages) if answered else chat.messages), Message("user", asked)]
        return chat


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
