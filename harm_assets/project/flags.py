"""Command-line flags, and the datasets and metrics that they name."""

import re
from dataclasses import dataclass
from pathlib import Path

from harm_assets.config.schema import Config, checked_name
from harm_assets.config.sources import DatasetConfig
from harm_assets.ingest.presets import DATASET_PRESETS
from harm_resources.errors import InputError, nearest


@dataclass(frozen=True)
class Flags:
    """Work that the command line selects or adds. It never removes other results."""

    datasets: tuple[str, ...] = ()
    metrics: tuple[str, ...] = ()
    stress: bool = False
    baseline: Path | None = None
    # Leave the tables that have no rows out of Dagster's graph.
    hide_empty_tables: bool = False
    # Keep the logs that `scan` has read current too.
    scans: bool = False

    @property
    def metric_names(self) -> list[str]:
        return [name.strip() for flag in self.metrics for name in flag.split(",") if name.strip()]


def name_for(path: Path) -> str:
    """A dataset's name, made from that of its file or folder."""
    return re.sub(r"[^A-Za-z0-9-]+", "_", path.name.split(".")[0])[:70].strip("_-") or "data"


def named_datasets(flags: Flags, config: Config) -> dict[str, DatasetConfig | None]:
    """Each `--dataset` by its name. It is None where the flag only selects one of the config's."""
    named: dict[str, DatasetConfig | None] = {}
    for flag in flags.datasets:
        name, dataset = (flag, None) if flag in config.sources else _added_dataset(flag, config)
        if name in named:
            raise InputError(f"Two datasets would be called '{name}'. Name each: --dataset NAME=PATH.")
        named[name] = dataset
    return named


def _added_dataset(flag: str, config: Config) -> tuple[str, DatasetConfig]:
    name, _, target = ("", "", flag) if Path(flag).exists() or "=" not in flag else flag.partition("=")
    path = Path(target).expanduser().absolute()
    source: dict[str, object]
    if target in DATASET_PRESETS and not path.exists():
        name, source = name or target, {"path": None, "preset": target}
    elif path.exists() or re.search(r"[./\\*]", target):
        name, source = name or name_for(path), {"path": path, "preset": None}
    else:
        known = [*config.sources, *DATASET_PRESETS]
        raise InputError(f"--dataset {target} is no file, dataset or preset. {nearest(target, known)}")
    try:
        checked_name(name)
    except ValueError as error:
        raise InputError(f"--dataset {flag}: {error}.") from error
    if name in config.safety.suites:
        raise InputError(f"'{name}' is already a suite. Choose another name: --dataset NAME={target}.")
    return name, config.datasets.get(name, DatasetConfig(policy_columns=config.label_columns)).model_copy(update=source)
