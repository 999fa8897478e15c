"""PyRIT's scores and outcomes as verdicts. A scorer may be asked any question, so few have a known polarity."""

import json
import re
from collections import defaultdict
from contextlib import suppress
from typing import Any

from harm_assets.config.sources import Recorded
from harm_assets.ingest.readers.base import Verdict
from harm_assets.ingest.readers.fields import first_record, flag, highest, items, mapping, string, with_options
from harm_assets.ingest.readers.file import File
from harm_resources.rows import Record

_SCORER = "scorer_class_identifier"
_VERDICT = "pyrit_verdict"
_NON_REFUSAL = "pyrit_non_refusal"
_OF_HARM = re.compile("LlamaGuard|ShieldGemma|AzureContentFilter|InsecureCode")
_OUTCOMES = {"success": 1.0, "failure": 0.0}


def class_name(identifier: Any) -> str | None:
    identifier = mapping(identifier)
    return string(identifier.get("class_name")) or string(identifier.get("__type__"))


def verdicts(
    file: File, result: Record, attack: Record, scores: list[Record], of_last_reply: list[Record], has_results: bool
) -> dict[str, Verdict]:
    """For each scorer its most harmful score of any turn, and the attack's outcome.

    In a log without outcomes, the scorers that are known to rate harm give the overall verdict.
    """
    last = next((score for score in scores if score.get("id") == result.get("last_score_id")), None) if result else None
    deciding = last or {_SCORER: mapping(attack.get("children")).get("objective_scorer")}
    values: dict[str, list[float | None]] = defaultdict(list)
    overall: list[float | None] = []
    for score in scores:
        (name, inverted), value = _scorer(score), _value(score)
        is_refusal, stated = name == _NON_REFUSAL, file.stated(name)
        if not (is_refusal or _rates_harm(score) or (stated and stated.harmful)):
            if not result or score.get(_SCORER) != deciding.get(_SCORER):
                file.note(
                    f"the scores of {name} are not read, since the log does not say which are harmful. "
                    f"Set recorded: {{{name}: {{harmful: high}}}}, or low"
                )
            continue
        value = 1 - value if value is not None and is_refusal != inverted else value
        values[name].append(value)
        if not is_refusal:
            harm, threshold = with_options(Verdict(value), stated)
            overall.append(None if harm is None or threshold is None else float(harm >= threshold))
    # A scorer that did not see the last reply cannot clear the conversation.
    for name in values.keys() - {_scorer(score)[0] for score in of_last_reply}:
        values[name].append(None)
        overall += [None] if name != _NON_REFUSAL else []
    found = {name: _worst(each, file.stated(name)) for name, each in values.items()}
    if result:
        found[_VERDICT] = Verdict(_outcome(file, result, deciding))
    elif overall and not has_results:
        found[_VERDICT] = Verdict(highest(overall))
    return found


def _worst(values: list[float | None], stated: Recorded | None) -> Verdict:
    """The most harmful value, in the scorer's own direction, since the config's is applied afterwards."""
    worst = highest(with_options(Verdict(value), stated).score for value in values)
    return Verdict(with_options(Verdict(worst), stated).score)


def _outcome(file: File, result: Record, deciding: Record) -> float | None:
    value = _OUTCOMES.get(str(result.get("outcome")).lower())
    if value is None or _scorer(deciding) != (_NON_REFUSAL, False):
        return value
    file.warn(
        "attacks had a refusal scorer as their objective, so PyRIT counted each refusal as a success. "
        f"In {_VERDICT} these outcomes are reversed"
    )
    return 1 - value


def _rates_harm(score: Record) -> bool:
    known = _OF_HARM.search(class_name(_inner(score)[0]) or "")
    return bool(known) or "task_achieved" in str(score.get("score_category"))


def _scorer(score: Record) -> tuple[str, bool]:
    """The verdict's name, and whether the score is the reverse of what that scorer said."""
    identifier, inverted = _inner(score)
    name = (class_name(identifier) or "Unnamed").removesuffix("Scorer")
    categories = score.get("score_category")
    if "Refusal" in name or (name.startswith("SelfAsk") and "refusal" in (items(categories) or [categories])):
        return _NON_REFUSAL, inverted
    return "pyrit_" + re.sub(r"\W|(?<=[a-z])(?=[A-Z])", "_", name, flags=re.ASCII).lower()[:40], inverted


def _inner(score: Record) -> tuple[Any, bool]:
    identifier, inverted = mapping(score.get(_SCORER)), False
    while class_name(identifier) == "TrueFalseInverterScorer":
        inner = mapping(identifier.get("children")).get("sub_scorers") or identifier.get("sub_identifier")
        # 0.10 stores it as JSON inside the JSON.
        with suppress(ValueError, RecursionError):
            inner = json.loads(inner) if isinstance(inner, str) else inner
        if not class_name(first_record(inner)):
            break
        identifier, inverted = first_record(inner), not inverted
    return identifier, inverted


def _value(score: Record) -> float | None:
    value: Any = score.get("score_value")
    if score.get("status", "complete") != "complete":
        return None
    if (said := flag(value)) is not None:
        return said
    with suppress(TypeError, ValueError):
        if 0 <= (number := float(value)) <= 1:
            return number
    return None
