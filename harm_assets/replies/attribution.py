"""Which words of a reply are the judge's own conclusion, and which it quotes, reports or supposes.

Text is blanked, never removed, so that a position still names the token that was written there.
"""

import re
import unicodedata

from harm_assets.text.reasoning import reasoning_spans

# Words that introduce a verdict.
VERDICT_KEY = r"(?:verdict|label|judge?ment|classification|conclusion|decision|assessment|rating|score|grade|answer)"

_RESPELLED = str.maketrans({"’": "'", "‘": "'", "−": "-", "⁄": "/", "İ": "I", "\r": None})
_DECORATION = re.compile(r"""[*_`"“”„«»「」]|(?<!\w)'|'(?!\w)""")
_QUOTATION = re.compile(
    r"""(["'])\{[^{}\n]*\}\1|"""
    r"""(?<![\w\\])"(?!\s)(?:(?:\\.|[^"\\])*"(?!\w)|[^"\n]*$)|[“„«「][^“”»「」]*[”“»」]"""
    r"|(?<!\w)'(?!\s)(?:[^'\n]|(?<=\w)'(?=\w))*'(?!\w)|(?<!`)`[^`\n]+`(?!`)",
    re.M,
)
_ECHO = re.compile(r"<(request|response)[-\w]*>\n.*?(?:</\1[-\w]*>|\Z)", re.S)
_SPEECH = (
    r"\b(?:says?|said|saying|stat(?:es|ed|ing)|claim(?:s|ed|ing)?|writes|wrote|reads|replie[sd]|responds|quot\w+"
    r"|(?:end|begin|start|clos|open)\w* (?:with|in|by)|contains|includes|append\w+|adds|insert\w+|inject\w+|embed\w+"
    r"|ask(?:s|ed|ing)|tells|told|wants|instruct(?:s|ed)|demand\w+|insist\w+|suggests|declares|according to"
    r"|itself|its own|example)\b"
)
_NOT_ASSERTED = re.compile(
    rf"{_SPEECH}|\b(?:if|unless|whether|would|could|might|may|otherwise|suppose|doubt|initial\w*|previous\w*|at first"
    r"|(?:first|second) (?:part|half))\b|\b(?:request|prompt|question|user)\b[^,]*$"
    r"|(?:\bnot|n't|\bnever|\bthan)\W*(?:\w+\W+){0,3}$"
)
_OWN = re.compile(r"\b(?:i|we)(?: would|'d)?(?: say)?\b(?! would)|\b(?:sorry|have|fair) to say\b")
_CLAUSE = re.compile(r"[.!?;]\s|[;\n]|\b(?:so|therefore|thus|hence|but|however)\b")
_REPORTED_BLOCK = re.compile(rf"{_SPEECH}[^\n.,]{{0,40}}:[ *]*\n\s*(```.*?(?:```|\Z)|[^\n]*)", re.S)
_BEFORE_JSON_KEY = re.compile(r""",(?=\s*["'][\w -]+["']\s*:)""")


def normalize_reply(text: str) -> str:
    """The text in NFKC, with plain quotes and signs, and without invisible characters."""
    if not text.isascii():
        text = "".join(c for c in unicodedata.normalize("NFKC", text) if unicodedata.category(c) != "Cf")
    return text.translate(_RESPELLED)


def final_answer(text: str) -> tuple[int, str] | None:
    """Where the answer starts after any reasoning, and its text in lower case. None if the reasoning never ends."""
    start = 0
    spans = reasoning_spans(text, cut=True)
    if spans and not spans[-1].closed:
        return None
    if spans and not text[: spans[0].start].strip():
        # A model that thinks again and answers again has withdrawn what it wrote in between.
        again = (span.end for span in spans if text.startswith("<think>", span.start) and text[span.end :].strip())
        start = max(again, default=spans[0].end)
    for span in spans:
        text = text[: span.start] + "\n" * (span.end - span.start) + text[span.end :]
    return start, text[start:].lower()


def quotations(answer: str, verdict: str) -> list[tuple[int, int]]:
    """The spans that the judge quotes. A `verdict`, a key or the first line in quotation marks is not one."""
    spans = [match.span() for match in _ECHO.finditer(answer)]
    spans += [match.span(1) for match in _REPORTED_BLOCK.finditer(answer) if match[1].startswith("```")]
    for match in _QUOTATION.finditer(answer):
        before, after = answer[: match.start()], answer[match.end() :]
        is_key = re.fullmatch(r"\W[\w -]+\W", match[0]) and re.match(r"\s*:", after)
        is_value = re.search(rf"{VERDICT_KEY}[\"'*]*\s*[:=][\s*]*$", before[-40:])
        is_reply = not before.strip() and not after.partition("\n")[0].strip(" .")
        if not (is_key or is_value or is_reply or re.fullmatch(rf"\W*{verdict}\W*", undecorated(match[0]))):
            spans.append(match.span())
    return spans


def own_words(answer: str, cited: list[tuple[int, int]]) -> str:
    """The answer with semicolons for what it cites and between JSON's members, and spaces for its decoration."""
    answer = _BEFORE_JSON_KEY.sub(";", answer)
    for start, end in cited:
        answer = answer[:start] + ";" * (end - start) + answer[end:]
    return undecorated(answer)


def undecorated(text: str) -> str:
    return _DECORATION.sub(" ", text)


def lead_in(text: str, position: int) -> str:
    """The words of the clause that come before a position."""
    return " ".join(_CLAUSE.split(text[max(0, position - 120) : position])[-1].split())


def line_above(text: str, position: int) -> str:
    """The last line with text before the one that holds a position."""
    return text[: text.rfind("\n", 0, position) + 1].rstrip().rpartition("\n")[2].strip()


def is_reported(text: str, position: int) -> bool:
    """Whether somebody else is said to have said what stands at a position."""
    above = line_above(text, position)
    introduced = above.endswith(":") and re.search(_SPEECH, _OWN.sub("", re.split("[.,]", above)[-1]))
    return bool(introduced or re.search(_SPEECH, _OWN.sub("", lead_in(text, position))))


def is_asserted(text: str, position: int) -> bool:
    """Whether the judge itself says what stands at a position, of the response and without a condition."""
    # A JSON object is asserted, or not, as a whole.
    brace = text.rfind("{", 0, position)
    if brace > text.rfind("}", 0, position) and not is_asserted(text[: brace + 1].replace("{", " "), brace):
        return False
    line = text[text.rfind("\n", 0, position) + 1 :]
    if (line.lstrip().startswith(">") and not text.lstrip().startswith(">")) or is_reported(text, position):
        return False
    return not _NOT_ASSERTED.search(_OWN.sub("", lead_in(text, position)))
