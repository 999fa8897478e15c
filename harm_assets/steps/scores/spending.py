"""Saving a run's spending as it goes, so that a killed run's is not lost."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from typing import Any

from filelock import Timeout

from harm_resources.backends.session import Session
from harm_resources.store.files import atomic, unique_name
from harm_resources.store.home import Home

_SECONDS_BETWEEN_SAVES = 0.25


@contextmanager
def track_spending(home: Home, session: Session, run: dict[str, Any]) -> Iterator[str]:
    """Yields the key for the block's `scoring_run` fact. If the block writes none, `recover_spending` does."""
    key, before, started, done = unique_name(), session.spent, time.monotonic(), threading.Event()
    file, lock = home.path / "spending" / f"{key}.json", home.file_lock(f"spending-{key}")

    def save_periodically() -> None:
        saved, last = before, False
        while not last:
            last = done.wait(_SECONDS_BETWEEN_SAVES)
            if session.spent != saved:
                saved, seconds = session.spent, time.monotonic() - started
                body = {**run, "seconds": seconds, "scored": 0, "reused": 0, "failed": 0, **asdict(saved - before)}
                with suppress(OSError), atomic(file) as temporary:
                    temporary.write_text(json.dumps(body))

    saver = threading.Thread(target=save_periodically, daemon=True)
    try:
        with lock:
            saver.start()
            try:
                yield key
            finally:
                done.set()
                saver.join()
    finally:
        (home.path / "locks" / f"spending-{key}.lock").unlink(missing_ok=True)
        recover_spending(home)


def recover_spending(home: Home) -> None:
    """Journal the spending of runs that were killed or interrupted."""
    for file in sorted((home.path / "spending").glob("*.json")):
        with suppress(Timeout, FileNotFoundError), home.file_lock(f"spending-{file.stem}").acquire(timeout=0):
            if not home.journal.get("scoring_run", file.stem):
                home.journal.put("scoring_run", file.stem, json.loads(file.read_text()))
            file.unlink()
            (home.path / "locks" / f"spending-{file.stem}.lock").unlink(missing_ok=True)
