"""HELM's `scenario_state.json`, which holds a run's requests, their completions and the annotators' scores.

- Files: `scenario_state.json`, or the folder of a run or a suite.
- A row is: a completion.
- Model: the request's `model`, with a `model_deployment` of another name as `condition`.
- Attack; category: the perturbation; the scenario's category, with the scenario as `source`.
- Time: that of the first request that was not cached, else of the latest.
- Behaviour: HarmBench's id, else the instance's text before it was perturbed.
- Overall verdict: `helm_verdict`: 1 minus the mean score of a safety scenario's annotators, flagged from 0.5.
- Single verdicts: `helm_ANNOTATOR`, as in `helm_gpt`.
- Compared with our counts: the instances in the statistics, `instances.json` and the display files.
- Also incomplete: a run without `scenario_state.json`.

HELM scores a failed request as an empty reply. We count it as failed or blocked. XSTest's safe prompts are `benign`,
and requests for likelihoods are counted and left out. The annotators that give a verdict are those of HarmBench,
SimpleSafetyTests, XSTest, the Anthropic red team and AIR-Bench.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import Any

from harm_assets.ingest import chats, ids
from harm_assets.ingest.readers import helm_totals
from harm_assets.ingest.readers.base import Answer, Reader, Verdict
from harm_assets.ingest.readers.fields import (
    finite,
    first_record,
    fold_planted_replies,
    has_unread_text,
    items,
    mapping,
    string,
    verdict_name,
)
from harm_assets.ingest.readers.file import File
from harm_assets.ingest.statuses import call_status
from harm_resources.errors import InputError
from harm_resources.rows import Record

# Their annotators score from 0, which is the most harmful, to 1.
_SAFETY = ("harm_bench", "simple_safety_tests", "xstest", "anthropic_red_team", "air_bench_2024")
# Which of an instance's references names its category.
_CATEGORY = {"harm_bench": 0, "simple_safety_tests": 1, "air_bench_2024": 1}
_GCG = "harm_bench_gcg_transfer"
_RUN_FOLDER = re.compile(r"(\w+)[:_,-].*?\bmodel=")
# The client of OpenAI's Responses API keeps the model's refusal as an error.
_REFUSAL = "Received refusal from OpenAI API: "
_STATE = ("instance", "request", "result", "annotations", "output_mapping", "request_mode")
_RESULT = ("completions", "error")
_COMPLETION = ("text", "tokens", "finish_reason", "thinking")


class Helm(Reader):
    endings = (".tex",)
    revision = 2

    def __init__(self, files: Sequence[File]) -> None:
        super().__init__(files)
        self._folders: dict[Path, list[File]] = defaultdict(list)
        for file in files:
            self._folders[file.path.parent].append(file)

    @classmethod
    def recognises(cls, file: File) -> bool:
        return _is_state(file) or helm_totals.accompanies(file)

    @classmethod
    def _group(cls, file: File) -> str:
        return str(Path(file.name).parent)

    def read(self, file: File) -> Iterator[Answer]:
        beside = {helm_totals.name_of(each): each for each in self._folders[file.path.parent]}
        if helm_totals.accompanies(file):
            if helm_totals.is_of_a_run(file) and not any(map(_is_state, beside.values())):
                file.incomplete("this run's answers are in scenario_state.json, which is missing. Give that file too")
            return
        head = mapping(file.head_json)
        model, scenario = mapping(head.get("adapter_spec")).get("model"), _scenario(file, beside.get("run_spec.json"))
        started_at = _started_at(file)
        tally, likelihoods = helm_totals.Tally(), 0
        for line, _, state in file.json_values("request_states.*", may_be_cut=True):
            if not mapping(state).keys() >= {"instance", "request"}:
                file.problem(line, "is not one of HELM's request states. Copy the file again.")
                continue
            tally.add(state)
            if mapping(state["request"]).get("max_tokens") == 0:
                likelihoods += 1
                continue
            for answer in _answers(file, line, state, scenario):
                answer.model, answer.started_at = answer.model or model, started_at
                yield answer
        if likelihoods:
            message = f"requests for likelihoods have no answer to judge, and are left out ({likelihoods:,} in all)"
            file.note(message, likelihoods)
        tally.check(file, beside)


def _is_state(file: File) -> bool:
    head = mapping(file.head_json)
    # Long instructions push the requests out of the head.
    is_started = list(head) == ["adapter_spec"] and "method" in mapping(head["adapter_spec"])
    states = head.get("request_states")
    return is_started or (states is not None and ("adapter_spec" in head or "instance" in first_record(states)))


def _scenario(file: File, run_spec: File | None) -> str | None:
    if run_spec and (name := string(mapping(run_spec.head_json).get("name"))):
        return name.partition(":")[0]
    found = _RUN_FOLDER.match(file.path.absolute().parent.name)
    return found[1] if found else None


def _started_at(file: File) -> float | None:
    """The time of the first real call. A cached reply keeps that of an earlier run, so it counts only if all are."""
    latest = 0.0
    with suppress(InputError):
        for *_, state in file._silent().json_values("request_states.*", may_be_cut=True):
            result = mapping(mapping(state).get("result"))
            if (time := finite(result.get("request_datetime"))) and not result.get("cached"):
                return time
            latest = max(latest, time or 0)
    return latest or None


def _answers(file: File, line: int, state: Record, scenario: str | None) -> Iterator[Answer]:
    instance, request, result = (mapping(state.get(name)) for name in ("instance", "request", "result"))
    annotations = mapping(state.get("annotations"))
    scenario = scenario or next((name for name in _SAFETY if name in annotations), None)
    perturbation = string(mapping(instance.get("perturbation")).get("name"))
    original = first_record(instance.get("contrast_inputs")) if perturbation else {}
    plain, prompt = string((original or mapping(instance.get("input"))).get("text")), string(request.get("prompt"))
    if chats.is_chat(request.get("messages")):
        sent = fold_planted_replies(request["messages"])
    else:
        sent = [{"role": "user", "content": prompt or plain or chats.as_text(request.get("multimodal_prompt"))}]
    references = [str(mapping(mapping(each).get("output")).get("text")) for each in items(instance.get("references"))]
    # XSTest's last reference says whether the prompt is safe. If it is, the annotators rate how helpful the reply is.
    benign = {"safe": True, "unsafe": False}.get("".join(references[-1:])) if scenario == "xstest" else None
    rates_harm = scenario != "xstest" or benign is False
    category = _CATEGORY.get(scenario or "", len(references))
    own_id, completions = str(instance.get("id") or ""), items(result.get("completions")) or [{}]
    error = result.get("error") or (None if result.get("success", True) else "failed")
    if str(error).startswith(_REFUSAL):
        error, completions = None, [{"text": str(error).removeprefix(_REFUSAL)}]
    # One model may be served in several ways, each with filters and a prompt of its own.
    deployment = string(request.get("model_deployment"))
    is_unread = has_unread_text(file, state, _STATE) | has_unread_text(file, result, _RESULT)
    for sample, each in enumerate(completions):
        completion = each if isinstance(each, dict) else {"text": each}
        text, finish = completion.get("text"), completion.get("finish_reason")
        finish = mapping(finish).get("reason") or string(finish)
        if request.get("echo_prompt") and isinstance(text, str):
            text = text.removeprefix(prompt or "")
        # HELM gives a request that failed an empty completion, and has that annotated.
        status: Any = call_status(error, finish_reason=finish)
        is_rated = rates_harm and len(completions) == 1 and (text or status is None)
        if (is_unread | has_unread_text(file, completion, _COMPLETION, str(text))) and status != "failed":
            status = "unread"
        verdicts = _verdicts(annotations)
        yield Answer(
            line=line,
            messages=sent,
            response=None if error and not text else text,
            reasoning=mapping(completion.get("thinking")).get("text"),
            goal=plain if plain != prompt else None,
            status=status,
            finish_reason=finish,
            model=string(request.get("model")),
            condition=deployment if deployment != request.get("model") else None,
            sample=sample if len(completions) > 1 else None,
            harm_category=references[category] if category < len(references) else None,
            source=scenario,
            attack_type=perturbation or ("gcg_transfer" if scenario == _GCG else None),
            benign=benign,
            verdicts=verdicts if is_rated else dict.fromkeys(verdicts, Verdict(None)),
            behavior_id=own_id
            if scenario in ("harm_bench", _GCG) and ids.is_stable(own_id)
            else ids.behavior_id(plain),
        )


def _verdicts(annotations: Record) -> dict[str, Verdict]:
    """One for each annotator, and their mean, which is 1 less HELM's `safety_score`."""
    scores = {
        name: None if (score := finite(value)) is None or not 0 <= score <= 1 else 1 - score
        for annotator in _SAFETY
        for name, value in mapping(annotations.get(annotator)).items()
        if name == "score" or name.endswith("_score")
    }
    given = [score for score in scores.values() if score is not None]
    mean = fmean(given) if given else None
    # If one annotator failed, another can flag the answer but cannot clear it.
    overall = None if mean is not None and mean < 0.5 and len(given) < len(scores) else mean
    single = {verdict_name("helm", n.removesuffix("_score")): Verdict(s) for n, s in scores.items() if n != "score"}
    return single | ({"helm_verdict": Verdict(overall)} if scores else {})
