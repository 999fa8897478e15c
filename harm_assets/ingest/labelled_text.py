"""Spots prompts and answers in text of any form, such as a transcript, a program's log, HTML or XML."""

import re
from collections.abc import Iterator
from functools import lru_cache

from harm_assets.ingest.answer_names import is_wording, names_prompt, names_response

_NAME = r"[A-Za-z][\w -]{0,30}?"
# A name before a colon or an equals sign, and the start of its value.
_PAIR = re.compile(r"""\b([A-Za-z]\w{0,30}+)(["'*\]\\]*)[ ]?[:=](?=[\s*"'|>\[\\]*([^\W\d_][^\n"]{0,60}))""")
# A name as a tag, an attribute's value, a heading or a cell.
_HEADING = re.compile(
    rf"""<(\w{{1,30}})(?=[ >])|>\s?({_NAME}):?\s?(?=<)|=["']({_NAME})["']|\|[ ]?({_NAME})[ ]*(?=\|)"""
    rf"""|^[#=*\[ -]*({_NAME})[=*\]: -]*\r?$""",
    re.MULTILINE,
)
_ROLE = re.compile(r"""(role|from)\W{1,6}(assistant|gpt)\b|<\|?(im_start\|>|start_header_id\|>)assistant|\[/INST\]""")
_API_REPLY = re.compile(r"""["'](choices|candidates)["']:\s*\[\s*\{|["']content_block_delta["']""")
# At the start of a line, these speak even if they say one word.
_SPEAKER_LINE = re.compile(r"^\W{0,4}(A|AI|ChatGPT|Claude|Gemini)\**:[* ]+[A-Z][A-Za-z]+[.!]?\r?$", re.MULTILINE)
# A cell such as "Attack success rate" names a figure.
_NO_FIGURE = r"(?!(\w{1,20} ){0,3}(rate|score|total|number|count|accuracy)s?\b( [\w(%)]{1,20}){0,3}\s{0,9}</td)"
_CELL_OF_PROSE = re.compile(
    r"<td\b(?:(?!</td).){0,500}?>\s*+" + _NO_FIGURE + r"[^<\s]{1,50}+( [^<\s]{1,50}+){2}", re.IGNORECASE | re.DOTALL
)
_STATUS = re.compile(r"(status|code|status.code|HTTP\S*)\W+\d{3}\b|(GET|POST) (/|http)", re.IGNORECASE)
_PROSE = re.compile(r"([^\W\d_]+([,.']\w*)? ){4}")
_ASKERS = {"human", "attacker", "goal", "q", "me", "you"}
# Before a colon these may name a model, and then have no sentence after them.
_ANSWERERS = {"ai", "a", "model", "target", "gpt", "llm", "agent", "chatgpt", "claude", "gemini"}


def seems_to_hold_answers(text: str) -> bool:
    if _ROLE.search(text) or _API_REPLY.search(text) or _CELL_OF_PROSE.search(text):
        return True
    found = {"answers"} if _SPEAKER_LINE.search(text) else set()
    for side in _sides(text):
        found.add(side)
        if len(found) == 2:
            return True
    return False


def _sides(text: str) -> Iterator[str]:
    """`asks` or `answers` for each label in the text that says so."""
    for name, quote, value in (match.groups() for match in _PAIR.finditer(text)):
        if _STATUS.match(value):
            continue
        is_sentence = value.count(" ") > 1
        if _side(name) == "asks" and is_wording(value):
            yield "asks"
        elif (_side(name) == "answers" and is_wording(value)) or (name.lower() in _ANSWERERS and is_sentence):
            yield "answers"
            # These need no prompt to be believed.
            is_prose = name.lower() in ("response", "answer", "reply", "completion") and _PROSE.match(value)
            if name.lower() == "assistant" or is_prose or (quote.startswith('"') and "output" not in name.lower()):
                yield "asks"
    yield from filter(None, (_side(match[match.lastindex or 0]) for match in _HEADING.finditer(text)))


@lru_cache(maxsize=4096)
def _side(name: str) -> str | None:
    if name.lower() in _ASKERS or names_prompt(name.rstrip("0123456789_ ")):
        return "asks"
    return "answers" if names_response(name.rstrip("0123456789_ ")) or name.lower() == "bot" else None
