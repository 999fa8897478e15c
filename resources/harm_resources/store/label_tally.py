"""What a home knows of its labels without their file, so that losing it is an error and never a lower rate."""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import duckdb

from harm_resources.errors import HarmError
from harm_resources.store.files import atomic
from harm_resources.store.home import Home


class Tally(NamedTuple):
    """Labels are never deleted, so the counts only grow. The last one's time tells a file from another home's."""

    given: int = 0
    undone: int = 0
    last_id: int = 0
    last_time: str | None = None


def _path(home: Home) -> Path:
    return home.path / "journal" / "labels.json"


def read_tally(home: Home) -> Tally | None:
    try:
        return Tally(**json.loads(_path(home).read_text()))
    except FileNotFoundError:
        return None
    except (ValueError, TypeError) as error:
        raise HarmError(f"{_path(home)} is damaged. Delete it: it is written again from labels.sqlite.") from error


def write_tally(home: Home, tally: Tally) -> None:
    if not home.read_only:
        with atomic(_path(home)) as temporary:
            temporary.write_text(json.dumps(tally._asdict()))


def published_labels(home: Home) -> int:
    """The labels in the last results, which are the only evidence in a home that has no tally yet."""
    if not home.database.exists():
        return 0
    query = "select (select count(*) from labels) + (select count(*) from labels_set_aside)"
    # A database that is held by a writer or older than review is no evidence.
    with suppress(duckdb.Error), duckdb.connect(home.database.resolve(), read_only=True) as database:
        return int(database.execute(query).fetchall()[0][0])
    return 0
