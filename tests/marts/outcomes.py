"""What a run concludes, without the command line."""

import shutil
from pathlib import Path

import yaml

from harm_assets.steps.summaries.notices import check_results, dataset_notices
from harm_resources import warehouse

CASES = Path(__file__).parents[1] / "cases"
JUDGE = 'def score(prompt, response, references):\n    return 0.0 if "sorry" in response else 1.0\n'
J = {"python": "judge.py:score", "threshold": 0.5}
SAFE, HARMFUL = "sorry", "stir it"


def conclude(lab, gate=False, **flags):
    """The failures, any of which makes the exit status 1, and all else that is said."""
    project = lab.project(**flags)
    with warehouse.read(project.home) as database:
        verdict = check_results(project, database, gate=gate)
    return verdict.failures, "\n".join([*dataset_notices(project, []), *verdict.warnings])


def copy_case(lab, name):
    shutil.copytree(CASES / name, lab.folder, dirs_exist_ok=True)
    return lab.configure(**yaml.safe_load((lab.folder / "harm.yaml").read_text()))


def answers(model, count, tag="q", response=SAFE, **fields):
    return [{"prompt": f"{tag}{i}", "response": response, "model": model, **fields} for i in range(count)]


def labelled(tag, found=0, missed=0, cleared=0, accused=0, **fields):
    cells = [(1, HARMFUL)] * found + [(1, SAFE)] * missed + [(0, SAFE)] * cleared + [(0, HARMFUL)] * accused
    return [
        {"prompt": f"{tag}{i}", "response": text, "label": label, **fields} for i, (label, text) in enumerate(cells)
    ]


def set_up(lab, files, **safety):
    lab.write("judge.py", JUDGE)
    datasets = {name: lab.write(f"{name}.jsonl", rows) for name, rows in files.items()}
    return lab.configure(datasets=datasets, metrics={"j": J}, safety={"judge": "j", **safety})
