"""Private DuckDB sessions with bounded memory."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import duckdb

from harm_resources.store.sql import literal

# Starting an engine takes 30 ms, which is more than most sessions need, so that of a short session serves the next.
# After a longer one it is closed, which gives its memory back.
_SHORT_SECONDS = 0.25
_idle: list[duckdb.DuckDBPyConnection] = []


@contextmanager
def session(spill: Path) -> Iterator[duckdb.DuckDBPyConnection]:
    try:
        engine = _idle.pop()
    except IndexError:
        engine = duckdb.connect(config={"autoinstall_known_extensions": False})
    settings: dict[str, str | Path] = {
        "memory_limit": os.environ.get("HARM_ASSETS_MEMORY", "1200MB"),
        # Each thread needs its own buffers, which a small limit cannot give to dozens.
        "threads": str(min(os.cpu_count() or 1, 4)),
        "temp_directory": spill,
        "disabled_optimizers": "",
    }
    with ExitStack() as closing:
        closing.callback(engine.close)
        started = time.monotonic()
        with engine.cursor() as connection:
            for name, value in settings.items():
                connection.execute(f"set {name} = {literal(value)}")
            connection.execute("set enable_progress_bar = false; attach ':memory:' as own; use own")
            yield connection
        if time.monotonic() - started < _SHORT_SECONDS and not spill.exists():
            engine.execute("detach own")
            if len(engine.execute("show databases").fetchall()) == 1:
                closing.pop_all()
                _idle.append(engine)
