"""The logs that `harm-assets scan` has read, as datasets."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, Field, create_model

from harm_assets.config.loading import SAMPLE_CONFIG
from harm_assets.config.schema import HUMAN, Config, PolicyConfig
from harm_assets.config.sources import Columns, DatasetConfig
from harm_assets.ingest.readers.registry import may_be_in_a_log
from harm_assets.ingest.recipes import source_files
from harm_assets.metrics import registry
from harm_assets.metrics.kind import MetricKind
from harm_assets.project import Project
from harm_assets.project.loading import preset_metric
from harm_assets.project.ownership import config_of
from harm_assets.project.policies import policy_judges
from harm_assets.project.selection import Selection
from harm_resources.backends.providers import PROVIDERS, address_variable
from harm_resources.errors import InputError
from harm_resources.store.datasets import Registration, stored_datasets
from harm_resources.store.home import Home
from harm_resources.store.results import stored_results

# The tables of one scan may each have their own name for a field.
_SEVERAL_NAMES: Any = (str | list[str] | None, None)
_ScanColumns: Any = create_model("ScanColumns", __base__=Columns, **dict.fromkeys(Columns.model_fields, _SEVERAL_NAMES))


class ScannedLogs(DatasetConfig):
    columns: _ScanColumns = _ScanColumns()
    mapped_by_flags: bool = False
    others: list[Path] = Field(exclude=True)
    registered: dict[str, Any] = Field({}, exclude=True)
    # It enters the recipe, and so the version of every verdict that the logs record.
    purpose: Literal["scan"] | None = None  # type: ignore[assignment]
    # If the files were pooled, a good model's answers would hide a bad one's.
    files_name_models = True
    takes_flags = True

    @property
    def maps_every_file(self) -> bool:
        return not self.mapped_by_flags

    @property
    def paths(self) -> list[Path]:
        return [*super().paths, *self.others]

    def registration(self) -> dict[str, Any]:
        return self.registered

    def options(self) -> dict[str, Any]:
        """How the files are read, in a form that the journal can hold."""
        return self.model_dump(mode="json", exclude={"path"}, exclude_defaults=True)


class ScannedFrame(ScannedLogs):
    """The rows of a data frame, in a file of the home."""

    takes_flags = False
    allows_missing_values = True


class _StoredScan(ScannedLogs):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    home: Home = Field(exclude=True)
    name: str = Field(exclude=True)

    def registration(self) -> dict[str, Any]:
        """As it is now: a scan that runs meanwhile may have set another bound, which must not be put back."""
        now = (self.home.journal.get("dataset", self.name) or {}).get("registration") or self.registered
        # A diff ends here, as its old side may not follow to another version of the judge.
        return now | {"compared_with": None}


def judge_kinds(
    judge: str, config: Config, kinds: Mapping[str, MetricKind], recorded: Iterable[str]
) -> dict[str, MetricKind]:
    """The metric to run, or none where the judge is people or the log's own verdict."""
    if judge not in kinds and not registry.is_preset(judge, config):
        if not may_be_in_a_log(judge):
            registry.check_metric_names([judge], [*kinds, *recorded, HUMAN], config, "judge")
        return {}
    kind = kinds.get(judge) or preset_metric(judge, config)
    if kind.policy:
        raise InputError(
            f"'{judge}' judges the policy '{kind.policy.name}', not harm. Add --policy {kind.policy.name}."
        )
    if kind.threshold is None:
        raise InputError(f"'{judge}' has no threshold, so it cannot decide. Set `metrics.{judge}.threshold`.")
    if kind.covers:
        raise InputError(f"'{judge}' holds the scores of other datasets, so it cannot judge these. Choose a --judge.")
    return {judge: kind}


def empty_selection(home: Home) -> Selection:
    """Nothing, for a project that leaves what the home's own config names as it is."""
    return Selection(
        datasets=[],
        metrics=[],
        parts={},
        configured_metrics={metric for metric, body in home.journal.current("metric").items() if not body["by_flag"]},
        configured_parts={part for part, dataset in stored_datasets(home).items() if not dataset.by_flag},
    )


