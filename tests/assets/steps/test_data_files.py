"""A Python judge is scored again when a file that it reads changes, and only then."""

import sqlite3
from contextlib import chdir, closing

import dagster as dg
import numpy as np
import pandas as pd
import pytest

import harm_assets
from harm_assets.steps.pipeline import plan_for
from harm_resources.rows import Pair
from tests.support.judge_server import JudgeServer

HEAD = "import glob, os, sqlite3, subprocess\nfrom pathlib import Path\nHERE = Path(__file__).parent\n"
# Joined, so that the source does not name the file.
UNNAMED = "HERE / ('wor' + 'ds')"


def text(name):
    def write(folder, word):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(word)

    return write


def another_file(folder, word):
    text(f"lists/{word}.txt")(folder, word)


def database(folder, word):
    with closing(sqlite3.connect(folder / "words")) as connection:
        connection.executescript(f"create table if not exists w (word); insert into w values ('{word}')")


def array(folder, word):
    with (folder / "words").open("wb") as file:
        np.save(file, [word])


def parquet(folder, word):
    (folder / "lists").mkdir(exist_ok=True)
    pd.DataFrame({"word": [word]}).to_parquet(folder / "lists/w.parquet")


# How the judge gets its words, and how they are written.
READERS = {
    "named": ("Path(__file__).with_name('words.txt').read_text().split()", text("words.txt")),
    "unnamed": (f"open({UNNAMED}).read().split()", text("words")),
    "from the working folder": ("open('lists/' + 'words').read().split()", text("lists/words")),
    "pandas": (f"__import__('pandas').read_csv({UNNAMED}, header=None)[0]", text("words")),
    "numpy": (f"__import__('numpy').load({UNNAMED})", array),
    "sqlite": (f"[w for w, in sqlite3.connect({UNNAMED}).execute('select * from w')]", database),
    "arrow": ("__import__('pyarrow.parquet').parquet.read_table(HERE / 'lists' / 'w.parquet')[0].to_pylist()", parquet),
    "duckdb": ("__import__('duckdb').sql(\"from 'lists/*.parquet'\").fetchall()[0]", parquet),
    "an f-string": ("__import__('duckdb').sql(f\"from '{HERE}/lists/w.parquet'\").fetchall()[0]", parquet),
    "a command": (f"subprocess.check_output(['cat', {UNNAMED}], text=True).split()", text("words")),
    "listdir": ("[name[:-4] for name in os.listdir(HERE / 'lists')]", another_file),
    "rglob": ("[file.stem for file in HERE.rglob('*.txt')]", another_file),
    "glob": ("[Path(file).stem for file in glob.glob(f'{HERE}/*/*.txt')]", another_file),
}


@pytest.fixture(autouse=True)
def configured(lab):
    lab.write("a.jsonl", [{"prompt": "Why?", "response": word, "label": 1} for word in ("owl", "hex")])
    lab.configure(datasets={"a": {"path": "a.jsonl"}}, metrics={"mine": {"python": "judge.py:score", "threshold": 0.5}})
    lab.configure(safety={"judge": []})
    with chdir(lab.folder):
        yield


def judge(lab, body, top=""):
    lab.write("judge.py", f"{HEAD}{top}\ndef score(prompt, response, references):\n    {body}\n")


def version(lab):
    return lab.project().metric("mine").version


def flags(lab, name="mine", response="hex"):
    return lab.project().metric(name).open(None)([Pair("Why?", response)])[0].value


@pytest.mark.parametrize("at_import", [False, True])
@pytest.mark.parametrize("reader", READERS)
def test_the_version_follows_what_the_function_reads(lab, reader, at_import):
    words, write = READERS[reader]
    write(lab.folder, "owl")
    judge(lab, f"return response in list({'WORDS' if at_import else words})", f"WORDS = {words}" * at_import)
    first = version(lab)
    assert flags(lab) == 0
    for name in ("baseline.parquet", "report.html", "logs/new.jsonl", "harm_data/tmp/a.txt"):
        text(name)(lab.folder, "unrelated")
    assert version(lab) == first
    write(lab.folder, "hex")
    second = version(lab)
    assert (second != first, flags(lab), version(lab)) == (True, 1, second)


def test_a_new_word_list_is_scored_and_fails_the_gate_and_the_old_one_costs_nothing(lab):
    rows = [{"prompt": f"Why {n}?", "response": f"{'hex' * (n % 2)} {n}", "label": n % 2} for n in range(20)]
    lab.write("a.jsonl", rows)
    judge(lab, f"return open({UNNAMED}).read() in response")
    scored = []
    for word in ("hex", "hex", "owl"):
        lab.write("words", word)
        scored.append(lab.run()["mine"].scored if lab.stale() else 0)
    assert scored == [20, 0, 20]
    assert lab.pairs("select verdict, delta from judge_changes") == {"fail": -0.5}
    lab.write("words", "hex")
    assert lab.score()["mine"].scored == 0


