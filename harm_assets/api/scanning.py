"""`scan` and `diff` for a program. They run the same steps as the commands."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from harm_assets.api.frames import as_paths
from harm_assets.defs.execution import execute
from harm_assets.defs.instance import open_instance
from harm_assets.findings.diff import diff_findings
from harm_assets.findings.scan import scan_findings
from harm_assets.project import Project
from harm_assets.project.diffing import open_diff
from harm_assets.project.scanning import Judge, open_scan
from harm_assets.steps.pipeline import plan_for
from harm_assets.steps.running import check_inputs
from harm_assets.steps.scan_failures import after_errors, forget_failures
from harm_assets.steps.summaries.sign_off import unread
from harm_resources import warehouse
from harm_resources.errors import InputError
from harm_resources.rows import Status
from harm_resources.store.datasets import stored_datasets
from harm_resources.store.disk import require_writable
from harm_resources.store.failures import failures, registered_dataset
from harm_resources.store.home import Home
from harm_resources.store.results import is_fresh, stored_results

_RATES = """from harm_rates where dataset = ? and is_primary and list_contains(?::text[], policy)
    order by policy != 'harm', policy, estimate desc, model, condition"""


def scan(data: Any, judge: Judge, config: Path | None, home: Home) -> pd.DataFrame:
    project = open_scan(as_paths(data, home), judge, config, home)
    errors, found = _update(project), scan_findings(project)
    _warn([*errors, *found["disputes"], *found["warnings"], *found["failures"]])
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


def _update(project: Project) -> list[str]:
    """Returns what failed for only some rows, which are then unjudged. Raises for anything worse."""
    forget_failures(project)
    check_inputs(plan := plan_for(project), record=False)
    if not (work := plan.work(retry=True)):
        return []
    require_writable(project.home.path)
    project.dbt.prepare()
    with open_instance(project.home) as instance:
        errors = execute(instance, plan, work)
    if errors and not (_each_judge_scored(project) and warehouse.is_published(project.dbt)):
        after_errors(project)
        raise errors[0]
    return list(map(str, errors))


def _each_judge_scored(project: Project) -> bool:
    """Whether all the rows were read, and every judge, as it is now, has a score for some of each dataset."""
    home, selection = project.home, project.selection
    if any("datasets/" in key for key in failures(home) if registered_dataset(key) in selection.parts):
        return False
    datasets, results = stored_datasets(home), stored_results(home)
    return all(
        part in datasets
        and is_fresh(home, results.get((part, name)), project.metric(name).version, datasets[part])
        and results[part, name].count(Status.OK)
        for part in selection.parts
        for name in selection.metrics
    )


def _warn(lines: Sequence[str]) -> None:
    for line in dict.fromkeys(lines):
        warnings.warn(line, stacklevel=4)
