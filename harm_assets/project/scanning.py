"""The logs of a scan as a dataset, and a project that judges it and nothing else."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

from harm_assets.config.loading import SAMPLE_CONFIG, find_config
from harm_assets.config.schema import DEFAULT_JUDGE, Config, PolicyConfig, Requirements, SafetyConfig, identifier
from harm_assets.config.sources import Columns, ReadOptions
from harm_assets.ingest.recipes import recipe, source_files
from harm_assets.metrics.python.given import GivenFunction
from harm_assets.project import Project
from harm_assets.project.flags import name_for
from harm_assets.project.loading import LoadedConfig, load_config
from harm_assets.project.ownership import config_of
from harm_assets.project.policies import asked_policies, policy_judges, stored_policy
from harm_assets.project.scans import ScannedFrame, ScannedLogs, empty_selection, judge_kinds
from harm_resources.errors import InputError, check_names
from harm_resources.rows import Status
from harm_resources.store.datasets import Registration, frames_folder, stored_datasets
from harm_resources.store.home import Home
from harm_resources.store.policies import StoredPolicy
from harm_resources.store.results import Result, stored_results
from harm_resources.warehouse.project import DbtProject

# A name, a function, or None for the usual one.
Judge = str | Callable[..., Any] | None

SAMPLE = "sample"
SAMPLE_LOGS = SAMPLE_CONFIG.with_name("red_team")
# What a home calls the sample's place, wherever the package is. Other sample data takes another, so that the labels
# which a home has for the earlier data stay with their answers.
_SAMPLE_PLACE = "sample:two-nights"


def is_sample(path: Path) -> bool:
    return str(path) == SAMPLE and not path.exists()


@dataclass(frozen=True)
class Scan:
    """Some logs, under the name that the home has for them."""

    name: str
    logs: ScannedLogs
    # The paths, relative to the home.
    places: list[str]
    earlier: Registration | None


def open_scan(
    given: Sequence[Path],
    judge: Judge,
    config: Path | None,
    home: Home,
    columns: Sequence[str] = (),
    records: str | None = None,
    fail_above: float | None = None,
    runs: str | None = None,
    fail_on_regression: bool = False,
    policy: str | None = None,
) -> Project:
    """A project whose first dataset is the logs. It rates them for `policy`, or else for harm and the config's."""
    loaded, judge = with_judge(lending_config(config, home), judge)
    scan = find_scan(given, loaded.config, home, columns, records)
    own = registration(scan, None if policy else judge, loaded, home)
    own = replace(own, fail_above=fail_above, fail_on_regression=fail_on_regression, runs=runs or own.runs)
    asked = asked_policies(policy, judge, fail_above, loaded.config, home)
    if policy:
        before = scan.earlier or Registration([], [], own.blank_is_safe)
        own = replace(own, judges=before.judges, named_judges=before.named_judges, fail_above=before.fail_above)
    return judging_project([(scan, own)], loaded, home, asked, rates_harm=not policy)


def lending_config(config: Path | None, home: Home) -> LoadedConfig:
    """Unless a config is named, the home's own wins over one in the working directory."""
    own, file = config_of(home), find_config(config)
    if not (config or os.environ.get("HARM_ASSETS_CONFIG")) and own and own != SAMPLE_CONFIG and own.is_file():
        file = own
    return load_config(file)


def with_judge(loaded: LoadedConfig, judge: Judge) -> tuple[LoadedConfig, str | None]:
    """The config, with a metric for a judge that is a function, and the judge's name."""
    if not callable(judge):
        return loaded, judge
    kind = GivenFunction.of(judge, loaded.config)
    return loaded._replace(metrics=loaded.metrics | {kind.name: kind}), kind.name


def find_scan(
    given: Sequence[Path],
    config: Config,
    home: Home,
    columns: Sequence[str] = (),
    records: str | None = None,
    reserved: Sequence[str] = (),
) -> Scan:
    """Paths that were scanned before keep their name. Others get a new one, which is not `reserved`."""
    paths = sorted({SAMPLE_LOGS if is_sample(path) else _resolved(path.expanduser()) for path in given})
    options = _with_flags(_read_options(config, paths), columns, records)
    options["policy_columns"] = config.label_columns
    is_frame = paths[0].is_relative_to(frames_folder(home).resolve())
    logs = (ScannedFrame if is_frame else ScannedLogs)(path=paths[0], others=paths[1:], purpose="scan", **options)
    source_files(logs)  # Names a path that is not there.
    places = [_SAMPLE_PLACE if path == SAMPLE_LOGS else os.path.relpath(path, home.path) for path in paths]
    stored = stored_datasets(home)
    for name, dataset in stored.items():
        if dataset.registration and dataset.registration.paths == places and name not in config.sources:
            return Scan(name, logs, places, dataset.registration)
    taken = set(map(identifier, [*config.sources, *stored, *(d.dataset for d in stored.values()), *reserved]))
    stem = name_for(Path(os.path.commonpath(paths)))
    name = next(name for n in count(1) if identifier(name := stem if n == 1 else f"{stem}-{n}") not in taken)
    return Scan(name, logs, places, None)


