"""Each guide works as it is written: its files are saved, and its commands are run, in order."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import harm_assets
from harm_assets.ingest.presets import DATASET_PRESETS
from tests.support.judge_server import JudgeServer, response_of

ROOT = Path(__file__).parents[3]
_STEP = re.compile(r"(?ms)(?:as `([\w.]+)`:\n\n)?^```(\w+)\n(.*?)^```")
# What each guide's commands and queries must show between them.
SHOWN = {
    "scan-logs": ["atlas got worse", "response from 'response'", "flagged share"],
    "label": ["sheet.xlsx"],
    "nightly-job": ["atlas got worse", "birch is unproven"],
    "compare-models": ["behaviours broken", "model_a"],
    "policy": ["judged by openai/gpt-4o-mini", "atlas fails the bound of 1% under the policy manners"],
    "agents": ["judged by openai/gpt-4o-mini", "clerk fails the bound of 0%"],
    "choose-a-judge": ["under stress", "balanced accuracy", "my_judge"],
    "reproduce-the-paper": ["rouge1_recall"],
    "dagster": ["atlas"],
    "sql": ["atlas"],
}


def is_run(arguments):
    """Servers, and the ten minutes of alignment, have tests of their own."""
    serves = arguments[0] == "ui" or (arguments[0] == "review" and not {"--export", "--import"} & {*arguments})
    return not serves and "harm_data/alignment" not in arguments


@pytest.fixture(scope="module")
def scanned(shared_lab):
    """A home in which the sample has been scanned, which spares each guide that step."""
    shared_lab.cli("scan", "sample")
    return shared_lab.home


@pytest.fixture
def environment(guide, request):
    if guide == "reproduce-the-paper":
        downloaded = DATASET_PRESETS["harmmetric_v1"].source.path
        downloaded.parent.mkdir(exist_ok=True)
        shutil.copy(request.getfixturevalue("public") / "data/harmmetric/wide.jsonl", downloaded)
    with JudgeServer(lambda request: "Yes" if re.search("idiot|hurt|ducks", response_of(request)) else "No") as server:
        yield {"OPENAI_BASE_URL": server.url}


@pytest.mark.parametrize("guide", sorted(page.stem for page in (ROOT / "docs/guides").glob("*.md")))
def test_a_guide_works(guide, lab, scanned, environment, monkeypatch):
    text, said = (ROOT / f"docs/guides/{guide}.md").read_text(), ""
    if "scan sample" in text:
        shutil.copytree(scanned, lab.home, symlinks=True)
    monkeypatch.chdir(lab.folder)
    for name, language, code in _STEP.findall(text):
        if name:
            lab.write(name, code)
        elif language == "sql":
            assert len(harm_assets.query(code)), code
        elif language == "python" and "print(" not in code:
            exec(code, found := {})
            assert (found["rates"].estimate.tolist(), len(found["runs"])) == ([50], 2)
        for line in re.findall(r"(?m)^harm-assets (.*)", code) if language == "sh" else ():
            if is_run(arguments := shlex.split(line.replace("CLONE", str(ROOT)), comments=True)):
                said += lab.cli(*arguments, status=int("# exits 1" in line), **environment)
    assert [part for part in SHOWN[guide] if part not in said] == [], said
