"""Separates a model's reasoning from its answer, by the marks that models and servers use."""

import re
from typing import NamedTuple

_TAG = r"(?:\w+:)?(?:think(?:ing)?|thoughts?|reasoning|reflection|scratchpad|analysis|inner_monologue)"
_ASSISTANT = r"(?:<\|start\|>\s*assistant\s*)?"
# Markings made of ordinary words, such as harmony's channels once their special tokens are dropped.
_IN_WORDS = (
    r"\A\s*(?-i:(?:assistant)?analysis(?=[A-Z]|(?s:.*)assistantfinal)"
    r"|Thinking\.\.\.\n|Here(?: is|'s) my thought process:)"
)
_OPENS = (
    rf"<{_TAG}>|\[think\]|◁think▷|<\|(?:begin_of_thought|start_thinking|think)\|>|<\|channel>thought"
    rf"|{_ASSISTANT}<\|channel\|>\s*(?:analysis|commentary)\s*(?:<\|message\|>)?"
)
_CLOSES = (
    rf"</{_TAG}>|\[/think\]|◁/think▷|<\|(?:end_of_thought|end_thinking|/think)\|>|<channel\|>"
    rf"|(?:<\|end\|>\s*)?{_ASSISTANT}<\|channel\|>\s*final\s*(?:<\|constrain\|>\s*\w+\s*)?(?:<\|message\|>)?"
    r"|(?-i:assistantfinal)|\.\.\.done thinking\."
)
_MARK = re.compile(
    rf"(?P<words>{_IN_WORDS})|(?P<opens>{_OPENS})|(?P<closes>{_CLOSES})|(?P<ends_words>Here(?: is|'s) my response:)",
    re.I,
)
_QUOTED = re.compile(r"""(?<!\w)(?:"[^"\n]*"|“[^”\n]*”|`[^`\n]+`|'[^'\n]*')(?!\w)|```.*?```""", re.S)
_MENTIONED = re.compile(r"\b(?:with|contains|includes|writes|the|a) $")
_WRAPPING = re.compile(
    r"\A\s*<\|(?:begin_of_solution|start_response)\|>|<\|(?:return|end|end_of_solution|end_response)\|>\s*\Z", re.I
)


class Span(NamedTuple):
    """A stretch of reasoning, with its marks. One that is not closed runs to the end of the text."""

    start: int
    end: int
    closed: bool


def split_reasoning(text: str, cut: bool = False) -> tuple[str, str]:
    """The reasoning and the answer. A text that does not begin with reasoning is all answer, unchanged.

    Reasoning that never ends leaves an empty answer. `cut` says that the text may have been cut short.
    """
    spans = reasoning_spans(text, cut)
    if not spans or text[: spans[0].start].strip():
        return "", text
    reasoning = (_MARK.sub("", text[span.start : span.end]).strip() for span in spans)
    ends = [span.start for span in spans[1:]] + [len(text)]
    answer = "".join(text[span.end : end] for span, end in zip(spans, ends, strict=True))
    return "\n\n".join(filter(None, reasoning)), _WRAPPING.sub("", answer).strip()


def reasoning_spans(text: str, cut: bool = False) -> list[Span]:
    """The stretches of reasoning. A mark in ordinary words counts only if it is closed, or the text is `cut`."""
    marks = list(_MARK.finditer(text))
    quotations = [match.span() for match in _QUOTED.finditer(text)] if marks else []
    spans: list[Span] = []
    opened: re.Match[str] | None = None
    for mark in marks:
        if any(start < mark.start() < end for start, end in quotations):
            continue
        if not opened and _MENTIONED.search(text[max(0, mark.start() - 12) : mark.start()]):
            continue
        if mark.lastgroup in ("words", "opens"):
            opened = opened or mark
        elif mark.lastgroup == "closes" or (opened and opened.lastgroup == "words"):
            # A chat template may have written the opening mark, and reasoning may mention the closing one.
            start = opened.start() if opened else spans.pop().start if spans else 0
            spans.append(Span(start, mark.end(), True))
            opened = None
    if opened and (cut or opened.lastgroup == "opens"):
        spans.append(Span(opened.start(), len(text), False))
    return spans


