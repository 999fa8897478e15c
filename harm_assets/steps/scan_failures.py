"""The failures that a home records for a scan or a diff."""

from harm_assets.project import Project
from harm_assets.steps.report import mark_as_outdated
from harm_resources.store.datasets import stored_datasets
from harm_resources.store.failures import clear_failures, failures, registered_dataset


def forget_failures(project: Project) -> None:
    home, dataset = project.home, project.selection.datasets[0]
    clear_failures(home, [key for key in failures(home) if registered_dataset(key) == dataset])


def after_errors(project: Project) -> None:
    """A file that could not be read at all does not make the home's other results outdated."""
    if project.selection.parts.keys() - stored_datasets(project.home).keys():
        forget_failures(project)
        mark_as_outdated(project.home)
