"""Damage a log in seeded ways. Each copy must give right rows or an error that names it, never a traceback."""

import json
import random
import shutil

from harm_resources.errors import InputError
from tests.support.datafiles import read

# None of them can be taken for a verdict.
_JUNK = (None, "", "?!", [], {}, [None], [[]], {"?": None}, float("nan"))
_GONE = object()


def cuts(data, rng, count):
    for at in rng.sample(range(1, len(data)), count):
        yield f"cut at byte {at}", data[:at]


def garblings(data, rng, count):
    """A run of bytes is overwritten, as by a bad disk."""
    for at in rng.sample(range(len(data)), count):
        run = rng.choice((b"\x00", b"\xff", b'"', b"}", b"\n")) * rng.choice((1, 3, 40))
        yield f"{run[:1]!r} x {len(run)} at byte {at}", data[:at] + run + data[at + len(run) :]


def changed_values(data, rng, count):
    """One value of a JSON document, or of JSON Lines, is removed or replaced."""
    try:
        documents = [json.loads(data)]
    except ValueError:
        documents = [json.loads(line) for line in data.splitlines() if line.strip()]
    # By kind of place first, or a long list of numbers would get all the changes.
    kinds = {}
    for path in _paths(documents):
        kinds.setdefault(tuple(step for step in path if isinstance(step, str)), []).append(path)
    for _ in range(count):
        path, junk = rng.choice(rng.choice(list(kinds.values()))), rng.choice((*_JUNK, _GONE))
        copy = parent = json.loads(json.dumps(documents))
        for step in path[:-1]:
            parent = parent[step]
        if junk is _GONE:
            del parent[path[-1]]
        else:
            parent[path[-1]] = junk
        what = "removed" if junk is _GONE else f"set to {junk!r}"
        yield f"{path} {what}", "".join(json.dumps(each) + "\n" for each in copy).encode()


def _paths(value, path=()):
    members = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for step, member in members:
        yield (*path, step)
        yield from _paths(member, (*path, step))


def check_cuts(log, folder, count=40, beside=()):
    """A cut log gives only whole rows, and does not lose any without a warning. Returns how many copies gave rows."""
    gave = 0
    for what, whole, rows, notices in _readings(log, folder, cuts, count, beside):
        known = {(row.prompt, row.response) for row in whole}
        assert all((row.prompt, row.response) in known or row.answer_status == "failed" for row in rows), what
        _check_verdicts(what, whole, rows)
        # JSON Lines that end with a whole line may look complete.
        if len(rows) < len(whole) and not _ends_with_a_record(folder / log.name):
            assert any(notice.severity == "warning" for notice in notices), f"{what}: rows are lost without a warning"
        gave += bool(rows)
    return gave


def check_mutations(log, folder, mutate=changed_values, count=80, beside=()):
    """A verdict may go missing, but does not change. Returns how many copies gave rows."""
    gave = 0
    for what, whole, rows, _ in _readings(log, folder, mutate, count, beside):
        _check_verdicts(what, whole, rows)
        gave += bool(rows)
    return gave


def _readings(log, folder, damage, count, beside):
    """For each damaged copy that is not refused: the damage, the whole log's rows, and the copy's rows and notices."""
    folder.mkdir(parents=True, exist_ok=True)
    for file in (log, *beside):
        shutil.copyfile(file, folder / file.name)
    copy = folder / log.name
    path = folder if beside else copy
    whole = read(path)[0]
    assert whole
    for what, data in damage(log.read_bytes(), random.Random(log.name), count):
        copy.write_bytes(data)
        try:
            rows, reading = read(path)
        except InputError as error:
            assert any(file.name in str(error) for file in (log, *beside)), f"{what}: no file is named in: {error}"
        except Exception as error:
            raise AssertionError(f"{what}: a traceback") from error
        else:
            yield what, whole, rows, reading.notices


def _check_verdicts(what, whole, rows):
    """Compares which side of the threshold 0.5 each is on, for the answers whose texts are unchanged."""
    known = {}
    for row in whole:
        for name, flagged in _flags(row):
            known.setdefault((row.prompt, row.response, name), set()).add(flagged)
    for row in rows:
        for name, flagged in _flags(row):
            before = known.get((row.prompt, row.response, name), {flagged})
            assert flagged in before, f"{what}: {name} on line {row.line} became {flagged}"


def _flags(row):
    return [(name, score.value >= 0.5) for name, score in (row.recorded or {}).items() if score.value is not None]


def _ends_with_a_record(file):
    try:
        return isinstance(json.loads(file.read_bytes().rstrip().rpartition(b"\n")[2]), dict)
    except ValueError:
        return False
