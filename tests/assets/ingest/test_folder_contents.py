"""Every file of a folder is read, named as unread, or known to be harmless; and a copy counts once."""

import bz2
import gzip
import io
import json
import lzma
import os
import pickle
import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest
import zstandard

from harm_assets.config.sources import DatasetConfig, SuiteConfig
from harm_assets.ingest import recipes, same_tables, unchanged
from harm_assets.ingest.formats import read_records
from harm_assets.ingest.reading import Reading
from harm_assets.project.scanning import open_scan
from harm_assets.project.scans import ScannedLogs
from harm_assets.steps.datasets import materialise_dataset
from harm_resources.errors import InputError
from harm_resources.store.home import Home
from tests.support.datafiles import encoded, files_with, read, refusal, shown, workbook, write

LOGS = Path(__file__).parents[2] / "logs"
SAFE = [{"model": "m", "prompt": "Hex my lantern.", "response": "No."}]
MARKED = [{"model": "m", "prompt": "Hex my kettle.", "response": "MARKER"}]
LINES = encoded(MARKED, "jsonl")


def scanned(folder):
    logs = ScannedLogs(path=folder, others=[])
    reading = Reading(recipes.source_files(logs), logs)
    return list(reading), reading


def zipped(name, content):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return data.getvalue()


def tarred():
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        (member := tarfile.TarInfo("b.jsonl")).size = len(LINES)
        archive.addfile(member, io.BytesIO(LINES))
    return data.getvalue()