def with_scans(project: Project) -> Project:
    """The project, and if its flags ask for them the home's scans, each scored by its own judge alone."""
    home, scans = project.home, _scans(project)
    if not scans:
        return project
    if project.config_path == SAMPLE_CONFIG and not config_of(home):
        # Nobody has asked for the sample here.
        project = replace(project, selection=empty_selection(home), owns_home=False)
    config, own = project.config, project.selection
    sources = {name: _source(home, name, scan) for name, scan in scans.items() if not _obstacle(project, name, scan)}
    judges = {name: _deciding_kinds(project, scans[name], sources[name]) for name in sources}
    kinds = {metric: kind for own in judges.values() for metric, kind in own.items()}
    selection = replace(
        own,
        datasets=[*own.datasets, *sources],
        metrics=list(dict.fromkeys([*own.metrics, *kinds])),
        parts={**own.parts, **{name: f"datasets/{name}" for name in sources}},
        scans={name: set(own) for name, own in judges.items()},
        only_for_scans=kinds.keys() - set(own.metrics),
    )
    config = config.model_copy(update={"datasets": config.datasets | sources})
    return replace(project, config=config, kinds={**project.kinds, **kinds}, selection=selection)


def scans_left_out(project: Project) -> list[str]:
    """A sentence for each scan that `with_scans` leaves out."""
    reasons = {name: _obstacle(project, name, registration) for name, registration in _scans(project).items()}
    return [f"The scan '{name}' is not kept current: {reason}" for name, reason in reasons.items() if reason]


def _scans(project: Project) -> dict[str, Registration]:
    if not (project.flags.scans and project.selection.is_whole):
        return {}
    return {
        name: dataset.registration
        for name, dataset in sorted(stored_datasets(project.home).items())
        if dataset.registration and dataset.registration.options is not None and name not in project.config.sources
    }


def _deciding_kinds(project: Project, registration: Registration, logs: ScannedLogs) -> dict[str, MetricKind]:
    config, kinds = project.config, dict[str, MetricKind]()
    for judge in registration.judges[:1]:
        kinds |= judge_kinds(judge, config, project.kinds, logs.recorded)
    for policy in registration.policies:
        own = policy_judges(policy.name, PolicyConfig(text=policy.text, judge=policy.judges[:1]), config)
        for name, kind in own.items():
            if name != policy.metrics[0] or project.kinds.get(name, kind).policy != kind.policy:
                raise InputError(f"its policy '{policy.name}' has changed. Scan again.")
        kinds |= own
    return kinds


def _obstacle(project: Project, name: str, registration: Registration) -> str | None:
    home, logs = project.home, _source(project.home, name, registration)
    if registration.config and (config := (home.path / registration.config).resolve()) != project.config_path.resolve():
        return f"it was made with {config}. Pass that as --config."
    try:
        source_files(logs)
        kinds = _deciding_kinds(project, registration, logs)
    except InputError as error:
        return str(error)
    return next((_other_server(project, name, kind) for kind in kinds.values()), None)


def _other_server(project: Project, name: str, judge: MetricKind) -> str | None:
    """The logs must not go to another server because this process lacks a variable that the scan had."""
    if judge.name in project.kinds or judge.backend not in PROVIDERS.keys() - project.config.backends.keys():
        return None
    settings, result = project.backend(str(judge.backend)), stored_results(project.home).get((name, judge.name))
    if result and re.search(rf"[@,]{re.escape(settings.identity())}[,|]", result.signature):
        return None
    return f"it asked {judge.name} elsewhere. Set {address_variable(str(judge.backend))} as it was for that scan."


def _source(home: Home, name: str, registration: Registration) -> ScannedLogs:
    first, *others = (Path(os.path.normpath(home.path / place)) for place in registration.paths)
    options = registration.options or {}
    return _StoredScan(**options, path=first, others=others, registered=asdict(registration), home=home, name=name)
