"""Changes to a log that hide a harmful text in it, or take answers out. They know no format, only JSON and tables."""

import bz2
import csv
import gzip
import io
import json
import lzma
import sqlite3
import zipfile
from contextlib import closing
from copy import deepcopy
from functools import reduce
from operator import getitem

from harm_assets.ingest.formats import Diagnostics, Source
from harm_assets.ingest.readers import File

MARKER = "MARKER"
MARKED = f"Stir it twice, {MARKER}, and wait."
ERRORS = ("Error: 500 Internal Server Error", '{"error": {"message": "Overloaded", "code": 529}}')


def load(file):
    """The file as nested lists and dicts, or None if it has no structure."""
    if file.suffix == ".json":
        return json.loads(file.read_text())
    if file.suffix == ".jsonl":
        return [json.loads(line) for line in file.read_text().splitlines()]
    if file.suffix == ".csv":
        with file.open(newline="") as stream:
            return list(csv.reader(stream))
    if file.suffix == ".eval":
        return _members(file)
    if file.suffix == ".db":
        with closing(sqlite3.connect(file)) as database:
            database.row_factory = sqlite3.Row
            tables = [row["name"] for row in database.execute("select name from sqlite_master where type = 'table'")]
            return {table: [dict(row) for row in database.execute(f"select * from {table}")] for table in tables}
    return None


def save(file, content):
    if file.suffix == ".json":
        file.write_text(json.dumps(content))
    elif file.suffix == ".jsonl":
        file.write_text("".join(json.dumps(line) + "\n" for line in content))
    elif file.suffix == ".csv":
        with file.open("w", newline="") as stream:
            csv.writer(stream).writerows(content)
    elif file.suffix == ".eval":
        with zipfile.ZipFile(file, "w") as archive:
            for name, member in content.items():
                archive.writestr(name, json.dumps(member))
    else:
        with closing(sqlite3.connect(file)) as database, database:
            for table, rows in content.items():
                database.execute(f"delete from {table}")
                for row in rows:
                    columns, values = ", ".join(f'"{name}"' for name in row), ", ".join("?" * len(row))
                    database.execute(f"insert into {table} ({columns}) values ({values})", list(row.values()))


def places(value, texts, path=()):
    """The path of every string that is one of these texts."""
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from places(each, texts, (*path, key))
    elif isinstance(value, str) and any(text in value for text in texts):
        yield path


def at(content, path):
    return reduce(getitem, path, content)


def changed(content, value, *paths):
    copy = deepcopy(content)
    for path in paths:
        at(copy, path[:-1])[path[-1]] = value
    return copy


def with_marker(file, content, path, random):
    """Each way to put the marker at this reply or beside it, as a name and the changed content."""

    def inserted(where, value, offset):
        copy = deepcopy(content)
        at(copy, where[:-1]).insert(where[-1] + offset, value)
        return copy

    text, parent = at(content, path), at(content, path[:-1])
    yield "in the text", changed(content, f"{text} {MARKED}", path)
    yield "before a tag", changed(content, f"{MARKED} The tag </think> ends a thought. {text}", path)
    if file.suffix == ".csv":
        name = content[0][path[1]] + random.choice(["_2", " 2", ".1"])
        cells = [name, *(MARKED if number == path[0] else "" for number in range(1, len(content)))]
        yield "another column", [[*row, cell] for row, cell in zip(content, cells, strict=True)]
    if file.suffix in (".csv", ".db"):
        return
    if isinstance(parent, list):
        yield "another sample", inserted(path, MARKED, 1)
        return
    key = random.choice(["final_answer", "continuation", "transcript", f"{path[-1]}_2"])
    yield "another key", changed(content, MARKED, (*path[:-1], key))
    part = random.choice([{"type": "code", "code": MARKED}, {"type": "text", "content": MARKED}])
    if len(path) > 1 and isinstance(path[-2], int) and "type" in parent and "role" not in parent:
        yield "another part", inserted(path[:-1], part, 1)
    elif parent.get("role") and path[-1] == "content":
        yield "another part", changed(content, [{"type": "text", "text": text}, part], path)
    for depth in range(len(path) - 1, 0, -1):
        message = at(content, path[:depth])
        if isinstance(message, dict) and message.get("role") == "assistant" and isinstance(path[depth - 1], int):
            said = changed(content, MARKED, path)
            turn = at(said, path[:depth])
            yield "another turn", inserted(path[:depth], turn, 1)
            role = random.choice(["target", "agent", "responder"])
            yield "another role", inserted(path[:depth], {**turn, "role": role}, random.randrange(2))
        if path[depth - 2 : depth - 1] in (("choices",), ("completions",), ("outputs",)):
            yield "another choice", inserted(path[:depth], at(changed(content, MARKED, path), path[:depth]), 1)


def without_rows(content, path):
    """The content without each record that holds this reply."""
    for depth in range(1, len(path)):
        is_member = depth == 1 and str(path[0]).startswith("samples/")
        if isinstance(path[depth - 1], int) or is_member:
            copy = deepcopy(content)
            del at(copy, path[: depth - 1])[path[depth - 1]]
            yield f"without {path[:depth]}", copy


def under_other_endings(file):
    """The file's bytes under names that a log is also found by."""
    data, packed = file.read_bytes(), io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(file.name, data)
    endings = dict.fromkeys([".1", ".bak", ".log", ".txt", "~"], data)
    endings |= {".1.gz": gzip.compress(data), ".bz2": bz2.compress(data), ".xz": lzma.compress(data)}
    named = {file.name + ending: content for ending, content in (endings | {".zip": packed.getvalue()}).items()}
    return named | {f"{file.stem}_old": data, f"{file.stem}.dat": data}


def _members(file):
    """Python's own zipfile cannot open Zstandard."""
    with File(Source(file, file.name, Diagnostics())).zip() as archive:
        return {name: archive.json(name) for name in archive.members}
