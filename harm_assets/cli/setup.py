"""Commands for getting started: `init` and `metrics`."""

import shutil
from pathlib import Path
from typing import Annotated

from typer import Option

from harm_assets.cli import display
from harm_assets.cli.options import ConfigOption
from harm_resources.errors import InputError

STARTER = Path(__file__).parents[1] / "config" / "starter.yaml"


def init(
    config: Annotated[Path, Option(metavar="FILE", help="Where to write it.")] = Path("harm.yaml"),
) -> None:
    """Write a commented config to start from."""
    if config.exists():
        raise InputError(f"{config} already exists. Edit it, or choose another file with --config.")
    config.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(STARTER, config)
    display.say(f"Wrote {config}. Edit it, then run `harm-assets run`.")


def metrics(config: ConfigOption = None) -> None:
    """List the built-in metrics and presets, and those that the config defines."""
    from harm_assets.config.loading import find_config
    from harm_assets.metrics.registry import KINDS
    from harm_assets.project.loading import load_config

    configured = load_config(find_config(config)).metrics
    every = {name: description for kind in KINDS.all() for name, description in kind.presets.items()}
    every |= {name: metric.description for name, metric in configured.items()}
    rows = [(name, "yes" if name in configured else "", description) for name, description in every.items()]
    display.table(["metric", "in use", "what it is"], rows)
