"""`harm-assets doctor`."""

import typer

from harm_assets.cli import display
from harm_assets.cli.options import ConfigOption, HomeOption, MetricOption
from harm_resources.store.home import find_home

_STYLES = {"ok": None, "warning": "yellow", "not tried": "yellow", "failed": "red"}


def doctor(config: ConfigOption = None, home: HomeOption = None, metric: MetricOption = None) -> None:
    """Try a config's files, extras, keys, models and judges. Each judge gets about seven short calls."""
    from harm_assets.project import Flags, Project
    from harm_assets.steps.doctor import examine

    project = Project.open(config, find_home(home), Flags(metrics=tuple(metric or ())))
    results = []
    for result in examine(project):
        if result not in results:
            results.append(result)
            display.say(f"{result.level:<10}{result.subject}: {result.text}", _STYLES[result.level])
    failed, untried = ({r.subject for r in results if r.level == level} for level in ("failed", "not tried"))
    said = f"{len(failed)} would fail" if failed else "Nothing was found that would stop a run"
    display.say(said + (f"; {len(untried)} could not be tried." if untried else "."), "bold")
    raise typer.Exit(int(bool(failed)))
