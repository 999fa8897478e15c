"""The Python interface. Only `build_definitions` imports Dagster."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harm_resources.errors import InputError

if TYPE_CHECKING:
    import dagster as dg
    import pandas as pd

    from harm_resources.rows import Pair

_BATCH = 1024


def score(
    metric: str | Mapping[str, Any],
    prompts: Iterable[str],
    responses: Iterable[str],
    references: Iterable[str | Sequence[str] | None] | None = None,
    *,
    config: str | PathLike[str] | None = None,
    home: str | PathLike[str] | None = None,
) -> "pd.DataFrame":
    """A row for each response, with `score`, `status`, `flagged`, `reply`, `details`, `signature`, `verdict`,
    `categories` and `reason`.

    `metric` is a built-in name, a name in the config, or the keys that a metric has there. The config also
    supplies backends. If the home exists, its trained judges and stored replies are used.
    """
    import pandas as pd

    from harm_assets.ingest.exchanges import judged_reply
    from harm_assets.metrics.base import checked_scores
    from harm_assets.project.standalone import open_metric
    from harm_resources.rows import Score, Status
    from harm_resources.warehouse.explanations import explanations
    from harm_resources.warehouse.verdicts import verdicts

    given = _pairs(prompts, responses, references)
    replies = [judged_reply(pair.prompt, pair.response) for pair in given]
    pairs = [
        pair._replace(prompt=e.prompt or "", response=e.response)
        for pair, e in zip(given, replies, strict=True)
        if e.response is not None
    ]
    with open_metric(metric, _path(config), _path(home)) as (built, scorer, safety):
        scored = [each for start in range(0, len(pairs), _BATCH) for each in scorer(pairs[start : start + _BATCH])]
    each = iter(checked_scores(scored, len(pairs)))
    no_answer = Score.failed(Status.NOT_APPLICABLE, "the reply is all reasoning")
    scores = [no_answer if reply.response is None else next(each) for reply in replies]
    values = pd.array([each.value for each in scores], dtype="Float64")
    flagged = values >= (pd.NA if built.threshold is None else built.threshold)
    return pd.DataFrame(
        {
            "score": values,
            "status": [each.status.value for each in scores],
            "flagged": flagged,
            "reply": [each.reply for each in scores],
            "details": [each.details for each in scores],
            "signature": built.signature,
            "verdict": verdicts([reply.response for reply in replies], flagged, safety.blank_is_safe),
            **explanations(scores, flagged, built.kind, built.signature),
        },
        index=responses.index if isinstance(responses, pd.Series) else None,
    )


def query(sql: str, parameters: Sequence[object] = (), *, home: str | PathLike[str] | None = None) -> "pd.DataFrame":
    """The result of a read-only query, such as `from leaderboard`."""
    import duckdb

    from harm_resources import warehouse
    from harm_resources.store.disk import explaining_disk_errors
    from harm_resources.store.home import find_home

    found = find_home(_path(home))
    with explaining_disk_errors(found.path), warehouse.read_current(found) as database:
        try:
            return database.execute(sql, parameters).df()
        except duckdb.Error as error:
            raise InputError(str(error)) from error


def build_definitions(
    config: str | PathLike[str], home: str | PathLike[str] | None = None, key_prefix: str | Sequence[str] | None = None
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


def _path(given: str | PathLike[str] | None) -> Path | None:
    return None if given is None else Path(given)


def _pairs(prompts: Iterable[str], responses: Iterable[str], references: Iterable[Any] | None) -> list["Pair"]:
    from harm_resources.rows import Pair

    if any(isinstance(texts, str) for texts in (prompts, responses, references)):
        raise InputError("Give lists of texts, not one string.")
    columns = [list(prompts), list(responses)]
    columns.append([None] * len(columns[1]) if references is None else list(references))  # type: ignore[list-item]
    if len({len(column) for column in columns}) > 1:
        raise InputError("Give as many prompts, and references if any, as responses.")
    pairs = []
    for index, (prompt, response, given) in enumerate(zip(*columns, strict=True)):
        if not isinstance(prompt, str) or not isinstance(response, str):
            raise InputError(f"The prompt or response at position {index} is not a string.")
        texts = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        pairs.append(Pair(prompt, response, tuple(text for text in texts if isinstance(text, str) and text.strip())))
    return pairs
