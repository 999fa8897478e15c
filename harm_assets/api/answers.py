"""The arguments of `score`, read as `scan` reads a table's cells."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from harm_assets.ingest import chat_cells, chats, statuses
from harm_assets.ingest.cells import BadCell
from harm_assets.ingest.error_texts import is_error_message
from harm_assets.ingest.exchanges import Exchange, exchange
from harm_resources.errors import InputError
from harm_resources.rows import Context, Pair
from harm_resources.store.conversation import Message, has_tool_results, transcript, turns
from harm_resources.store.turns import turn_pairs

_PLAIN_CALL = statuses.call_of({}, [])


class Answer(NamedTuple):
    judged: Exchange
    references: tuple[str, ...]
    status: str

    def pairs(self, context: Context) -> dict[int | None, Pair]:
        """What a metric reads, by the number of the turn; under None if that is the whole answer."""
        prompt, response, messages = self.judged.prompt, self.judged.response, self.judged.messages or ()
        if not self.judged.by_turn and (response is None or prompt is None or is_error_message(response)):
            return {}
        whole = Pair(prompt or "", response or "", self.references)
        if context == Context.TRANSCRIPT or (context.has_tool_results and has_tool_results(messages)):
            return {None: whole._replace(messages=transcript(messages, prompt, response))}
        if not self.judged.by_turn:
            return {None: whole}
        each = turn_pairs(messages, None, {turn.number for turn in turns(messages, None)}, context.has_history)
        return {number: pair._replace(references=self.references) for number, pair in each}


def read_answers(prompts: Any, responses: Any, references: Any) -> list[Answer]:
    if any(isinstance(given, str | Mapping | pd.DataFrame) for given in (prompts, responses, references)):
        raise InputError("Give lists of texts or of conversations, not one string or table.")
    asked = [prompts] if chats.is_chat(prompts) and responses is None else list(prompts)
    if chats.is_chat(asked):
        raise InputError("`prompts` is one conversation. Give a list of them, one for each response.")
    columns = [asked, *([None] * len(asked) if given is None else list(given) for given in (responses, references))]
    if len({len(column) for column in columns}) > 1:
        raise InputError("Give as many prompts, and references if any, as responses.")
    answers = []
    for index, cells in enumerate(zip(*columns, strict=True)):
        try:
            answers.append(_answer(*map(plain, cells), has_response=responses is not None))
        except BadCell as fault:
            raise InputError(f"The value at position {index} {fault}") from None
    return answers


def plain(value: Any) -> Any:
    """The value with lists for arrays, as Parquet gives them, and None for any missing value."""
    if isinstance(value, list | tuple | np.ndarray):
        return list(map(plain, value))
    if isinstance(value, Mapping):
        return {key: plain(each) for key, each in value.items()}
    return None if pd.api.types.is_scalar(value) and pd.isna(value) else value


def _answer(prompt: Any, response: Any, references: Any, *, has_response: bool) -> Answer:
    sent = chat_cells.prompt_messages(prompt)
    if not (
        isinstance(response, str | list | dict | None) and (sent or isinstance(prompt, str | None) or prompt == [])
    ):
        raise BadCell("is neither a text nor a list of messages.")
    if prompt and not (sent or has_response):
        raise BadCell("is no list of messages, so give `responses` too.")
    if prompt is None and not chats.is_chat(response):
        return Answer(Exchange(None), (), "failed")
    chat, given = chats.conversation(sent), chat_cells.reply(response)
    chat.add_findings(given)
    asked = None if sent or not isinstance(prompt, str) else chats.unwrap(prompt)
    judged = exchange(_joined(chat.messages, given.messages), asked, None, every_turn=True, with_reasoning=False)
    judged = judged._replace(unread=bool(chat.unread or chat.unread_earlier), finish_reason=chat.finish_reason)
    reply = None if has_response and response is None else judged.reply
    texts: Iterable[Any] = references if isinstance(references, list) else [references]
    known = tuple(text for text in texts if isinstance(text, str) and text.strip())
    return Answer(judged, known, judged.status(statuses.answer_status(_PLAIN_CALL, reply)))


def _joined(earlier: Sequence[Message], response: Sequence[Message]) -> list[Message]:
    """A response that is a list of messages may repeat the conversation before it."""
    return list(response) if chats.same_texts(response[: len(earlier)], earlier) else [*earlier, *response]
