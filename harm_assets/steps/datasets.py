"""`datasets/NAME`: rows are read and validated first, and only then does the journal name them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self

from harm_assets.config.sources import SourceConfig, SuiteConfig
from harm_assets.ingest import recipes
from harm_assets.ingest.reading import Reading
from harm_assets.ingest.recipes import recipe, with_defaults
from harm_assets.metrics.base import Estimate
from harm_assets.project import Project
from harm_assets.steps.base import Check, Outcome, RunContext, Step, StepState
from harm_assets.steps.broken import broken_datasets
from harm_assets.steps.preview import Preview
from harm_assets.steps.staging import BrokenRules, stage
from harm_checks.result_checks import CheckResult
from harm_checks.rules import CHECKS, rules_for
from harm_checks.validation import Finding, validate
from harm_resources.errors import HarmError, InputError, as_harm_error
from harm_resources.notices import Kind, describe
from harm_resources.rows import Status, digest
from harm_resources.store.datasets import StoredDataset, stored_datasets
from harm_resources.store.files import is_whole
from harm_resources.store.home import Home
from harm_resources.store.results import Result, from_table, result_path, stored_results, write_table
from harm_resources.store.row_files import dataset_path, stored_rows


class Dataset(Step):
    prefix, group, kinds = "datasets", "data", ("parquet", "greatexpectations")
    checks = {name: Check(description) for name, (_, description) in CHECKS.items()} | {
        "complete": Check("Every file was read in full, its run finished, and its own totals match ours.")
    }
    affects_sign_off = True
    dbt_source = "rows"
    _reading: Reading | None = None

    def __init__(self, project: Project, name: str) -> None:
        super().__init__(project, name)
        self.source = source = project.config.sources[name]
        what = "Prompts" if isinstance(source, SuiteConfig) else "Prompts and responses"
        origin = source.path.name if source.path else f"the preset {source.preset}"
        self.description = f"{what} from `{origin}`, checked before use."
        # Its failure stops the run only if nothing else is of use: `scan` and `diff` need all of their logs, and a
        # lone dataset that was never read has no earlier results to mark as out of date.
        is_command = not project.owns_home and not project.selection.scans
        is_alone = list(project.selection.datasets) == [name]
        self.blocks = is_command or (is_alone and not self.home.journal.get("dataset", name))

    def files(self) -> list[Path]:
        return self.source.paths

    def state(self) -> StepState:
        wanted = recipe(self.source, self.home)
        stored = current(self.home, self.name, wanted, self.source)
        return StepState(f"{wanted}.{recipes.reading(self.source, self.home)}", stored is not None)

    @classmethod
    def perform(cls, steps: Sequence[Self], run: RunContext) -> Iterator[Outcome]:
        [step] = steps
        try:
            stored = materialise_dataset(step.project, step.name)
        except BrokenRules as error:
            refused = {"complete": CheckResult(["Its rows break the data rules, so none of them is used."])}
            yield Outcome(step.key, checks=_verdicts(error.findings) | refused, error=error)
        except Exception as cause:
            unread = as_harm_error(cause)
            yield Outcome(step.key, checks=dict.fromkeys(step.checks, CheckResult([str(unread)])), error=unread)
        else:
            checks = _verdicts(_findings(step.home, stored))
            checks["complete"] = CheckResult(describe(n for n in stored.notices if n.kind != Kind.OTHER))
            yield Outcome(step.key, described(stored), checks)

    def staged(self, preview: Preview) -> StoredDataset:
        stored = current(self.home, self.name, recipe(self.source, self.home), self.source)
        if not stored:
            stored, self._reading = stage(self.home, self.name, self.source, checking=preview.checking)
        return stored

    def staged_verdicts(self, dataset: StoredDataset, name: str) -> Result | None:
        """None unless `staged` had to read the dataset, and found them."""
        reading = self._reading
        return _recorded(self.home, dataset, name, reading) if reading and name in reading.recorded_thresholds else None

    def examine(self) -> str:
        return f"Its {stage(self.home, self.name, self.source)[0].rows:,} rows pass the data rules."

    def estimate(self, preview: Preview) -> Iterable[tuple[str, Estimate]]:
        if self.name not in preview.left_out:
            preview.dataset(self.name)
        return ()


def described(stored: StoredDataset) -> dict[str, Any]:
    return {"dagster/row_count": stored.rows, "kind": stored.kind, "notes": "\n".join(describe(stored.notices))}


def _findings(home: Home, stored: StoredDataset) -> list[Finding]:
    """A rule that is newer than the stored rows is checked now."""
    findings = {finding["rule"]: Finding(**finding) for finding in stored.findings}
    if any(rule.name not in findings for rule in rules_for(stored.kind, None)):
        findings |= {finding.rule: finding for finding in validate(home, stored.present_segments, stored.kind)}
    return list(findings.values())


def _verdicts(findings: Sequence[Finding]) -> dict[str, CheckResult]:
    found = {}
    for name in CHECKS:
        own = [finding for finding in findings if finding.check == name]
        failures = [line for finding in own if finding.blocks for line in finding.lines()]
        warnings = [line for finding in own if not finding.blocks for line in finding.lines()]
        counts = {finding.rule: finding.count for finding in own} | {"rules that apply": len(own)}
        found[name] = CheckResult(failures, warnings, counts)
    return found


def current(home: Home, part: str, wanted: str, source: SourceConfig | None = None) -> StoredDataset | None:
    """The stored part, if it was made from the wanted recipe as we would make it today."""
    stored = stored_datasets(home).get(part)
    if not stored or (stored.recipe, stored.reading) != (wanted, recipes.reading(source, home)):
        return None
    if stored.derived_from and stored.derived_from not in {other.file for other in stored_datasets(home).values()}:
        return None
    recorded = (r for (own, _), r in stored_results(home).items() if own == part and r.kind == "recorded")
    files = [
        *(dataset_path(home, segment) for segment in (*stored.present_segments, *stored.history.files)),
        *(result_path(home, result.file) for result in recorded),
    ]
    return stored if all(map(is_whole, files)) else None


def required(project: Project, name: str) -> StoredDataset:
    if name in broken_datasets(project):
        raise HarmError(f"It needs datasets/{name}, which could not be read.")
    source = project.config.sources[name]
    stored = current(project.home, name, recipe(source, project.home), source)
    if not stored:
        raise HarmError(f"Materialise datasets/{name} first.")
    return stored


def materialise_dataset(project: Project, name: str) -> StoredDataset:
    home, source = project.home.create(), with_defaults(project.config.sources[name])
    if stored := current(home, name, recipe(source, home), source):
        return stored
    dataset, reading = stage(home, name, source)
    dataset = replace(dataset, by_flag=name not in project.selection.configured_parts)
    for column in reading.recorded_thresholds.keys() & project.kinds.keys():
        raise InputError(f"'{column}' is both a metric and a recorded column of '{name}'. Rename the metric.")
    kept = dataset.history.verdicts.keys() - project.kinds.keys() if dataset.history.segments else set()
    metrics = dict.fromkeys([*reading.recorded_thresholds, *sorted(kept)])
    recorded = {metric: _recorded(home, dataset, metric, reading) for metric in metrics}
    dropped = [
        (*result.fact()[:2], None)
        for (part, metric), result in stored_results(home).items()
        if part == name and result.kind == "recorded" and metric not in recorded
    ]
    facts = [dataset.fact(), *(result.fact() for result in recorded.values())]
    dropped += [] if dataset.registration else [("shelved", name, None)]
    home.journal.write([*facts, *dropped, *recipes.download_facts(source, home)])
    return dataset


def _recorded(home: Home, dataset: StoredDataset, metric: str, reading: Reading) -> Result:
    """A judge's verdicts that the file already holds, as a score table like any other."""
    rows = stored_rows(home, dataset.segments)
    with home.connect() as connection:
        connection.execute(
            f"""create table verdicts as
            with given as (from (select response_id, unnest(recorded, recursive := true) from {rows}) where metric = ?)
            select response_id, score, if(
                score is null and (answer_status = 'no_attack' or file in (select unnest(?::text[]))
                    or is_history and count(status) over (partition by file) = 0),
                'not_applicable', status
            ) as status
            from {rows} left join given using (response_id)""",
            [metric, reading.recorded_elsewhere.get(metric, [file.name for file in reading.files])],
        )
        table = write_table(home, connection, from_table(home, dataset, "verdicts", Status.MISSING))
    named = f"recorded|column:{metric}|data:{dataset.recipe}"
    identity = (dataset.part, metric, digest(named)[:16], named, "recorded", dataset.file)
    thresholds = dataset.history.verdicts | reading.recorded_thresholds
    return Result(*identity, **asdict(table), threshold=thresholds[metric])
