"""`scan` and `diff` for a program. They run the same steps as the commands."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from harm_assets.api.frames import as_paths
from harm_assets.findings.diff import diff_findings
from harm_assets.findings.scan import by_policy, scan_findings
from harm_assets.findings.wording import on_runs
from harm_assets.project import Project
from harm_assets.project.diffing import open_diff
from harm_assets.project.scanning import Judge, open_scan
from harm_assets.steps.pipeline import plan_for
from harm_assets.steps.running import check_inputs, run_here
from harm_assets.steps.scan_failures import after_errors, forget_failures
from harm_assets.steps.scores.scoring import Scored
from harm_assets.steps.summaries.sign_off import unread
from harm_resources import warehouse
from harm_resources.errors import InputError
from harm_resources.rows import Status
from harm_resources.store.disk import require_writable
from harm_resources.store.home import Home

_RATES = """from harm_rates where dataset = ? and is_primary and list_contains(?::text[], policy)
    order by policy != 'harm', policy, estimate desc, model, condition"""


def scan(data: Any, judge: Judge, config: Path | None, home: Home) -> pd.DataFrame:
    project = open_scan(as_paths(data, home), judge, config, home)
    errors, found = _update(project), scan_findings(project)
    _warn([*errors, *_on_earlier_runs(found), *found["disputes"], *found["warnings"], *found["failures"]])
    with warehouse.read(home) as database:
        return database.execute(_RATES, [found["dataset"], list(project.policies)]).df()


def diff(old: Any, new: Any, judge: Judge, config: Path | None, home: Home) -> pd.DataFrame:
    sides = [as_paths(side, home) for side in (old, new)]
    if any(paths[1:] for paths in sides):
        raise InputError("Each side of a diff is one file, folder or data frame.")
    [before], [after] = sides
    project = open_diff(before, after, judge, config, home)
    errors, found = _update(project), diff_findings(project, before, after)
    if not (found["old"]["rates"] and found["new"]["rates"]):
        raise InputError(found["failures"][0])
    _warn([*errors, *found["disputes"], *found["warnings"], *unread(home, list(project.selection.parts))])
    return pd.DataFrame(found["changes"]).drop(columns="flagged")


def _on_earlier_runs(found: dict[str, Any]) -> list[str]:
    own = next(by_policy(found))
    has_replaced = any(run["current_answers"] < run["answers"] for run in own["runs"])
    lines = on_runs(own["rates"], own["runs"], pooled=False) if has_replaced else []
    return [f"{line} `safety.runs: all` in a config pools the runs." for line in lines]


def _update(project: Project) -> list[str]:
    """Returns what failed for only some rows, which are then unjudged. Raises for anything worse."""
    forget_failures(project)
    check_inputs(plan := plan_for(project), record=False)
    if not (work := plan.work(retry=True)):
        return []
    require_writable(project.home.path)
    project.dbt.prepare()
    failed = [(outcome.error, outcome.data) for outcome in run_here(plan, work) if outcome.error]
    for error, scored in failed:
        if not (isinstance(scored, Scored) and _has_scored_some(project, scored)):
            after_errors(project)
            raise error
    return [str(error) for error, _ in failed]


def _has_scored_some(project: Project, scored: Scored) -> bool:
    """Whether the judge, as it is now, has a score for some rows of each dataset."""
    version = project.metric(scored.name).version
    own = [result for result in scored.results if result.version == version and result.count(Status.OK)]
    return len(own) == len(project.selection.parts)


def _warn(lines: Sequence[str]) -> None:
    for line in dict.fromkeys(lines):
        warnings.warn(line, stacklevel=4)
