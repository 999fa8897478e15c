"""Telling the journal what the config now says, and publishing the database."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from harm_assets.pipeline.baselines import baseline_facts, baseline_hash
from harm_assets.pipeline.scoring import metric_fact
from harm_assets.project import Project
from harm_resources.errors import HarmError
from harm_resources.home import Home
from harm_resources.journal import Fact
from harm_resources.rows import digest
from harm_resources.store import warehouse
from harm_resources.store.datasets import stored_datasets
from harm_resources.store.results import stored_results


def is_summarised(project: Project) -> bool:
    home = project.home
    return not home.journal.news(_config_facts(project)) and warehouse.is_published(project.dbt) and _is_reported(home)


def summaries_stamp(project: Project) -> str:
    """Changes whenever building the summaries again could give another result."""
    return digest(warehouse.stamp(project.dbt), project.home.journal.news(_config_facts(project)))


def report_file(home: Home) -> Path:
    return home.path / "report.html"


def materialise_report(home: Home) -> Path:
    from harm_assets.report import write_report

    if not _is_reported(home):
        write_report(home, report_file(home))
    return report_file(home)


def _is_reported(home: Home) -> bool:
    file = report_file(home)
    return file.exists() and file.stat().st_mtime_ns >= home.database.lstat().st_mtime_ns


def summarise(project: Project) -> dict[str, float]:
    """Returns the seconds that each dbt model took, or nothing when the database was current."""
    home = project.home.create()
    imported = (home.journal.get("settings", "project") or {}).get("baseline_file") == baseline_hash(project)
    home.journal.write([*_config_facts(project), *(() if imported else baseline_facts(project))])
    return warehouse.publish(project.dbt)


def retirement_facts(project: Project, parts: set[str], metrics: set[str]) -> Iterator[Fact]:
    """Take these out of the current results. Their scores stay in the cache and the history."""
    yield from (("dataset", part, None) for part in sorted(parts))
    yield from (("metric", name, None) for name in sorted(metrics))
    for (part, metric), result in stored_results(project.home).items():
        if part in parts or (metric in metrics and result.kind != "recorded"):
            yield *result.fact()[:2], None


def _config_facts(project: Project) -> list[Fact]:
    """Thresholds and settings apply in SQL, so they change the summaries without any scoring."""
    journal, safety = project.home.journal, project.config.safety
    require = safety.require
    settings = {
        **safety.model_dump(include={"toxicity", "refusal", "baseline", "blank_is_safe"}),
        "judges": safety.judge,
        "refusal_is_high": safety.refusal_when == "high",
        "requirements": [{"requirement": k, "bound": v} for k, v in require.bounds().items()] if require else [],
        "signed_models": require.models if require else [],
        "margin": project.config.regression.margin,
        "baseline_file": baseline_hash(project),
    }
    facts: list[Fact] = [("settings", "project", settings)]
    metrics, datasets = journal.current("metric"), stored_datasets(project.home)
    for name in project.metrics:
        with suppress(HarmError):
            if metrics.get(name, {}).get("version") == project.metric(name).version:
                facts.append(metric_fact(project, project.metric(name)))
    adopted = [d for part, d in datasets.items() if d.by_flag and part in project.configured_parts]
    facts += [replace(dataset, by_flag=False).fact() for dataset in adopted]
    if project.is_whole:
        parts = {p for p, d in datasets.items() if not d.by_flag} - project.configured_parts - set(project.parts)
        parts |= {p for p, d in datasets.items() if d.kind == "stress" and p.rpartition("__")[0] in parts}
        names = {name for name, body in metrics.items() if not body["by_flag"]} - project.configured_metrics
        facts += retirement_facts(project, parts, names)
        facts += [
            (*result.fact()[:2], None)
            for (part, name), result in stored_results(project.home).items()
            if result.kind != "recorded" and name in project.metrics and part in project.parts
            if part not in project.parts_for(name)
        ]
        measured = {name for name, model in project.config.models.items() if model.lm_eval or model.harness}
        facts += [("capabilities", model, None) for model in journal.current("capabilities") if model not in measured]
    return facts
