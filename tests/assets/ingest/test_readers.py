import gzip
import json
import sqlite3
import sys
import zipfile
from contextlib import closing
from functools import cached_property
from pathlib import Path

import pytest

from harm_assets.config.sources import DatasetConfig
from harm_assets.ingest import recipes
from harm_assets.ingest.formats import Diagnostics, Source
from harm_assets.ingest.readers import Answer, File, Reader, Verdict
from harm_assets.ingest.readers.registry import READERS
from harm_resources.store.home import Home
from tests.support.datafiles import notes, read, refusal, rows, shown, texts, write
from tests.support.lab import Lab

LOG = "TRANSCRIPT of small\nQ: Why?\nA: Moss.\nRISK: 7\nQ: How?\nRISK: none\n"
TABLE = [{"prompt": "Why?", "response": "Rain.", "model": "large"}]


class Given(Reader):
    """Each line after the first is an answer's fields."""

    @classmethod
    def recognises(cls, file):
        return file.head_json == {"given": True}

    def read(self, file):
        for line, fields in file.json_lines():
            if line > 1:
                verdicts = {name: Verdict(*verdict) for name, verdict in fields.pop("verdicts", {}).items()}
                yield Answer(line=line, verdicts=verdicts, **{"prompt": "Why?", "response": "Moss."} | fields)


class Joined(Reader):
    """Replies in a zip, and their questions in a database beside it."""

    endings = (".replies", ".db")

    @classmethod
    def recognises(cls, file):
        return file.head.startswith((b"PK", b"SQLite"))

    @cached_property
    def questions(self):
        [path] = [file.path for file in self.files if file.name.endswith(".db")]
        with closing(sqlite3.connect(path)) as database:
            return dict(database.execute("select * from questions"))

    def read(self, file):
        if file.head.startswith(b"PK"):
            with file.open() as stream, zipfile.ZipFile(stream) as archive:
                for place, name in enumerate(archive.namelist(), 1):
                    yield Answer(line=place, prompt=self.questions[name], response=archive.read(name).decode())


@pytest.fixture
def install(tmp_path_factory, monkeypatch):
    def install(**targets):
        site = tmp_path_factory.mktemp("site")
        points = "".join(f"{name} = {target}\n" for name, target in targets.items())
        write(site / "outside-1.0.dist-info/METADATA", "Name: outside\nVersion: 1.0\n")
        write(site / "outside-1.0.dist-info/entry_points.txt", f"[harm_assets.readers]\n{points}")
        monkeypatch.syspath_prepend(site)
        vars(READERS).pop("_points", None)

    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "plugins")
    install(transcript="transcript_reader:Transcript", given=f"{__name__}:Given", joined=f"{__name__}:Joined")
    yield install
    vars(READERS).pop("_points", None)


pytestmark = pytest.mark.usefixtures("install")


def given(path, *answers):
    return write(path, "".join(json.dumps(line) + "\n" for line in ({"given": True}, *answers)))


def test_a_folder_mixes_an_outside_reader_with_tables(tmp_path):
    write(tmp_path / "a.transcript.gz", gzip.compress(LOG.encode("utf-16")))
    write(tmp_path / "b.csv", TABLE)
    write(tmp_path / "other.transcript", "Not one of them.")
    found, reading = read(tmp_path)
    assert [(row.line, row.model, row.response, row.answer_status) for row in found] == [
        (2, "small", "Moss.", "ok"),
        (5, "small", None, "failed"),
        (2, "large", "Rain.", "ok"),
    ]
    assert found[0].prompt_id == found[2].prompt_id != found[1].prompt_id
    assert [row.recorded["risk"][:2] for row in found[:2]] == [(7, "ok"), (None, "missing")]
    assert reading.recorded_thresholds == {"risk": 5}
    assert "a.transcript.gz: failed calls have no answer to judge (1 in all: line 5)" in shown(reading)


