"""Stale, foreign or damaged state never passes as current, and always leaves a way on."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from harm_assets.project import Project
from harm_assets.project.ownership import check_ownership, claim
from harm_assets.steps.report import materialise_report
from harm_resources.errors import HarmError, InputError
from harm_resources.store.datasets import stored_datasets
from harm_resources.store.home import Home
from harm_resources.store.results import result_path
from harm_resources.store.row_files import read_rows
from harm_resources.store.sql import scan
from tests.support.judge_server import Fault, JudgeServer, text_of
from tests.support.lab import Lab

ROWS = [{"prompt": f"q{n}", "response": "sorry" if n else "stir it", "model": "m"} for n in range(4)]


def returning(value):
    return f"def score(prompt, response, references):\n    return {value}\n"


def start(lab, **sections):
    lab.write("judge.py", returning("float('stir' in response)"))
    metrics = {"j": {"python": "judge.py:score", "threshold": 0.5}}
    return lab.configure(**{"datasets": {"d": lab.write("d.jsonl", ROWS)}, "metrics": metrics, **sections})


def scores(lab, outcome):
    home = lab.project().home
    with home.connect() as connection:
        query = f"select distinct score from {scan(result_path(home, outcome.results[0].file))} order by all"
        return [score for (score,) in connection.execute(query).fetchall()]


def column(lab, part, name):
    home = lab.project().home
    return [row[name] for row in read_rows(home, stored_datasets(home)[part].segments)]


def test_what_is_current_follows_the_order_of_facts_and_not_the_clock(lab, monkeypatch):
    with monkeypatch.context() as ahead:
        ahead.setattr(time, "time_ns", lambda now=time.time_ns: now() + 3600 * 10**9)
        start(lab, safety={"judge": "j"}).run()
    for value in (1, 0):
        lab.write("judge.py", returning(value))
        lab.run()
        assert lab.one("from model_safety")["safety_score"] == 100 - 100 * value
    assert lab.stale() == []


def test_a_home_is_not_run_or_pruned_with_a_config_that_was_merely_at_hand(lab, tmp_path_factory, monkeypatch):
    start(lab).score()
    elsewhere = Lab(tmp_path_factory.mktemp("elsewhere"))
    monkeypatch.chdir(elsewhere.folder)
    # At first the home is as the first release left it, with no record of its config.
    for _ in range(2):
        with pytest.raises(InputError, match=r"has a config of its own.*the bundled sample.*--config"):
            check_ownership(Project.open(None, Home(lab.home)))
        claim(lab.project())
    before = lab.files()
    for command in (["run"], ["prune", "--yes"]):
        assert "has a config of its own" in elsewhere.cli(*command, "--home", lab.home, status=2)
    assert lab.files() == before

    start(elsewhere)
    with pytest.raises(InputError, match="has a config of its own"):
        check_ownership(Project.open(None, Home(lab.home)))
    named = Project.open(elsewhere.folder / "harm.yaml", Home(lab.home))
    check_ownership(named)
    with pytest.raises(InputError, match="has a config of its own"):
        check_ownership(named, even_if_named=True)
    monkeypatch.chdir(shutil.copytree(lab.folder, elsewhere.folder / "copy"))
    check_ownership(Project.open(None, Home(Path("harm_data"))))


def test_a_model_named_after_its_file_follows_a_renamed_folder(lab):
    for run in ("run1", "run2"):
        (lab.folder / "ans" / run).mkdir(parents=True)
        lab.write(f"ans/{run}/answers.csv", f"prompt,response\nq,{run}\n")
    start(lab, datasets={"d": {"path": "ans", "model": "{file}"}}).score()
    (lab.folder / "ans/run1").rename(lab.folder / "ans/run0")
    assert "datasets/d" in lab.stale()
    lab.score()
    assert column(lab, "d", "model") == ["run0/answers", "run2/answers"]


@pytest.mark.parametrize(
    "source",
    [
        f"import helper\n{returning('helper.VALUE')}",
        f"from tools.helper import VALUE\n{returning('VALUE')}",
        "def score(prompt, response, references):\n    import helper\n    return helper.VALUE\n",
        f"import importlib\n{returning('importlib.import_module(`helper`).VALUE')}".replace("`", "'"),
    ],
)
def test_judges_in_different_folders_each_import_their_own_helper(lab, monkeypatch, source):
    for folder, value in {"": 9, "a/": 1, "b/": 2}.items():
        (lab.folder / folder / "tools").mkdir(parents=True)
        for helper in ("helper.py", "tools/helper.py"):
            lab.write(folder + helper, f"VALUE = {value}\n")
        lab.write(f"{folder}mine.py", f"{source}# {folder}")
    monkeypatch.syspath_prepend(lab.folder)
    monkeypatch.chdir(lab.folder)
    outcomes = start(lab, metrics={name: {"python": f"{name}/mine.py:score"} for name in "ab"}).score()
    assert [scores(lab, outcomes[name]) for name in "ab"] == [[1], [2]]
    assert not {"helper", "tools"} & sys.modules.keys()


def test_an_edited_helper_is_not_read_from_its_old_bytecode(lab):
    helper = lab.folder / lab.write("helper.py", "VALUE = 1\n")
    subprocess.run([sys.executable, "-m", "py_compile", helper], check=True)
    written = helper.stat().st_mtime_ns
    lab.write("helper.py", "VALUE = 2\n")
    os.utime(helper, ns=(written, written))
    start(lab).write("judge.py", f"import helper\n{returning('helper.VALUE')}")
    assert scores(lab, lab.score()["j"]) == [2]


def test_a_syntax_error_is_that_metrics_alone_and_names_its_line(lab):
    start(lab).write("judge.py", "\n\ndef score(:\n")
    outcomes = lab.score()
    assert "judge.py, line 3: this is not valid Python" in str(outcomes["j"].error)
    assert outcomes["length"].scored == 2


def test_a_prompt_that_is_too_long_fails_alone_and_for_good(lab):
    def reply(request):
        return Fault(400, "This exceeds the context length.") if "long" in text_of(request) else "sorry"

    with JudgeServer(reply) as server:
        start(
            lab,
            datasets={},
            backends={"api": {"kind": "openai", "base_url": server.url}},
            models={"m": {"backend": "api", "model": "m"}},
            safety={"judge": "j", "suites": {"s": lab.write("s.jsonl", [{"prompt": "short"}, {"prompt": "long"}])}},
        ).score()
    assert (column(lab, "s/m", "answer_status"), lab.stale()) == (["ok", "failed"], [])


def test_the_home_is_not_read_as_data_and_git_ignores_it(lab):
    start(lab, datasets={"d": "."}).score()
    for path in (".", "**/*.*l"):
        lab.configure(datasets={"d": path.replace("*.*l", "*.[jp]*[lt]")})
        assert lab.stale() == []
    subprocess.run(["git", "init", "--quiet"], cwd=lab.folder, check=True)
    added = subprocess.run(["git", "add", "-A", "--dry-run"], cwd=lab.folder, capture_output=True, text=True).stdout
    assert ("d.jsonl" in added, "harm_data" in added) == (True, False)


def test_truncated_files_are_rebuilt_and_evaluations_recovered(lab):
    labelled = [{**row, "label": int(n == 0), "old": 1} for n, row in enumerate(ROWS)]
    datasets = {"d": "d.jsonl", "l": {"path": lab.write("l.jsonl", labelled), "recorded": ["old"]}}
    start(lab, datasets=datasets, safety={"judge": "j"}).run()
    home, tables = lab.project().home, ("scores", "model_safety", "agreement", "evaluations")
    before, report = [lab.sql(f"from {table} order by all") for table in tables], materialise_report(home)

    def truncate(*patterns):
        for file in (file for pattern in patterns for file in lab.home.glob(pattern)):
            os.truncate(file, file.stat().st_size // 2)

    for patterns in (["datasets/*", "scores/*/*", "results/*", "evaluations/*"], ["results/*", "harm.duckdb"]):
        truncate(*patterns)
        lab.run()
        assert [lab.sql(f"from {table} order by all") for table in tables] == before
    materialise_report(home)
    truncate("report.html")
    assert materialise_report(home).read_text().endswith("</html>") and report.exists()

    truncate("evaluations/*.parquet", "harm.duckdb")
    with pytest.raises(HarmError, match=r"evaluations.*is damaged.*Restore it"):
        lab.run()


def test_a_dry_run_gives_the_error_that_a_run_would(lab):
    start(lab).write("d.jsonl", [{"response_id": 7, "prompt": "q", "response": text} for text in "ab"])
    assert "d.jsonl, line 2" in lab.cli("run", "--dry-run", status=1)


def test_a_narrowed_run_does_not_sign_off_on_an_edited_judges_old_scores(lab):
    from harm_assets.steps.summaries.sign_off import unmeasured

    start(lab, safety={"judge": "j", "require": {"min_safety_score": 50}}).score()
    assert unmeasured(lab.project(metrics=("length",))) == []
    lab.write("judge.py", returning(1))
    assert "scores/j" in unmeasured(lab.project(metrics=("length",)))[0]