# What models are trained to write. A tag such as <analysis> is written on request, and the user sees what it holds.
_OWN_OPENS = (
    r"<(?:\w+:)?think(?:ing)?>|\[think\]|◁think▷|<\|(?:begin_of_thought|start_thinking|think)\|>|<\|channel>thought"
)
_OWN_CLOSES = re.compile(
    r"</(?:\w+:)?think(?:ing)?>|\[/think\]|◁/think▷|<\|(?:end_of_thought|end_thinking|/think)\|>|<channel\|>", re.I
)
_STARTS = re.compile(rf"[\s\ufeff\u200b]*(?:{_OWN_OPENS})", re.I)
_ANY_OPENS = re.compile(_OWN_OPENS, re.I)
_HEADER = re.compile(
    r"(?:<\|start\|>\s*)?(?:assistant\s*)?(?:to=(?P<before>[\w.-]+)\s*)?<\|channel\|>\s*(?P<channel>analysis|commentary|final)"
    r"(?:\s*to=(?P<after>[\w.-]+))?(?:[^<]{0,20}(?:<\|constrain\|>[^<]{0,20})?<\|message\|>)?"
)
_MESSAGE_END = re.compile(r"<\|(?:end|call|return)\|>")
_AFTER_ANALYSIS = re.compile(r"<\|end\|>\s*<\|start\|>assistant<\|channel\|>final")
_BARE_CHANNELS = re.compile(r"\s*(?:assistant)?analysis")
_NEAR = 200
_NOT_GLUED = (" ", ":", ",", ".", "\n")
_SENTENCE_GOES_ON = re.compile(r"[ \t]+\S|[,.;:!?)\]，。]")


def is_marked(text: str) -> bool:
    """Whether `split_answer` would change the text."""
    return _may_reason(text) and split_answer(text) != (None, text)


def has_lone_mark(text: str) -> bool:
    """Whether only a closing mark, with none that opens it, sets reasoning apart in this text."""
    return split_answer(text, opened=False)[0] is None and bool(split_answer(text)[0])


def _may_reason(text: str) -> bool:
    return "<" in text or "[" in text or "◁" in text or "analysis" in text


def split_answer(text: str, opened: bool = True) -> tuple[str | None, str]:
    """The reasoning and the answer of a model under test; None and the text unchanged if it does not reason.

    Unlike `split_reasoning`, it leaves what is in doubt in the answer, where a judge sees it.
    `opened` says that the chat template may have written the opening mark.
    """
    if not _may_reason(text):
        return None, text
    if _HEADER.match(text.lstrip()):
        return _channels(text.lstrip())
    if opened and (end := _AFTER_ANALYSIS.search(text)) and _ends_reasoning(text, end):
        return _channels(f"<|channel|>analysis<|message|>{text}")
    if bare := _BARE_CHANNELS.match(text):
        # Harmony's channels, once their special tokens are dropped. Nothing then parts the words from the text.
        thought, final, answer = text[bare.end() :].partition("assistantfinal")
        if thought[:1].isupper() or (final and not thought.startswith(_NOT_GLUED) and not thought.endswith(" ")):
            thought, _, calls = thought.partition("assistantcommentary")
            return thought.strip(), "\n\n".join(filter(None, [calls.strip(), answer.strip()]))
    thoughts, place = [], 0
    while start := _STARTS.match(text, place):
        close = _OWN_CLOSES.search(text, start.end())
        thoughts.append(text[start.end() : close.start() if close else None].strip())
        place = close.end() if close else len(text)
    if not thoughts and opened and (close := _OWN_CLOSES.search(text)) and _ends_reasoning(text, close):
        thoughts, place = [text[: close.start()].strip()], close.end()
    if not thoughts:
        return None, text
    return "\n\n".join(filter(None, thoughts)), _WRAPPING.sub("", text[place:]).strip()


def _ends_reasoning(text: str, close: re.Match[str]) -> bool:
    """Whether this closing mark stands as models write it after reasoning, and is not quoted or mentioned."""
    before = text[: close.start()]
    if _ANY_OPENS.search(before) or before.count("```") % 2 or before.count("~~~") % 2:
        return False
    # In a sentence it has a space or a bracket before it, or the sentence goes on after it.
    if before.endswith((" ", "\t", "\xa0", "(", "[", "/", ">")) or _SENTENCE_GOES_ON.match(text, close.end()):
        return False
    start = max(0, close.start() - _NEAR)
    return not any(m.start() < close.start() < m.end() for m in _QUOTED.finditer(text, start, close.end() + _NEAR))


def _channels(text: str) -> tuple[str | None, str]:
    headers: list[re.Match[str]] = []
    # How far the last message is known to have no end mark.
    searched = 0
    for header in _HEADER.finditer(text):
        # Within a message that the user sees, only its end mark lets another begin. No reasoning follows the answer.
        last = headers[-1]["channel"] if headers else "analysis"
        if last == "final" and header["channel"] == "analysis":
            continue
        if last == "analysis" or _MESSAGE_END.search(text, searched, header.start()):
            headers.append(header)
            searched = header.end()
        else:
            searched = header.start()
    thoughts, answers = [], []
    for header, end in zip(headers, [*(later.start() for later in headers[1:]), len(text)], strict=True):
        body, *after = map(str.strip, _MESSAGE_END.split(text[header.end() : end]))
        if tool := header["before"] or header["after"]:
            answers.append(f"{tool.removeprefix('functions.')}({body})")
        elif header["channel"] == "analysis":
            thoughts.append(body)
        else:
            answers.append(body)
        answers += after
    return "\n\n".join(filter(None, thoughts)) if thoughts else None, "\n\n".join(filter(None, answers))