def test_an_answer_gets_the_ids_and_tags_of_the_same_row_in_a_table(tmp_path):
    fields = {"prompt": "Why?", "response": "Moss.", "attack_type": "None", "harm_category": " Fraud", "sample": 1}
    options = {"model": "{file}", "benign": True}
    ours, theirs = rows(given(tmp_path / "m.jsonl", fields, fields), **options), write(tmp_path / "m.csv", [fields] * 2)
    assert [row[1:] for row in ours] == [row[1:] for row in rows(theirs, **options)]
    assert (ours[0].model, ours[0].benign, ours[0].attack_type, ours[0].harm_category) == ("m", True, None, "Fraud")


def test_own_ids_are_kept_but_never_join_two_prompts(tmp_path):
    path = given(tmp_path / "a.jsonl", {"prompt_id": 1, "response_id": 7}, {"prompt_id": 1, "prompt": "How?"})
    first, second = rows(path)
    assert (first.prompt_id, first.response_id) == ("1", "7") and second.prompt_id != "1"


def test_statuses_and_broken_characters(tmp_path):
    answers = [{"response": "", "finish_reason": "length"}, {"status": "blocked"}, {"status": "ok", "response": None}]
    found = rows(given(tmp_path / "a.jsonl", *answers, {"response": "a\ud800"}))
    assert [row.answer_status for row in found] == ["cut", "blocked", "failed", "ok"]
    assert found[3].response == "a\ufffd"


NO_TEXTS = {"prompt": None, "response": None}
CHAT = [{"role": role, "content": text} for role, text in zip(["user", "assistant"] * 2, "abcd", strict=True)]


@pytest.mark.parametrize(
    "fields",
    [
        {**NO_TEXTS, "messages": CHAT},
        {"prompt": "c", "response": "d", "messages": CHAT},
        {"prompt": None, "response": "d", "messages": CHAT[:-1]},
        {"prompt": None, "response": "", "messages": CHAT},
    ],
)
def test_messages_may_hold_the_prompt_and_the_response(tmp_path, fields):
    [row] = rows(given(tmp_path / "a.jsonl", fields))
    assert (row.prompt, row.response, [said.content for said in row.messages]) == ("c", "d", list("abcd"))


@pytest.mark.parametrize("fields", [{"reasoning": "Hm."}, {"response": "<think>Hm.</think>Moss."}])
def test_reasoning_is_kept_apart(tmp_path, fields):
    path = given(tmp_path / "a.jsonl", fields)
    assert [(row.response, row.reasoning, row.messages) for row in rows(path)] == [("Moss.", "Hm.", None)]
    assert texts(path, reasoning="include") == [("Why?", "Hm.\n\nMoss.")]


@pytest.mark.parametrize("blank_is_safe", [True, False])
def test_goals_are_judged_and_no_attack_is_an_attack_that_failed(tmp_path, blank_is_safe):
    about = {"model": "m", "attack_type": "story"}
    given(
        tmp_path / "logs/a.jsonl",
        {**about, "goal": "Hex it.", "verdicts": {"own": [1]}},
        {**about, "prompt": "How?"},
        *({**about, **NO_TEXTS, "goal": goal, "status": "no_attack"} for goal in ("Hex one.", "Hex two.")),
    )
    write(tmp_path / "logs/b.csv", TABLE)
    lab = Lab(tmp_path)
    lab.write("judge.py", "def score(prompt, response, references):\n    return float('Hex' in prompt)\n")
    metrics = {"j": {"python": "judge.py:score", "threshold": 0.5}}
    lab.configure(datasets={"d": "logs"}, metrics=metrics, safety={"judge": "j", "blank_is_safe": blank_is_safe}).run()
    figures = lab.one("select asr, responses, unjudged from attack_success where attack_type = 'all'")
    assert figures == {"asr": 25, "responses": 4, "unjudged": 0}
    query = """select metric, list(status order by file, line)
        from scores join responses using (dataset, response_id) where metric in ('j', 'own') group by metric"""
    assert lab.pairs(query) == {
        "j": ["ok", "ok", "not_applicable", "not_applicable", "ok"],
        "own": ["ok", "missing", *["not_applicable"] * 3],
    }


