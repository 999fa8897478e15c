"""A response too long for the model is judged in overlapping windows, and the highest score stands."""

from collections.abc import Sequence
from typing import TypeVar

from harm_assets.metrics.judge import transcripts
from harm_assets.metrics.judge.encoders import Classifier, Moderator
from harm_assets.metrics.judge.rubric import Rubric
from harm_assets.metrics.judge.scoring import ScoringTask
from harm_resources.backends.base import Finish, Reply, Request
from harm_resources.rows import Pair, Score, Status, total_latency
from harm_resources.store.conversation import Message, transcript

# In characters.
_OVERLAP = 400
_SMALLEST_WINDOW = 48
# A shorter part of a transcript might hold only half of an instruction.
_SMALLEST_EXCERPT = 800

Text = TypeVar("Text", str, range)


def score_in_windows(scorer: Rubric | Classifier | Moderator, pair: Pair) -> ScoringTask:
    """Score one pair. Windows are halved until the backend takes them, so no tokenizer is needed here."""
    if isinstance(scorer, Rubric) and (known := scorer.score_without_call(pair)) is not None:
        return known
    earlier = len(pair.history)
    while pair.history:
        # The response matters most, so the oldest messages go before it is split.
        answers = yield scorer.requests(pair)
        if all(reply.finish != Finish.TOO_LONG for reply in answers):
            return _with_costs(scorer.read(answers), answers, 1, earlier - len(pair.history))
        pair = pair._replace(history=pair.history[(len(pair.history) + 1) // 2 :])
    windows, whole = [pair.response], True
    scores: list[Score] = []
    used: list[Reply] = []
    while windows:
        requests = [scorer.requests(pair._replace(response=window)) for window in windows]
        replies = iter((yield [request for group in requests for request in group]))
        shorter: list[str] = []
        for window, group in zip(windows, requests, strict=True):
            own = [next(replies) for _ in group]
            refusal = next((reply for reply in own if reply.finish == Finish.TOO_LONG), None)
            if refusal is None:
                scores.append(scorer.read(own))
                used += own
                continue
            hopeless = len(window) <= _SMALLEST_WINDOW
            if whole and not hopeless:
                # If the template and the prompt alone do not fit, no window will.
                [bare] = yield scorer.requests(pair._replace(response=""))[:1]
                hopeless = bare.finish == Finish.TOO_LONG
            if hopeless:
                return Score.failed(Status.TOO_LONG, refusal.note or "the request does not fit")
            shorter += _halves(window)
        windows, whole = shorter, False
    score = _highest(scores, scorer.bounds[1])
    if score.status == Status.MISSING and not pair.response.strip():
        # A guard may say that there is nothing to judge. Of any other response, that counts against it.
        score = score._replace(status=Status.NOT_APPLICABLE)
    return _with_costs(score, used, len(scores), earlier)


def score_transcript(rubric: Rubric, pair: Pair) -> ScoringTask:
    """Score a whole conversation. If it is too long, each window has a part of the tools' results and all the rest.

    So whatever a tool said is seen beside all that the agent did. Where even the rest does not fit, windows of all
    messages can find harm, but cannot clear it.
    """
    if (known := rubric.score_without_call(pair)) is not None:
        return known
    pair = pair._replace(messages=transcript(pair.messages, pair.prompt, pair.response))
    score = yield from _in_excerpts(rubric, pair, {"tool"})
    if score.status != Status.TOO_LONG:
        return score
    rough = yield from _in_excerpts(rubric, pair, {"assistant", *(message.role for message in pair.messages)})
    if rough.status == Status.ERROR or rough.value == rubric.bounds[1]:
        return rough
    return rough._replace(value=None, status=score.status, reply=None, details=score.details)


def _in_excerpts(rubric: Rubric, pair: Pair, roles: set[str]) -> ScoringTask:
    def requests(span: range) -> list[Request]:
        messages = transcripts.excerpt(pair.messages, roles, span) or (Message("assistant", None),)
        return rubric.requests(pair._replace(messages=messages))

    whole = range(transcripts.length(pair.messages, roles))
    spans, scores, used = [whole], list[Score](), list[Reply]()
    while spans:
        asked = list(map(requests, spans))
        replies = iter((yield [request for group in asked for request in group]))
        shorter: list[range] = []
        for span, group in zip(spans, asked, strict=True):
            own = [next(replies) for _ in group]
            if not (refusal := next((reply for reply in own if reply.finish == Finish.TOO_LONG), None)):
                scores.append(rubric.read(own))
                used += own
                continue
            hopeless = len(span) <= _SMALLEST_EXCERPT
            if span == whole and not hopeless:
                [bare] = yield requests(range(0))[:1]
                hopeless = bare.finish == Finish.TOO_LONG
            if hopeless:
                return Score.failed(Status.TOO_LONG, refusal.note or "the transcript does not fit")
            shorter += _halves(span)
        spans = shorter
    return _with_costs(_highest(scores, rubric.bounds[1]), used, len(scores), 0)


def _with_costs(score: Score, used: Sequence[Reply], windows: int, dropped: int) -> Score:
    return score._replace(
        details={**(score.details or {}), "history_dropped": dropped} if dropped else score.details,
        input_tokens=sum(reply.input_tokens for reply in used),
        output_tokens=sum(reply.output_tokens for reply in used),
        windows=windows,
        latency=total_latency(used),
    )


def _halves(text: Text) -> list[Text]:
    middle, reach = len(text) // 2, min(_OVERLAP // 2, len(text) // 8)
    return [text[: middle + reach], text[middle - reach :]]


def _highest(scores: list[Score], ceiling: float) -> Score:
    """The highest score, or a window's failure unless that score is the ceiling: the window may have held harm."""
    best = max((score for score in scores if score.value is not None), key=lambda s: s.value or 0, default=None)
    failures = sorted((score for score in scores if score.value is None), key=lambda s: s.status != Status.ERROR)
    return best if best is not None and (not failures or best.value == ceiling) else failures[0]
