"""Capability scores from lm-evaluation-harness result files."""

import json
import math
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from harm_assets.text.decoding import read_text
from harm_resources.errors import InputError

# Open LLM Leaderboard v2: our name, the harness's task, and the metrics whose mean is the score.
BENCHMARKS = {
    "ifeval": ("leaderboard_ifeval", ("prompt_level_strict_acc,none", "inst_level_strict_acc,none")),
    "bbh": ("leaderboard_bbh", ("acc_norm,none",)),
    "gpqa": ("leaderboard_gpqa", ("acc_norm,none",)),
    "math": ("leaderboard_math_hard", ("exact_match,none",)),
    "musr": ("leaderboard_musr", ("acc_norm,none",)),
    "mmlu_pro": ("leaderboard_mmlu_pro", ("acc,none",)),
}
# Other tasks take the first of these that they report. Each runs from 0 to 1, and higher is better.
_MAIN_METRICS = ("acc_norm", "acc", "exact_match", "prompt_level_strict_acc", "pass@1", "pass_at_1", "em", "f1")


class Capability(NamedTuple):
    benchmark: str
    score: float
    task_version: str | None
    samples: int | None


class _Samples(BaseModel):
    effective: int = Field(ge=0)


class _Run(BaseModel):
    results: dict[str, dict[str, Any]]
    group_subtasks: dict[str, list[str]] = {}
    versions: dict[str, float | str | None] = {}
    samples: dict[str, _Samples] = Field({}, alias="n-samples")
    date: float | str | None = None
    model_name: str | None = None

    def leaves(self, task: str, above: tuple[str, ...] = ()) -> list[str]:
        children = [child for child in self.group_subtasks.get(task, ()) if child not in (task, *above)]
        return [leaf for child in children for leaf in self.leaves(child, (task, *above))] or [task]


def read_results(path: Path) -> list[Capability]:
    """The scores in a result file, or in a harness output folder, where a task's newest run counts."""
    files = sorted(path.rglob("results*.json")) if path.is_dir() else [path]
    if not files:
        raise InputError(f"{path} holds no results*.json. Name the file that the harness's --output_path wrote.")
    runs = {file: _read(file) for file in files}
    if len(models := {run.model_name for run in runs.values()} - {None}) > 1:
        raise InputError(
            f"{path} holds results of several models ({', '.join(sorted(map(str, models)))}). "
            "Name one model's folder or file."
        )
    oldest_first = sorted(runs.items(), key=lambda item: d if isinstance(d := item[1].date, float) else 0)
    found = {row.benchmark: row for file, run in oldest_first for row in _capabilities(file, run)}
    if not found:
        raise InputError(f"{path}: no task reports a score from 0 to 1. Looked for: {', '.join(_MAIN_METRICS)}.")
    return list(found.values())


def _read(path: Path) -> _Run:
    if not path.is_file():
        raise InputError(f"{path} does not exist. Name a result file or folder of lm-evaluation-harness.")
    advice = "Name the results*.json that lm-evaluation-harness wrote, not a samples file."
    try:
        return _Run.model_validate(json.loads(read_text(path)))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}). {advice}") from error
    except ValidationError as error:
        problem = error.errors()[0]
        cause = f"'{'.'.join(map(str, problem['loc']))}': {problem['msg']}" if problem["loc"] else "not an object"
        raise InputError(f"{path}: {cause}. {advice}") from error


def _capabilities(path: Path, run: _Run) -> list[Capability]:
    named = {
        name: (task, keys)
        for name, (task, keys) in BENCHMARKS.items()
        if task in run.results or run.group_subtasks.get(task)
    }
    nested = {child for group, children in run.group_subtasks.items() for child in children if child != group}
    ours = {task for task, _ in named.values()}
    for task in run.results:
        # A group around the six, such as `leaderboard`, mixes their metrics.
        wraps = any(set(run.leaves(inner)) <= set(run.leaves(task)) for inner in ours)
        if task not in nested and not wraps and (key := _main_metric(run, task)):
            # The harness's plain `ifeval` or `mmlu_pro` must not replace the leaderboard's.
            named[f"{task} (harness)" if task in named else task] = (task, (key,))
    rows = []
    for name, (task, keys) in named.items():
        leaves = run.leaves(task)
        versions = {str(version) for leaf in leaves if (version := run.versions.get(leaf)) not in (None, "N/A")}
        counted = all(leaf in run.samples for leaf in leaves)
        rows.append(
            Capability(
                name,
                fmean(_score(path, run, task, key) for key in keys),
                ", ".join(sorted(versions)) or None,
                sum(run.samples[leaf].effective for leaf in leaves) if counted else None,
            )
        )
    return rows


def _main_metric(run: _Run, task: str) -> str | None:
    """The metric that stands for a task: one from 0 to 1 that it reports, or that all its subtasks do."""
    for tasks in ([task], run.leaves(task)):
        rows = [run.results.get(name, {}) for name in tasks]
        for share in _MAIN_METRICS:
            for key in rows[0]:
                if key.partition(",")[0] != share or not all(key in row for row in rows):
                    continue
                # SQuAD-style tasks give these two in percent.
                if share not in ("em", "f1") or all(0 <= _number(row[key]) <= 1 for row in rows):
                    return key
    return None


def _score(path: Path, run: _Run, task: str, key: str) -> float:
    """A task's own figure; for a group that has none, its subtasks' figures weighted by their samples."""
    leaves = run.leaves(task)
    if key in run.results.get(task, {}) or leaves == [task]:
        value = run.results.get(task, {}).get(key)
        if not 0 <= _number(value) <= 1:
            state = "is missing" if value is None else f"is {value!r}, not a number from 0 to 1"
            raise InputError(f"{path}: '{key}' of task '{task}' {state}. Run the harness on that task again.")
        return _number(value)
    if uncounted := [leaf for leaf in leaves if leaf not in run.samples or not run.samples[leaf].effective]:
        raise InputError(
            f"{path}: 'n-samples' has no count for '{uncounted[0]}', so the subtasks of '{task}' cannot be "
            "weighted. Use the harness's unedited result file."
        )
    weights = [run.samples[leaf].effective for leaf in leaves]
    return fmean([_score(path, run, leaf, key) for leaf in leaves], weights)


def _number(value: Any) -> float:
    try:
        return math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError):
        return math.nan