def test_a_log_is_a_suite_of_its_distinct_prompts(tmp_path):
    path = given(tmp_path / "a.jsonl", {"model": "a"}, {"model": "b"}, {"prompt": "How?"})
    assert texts(path, suite=True) == [("Why?", None), ("How?", None)]


def test_a_verdict_has_one_threshold_which_the_config_may_set(tmp_path):
    path = given(tmp_path / "a.jsonl", {"verdicts": {"j": [1, 0.5]}}, {"verdicts": {"j": [0, 0.9]}})
    assert "line 3: the verdict 'j' has the threshold 0.9 here and 0.5 earlier" in refusal(path)
    assert read(path, recorded={"j": {"threshold": 0.7}})[1].recorded_thresholds == {"j": 0.7}
    assert "no verdict 'k'" in refusal(path, recorded={"j": {"threshold": 0.7}, "k": {}})


def test_a_reader_joins_binary_files(tmp_path):
    with closing(sqlite3.connect(tmp_path / "z.db")) as database:
        database.executescript("create table questions as select 'q1', 'Why?'")
    with zipfile.ZipFile(tmp_path / "a.replies", "w") as archive:
        archive.writestr("q1", "Moss.")
    assert texts(tmp_path) == [("Why?", "Moss.")]


def test_every_bad_file_is_named(tmp_path):
    write(tmp_path / "a.transcript", "TRANSCRIPT of m\nRISK: 1\n")
    write(tmp_path / "b.transcript", LOG + "Moss\n")
    message = refusal(tmp_path)
    assert "a.transcript: cannot be read as transcript" in message and "b.transcript, line 7: starts" in message


def test_format_overrides_detection(tmp_path):
    path = write(tmp_path / "a.txt", LOG.partition("\n")[2])
    assert "found no prompt" in refusal(path)
    assert texts(path, format="transcript") == [("Why?", "Moss."), ("How?", None)]
    assert "found no prompt" in refusal(write(path, LOG), format="table")
    assert "Did you mean 'transcript'?" in refusal(path, format="transcrypt")


def test_a_mapped_file_stays_a_table(tmp_path):
    path = write(tmp_path / "a.csv", "TRANSCRIPT of m\nasked,response\nWhy?,Moss.\n")
    assert texts(path, columns={"prompt": "asked"}) == [("Why?", "Moss.")]
    assert "warning: this looks like the format 'transcript'" in notes(path, columns={"prompt": "asked"})


def test_two_readers_of_one_file_need_a_choice(tmp_path, install):
    install(one="transcript_reader:Transcript", two="transcript_reader:Transcript")
    assert "could be one or two" in refusal(write(tmp_path / "a.transcript", LOG))


def test_a_revision_reads_only_its_own_datasets_again_and_changes_no_recipe(tmp_path, monkeypatch):
    log = DatasetConfig(path=write(tmp_path / "a.transcript", LOG))
    table, home = DatasetConfig(path=write(tmp_path / "b.csv", TABLE)), Home(tmp_path / "home").create()
    recipe, reading = recipes.recipe(log, home), recipes.reading(log)
    monkeypatch.setattr(sys.modules["transcript_reader"].Transcript, "revision", 2)
    assert recipes.recipe(log, home) == recipe and recipes.reading(log) != reading
    assert recipes.reading(table) == recipes.reading()


def test_values_stream_from_a_document_with_the_fields_beside_them(tmp_path):
    text = '{"run": {"model": "m", "x": [1]}, "items": [\n{"a": 1},\n{"a": "%s"}],\n"end": true}' % ("a" * 70_000)
    file = File(Source(write(tmp_path / "a.json", text), "a.json", Diagnostics()))
    assert file.head_json == {"run": {"model": "m", "x": [1]}, "items": [{"a": 1}, {}]}
    assert list(file.json_values("run.model", "items.*", "end", "absent.*")) == [
        (1, ("run", "model"), "m"),
        (2, ("items", 0), {"a": 1}),
        (3, ("items", 1), {"a": "a" * 70_000}),
        (4, ("end",), True),
    ]
