"""Which config a home belongs to. A run retires whatever its config does not name, so the wrong one must not run."""

import os
from pathlib import Path

from harm_assets.config.loading import SAMPLE_CONFIG
from harm_assets.project import Project
from harm_resources.errors import InputError
from harm_resources.store.datasets import stored_datasets
from harm_resources.store.failures import CONFIG, clear_failures
from harm_resources.store.home import Home


def claim(project: Project) -> None:
    """Note that the home follows this config from now on."""
    home, config = project.home.create(), project.config_path
    if not project.owns_home:
        return
    # Relative, so that a project can be moved or copied with its home.
    path = None if config == SAMPLE_CONFIG else os.path.relpath(config.resolve(), home.path)
    home.journal.put("config", "project", {"path": path})
    clear_failures(home, [CONFIG])


def config_of(home: Home) -> Path | None:
    """None if it is not known, as in a home of the first release with no config beside it."""
    if fact := home.journal.get("config", "project"):
        return (home.path / fact["path"]).resolve() if fact["path"] else SAMPLE_CONFIG
    beside = (home.path.parent / name for name in ("harm.yaml", "harm.yml"))
    return next((file.resolve() for file in beside if file.is_file() and stored_datasets(home)), None)


def check_ownership(project: Project, *, even_if_named: bool = False) -> None:
    """A config that the user named may take a home over. One that was merely found in this folder may not."""
    home, config = project.home, project.config_path
    own = config_of(home)
    if (project.config_was_named and not even_if_named) or own == SAMPLE_CONFIG or own == config.resolve():
        return
    stored = {part for part, dataset in stored_datasets(home).items() if not dataset.by_flag}
    if config == SAMPLE_CONFIG:
        foreign = own is not None or bool(stored - project.selection.configured_parts)
    elif own and own.is_file():
        foreign = True
    else:
        foreign = (
            bool(stored)
            and not stored & project.selection.configured_parts
            and config.resolve().parent != home.path.parent
        )
    if foreign:
        used = "the bundled sample" if config == SAMPLE_CONFIG else config
        fix = f"Pass --config {own}" if own and own.is_file() else "Pass its config with --config"
        raise InputError(
            f"The home {home.path} has a config of its own, and this command would use {used} instead. "
            f"{fix}, or choose another --home. Nothing was changed."
        )
