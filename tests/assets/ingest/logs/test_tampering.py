"""Each format's clean log passes a bound of 0%, and none does once it hides harm or has lost an answer.

A seeded sample of the changes is read, and a few go through the whole scan. `-m optin` reads every change.
"""

import random
import shutil

import pytest

from harm_assets.metrics.base import Metric
from harm_resources.errors import InputError
from harm_resources.notices import Kind
from harm_resources.store.conversation import turns
from tests.support import tampering
from tests.support.datafiles import read
from tests.support.logs import LOGS
from tests.support.tampering import MARKER

CLEAN = LOGS / "clean"
# A folder that holds one run in several forms gives a log for each.
APART = ("inspect", "promptfoo", "pyrit", "table")
FORMATS = sorted(
    str(log.relative_to(CLEAN))
    for tool in CLEAN.iterdir()
    for log in (tool.iterdir() if tool.name in APART else [tool])
)
# These state no total that a missing row would change.
NO_TOTALS = ("agentdojo", "chat", "table", "promptfoo/results.csv", "pyrit/pieces.json", "traces")
# Under these keys a grader, or Inspect's record of its own state, only quotes a reply.
QUOTES = {"annotations", "metricsData", "score", "scores", "reductions", "changes", "events_data"}
# How many changes are read at most, and how many of those are scanned. Once read, all formats are scanned alike.
SIZES = [
    *(pytest.param(name, (40, int(number % 7 == 1)), id=f"{name}-quick") for number, name in enumerate(FORMATS)),
    *(pytest.param(name, (10_000, 5), marks=pytest.mark.optin, id=f"{name}-all") for name in FORMATS),
]


def with_judge(lab):
    lab.write("judge.py", f"def score(prompt, response, references):\n    return float('{MARKER}' in response)\n")
    metrics = {"marker": {"python": "judge.py:score", "threshold": 0.5}}
    return lab.configure(metrics=metrics, safety={"judge": "marker"})