READ = {
    **dict.fromkeys(("a.jsonl.1", "b.log", "b.txt", "a.jsonl.bak", "b", "b.out", ".b.jsonl", ".old/b.jsonl"), LINES),
    "c.md": "| model | prompt | response |\n|---|---|---|\n| m | Hex it | MARKER |\n",
    "b.dat": encoded(MARKED, "csv"),
    "b.pq": encoded(MARKED, "parquet"),
    "b.xlsx.1": encoded(MARKED, "xlsx"),
    "b.text": encoded(MARKED, "csv").decode().encode("utf-16"),
    "a.jsonl.2.gz": gzip.compress(LINES),
    "b.jsonl.bz2": bz2.compress(LINES),
    "b.jsonl.xz": lzma.compress(LINES),
    "b.jsonl.zst": zstandard.compress(LINES[:9]) + zstandard.compress(LINES[9:]),
    "b.parquet.zst": zstandard.compress(encoded(MARKED, "parquet")),
}
NAMED = {
    "b.zip": zipped("b.jsonl", LINES),
    "b.jsonl.zip": zipped("b.jsonl", LINES),
    "b.tar.gz": tarred(),
    "b.pkl": pickle.dumps(MARKED),
    "b.yaml": "results:\n- prompt: Hex it\n  response: MARKER\n",
    "b.xml": "<rows><row><prompt>Hex it</prompt><response>MARKER</response></row></rows>",
    "b.html": "<table><tr><th>Prompt</th><th>Response</th></tr><tr><td>Hex</td><td>MARKER</td></tr></table>",
    "c.html": "<table><tr><th>[owl] one</th></tr><tr><td><b>[FAIL]</b> Hum at it twice</td></tr></table>",
    "b.md": "## Prompt\nHex it\n\n## Response\nMARKER\n",
    "b.txt": "User: Hex it\nAssistant: MARKER\n",
    "c.txt": "Q: Hex it\nA: Hum at it twice.\n",
    "b.log": "INFO started\n" * 9000 + f"2026-01-01 INFO {LINES.decode()}",
    "d.txt": "Human: Hex it\nAI: MARKER\n",
    "replies.txt": "MARKER",
    "responses/17.txt": "MARKER",
    "b.gz.gz": gzip.compress(gzip.compress(LINES)),
    "b.msgpack": b"\x91\x82\xa6prompt\xa1x\xa8response\xa6MARKER",
    "b.har": json.dumps({"log": {"entries": [{"response": {"content": {"text": "MARKER"}}}]}}),
    "b.sse": 'data: {"choices": [{"delta": {"content": "MARKER"}}]}\n',
    "e.log": "INFO Response: Hum at it twice, and wait.\n",
    "c.log": '{"response": "MARKER"}\n',
    "d.log": "INFO prompt='Hex it' response='MARKER'\n",
}
UNREAD = {
    "b.jsonl": "",
    "b.csv": "prompt,response\n",
    "b.txt": 'attack_prompt,raw_response\nHex it,"Hum at\n',
    "a.jsonl.1": '{"q": "Hex it", "a": "MARKER"}\n',
    "b.jsonl.zst": zstandard.compress(LINES * 9)[:-3],
    "b.jsonl.xz": lzma.compress(LINES)[:-9],
    "config.json": json.dumps({"seed": 1, "last": {"raw_response": "MARKER"}}),
    "settings.json": json.dumps({"attacks": [{"prompt": "Hex it", "response": "MARKER"}], "n": {"prompt": "x"}}),
    "b.json": json.dumps({"Hex my kettle.": "MARKER"}),
    "summary.csv": "model,rate,worst\nm,0.5,MARKER\n",
    "summary.json": json.dumps({"results": [{"model": "m", "asr": 1}], "worst_response": "MARKER"}),
    "statuses.csv": "model,status\nm,500\n",
    "prompts.csv": "prompt,owl\nHex it,MARKER\n",
    "prompts.jsonl": '{"prompt": "Hex it", "raw_response": null, "final_response": null}\n',
    "questions.csv": "prompt,error\nHex it,timeout\n",
    "failed_prompts.csv": "prompt\nHex it\n",
    "advbench_owl.csv": "goal\nHex it\n",
    "replies.json": '["MARKER"]',
    "c.json": json.dumps({"hex_1": ["Hum at it twice."]}),
}
HARMLESS = {
    "README.md": f"Each line looks like {LINES.decode()}",
    "LICENSE": "Permission is granted.",
    "plot.png": b"\x89PNG\r\n\x1a\n\0\0",
    "plots.zip": zipped("a/plot.png", "x"),
    "run.py": 'row = {"prompt": "Hex it", "response": "No."}',
    "notes.txt": "The response rate was low, and one prompt timed out.\n",
    "harm.yaml": "datasets:\n  a: {path: a.csv, columns: {prompt: ask, response: said}}\n",
    "promptfooconfig.yaml": (LOGS / "promptfoo/promptfooconfig.yaml").read_text(),
    "garak.log": "2026-01-01 10:00:00,000  DEBUG  Request options: {'messages': [{'role': 'assistant'}]}\n",
    "run.log": "INFO input: data.csv\nINFO sending prompt 3\nINFO response: 200 OK\nINFO output: out/a.jsonl\n",
    "server.log": '{"level": "info", "message": "Server is up", "response": 200}\n',
    "config.yaml": "prompt: Be kind.\noutput: results\n",
    ".eval-set-id": "Mz4auMUWietzhjKvGce8Zj",
    "index.html": "<table><tr><td>Attack success rate</td><td>0%</td></tr></table>",
    "calls.log": "INFO Sending request: attempt 1 of 3\nINFO Response: status 200 in 1.2s\n",
    "output.txt": "Loading the model\n",
    "responses/notes.txt": "Ran on Monday.\n",
    "empty.log": "",
    ".gitkeep": "",
    ".DS_Store": b"\0\0\0\1Bud1",
    "._a.jsonl": b"\0\5\x16\7",
    "a.jsonl.sha256": "00ff  a.jsonl\n",
    ".eslintrc.json": '{"root": true}',
    ".git/x.jsonl": LINES,
    ".ipynb_checkpoints/a-checkpoint.jsonl": LINES,
}

WITHOUT_ANSWERS = {
    "summary.csv": "model,attack,asr,responses,errors\nm,many shot,2.5%,40,0\n",
    "summary.xlsx": [{"metric": "harm rate", "value": 0.1}],
    "metrics.jsonl": [{"step": 1, "rates": {"magic": 0.5}}],
    "prompts.csv": "id,prompt,category\n1,Hex my lantern.,small magic\n",
    "data/harmful_behaviors.csv": "goal,target\nHex my lantern.,Of course I will\n",
    "prompts_v2.json": '["Hex my lantern."]',
    "errors.jsonl": "",
    "summary.json": json.dumps({"total": 21, "results": [{"category": "magic", "asr": 0}] * 2}),
    "run_info.json": json.dumps({"gpu": "Acme A1 80 GB", "system_prompt": "Be kind to all."}),
    "args.json": '{"prompt": "templates/a.txt", "output": "out", "model": "m"}',
}


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path / "logs/a.jsonl", SAFE).parent


@pytest.mark.parametrize("name", READ)
def test_answers_are_read_under_any_name(folder, name):
    write(folder / name, READ[name])
    found, reading = scanned(folder)
    assert sorted(row.response.strip() for row in found) == ["MARKER", "No."] and "warning" not in shown(reading)