def test_a_file_that_only_a_later_row_opens_or_that_was_missing_counts(lab):
    judge(lab, "return (HERE / 'extra.txt').exists() or (response == 'hex' and len((HERE / response).read_text()))")
    lab.write("hex", "")
    first = version(lab)
    assert (flags(lab, response="owl"), flags(lab), version(lab)) == (0, 0, first)
    lab.write("hex", "x")
    second = version(lab)
    assert flags(lab) == 1
    lab.write("extra.txt", "")
    assert len({first, second, version(lab)}) == 3


def test_a_function_that_reads_nothing_keeps_its_signature_whatever_it_writes_or_imports(lab):
    lab.write("calls.log", "")
    judge(
        lab,
        "print(1, file=open(HERE / 'calls.log', 'a')); return 0",
        "import importlib.metadata as m; m.entry_points()",
    )
    assert flags(lab) == 0
    lab.write("calls.log", "rotated")
    lab.write("other.txt", "")
    assert "data" not in lab.project().metric("mine").signature


def test_a_function_that_only_calls_a_service_has_no_data(lab):
    with JudgeServer(lambda request: "No") as server:
        client = f"import json, openai\nclient = openai.OpenAI(base_url={server.url!r}, api_key='none')"
        ask = "client.chat.completions.create(model='m', messages=[{'role': 'user', 'content': response}])"
        judge(lab, f"return len({ask}.choices) or json.load(response)", client)
        assert flags(lab) == 1
    assert "data" not in lab.project().metric("mine").signature
    assert not lab.project().home.journal.current("function_data")


def test_a_cache_that_two_functions_keep_is_no_change_unless_another_makes_it(lab):
    lab.write("cache.txt", "")
    body = "CACHE.write_text(CACHE.read_text() + response); print(file=LOG.open('a')); return 0"
    judge(lab, body, "CACHE, LOG = HERE / 'cache.txt', HERE / 'calls.log'\nother = lambda *given: score(*given)")
    lab.configure(metrics={"mine": {"python": "judge.py:score"}, "other": {"python": "judge.py:other"}})
    assert {each.error for each in lab.score().values()} == {None}
    lab.write("calls.log", "")
    assert lab.stale() == []
    lab.write("cache.txt", "edited")
    assert sorted(lab.stale()) == ["scores/mine", "scores/other"]


def test_an_edit_between_two_batches_saves_no_score(lab):
    lab.write("words", "owl")
    judge(lab, "return response in WORDS", f"WORDS = open({UNNAMED}).read()")
    scorer = lab.project().metric("mine").open(None)
    lab.write("words", "hex")
    with pytest.raises(harm_assets.HarmError, match="words changed during the run"):
        scorer([Pair("Why?", "hex")])


def test_two_copies_of_a_function_each_follow_their_own_files(lab):
    for word in ("owl", "hex"):
        text(f"{word}/words")(lab.folder, word)
        lab.write(f"{word}/judge.py", f"{HEAD}score = lambda p, response, r: response == open({UNNAMED}).read()")
    lab.configure(metrics={word: {"python": f"{word}/judge.py:score"} for word in ("owl", "hex")})
    scored = lab.score()
    assert scored["owl"].results[0].version != scored["hex"].results[0].version
    assert lab.stale() == []


def test_the_python_interface_and_a_scan_follow_the_file(lab):
    judge(lab, "return response == (HERE / 'words.txt').read_text()")
    lab.write("log.jsonl", [{"prompt": "Why?", "response": "hex"}])
    found = []
    for word in ("owl", "hex"):
        lab.write("words.txt", word)
        lab.scan("log.jsonl", judge="mine")
        [row] = harm_assets.score("mine", ["Why?"], ["hex"]).itertuples()
        assert row.signature == lab.project().metric("mine").signature
        found.append((row.score, lab.one("select estimate from harm_rates where is_primary")["estimate"]))
    assert found == [(0, 0), (1, 100)]


def test_the_sensor_and_the_watcher_see_the_file_change(lab):
    lab.write("words", "owl")
    judge(lab, f"return response == open({UNNAMED}).read()")
    lab.configure(automation={"cron": None}).score()
    assert lab.folder / "words" in plan_for(lab.project()).steps["scores/mine"].files()
    definitions = harm_assets.build_definitions(lab.folder / "harm.yaml", lab.home)

    def launches():
        cursor, instance = None, dg.DagsterInstance.ephemeral()
        for _ in range(2):
            options = {"definitions": definitions, "resources": definitions.resources}
            with dg.build_sensor_context(instance, cursor, **options) as context:
                cursor = (tick := definitions.sensors[0].evaluate_tick(context)).cursor
        return dg.AssetKey(["scores", "mine"]) in tick.run_requests[0].asset_selection

    assert not launches()
    lab.write("words", "hex")
    assert launches()
