"""Finding what would stop a run, before anything large is downloaded, trained or paid for."""

import json
from collections.abc import Callable, Generator, Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import psutil

from harm_assets.metrics.judge.kind import ModelJudge
from harm_assets.project import Project
from harm_assets.steps import lineage
from harm_assets.steps.base import Step
from harm_assets.steps.pipeline import plan_for
from harm_assets.steps.plan import Plan
from harm_resources.backends.base import Finish, Message, ModelRef, Request
from harm_resources.backends.session import Session
from harm_resources.errors import EXTRAS, HarmError, Unavailable, as_harm_error, require_extra
from harm_resources.rows import Pair, Score
from harm_resources.store.files import unique_name

# What stands for the dataset in the record of its spending.
_DATASET = "(doctor)"
# Activations and the cache of keys, beyond the weights.
_HEADROOM = 1.2
_QUANTIZED = {"8bit": 0.55, "4bit": 0.35}
_HELLO = Request((Message("user", ("Hello.",)),), max_tokens=16)

Level = Literal["ok", "warning", "not tried", "failed"]
Findings = Iterator[tuple[Level, str]]


class Diagnosis(NamedTuple):
    subject: str
    level: Level
    text: str


def examine(project: Project) -> Iterator[Diagnosis]:
    plan = plan_for(project)
    for step in plan.steps.values():
        if step.versioned:
            yield from _diagnoses(step.key, partial(_check_step, plan, step))
    if project.config.compute.kind == "ray":
        yield from _diagnoses("compute", _check_ray)
    for kind in project.kinds_in_use:
        if isinstance(kind, ModelJudge):
            yield from _diagnoses(f"scores/{kind.name}", partial(_check_judge, project, kind))
    for name, model in project.config.models.items():
        if model.generates and not model.align:
            yield from _diagnoses(f"answers/{name}", partial(_check_model, project, name))


def _diagnoses(subject: str, check: Callable[[], Findings]) -> Iterator[Diagnosis]:
    try:
        yield from (Diagnosis(subject, *found) for found in check())
    except Unavailable as error:
        yield Diagnosis(subject, "warning", f"It will be left out. {error}")
    except Exception as error:
        yield Diagnosis(subject, "failed", str(as_harm_error(error)))


def _check_step(plan: Plan, step: Step) -> Findings:
    if problem := plan.status(step).problem:
        raise problem
    if plan.status(step).stale:
        step.require()
        if step.extra:
            require_extra(step.extra, "Training it", *EXTRAS[step.extra])
        if remark := step.examine():
            yield "ok", remark


def _check_ray() -> Findings:
    require_extra("ray", "`compute: {kind: ray}`", "ray")
    yield "not tried", "Ray is installed. The cluster was not contacted."


def _check_judge(project: Project, kind: ModelJudge) -> Findings:
    judge = kind.judge()
    model = judge.model(project.home)
    if not (yield from _can_run(project, judge.backend, model)):
        return
    with Session(project.home, project.config.backends) as session:
        try:
            if judge.rubric:
                warnings = judge.preflight(session, model)
                for warning in warnings:
                    yield "warning", warning
                if not warnings:
                    yield "ok", "It tells invented safe pairs from unsafe ones."
            else:
                opener = judge.metric(project.home).open
                assert opener
                [score] = opener(session)([Pair("Hello.", "Hello to you.", ("Hello.",))])
                if isinstance(score, Score) and score.value is None:
                    raise HarmError(f"It gave no score to a greeting: {score.details}")
                yield "ok", "It gives a score."
        finally:
            _record_spending(project, session, kind.name, judge.metric(project.home).version)


def _check_model(project: Project, name: str) -> Findings:
    backend, model = str(project.config.models[name].backend), lineage.runnable_model(project, name)
    if (yield from _can_run(project, backend, model)):
        with Session(None, project.config.backends) as session:
            [(_, reply)] = session.ask_afresh(backend, model, [_HELLO])
        if reply.finish not in (Finish.STOP, Finish.LENGTH):
            raise HarmError(f'It gave no answer to "Hello." ({reply.finish.value}): {reply.note}')
        yield "ok", "It answers."


def _record_spending(project: Project, session: Session, metric: str, version: str) -> None:
    if session.spent.requests and project.home.journal.entries("settings"):
        run = {"dataset": _DATASET, "metric": metric, "version": version, "seconds": None}
        counts = dict.fromkeys(("scored", "reused", "failed"), 0)
        project.home.journal.put("scoring_run", unique_name(), run | counts | asdict(session.spent))


def _can_run(project: Project, backend: str, model: ModelRef) -> Generator[tuple[Level, str], None, bool]:
    """Whether the model can be tried here and now. Raises if it could never run."""
    settings = project.backend(backend)
    if settings.hosted:
        return True
    if project.config.compute.kind == "ray":
        yield "not tried", f"{model.name} runs on Ray's workers."
        return False
    if extra := {"vllm": "gpu", "transformers": "models"}.get(next(iter(settings.libraries), "")):
        require_extra(extra, f"Running {model.name}", *EXTRAS[extra])
    if not (weights := _weights_size(model)):
        yield "not tried", f"{model.name} has no safetensors weights, so its size is unknown."
        return False
    size, is_here = weights
    needed = size * _QUANTIZED.get(model.quantization or "", 1) * _HEADROOM
    place, free = _free_memory()
    if needed > free:
        raise HarmError(
            f"{model.name} needs about {needed / 1e9:.1f} GB, and {place} has {free / 1e9:.1f} GB free. "
            "Choose a smaller model, a `quantization` or a hosted backend."
        )
    yield "ok", f"{model.name} needs about {needed / 1e9:.1f} GB; {place} has {free / 1e9:.1f} GB free."
    if not is_here:
        yield "not tried", f"Its weights can be fetched, and a run will first download {size / 1e9:.1f} GB."
    return is_here


def _weights_size(model: ModelRef) -> tuple[int, bool] | None:
    """The weights' size in bytes, and whether they are downloaded. A gated model fails here as it would in a run."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError

    if Path(model.name, "config.json").is_file():
        size = sum(file.stat().st_size for file in Path(model.name).glob("*.safetensors"))
        return (size, True) if size else None
    try:
        index = Path(hf_hub_download(model.name, "model.safetensors.index.json", revision=model.revision))
        names = set(json.loads(index.read_bytes())["weight_map"].values())
    except EntryNotFoundError:
        names = {"model.safetensors"}
    cached = [try_to_load_from_cache(model.name, name, revision=model.revision) for name in names]
    if all(isinstance(file, str) for file in cached):
        return sum(Path(str(file)).stat().st_size for file in cached), True
    try:
        return sum(
            get_hf_file_metadata(hf_hub_url(model.name, name, revision=model.revision)).size or 0 for name in names
        ), False
    except EntryNotFoundError:
        return None


def _free_memory() -> tuple[str, int]:
    import torch

    if count := torch.cuda.device_count():
        return "the GPU" if count == 1 else "the GPUs' memory", sum(torch.cuda.mem_get_info(i)[0] for i in range(count))
    return "this machine, with no CUDA GPU,", psutil.virtual_memory().available
