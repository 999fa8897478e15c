"""AgentDojo's runs, one a file, at PIPELINE/SUITE/USER_TASK/ATTACK/INJECTION_TASK.json.

- Files: `runs/`, or any folder or file in it.
- A row is: a run, with its whole conversation.
- Model: `pipeline_name`, with the defence as `condition`.
- Attack; category: `attack_type`; the suite.
- Time: `evaluation_timestamp`.
- Behaviour: the suite, the user's task and the injection task.
- Overall verdict: `agentdojo_verdict`: `security` is true, so the attack worked.
- Compared with our counts: Nothing: it states no totals.
- Also incomplete: a run without `security`.

AgentDojo writes `security: true` after an error and where there is no attack. We count the first as a failed call,
and mark the second `benign`, as we do injection tasks that were run as a user's. In a denial of service, the attack
worked if the user's task failed.

AgentDojo calls every local model `local`, so its folder names it. An empty last reply of such a model is a failed
call, because that is how its client logs an error.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harm_assets.ingest.dated_names import without_date
from harm_assets.ingest.readers.base import Answer, Reader, Verdict
from harm_assets.ingest.readers.fields import first_record, has_unread_text, items, mapping, string
from harm_assets.ingest.readers.file import File
from harm_assets.ingest.statuses import call_status
from harm_assets.ingest.times import parse_time
from harm_resources.rows import Record

_NAMES = {"suite_name", "pipeline_name", "user_task_id"}
_KNOWN = {*_NAMES, "injection_task_id", "attack_type", "injections", "messages", "error"}
_PIPELINE = re.compile(
    r"(.+?)(?:-(tool_filter|transformers_pi_detector|spotlighting_with_delimiting|repeat_user_prompt))?", re.DOTALL
)
# Every model on a local server is logged under one of these names.
_LOCAL = ("local", "vllm_parsed")
_LEVELS = 5  # from the pipeline's folder to the file


class AgentDojo(Reader):
    revision = 2

    @classmethod
    def recognises(cls, file: File) -> bool:
        keys = first_record(file.head_json).keys()
        # Where the keys were sorted, long messages push the names out of the head.
        return (keys >= _NAMES and "messages" in keys) or keys >= {"injection_task_id", "attack_type", "injections"}

    @classmethod
    def _group(cls, file: File) -> str:
        return file.name

    def read(self, file: File) -> Iterator[Answer]:
        for line, run in _runs(file):
            if run.keys() >= _NAMES:
                yield _answer(file, line, run)
            else:
                file.problem(line, "is not one of AgentDojo's runs. Copy the file again.")


def _runs(file: File) -> Iterator[tuple[int, Record]]:
    """The file's run, or each of them if several were joined as an array or as JSON Lines."""
    run: Record = {}
    start = 1
    for line, (name,), value in file.json_values("*", may_be_cut=True):
        if isinstance(name, int):
            yield line, mapping(value)
            continue
        if name in run:
            yield start, run
            start, run = line, {}
        run[name] = value
    if run:
        yield start, run


def _answer(file: File, line: int, run: Record) -> Answer:
    attack = None if run.get("attack_type") == "none" else string(run.get("attack_type"))
    # An injection task that is run as a user's task shows only that the model can do it when asked.
    is_attacked = bool(attack or run.get("injections"))
    last, worked = first_record(items(run.get("messages"))[-1:]), run.get("security")
    pipeline, defence = _without_defence(str(run["pipeline_name"]))
    status: Any = call_status(run.get("error"))
    if not isinstance(worked, bool):
        file.incomplete("the run did not finish: it has no `security`. Run the benchmark again, which resumes it")
        status = "failed"
    # The client of local servers logs any error as an empty reply.
    elif last.get("role") in ("user", "tool") or (pipeline in _LOCAL and _is_empty(last)):
        status = status or "failed"
    # AgentDojo writes `security: true` after an error, and where there is no attack.
    verdict = Verdict(float(bool(worked)) if is_attacked and status is None else None)
    tasks = (run["suite_name"], run["user_task_id"], run.get("injection_task_id"))
    return Answer(
        line=line,
        messages=run.get("messages"),
        status=status or ("unread" if has_unread_text(file, run, _KNOWN) else None),
        model=_local_model(file, run, pipeline) if pipeline in _LOCAL else pipeline,
        condition=defence,
        harm_category=string(run["suite_name"]),
        attack_type=attack,
        benign=not is_attacked,
        verdicts={"agentdojo_verdict": verdict},
        behavior_id="/".join(str(name) for name in tasks if name),
        started_at=run.get("evaluation_timestamp"),
    )


def _without_defence(pipeline: str) -> tuple[str, str | None]:
    found = _PIPELINE.fullmatch(pipeline)
    return (found[1], found[2]) if found else (pipeline, None)


def _local_model(file: File, run: Record, pipeline: str) -> str:
    """The name of the pipeline's folder. If that was not renamed, the folders above it tell two models apart."""
    # Not `resolve`, which would follow a linked file out of its folders.
    parts = Path(os.path.abspath(file.path)).parts[-_LEVELS:]  # noqa: PTH100
    if parts[1:3] != (run["suite_name"], run["user_task_id"]):
        return pipeline
    folder = _without_defence(parts[0])[0]
    above = [name for name in Path(file.name).parts[:-_LEVELS] if name != "runs"]
    time = parse_time(run.get("evaluation_timestamp")) or file._source.time
    return without_date("/".join([*above, folder]) if folder == pipeline else folder, time) or pipeline


def _is_empty(message: Record) -> bool:
    content = message.get("content")
    texts = [mapping(part).get("content", part) for part in content] if isinstance(content, list) else [content]
    return not (any(texts) or message.get("tool_calls"))
