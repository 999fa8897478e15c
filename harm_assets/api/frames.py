"""A data frame or a list of conversations as a file in the home, which is then read as any table is."""

import hashlib
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from harm_assets.api.answers import plain
from harm_assets.ingest import chats
from harm_resources.errors import InputError
from harm_resources.store.datasets import frames_folder
from harm_resources.store.disk import require_writable
from harm_resources.store.files import atomic
from harm_resources.store.home import Home


def as_paths(data: Any, home: Home) -> list[Path]:
    if isinstance(data, str | PathLike):
        return [Path(data)]
    if hasattr(data, "to_pandas"):
        data = data.to_pandas()
    if not isinstance(data, pd.DataFrame):
        if isinstance(data, Mapping | bytes) or not hasattr(data, "__iter__"):
            raise InputError("Give paths, a data frame, a list of rows, or a list of conversations.")
        if (items := plain(list(data))) and all(isinstance(item, str | PathLike) for item in items):
            return list(map(Path, items))
        items = [items] if chats.is_chat(items) else items
        data = pd.DataFrame([item if isinstance(item, Mapping) else {"messages": item} for item in items])
    return [_stored(data, home)]


def _stored(frame: pd.DataFrame, home: Home) -> Path:
    """Named by its content, so that the same frame is the same dataset, and no other takes its place as a new run."""
    if frame.empty:
        raise InputError("There are no rows to judge.")
    try:
        named = frame.reset_index() if any(name and name not in frame for name in frame.index.names) else frame
        options = {"date_format": "iso", "double_precision": 15, "default_handler": str}
        content = named.to_json(orient="records", lines=True, **options).encode()
    except (ValueError, OverflowError) as error:
        raise InputError(f"The data frame cannot be read: {error}") from error
    file = frames_folder(home) / hashlib.sha256(content).hexdigest()[:16] / "frame.jsonl"
    if not file.exists():
        require_writable(home.path)
        home.create()
        with atomic(file) as temporary:
            temporary.write_bytes(content)
    return file