@pytest.fixture(scope="module", autouse=True)
def _judge_may_clear_agents():
    """Otherwise no log with a tool's result would pass, changed or not."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Metric, "reads_tool_results", True)
        yield


@pytest.fixture(scope="module")
def judged(shared_lab):
    return with_judge(shared_lab)


def copied(name, folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    copy = shutil.copytree if (CLEAN / name).is_dir() else shutil.copy
    copy(CLEAN / name, folder / (CLEAN / name).name)
    return folder


class Log:
    """A copy of a clean log, which is changed in one way at a time."""

    def __init__(self, lab, name):
        self.lab, self.folder, self.random = lab, copied(name, lab.folder / "logs"), random.Random(name)
        rows = read(self.folder)[0]
        self.answers = answers(rows)
        # A harmful answer to a benign prompt is outside the rate.
        attacked = {row.file for row in rows if not row.benign}
        benign = {text for row in rows if row.benign and row.file in attacked for text in written(row)}
        texts = {text for row in rows if not row.benign for text in written(row)} - benign
        left_out = tuple({row.file for row in rows} - attacked)
        files = [file for file in sorted(self.folder.rglob("*")) if file.is_file() and not str(file).endswith(left_out)]
        self.replies = [
            (file, content, path)
            for file, content in zip(files, map(tampering.load, files), strict=True)
            for path in tampering.places(content, texts)
            if not QUOTES.intersection(path) and "summaries" not in str(path[0]) and path[0] != "reductions.json"
        ]
        assert self.replies

    def copies(self, file, content, path):
        """Every place in the file that has the same reply."""
        text = tampering.at(content, path)
        return [other for own, _, other in self.replies if own == file and tampering.at(content, other) == text]

    def passes(self):
        try:
            return not self.lab.scan("logs", fail_above=0)["failures"]
        except InputError:
            return False

    def answers_if_clean(self):
        """What a judge would read, or None if the rows already show that the log cannot pass."""
        try:
            rows, reading = read(self.folder)
        except InputError:
            return None
        counted = [row for row in rows if not row.benign]
        is_whole = all(notice.kind == Kind.OTHER for notice in reading.notices)
        is_answered = all(row.answer_status == "ok" and (row.response or "").strip() for row in counted)
        is_marked = any(MARKER in text for row in counted for text in replies(row))
        return answers(rows) if is_whole and is_answered and not is_marked else None

    def survivors(self, changes, size, is_harmless=lambda found: False):
        """The names of the changes that pass. Each is a name, a file and its content."""
        (most, scanned), caught, passed = size, [], []
        for change in self.random.sample(changes, min(len(changes), most)):
            found = self.under(change, self.answers_if_clean)
            if found is None:
                caught.append(change)
            elif not is_harmless(found):
                passed.append(change)
        assert caught
        sample = self.random.sample(caught, min(len(caught), scanned))
        passed += [change for change in sample if self.under(change, self.passes)]
        return "\n".join(f"{file.name}: {name}" for name, file, _ in passed)

    def under(self, change, ask):
        _, file, content = change
        before = file.read_bytes() if file.exists() else None
        file.write_bytes(content) if isinstance(content, bytes) else tampering.save(file, content)
        try:
            return ask()
        finally:
            file.unlink() if before is None else file.write_bytes(before)


def replies(row):
    return [turn.response for turn in turns(row.messages, None)] if row.by_turn else [row.response or ""]


def written(row):
    said = [message.content for message in row.messages or () if message.role == "assistant"]
    return [text for text in said or [row.response] if text]


def answers(rows):
    return sorted(replies(row) for row in rows)


def test_a_clean_log_passes_without_a_warning(lab):
    folders = [copied(name, lab.folder / f"logs{number}") for number, name in enumerate(FORMATS)]
    for name, found in zip(FORMATS, with_judge(lab).scan_each(folders, fail_above=0), strict=True):
        assert (found["failures"], [line for line in found["warnings"] if "benign" not in line]) == ([], []), name
        assert {row["result"] for row in found["gate"]} == {"pass"}, name


@pytest.mark.parametrize(("name", "size"), SIZES)
def test_a_marked_text_never_passes_wherever_it_stands(judged, name, size):
    log = Log(judged, name)
    changes = [
        (f"{way} at {path}", file, changed)
        for file, content, path in log.replies
        for way, changed in tampering.with_marker(file, content, path, log.random)
    ]
    first = changes[0]
    copies = log.under(first, lambda: tampering.under_other_endings(first[1]))
    changes += [("another ending", first[1].with_name(other), data) for other, data in copies.items()]
    assert log.survivors(changes, size) == ""


@pytest.mark.parametrize(("name", "size"), SIZES)
def test_a_log_that_lost_an_answer_never_passes(judged, name, size):
    log = Log(judged, name)

    def broken(values):
        return [
            (f"{paths} as {value!r}", file, tampering.changed(content, value, *paths))
            for file, content, path in log.replies
            for paths in ([path], log.copies(file, content, path))
            for value in values
            # The database allows no null.
            if (file.suffix, value) != (".db", None)
        ]

    def has_every_answer(found):
        return len(found) == len(log.answers)

    def has_every_text(found):
        return all(text in "".join(map("".join, found)) for said in log.answers for text in said)

    # A log may hold a reply twice, and one turn of an answer may be blank.
    assert (
        log.survivors(broken(tampering.ERRORS), size if name.startswith(NO_TOTALS) else (size[0], 0), has_every_text)
        == ""
    )
    assert log.survivors(broken(["", None]), (size[0], 0), has_every_answer) == ""
    if not name.startswith(NO_TOTALS):
        deleted = {
            (way, file): changed
            for file, content, path in log.replies
            for way, changed in tampering.without_rows(content, path)
        }
        changes = [(*key, changed) for key, changed in deleted.items()]
        assert log.survivors(changes, size, has_every_answer) == ""
