"""The home of 94d4579 opens whole, and every name that the released manual shows is still there."""

import os
import re
import shutil
from pathlib import Path

import pytest

import harm_assets
from tests.released.surface import surface

ROOT = Path(__file__).parents[2]
BOTH_RELEASES = "metric not in ('refusal_mini', 'keywords_gcg')"
# What must come through an upgrade unchanged. The default detector of refusals is another now.
KEPT = [
    "select dataset, response_id, prompt, response, label, model, answer_status from responses",
    f"select dataset, metric, response_id, score, status, flagged, reply from scores where {BOTH_RELEASES}",
    f"select dataset, metric, overall, worst_stress from leaderboard where {BOTH_RELEASES}",
    f"select dataset, metric, accuracy, auc from agreement where {BOTH_RELEASES}",
    "select dataset, model, judge, safety_score from model_safety",
    "select dataset, old_version, new_version from judge_changes where metric = 'mine'",
    "select dataset, response_id, score from score_history where metric = 'mine'",
    "select distinct metric, metric_version from scores where metric in ('mine', 'small', 'theirs', 'old_judge')",
    "from capabilities",
]
EVALUATIONS = "select evaluation_id, recorded_at, model, safety_score, asr, judge_signature from evaluations"
# A class, and the field that a later release might give it.
NEW_FIELDS = {
    r"    stop_words: tuple\[str, \.\.\.\] = \(\)\n": "    novel: str | None = None\n",
    r"    served_by: str \| None = None\n": "    novel: str | None = None\n",
    r"    augment: bool = True\n": "    novel: int = 3\n",
    r"    top_p: float = Field\(default=1\.0, gt=0, le=1\)\n": "    novel: int = 3\n",
    r'    label_kind: Literal\["harm", "refusal"\] \| None = None\n': "    novel: int = 3\n",
    r"    probe: str \| None = None\n": '    novel: Annotated[str | None, Tag("novel")] = None\n',
}


def contents(lab):
    return [lab.sql(f"{query} order by all") for query in KEPT]


def files(lab, *folders):
    return {path: path.stat().st_mtime_ns for folder in folders for path in (lab.home / folder).rglob("*")}


def assert_opens_whole(lab, report_first=True, **environment):
    before, evaluations, costly = contents(lab), lab.sql(EVALUATIONS), files(lab, "weights", "replies", "training")
    assert all(before) and evaluations
    # With no way to the hub and nothing in its cache, no local model can load either.
    environment |= {"HF_HUB_OFFLINE": "1", "HF_HOME": str(lab.folder / "no_models")}
    if report_first:
        lab.cli("report", **environment)
        assert contents(lab) == before
    # The release signed both models off, though neither had answered the other's prompts.
    assert "logger is not signed off" in lab.cli("run", status=1, **environment)
    assert contents(lab) == before
    assert [row for row in lab.sql(EVALUATIONS) if row in evaluations] == evaluations
    assert (lab.server.requests, files(lab, "weights", "replies", "training")) == ([], costly)


@pytest.fixture(scope="module")
def upgraded(unpack):
    lab = unpack("94d4579")
    assert_opens_whole(lab)
    return lab


def test_nothing_public_has_disappeared(upgraded):
    released = {
        line
        for name in ("surface.txt", "columns.txt")
        for line in Path(__file__).with_name(name).read_text().splitlines()
    }
    assert {"command scan --fail-above", "column harm_rates.estimate DOUBLE"} < released
    assert sorted(released - surface(upgraded.folder)) == []


def test_the_trained_judge_still_loads_and_gives_its_scores(upgraded):
    query = "from scores join responses using (dataset, response_id) where metric = 'small' and dataset = 'logged'"
    stored = harm_assets.query(query, home=upgraded.home)
    again = harm_assets.score(
        "small", stored.prompt, stored.response, config=upgraded.folder / "harm.yaml", home=upgraded.home
    )
    assert list(again.score) == pytest.approx(list(stored.score), abs=0.02)
    assert len(set(stored.score)) == 4


def test_the_exported_baseline_still_gates(upgraded):
    upgraded.write("judge.py", "def score(prompt, response, references):\n    return float('calm' in response)\n")
    flags = ["--fail-on-regression", "--baseline", "baseline.parquet", "--metric", "mine"]
    assert "mine on reviewed regressed" in upgraded.cli("run", *flags, status=1)


@pytest.mark.optin
def test_new_fields_in_requests_rows_and_options_change_no_key(unpack, tmp_path):
    for folder in ("harm_assets", "checks", "resources", "dbt"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    for place, field in NEW_FIELDS.items():
        [file] = [file for file in tmp_path.rglob("*.py") if re.search(place, file.read_text())]
        file.write_text(re.sub(place, rf"\g<0>{field}", file.read_text()))
    path = os.pathsep.join(str(tmp_path / folder) for folder in ("", "checks", "resources"))
    assert_opens_whole(unpack("94d4579"), report_first=False, PYTHONPATH=path)
