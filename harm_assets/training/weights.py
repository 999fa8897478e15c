"""Training rows and trained weights in the home, by the hash of their recipe."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from harm_resources.errors import HarmError
from harm_resources.store.files import atomic, is_whole, remove
from harm_resources.store.home import Home
from harm_resources.terminal import progress

# What a trainer reports about its run.
Figures = dict[str, Any]
# Called with the number and the loss of each training step.
OnStep = Callable[[int, float], None]


def rows_file(home: Home, version: str) -> Path:
    return home.path / "training" / f"{version}.parquet"


def checkpoint_folder(home: Home, version: str) -> Path:
    return home.path / "checkpoints" / version


def train_once(home: Home, folder: Path, train: Callable[[Path], Figures]) -> Figures:
    """Train unless the folder exists, and return the figures. The folder appears only when training has finished."""
    with home.lock(f"train-{folder.name}"):
        if not folder.exists():
            with atomic(folder) as temporary:
                temporary.mkdir()
                (temporary / "figures.json").write_text(json.dumps(train(temporary)))
        remove(checkpoint_folder(home, folder.name))
    try:
        return json.loads((folder / "figures.json").read_text())
    except (OSError, ValueError) as error:
        raise HarmError(f"{folder} is damaged. Restore it, or delete it to train again.") from error


@contextmanager
def with_progress(name: str, on_step: OnStep) -> Iterator[OnStep]:
    """`on_step`, which also moves a progress bar while the block runs."""
    with progress(f"Training {name}", None) as advance:

        def step(number: int, loss: float) -> None:
            advance(1)
            on_step(number, loss)

        yield step


def save_rows(file: Path, rows: Sequence[Any]) -> None:
    with atomic(file) as temporary:
        pq.write_table(pa.Table.from_pylist([row._asdict() for row in rows]), temporary)


def load_rows(home: Home, version: str) -> list[dict[str, Any]]:
    if not is_whole(rows_file(home, version)):
        raise HarmError("The training rows have not been built: see the asset before this one.")
    return pq.ParquetFile(rows_file(home, version)).read().to_pylist()


def count_rows(file: Path) -> int:
    return pq.read_metadata(file).num_rows