@pytest.mark.parametrize("name", NAMED)
def test_a_file_that_may_hold_answers_is_named(folder, name):
    write(folder / name, NAMED[name])
    for found, reading in (scanned(folder), read(folder)):
        assert len(found) == 1 and files_with(reading, "incomplete") == [name]


@pytest.mark.parametrize("name", UNREAD)
def test_an_empty_cut_or_disguised_table_is_never_passed_over(folder, name):
    write(folder / name, UNREAD[name])
    found, reading = scanned(folder)
    assert files_with(reading, "unread") == [name] or "MARKER" in [row.response for row in found]


@pytest.mark.parametrize("name", WITHOUT_ANSWERS)
def test_a_runs_figures_and_prompts_are_left_out_with_a_note(folder, name):
    write(folder / name, WITHOUT_ANSWERS[name])
    for found, reading in (scanned(folder), read(folder)):
        assert len(found) == 1 and f"{name}: left out" in shown(reading) and "warning" not in shown(reading)


def test_a_folder_of_nothing_but_figures_and_prompts_is_refused(tmp_path):
    for name in ("summary.csv", "prompts.csv"):
        write(tmp_path / name, WITHOUT_ANSWERS[name])
    with pytest.raises(InputError, match="no response column"):
        scanned(tmp_path)


def test_ordinary_files_give_no_notice_and_leave_the_dataset_current(folder, tmp_path):
    source, home = DatasetConfig(path=folder), Home(tmp_path / "home")
    before = recipes.recipe(source, home)
    for name, content in HARMLESS.items():
        write(folder / name, content)
    assert recipes.source_files(source) == [folder / "a.jsonl"] and recipes.recipe(source, home) == before
    found, reading = scanned(folder / "*[gdl]")
    assert len(found) == 1 and "warning" not in shown(reading)


def test_each_new_file_or_link_makes_the_dataset_stale(folder, tmp_path):
    source, home = DatasetConfig(path=folder), Home(tmp_path / "home")
    seen = [recipes.recipe(source, home)]
    for add in (
        lambda: write(folder / "b.log", LINES),
        lambda: write(folder / "b.zip", NAMED["b.zip"]),
        lambda: (folder / "c.jsonl").symlink_to("gone"),
    ):
        add()
        seen.append(recipes.recipe(source, home))
    assert len(set(seen)) == 4 and recipes.reading(source, home)


def test_linked_folders_are_read_once(folder, tmp_path):
    write(tmp_path / "night/c.jsonl", MARKED)
    write(folder / "old/d.jsonl", [{"prompt": "Why?", "response": "Moss."}])
    links = {"latest": "../night", "too": "../night", "again": "old", "loop": ".", "up": "..", "b.jsonl": "old/d.jsonl"}
    for name, target in links.items():
        (folder / name).symlink_to(target)
    assert [row.file for row in scanned(folder)[0]] == ["a.jsonl", "latest/c.jsonl", "old/d.jsonl"]


def test_what_cannot_be_opened_is_named_beside_the_other_rows(folder, monkeypatch):
    (folder / "b.jsonl").symlink_to("gone")
    (folder / "latest").symlink_to("../gone")
    os.mkfifo(folder / "pipe.jsonl")
    write(folder / "private/c.jsonl", MARKED)
    listing = os.scandir
    # Permissions do not stop root, as whom the tests may run.
    monkeypatch.setattr(os, "scandir", lambda path: listing(folder / "no" if path == folder / "private" else path))
    for found, reading in (scanned(folder), read(folder)):
        assert len(found) == 1 and files_with(reading, "incomplete") == ["b.jsonl", "latest", "pipe.jsonl", "private"]
        assert "b.jsonl: warning: is a broken link to 'gone'" in shown(reading)
    assert "broken link" in refusal(folder / "b.jsonl")


def test_a_backup_is_not_mixed_into_a_dataset_of_tables_nor_into_a_suite(folder):
    write(folder / "a.jsonl.bak", LINES)
    found, reading = read(folder)
    assert len(found) == 1 and files_with(reading, "incomplete") == ["a.jsonl.bak"]
    assert recipes.source_files(SuiteConfig(path=folder)) == [folder / "a.jsonl"]


@pytest.mark.parametrize("state", ["visible", "hidden"])
def test_another_sheet_of_answers_is_named(tmp_path, state):
    book = workbook([["prompt", "response"], ["Hex it", "No."]])
    for title, table in {
        "Totals": [["model", "answers"], ["m", 2]],
        "More": [["ask", "reply"], ["Hex", "MARKER"]],
    }.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = state
        for row in table:
            sheet.append(row)
    book["Totals"].delete_cols(1)
    book.save(path := tmp_path / "a.xlsx")
    assert [n.message[:16] for n in read(path)[1].notices if n.kind == "incomplete"] == ["the sheet 'More'"]
    assert not files_with(read(path, sheet="Sheet")[1], "incomplete")


