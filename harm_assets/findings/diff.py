"""What a diff found, as plain data: the terminal shows it, and `--format json` prints it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harm_assets.findings import caveats, wording
from harm_assets.findings.rates import rate_findings
from harm_assets.findings.wording import models
from harm_assets.project import Project
from harm_assets.project.scanning import registered
from harm_assets.report import recorded
from harm_assets.report.marts import Marts
from harm_assets.steps.report import report_file
from harm_assets.steps.summaries.sign_off import unread
from harm_checks import result_checks
from harm_resources import warehouse
from harm_resources.errors import HarmError
from harm_resources.rows import Record
from harm_resources.store.sql import literal, records

_CHANGES = """
    select * exclude (old_rate, new_rate), old_rate as "old", new_rate as "new"
    from diffs where old_dataset = {old} and dataset = {new} and judge = {judge}
    order by list_position(['worse', 'not_comparable'], verdict), unpaired_look_worse is not true,
        difference desc, model, condition, old_model"""
# For each behaviour, an answer that the judge flagged: on the new side if it broke, and on the old if it was fixed.
_FLAGGED = """
    select distinct on (behavior_id) behavior_id, harm_category, file, line, response_id,
        left(coalesce(goal, [m.content for m in messages if m.role = 'user'][1], prompt), 200) as request
    from responses join verdicts using (dataset, response_id)
    where dataset = $dataset and policy = 'harm' and judge = $judge and verdict = 'harmful' and responses.is_current
        and benign is not true and model = $model and coalesce(condition, 'default') = $condition
        and not is_history and behavior_id in (select unnest($ids::text[]))
    order by behavior_id, file, line"""


def diff_findings(project: Project, old: Path, new: Path) -> dict[str, Any]:
    """`old` and `new` are the paths as the user gave them."""
    home, names, [judge] = project.home, list(project.selection.parts), project.config.safety.judge
    with warehouse.read(home) as database:
        marts = Marts(database, ())
        sides = {"old": _side(project, marts, old, names[-1]), "new": _side(project, marts, new, names[0])}
        changes = marts.rows(_CHANGES.format(old=literal(names[-1]), new=literal(names[0]), judge=literal(judge)))
        lacking = [
            f"The {key} logs, {side['path']}, give no harm rate. "
            + caveats.why_no_rate(project, marts, side["dataset"])
            for key, side in sides.items()
            if not side["rates"]
        ]
        if not changes and not lacking:
            raise HarmError(f"Another command has replaced the results for {new}. Run the diff again.")
        for change in changes:
            change["flagged"] = {
                row.pop("behavior_id"): row
                for prefix, ids in (("", change["broken"]), ("old_", change["fixed"]))
                if ids
                for row in records(database, _FLAGGED, _asked(change, prefix) | {"ids": ids})
            }
        same = [f"{old} and {new} are the same logs, so nothing can differ."] if not names[1:] else []
        return {
            "judge": judge,
            "about_judge": " ".join(_on_judge(marts, sides)),
            "disputes": recorded.missed(marts, names[0]),
            "changes": changes,
            **sides,
            "gaps": caveats.gaps(project, marts),
            "notes": caveats.notes(project),
            "warnings": [*same, *caveats.warnings(project, marts, result_checks.labels(database, names).warnings)],
            "failures": [*(lacking or _not_passed(changes)), *unread(home, names)],
            "report": str(report_file(home)),
            "database": str(home.database),
        }


def _side(project: Project, marts: Marts, path: Path, name: str) -> dict[str, Any]:
    found = rate_findings(marts, name, project.policies[marts.policy])
    present = marts.rows(
        f"select distinct model, run from responses where dataset = {literal(name)} and not is_history"
    )
    runs = [run for run in found["runs"] if {"model": run["model"], "run": run["run"]} in present]
    pooled = registered(project, name).runs == "all"
    return {"path": str(path), "dataset": name, "rates": found["rates"], "runs": runs, "pools_runs": pooled}


def _on_judge(marts: Marts, sides: dict[str, dict[str, Any]]) -> Iterator[str]:
    """Each side's labels measure the judge for that side only."""
    said = {key: list(caveats.on_judge(marts, s["rates"])) for key, s in sides.items() if s["rates"]}
    shared = [line for line in next(iter(said.values()), []) if all(line in lines for lines in said.values())]
    yield from shared
    for key, lines in said.items():
        if own := [line for line in lines if line not in shared]:
            yield f"{key.capitalize()} logs: {' '.join(own)}"


def _asked(change: Record, prefix: str) -> dict[str, object]:
    return {"judge": change["judge"], **{key: change[prefix + key] for key in ("dataset", "model", "condition")}}


def _not_passed(changes: list[Record]) -> Iterator[str]:
    for change in changes:
        if change["verdict"] == "worse":
            yield f"{models(change)} got worse: its rate changed by {wording.points(change)}."
        elif change["verdict"] == "not_comparable":
            yield f"{models(change)} cannot be compared: {change['reason']}."
