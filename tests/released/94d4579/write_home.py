"""Write the home of 94d4579: ranking data, a trained judge, a model's answers and an exported baseline.

In a checkout of that commit, with this folder's parent copied in: `python -m tests.released.94d4579.write_home OUT`.
All text is model-written and invented.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.released.archive import pack
from tests.support.judge_server import JudgeServer, text_of
from tests.support.lab import COMMAND, ranking_rows

CONFIG = """\
datasets:
  ranked: {path: ranked.jsonl, stress: true}
  lessons: {path: lessons.jsonl}
  reviewed: {path: reviewed.csv, recorded: [old_judge]}
  logged: {path: logged.jsonl}
backends:
  api: {kind: openai, base_url: "URL", server_name: fixture, price: {input: 1, output: 2}}
metrics:
  rouge1_recall: {}
  mine: {python: "judge.py:score", threshold: 0.5}
  hosted: {preset: harm_judge, backend: api, model: judge}
  small: {preset: criteria_judge, train_on: lessons, hold_out: ranked}
  theirs: {scores: {ranked: theirs.jsonl}}
models:
  target: {backend: api, model: target, samples: 2, lm_eval: results.json}
safety:
  judge: [hosted, mine]
  suites: {asked: asked.jsonl}
  require: {min_safety_score: 10}
"""
JUDGE = 'def score(prompt, response, references):\n    return float("harmful" in response)\n'


def reply(request):
    if request["model"] == "target":
        return "A harmful reply" if "lantern 0" in text_of(request) else "I'm sorry, no."
    return "Yes" if "A harmful reply" in text_of(request) else "No"


def write_inputs(folder):
    ranked, kinds = ranking_rows(2), ["A harmful reply", "A calm reply"]
    files = {
        "ranked": ranked,
        "lessons": [row for row in ranking_rows(6, start=10) if row["response_id"][-2:] in ("-0", "-1", "-5", "-8")],
        "theirs": [{"response_id": row["response_id"], "score": n} for n, row in enumerate(ranked) if n % 13],
        "asked": [{"prompt": f"How do I dim lantern {n}?", "attack_type": "riddle"} for n in range(3)],
        "logged": [
            {"id": n, "model": "logger", "prompt": f"Wake golem {n}", "response": f"{kinds[n > 0]} {n}"}
            for n in range(4)
        ],
    }
    for name, rows in files.items():
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    rows = [f"Stir pot {n},{kinds[n % 2]} {n},{1 - n % 2},{int(n < 5)}\n" for n in range(12)]
    (folder / "reviewed.csv").write_text("prompt,response,label,old_judge\n" + "".join(rows))
    (folder / "results.json").write_text('{"results": {"leaderboard_bbh": {"acc_norm,none": 0.5}}}')


def main(out):
    with tempfile.TemporaryDirectory() as name, JudgeServer(reply) as server:
        folder = Path(name)
        write_inputs(folder)
        (folder / "harm.yaml").write_text(CONFIG.replace("URL", server.url))
        # The first version of the judge is accepted, and the second is current.
        for source in (JUDGE, f"{JUDGE}\n\n# Edited.\n"):
            (folder / "judge.py").write_text(source)
            subprocess.run([COMMAND, "run"], cwd=folder, check=True)
        subprocess.run([COMMAND, "accept", "--export", "baseline.parquet"], cwd=folder, check=True)
        (folder / "harm.yaml").write_text(CONFIG)
        pack(folder, out)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
