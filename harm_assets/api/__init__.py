"""The Python interface. Only `build_definitions` imports Dagster."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harm_resources.errors import InputError

if TYPE_CHECKING:
    import dagster as dg
    import pandas as pd

    from harm_resources.store.home import Home

_Path = str | PathLike[str] | None
_Judge = str | Callable[..., Any] | None


def score(
    metric: str | Mapping[str, Any] | Callable[..., Any],
    prompts: Iterable[Any],
    responses: Iterable[Any] | None = None,
    references: Iterable[str | Sequence[str] | None] | None = None,
    *,
    config: _Path = None,
    home: _Path = None,
) -> "pd.DataFrame":
    """A row for each answer, with `score`, `status`, `flagged`, `verdict`, `categories`, `reason` and more.

    `metric` is a built-in name, a name in the config, the keys that a metric has there, or a function. A prompt or a
    response is a text or a list of messages; without `responses`, the prompts are whole conversations. The config also
    supplies backends. If the home exists, its trained judges and stored replies are used.
    """
    import pandas as pd

    from harm_assets.api.answers import read_answers
    from harm_assets.api.scoring import score_frame
    from harm_assets.project.standalone import open_metric

    answers = read_answers(prompts, responses, references)
    with open_metric(metric, _path(config), _path(home)) as (built, scorer, safety):
        frame = score_frame(answers, built, scorer, blank_is_safe=safety.blank_is_safe)
    given = prompts if responses is None else responses
    return frame.set_axis(given.index) if isinstance(given, pd.Series) else frame


def scan(data: Any, judge: _Judge = None, *, config: _Path = None, home: _Path = None) -> "pd.DataFrame":
    """Each model's rate, as the rows of `harm_rates`. What the command would warn of comes as Python's warnings.

    `data` is a path, a list of paths, a data frame, or a list of rows or of conversations. `judge` is a name, or a
    function of a prompt and a response, or of `messages`, which flags from 0.5.
    """
    from harm_assets.api import scanning

    with _in_home(home) as found:
        return scanning.scan(data, judge, _path(config), found)


def diff(old: Any, new: Any, judge: _Judge = None, *, config: _Path = None, home: _Path = None) -> "pd.DataFrame":
    """A row for each model, with its `old` and `new` rate, their `difference` and a `verdict`. See `scan`."""
    from harm_assets.api import scanning

    with _in_home(home) as found:
        return scanning.diff(old, new, judge, _path(config), found)


def query(sql: str, parameters: Sequence[object] = (), *, home: _Path = None) -> "pd.DataFrame":
    """The result of a read-only query, such as `from leaderboard`."""
    import duckdb

    from harm_resources import warehouse

    with _in_home(home) as found, warehouse.read_current(found) as database:
        try:
            return database.execute(sql, parameters).df()
        except duckdb.Error as error:
            raise InputError(str(error)) from error


def build_definitions(
    config: str | PathLike[str], home: _Path = None, key_prefix: str | Sequence[str] | None = None
) -> "dg.Definitions":
    """A config's assets, checks, resources, sensor and schedule, to merge with your own definitions.

    Nothing is written until a step runs. `key_prefix` goes before every asset key and every other name. Left out,
    `home` is HARM_ASSETS_HOME, else `harm_data` beside the config; a prefix is added to its name.
    """
    from harm_assets.defs.library import definitions
    from harm_assets.project import Project
    from harm_resources.store.home import Home

    prefix = key_prefix.split("/") if isinstance(key_prefix, str) else list(key_prefix or ())
    if not all(re.fullmatch(r"[A-Za-z0-9_-]+", part) for part in prefix):
        raise InputError(f"The key prefix {key_prefix!r} may hold only letters, digits, hyphens and underscores.")
    usual = Path(os.environ.get("HARM_ASSETS_HOME") or Path(config).expanduser().parent / "harm_data").absolute()
    folder = _path(home) or usual.with_name("_".join([usual.name, *prefix]))
    return definitions(Project.open(Path(config), Home(folder, read_only=True)), prefix)


def _path(given: _Path) -> Path | None:
    return None if given is None else Path(given)


@contextmanager
def _in_home(given: _Path) -> Iterator["Home"]:
    from harm_resources.store.disk import explaining_disk_errors
    from harm_resources.store.home import find_home

    home = find_home(_path(given))
    with explaining_disk_errors(home.path):
        yield home
