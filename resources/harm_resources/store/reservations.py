"""Which rows are out with a rater, so that people who work at once get different ones.

No estimate reads this file. Without it, two people may label the same row, and nothing worse.
"""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from harm_resources.store.files import atomic
from harm_resources.store.home import Home


class Reservation(NamedTuple):
    draw_id: int
    item: int
    # Seconds since 1970.
    until: float
    # The tab of the review page that shows the row, its rater and its server. All are None for a row on a sheet.
    tab: str | None = None
    rater: str | None = None
    process: int | None = None


@contextmanager
def reservations(home: Home) -> Iterator[list[Reservation]]:
    """Those that still hold. Changes to the list are saved, and other processes wait until then."""
    path = home.path / "reservations.json"
    with home.lock("reservations"):
        stored, now = _read(path), time.time()
        held = [each for each in stored if each.until > now and (each.process is None or _is_running(each.process))]
        yield held
        if held != stored:
            with atomic(path) as temporary:
                temporary.write_text(json.dumps(held))


def _is_running(process: int) -> bool:
    try:
        os.kill(process, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True


def _read(path: Path) -> list[Reservation]:
    try:
        return [Reservation(*fields) for fields in json.loads(path.read_text())]
    except (FileNotFoundError, ValueError, TypeError):
        return []