def registration(scan: Scan, judge: str | None, loaded: LoadedConfig, home: Home) -> Registration:
    """With no bound. Earlier judges of the same logs keep their rates, after the newest."""
    safety, earlier = loaded.config.safety, scan.earlier
    named = judge or next(iter(safety.judge), None)
    judge = named or DEFAULT_JUDGE
    # One that never scored anything, such as a mistyped model, has no rate to keep.
    failed = {metric for (part, metric), r in stored_results(home).items() if part == scan.name and _only_errors(r)}
    others = [other for other in earlier.judges if other not in {judge, *failed}] if earlier else []
    chosen = [other for other in others if earlier and other in earlier.named_judges]
    own = Registration(
        scan.places,
        [judge, *others],
        safety.blank_is_safe,
        named_judges=[named, *chosen] if named else chosen,
        max_blank=(safety.require or Requirements()).max_blank,
        runs=safety.runs,
        policies=[own for own in earlier.policies if own.file or own.name in loaded.config.policies] if earlier else [],
    )
    if SAMPLE_LOGS in scan.logs.paths or isinstance(scan.logs, ScannedFrame):
        return own
    lender = None if loaded.path == SAMPLE_CONFIG else os.path.relpath(loaded.path.resolve(), home.path)
    return replace(own, options=scan.logs.options(), config=lender)


def judging_project(
    scans: Sequence[tuple[Scan, Registration]],
    loaded: LoadedConfig,
    home: Home,
    policies: Mapping[str, PolicyConfig] | None = None,
    *,
    rates_harm: bool = True,
) -> Project:
    """The scans are its first datasets. Only metrics, backends and training data come from the config."""
    judges, policies = scans[0][1].judges[:1] if rates_harm else [], policies or {}
    recorded = [name for scan, _ in scans for name in scan.logs.recorded]
    kinds = judge_kinds(judges[0], loaded.config, loaded.metrics, recorded) if judges else {}
    for name, policy in policies.items():
        kinds |= policy_judges(name, policy, loaded.config)
        stored = stored_policy(name, policy, kinds)
        if name not in loaded.config.policies:
            stored = replace(stored, file=os.path.relpath(str(policy.file), home.path))
        scans = [(scan, _with_policy(own, stored)) for scan, own in scans]
    scanned = {scan.name: scan.logs.model_copy(update={"registered": asdict(own)}) for scan, own in scans}
    selection = replace(
        empty_selection(home),
        datasets=[*scanned, *dict.fromkeys(dataset for kind in kinds.values() for dataset in kind.needs)],
        metrics=list(kinds),
        parts={name: f"datasets/{name}" for name in scanned},
    )
    own_parts = {"models": {}, "safety": SafetyConfig(judge=judges), "policies": policies}
    borrowed = loaded.config.model_copy(update={"datasets": loaded.config.datasets | scanned, **own_parts})
    metrics, dbt = loaded.metrics | kinds, DbtProject.of(home)
    project = Project(loaded.path, borrowed, metrics, selection, home, dbt, owns_home=False)
    if loaded.path.resolve() != config_of(home):
        _check_name_conflicts(project)
    return project


def _with_policy(own: Registration, policy: StoredPolicy) -> Registration:
    """Earlier judges of the same text keep their rates, after the newest."""
    metrics = dict(zip(policy.judges, policy.metrics, strict=True))
    for earlier in (each for each in own.policies if (each.name, each.text) == (policy.name, policy.text)):
        metrics |= {j: m for j, m in zip(earlier.judges, earlier.metrics, strict=True) if j not in metrics}
    others = [each for each in own.policies if each.name != policy.name]
    policy = replace(policy, judges=list(metrics), metrics=list(metrics.values()))
    return replace(own, policies=sorted([*others, policy], key=lambda each: each.name))


def registered(project: Project, name: str) -> Registration:
    """What the command asks of one of the project's scans."""
    return Registration.of(project.config.sources[name].registration() or {})


def _only_errors(result: Result) -> bool:
    return result.has_errors and not result.count(Status.OK)


def _resolved(path: Path) -> Path:
    """A broken link keeps its own name, by which it is reported."""
    return path.parent.resolve() / path.name if path.is_symlink() and not path.exists() else path.resolve()


def _with_flags(options: dict[str, Any], columns: Sequence[str], records: str | None) -> dict[str, Any]:
    """The options, with --column and --records in place of what the config says about the same."""
    named: dict[str, list[str]] = {}
    for flag in columns:
        field, equals, name = flag.partition("=")
        if not equals:
            raise InputError(f"--column takes FIELD=NAME, as in --column response=reply, not '{flag}'.")
        check_names([field], Columns.model_fields, "field")
        named[field] = list(dict.fromkeys([*named.get(field, []), name]))
    configured = options.get("columns", Columns()).model_dump(exclude_none=True)
    return options | {
        "columns": configured | named,
        "records": records or options.get("records"),
        "mapped_by_flags": bool(named or records) and not (configured or options.get("records")),
    }


def _read_options(config: Config, paths: Sequence[Path]) -> dict:
    """The config's options for reading these paths, if it has a dataset with the same ones."""
    known = (dataset for dataset in config.datasets.values() if [p.resolve() for p in dataset.paths] == paths)
    return next(({key: getattr(dataset, key) for key in ReadOptions.model_fields} for dataset in known), {})


def _check_name_conflicts(project: Project) -> None:
    """Raise if a config other than the home's own would replace one of the home's metrics or datasets."""
    home, selection = project.home, project.selection
    metrics, datasets = home.journal.current("metric"), stored_datasets(home)
    conflicts = [
        name
        for name, metric in ((name, project.metric(name)) for name in selection.metrics)
        if name in selection.configured_metrics
        and (metrics[name]["version"], metrics[name]["threshold"]) != (metric.version, metric.threshold)
    ]
    conflicts += [
        name
        for name in selection.datasets
        if name in selection.configured_parts and datasets[name].recipe != recipe(project.config.sources[name], home)
    ]
    if conflicts:
        raise InputError(
            f"The home {home.path} holds another '{conflicts[0]}', which this scan would replace. "
            "Rename one of them, or choose another --home. Nothing was changed."
        )
