"""Looking for judges that changed under an unchanged name."""

import logging

from harm_assets.judges import canary
from harm_assets.project import Project
from harm_resources.errors import HarmError
from harm_resources.model_identity import refresh_revisions

log = logging.getLogger(__name__)


def is_hosted(project: Project, metric: str) -> bool:
    backend = project.backend_of(metric)
    return backend is not None and project.backend_settings(backend).paid


def record_canary(project: Project, metric: str) -> None:
    """Note how a hosted judge answers while its scores are made, so that a later check has that to compare with."""
    if is_hosted(project, metric) and project.config.automation.cron:
        try:
            canary.ensure_baseline(metric, project.metric_configs[metric], project.config.backends, project.home)
        except HarmError as error:
            log.warning("%s: no canary was recorded. %s", metric, error)


def look_for_changes(project: Project) -> tuple[list[str], list[str]]:
    """Move hub pins and epochs to what is there now. Returns what changed, and what could not be asked."""
    changes: list[str] = []
    failures: list[str] = []
    for model in sorted({pin["model"] for pin in project.home.journal.current("revision").values()}):
        try:
            changes += refresh_revisions(project.home, [model])
        except HarmError as error:
            failures.append(str(error))
    for name in project.metrics:
        if is_hosted(project, name):
            try:
                change = canary.check_canary(name, project.metric_configs[name], project.config.backends, project.home)
                changes += [change] if change else []
            except HarmError as error:
                failures.append(f"{name}: {error}")
    return changes, failures
