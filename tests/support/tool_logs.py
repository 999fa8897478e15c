"""The logs in tests/logs, and altered copies of them."""

import json
import shutil
from contextlib import contextmanager
from pathlib import Path

from harm_resources.notices import Kind, Severity

LOGS = Path(__file__).parents[1] / "logs"


def copied(name, folder):
    source = LOGS / name
    return Path((shutil.copytree if source.is_dir() else shutil.copy)(source, folder / source.name))


@contextmanager
def edited(path):
    """The JSON document, which is written back afterwards."""
    document = json.loads(path.read_text())
    yield document
    path.write_text(json.dumps(document))


def scores(rows, name):
    return [score.value if (score := (row.recorded or {}).get(name)) else None for row in rows]


def warnings(reading):
    return [notice.message for notice in reading.notices if notice.severity == Severity.WARNING]


def gaps(reading):
    """The kinds of the notices that stop a pass."""
    return {notice.kind for notice in reading.notices} - {Kind.OTHER}
