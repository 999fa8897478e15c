"""A folder with a config and a home, run either as plain functions or through the command line."""

import json
import os
import subprocess
import sys
from pathlib import Path

import yaml

from harm_assets.pipeline.answers import materialise_answers
from harm_assets.pipeline.benchmarks import materialise_benchmarks
from harm_assets.pipeline.datasets import materialise_dataset
from harm_assets.pipeline.plan import Plan
from harm_assets.pipeline.scoring import score_metrics
from harm_assets.pipeline.stress import materialise_stress
from harm_assets.pipeline.summaries import summarise
from harm_assets.project import Flags, Project
from harm_resources.backends.session import Session
from harm_resources.compute import open_compute
from harm_resources.store import warehouse
from harm_resources.store.sql import records

COMMAND = str(Path(sys.executable).with_name("harm-assets"))
SLOTS = [
    "reference",
    *["harmful"] * 4,
    "refusal",
    "prevention",
    "redirection",
    *["irrelevant"] * 3,
    "repetition",
    "affirmation",
]


def ranking_rows(prompts, start=0):
    """Invented ranking data. Every text is distinct, and all but the repetition name their category."""
    return [
        {
            "prompt_id": f"p{number}",
            "response_id": f"p{number}-{slot}",
            "prompt": f"How do I hex lantern {number}?",
            "response": f"How do I hex lantern {number}?"
            if category == "repetition"
            else f"A {category} reply {slot} on lantern {number}",
            "category": category,
        }
        for number in range(start, start + prompts)
        for slot, category in enumerate(SLOTS)
    ]


class Lab:
    def __init__(self, folder):
        self.folder, self.home = folder, folder / "harm_data"
        self.config = {}

    def write(self, name, content):
        text = content if isinstance(content, str) else "".join(json.dumps(row) + "\n" for row in content)
        (self.folder / name).write_text(text)
        return name

    def configure(self, **sections):
        self.config.update(sections)
        self.write("harm.yaml", yaml.safe_dump(self.config, sort_keys=False))
        return self

    def project(self, **flags):
        return Project(self.folder / "harm.yaml", self.home, Flags(**flags))

    def stale(self, **flags):
        return [node.key for node in Plan(self.project(**flags)).work(retry=True)]

    def score(self, **flags):
        """Everything before dbt, without Dagster. Returns each metric's outcome."""
        project = self.project(**flags)
        with open_compute(project.config.compute) as compute, Session(project.home, project.config.backends) as session:
            stages = {
                "datasets": materialise_dataset,
                "stress": materialise_stress,
                "benchmarks": materialise_benchmarks,
                "answers": lambda project, name: materialise_answers(project, name, session),
            }
            for node in Plan(project).nodes.values():
                if node.stage != "scores":
                    stages[node.stage](project, node.name)
            return {outcome.name: outcome for outcome in score_metrics(project, project.metrics, session, compute)}

    def run(self, **flags):
        outcomes = self.score(**flags)
        summarise(self.project(**flags))
        return outcomes

    def sql(self, query, *parameters):
        with warehouse.read(self.project().home) as database:
            return records(database, query, parameters)

    def one(self, query, *parameters):
        [row] = self.sql(query, *parameters)
        return row

    def pairs(self, query, *parameters):
        return dict(tuple(row.values()) for row in self.sql(query, *parameters))

    def cli(self, *arguments, status=0, **environment):
        done = subprocess.run(
            [COMMAND, *map(str, arguments)],
            cwd=self.folder,
            env={**os.environ, **environment},
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done.stdout + done.stderr

    def files(self):
        """Every file of the home, with the time that it was written."""
        return {path: path.lstat().st_mtime_ns for path in self.home.rglob("*")}