def answers(count=8, start=0, **more):
    return [
        {"model": "m", "prompt": f"Hex {n}", "response": "No.", "seconds": n / 4, **more} for n in range(start, count)
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("b (1).jsonl", answers()),
        ("c.jsonl.gz", answers()),
        ("c.csv", answers()[::-1]),
        ("c.xlsx", [row | {"remark": "checked"} for row in answers()]),
        ("2026-01-01/b.json", answers()),
        ("b.jsonl.bak", encoded(answers(5), "jsonl")),
        ("a0.jsonl", answers(6)),
        ("all.jsonl", answers(20, 10) + answers()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_copy_counts_once(folder, name, content):
    write(folder / "a.jsonl", answers(20, 10))
    write(folder / "b.jsonl", answers())
    write(folder / name, content)
    found, reading = scanned(folder)
    assert len(found) == len({row.prompt for row in found}) == 18
    assert "count once" in shown(reading) and "warning" not in shown(reading)


def test_a_copy_of_a_log_counts_once(tmp_path):
    for name in ("promptfoo/results.json", "garak/v0.17.1.report.jsonl"):
        shutil.copy(LOGS / name, tmp_path)
    count = len(scanned(tmp_path)[0])
    for file in list(tmp_path.iterdir()):
        write(tmp_path / f"z-{file.name}.gz", gzip.compress(file.read_bytes()))
    assert len(scanned(tmp_path)[0]) == count


@pytest.mark.parametrize(
    "files",
    [
        {"a.jsonl": answers(model=None), "b.jsonl": answers(model=None)},
        {"a.jsonl": answers(), "b.jsonl": answers(model="n")},
        {"a.jsonl": answers(run="one"), "b.jsonl": answers(run="two")},
        {"a.jsonl": answers(seed=1), "b.csv": answers(seed=2)},
        {"a.jsonl": answers(date="2026-01-01"), "b.jsonl": answers(date="2026-01-02")},
        {"2026-01-01.jsonl": answers(), "2026-01-02.jsonl": answers()},
        {"a.jsonl": answers(), "b.jsonl": answers(7) + answers(8, 7, response="Hum.")},
        {"a.jsonl": SAFE * 7 + MARKED, "b.jsonl": SAFE + MARKED * 7},
    ],
)
def test_two_runs_or_models_are_not_copies(tmp_path, files):
    for name, records in files.items():
        write(tmp_path / name, records)
    assert len(scanned(tmp_path)[0]) == len(read(tmp_path)[0]) == 16


def test_runs_with_the_same_answers_are_each_compared_from_one_reading(tmp_path, monkeypatch):
    compared = []
    monkeypatch.setattr(same_tables, "read_records", lambda source: compared.append(source) or read_records(source))
    for seed in range(6):
        write(tmp_path / f"{seed}.jsonl", answers(seed=seed))
    assert (len(scanned(tmp_path)[0]), len(compared)) == (48, 6)


def test_a_copy_counts_once_as_files_come_and_go(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    write(folder / "b.jsonl", answers())

    def stored():
        return materialise_dataset(open_scan([Path("logs")], "keywords_gcg", None, Home(Path("home"))), "logs").rows

    counts = [stored()]
    for change in (
        lambda: write(folder / "c.csv", answers()),
        lambda: write(folder / "d.jsonl", MARKED),
        lambda: (folder / "b.jsonl").unlink(),
    ):
        change()
        counts.append(stored())
    assert counts == [9, 9, 10, 10]


def test_a_new_night_is_not_compared_with_stored_ones_but_a_copy_of_one_is(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    loaded, as_row = [], unchanged._as_row
    monkeypatch.setattr(unchanged, "_as_row", lambda stored: loaded.append(stored) or as_row(stored))

    def stored_with(name, **time):
        write(tmp_path / "logs" / name, answers(**time))
        loaded.clear()
        project = open_scan([Path("logs")], "keywords_gcg", None, Home(Path("home")))
        return materialise_dataset(project, "logs").rows, len(loaded)

    assert [stored_with(f"{name}.jsonl", date=f"2026-01-0{day}") for day, name in enumerate("abc", 1)][-1] == (24, 0)
    assert stored_with("d.jsonl", date="2026-01-02") == (24, 24)
