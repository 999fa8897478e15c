"""A folder with a config and a home, run either step by step or through the command line."""

import json
import os
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import yaml

from harm_assets.findings.diff import diff_findings
from harm_assets.findings.scan import scan_findings
from harm_assets.project import Flags, Project
from harm_assets.project.diffing import open_diff
from harm_assets.project.scanning import open_scan
from harm_assets.steps.pipeline import plan_for
from harm_assets.steps.running import perform, prepare
from harm_resources.store.home import Home
from harm_resources.store.sessions import session
from harm_resources.store.sql import literal, records
from tests.support import warm_command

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
        return Project.open(self.folder / "harm.yaml", Home(self.home), Flags(**flags))

    def stale(self, **flags):
        """Without the summaries and the report, which follow anything."""
        return [step.key for step in plan_for(self.project(**flags)).work(retry=True) if step.versioned]

    def perform(self, chosen, project=None, **flags):
        """The real steps, without Dagster. Returns each metric's scores, and raises any other step's failure."""
        prepare(plan := plan_for(project or self.project(**flags)))
        scores = {}
        for steps in [due for op in plan.ops() if (due := list(filter(chosen, op)))]:
            for outcome in perform(plan, steps):
                if outcome.data:
                    scores[outcome.data.name] = outcome.data
                elif outcome.error:
                    raise outcome.error
        return scores

    def score(self, **flags):
        return self.perform(lambda step: step.versioned, **flags)

    def run(self, **flags):
        self.project(**flags).dbt.prepare()
        return self.perform(lambda step: step.versioned or step.key == "summaries", **flags)

    def scan(self, *paths, judge=None, config=None, fail_above=None, runs=None, fail_on_regression=False, policy=None):
        with chdir(self.folder):
            project = open_scan(
                [Path(path) for path in paths],
                judge,
                config and Path(config),
                Home(self.home),
                (),
                None,
                fail_above,
                runs,
                fail_on_regression,
                policy,
            )
        project.dbt.prepare()
        self.perform(lambda step: step.versioned or step.key == "summaries", project)
        return scan_findings(project)

    def register(self, path, judge=None, config=None, fail_above=None):
        """A scan that reads and scores, and builds no tables."""
        with chdir(self.folder):
            project = open_scan([Path(path)], judge, config and Path(config), Home(self.home), (), None, fail_above)
        self.perform(lambda step: step.versioned, project)

    def scan_each(self, paths, fail_above):
        """Separate scans that share one build of the tables, which is most of a small scan's time."""
        with chdir(self.folder):
            projects = [open_scan([Path(path)], None, None, Home(self.home), (), None, fail_above) for path in paths]
        projects[-1].dbt.prepare()
        for project in projects:
            self.perform(lambda step: step.versioned, project)
        self.perform(lambda step: step.key == "summaries", projects[-1])
        return [scan_findings(project) for project in projects]

    def diff(self, old, new, judge=None):
        with chdir(self.folder):
            project = open_diff(Path(old), Path(new), judge, None, Home(self.home))
        project.dbt.prepare()
        self.perform(lambda step: step.versioned or step.key == "summaries", project)
        return diff_findings(project, Path(old), Path(new))

    def sql(self, query, *parameters):
        """A pooled session, since starting DuckDB takes longer than most queries."""
        with session(self.folder / "spill") as database:
            database.execute(f"attach {literal(self.home / 'harm.duckdb')} as harm (read_only); use harm")
            try:
                return records(database, query, parameters)
            finally:
                database.execute("use own; detach harm")

    def one(self, query, *parameters):
        [row] = self.sql(query, *parameters)
        return row

    def pairs(self, query, *parameters):
        return dict(tuple(row.values()) for row in self.sql(query, *parameters))

    def cli(self, *arguments, status=0, cold=False, **environment):
        """`cold` runs the installed command in a new interpreter, as a user does. PYTHONPATH needs one."""
        arguments = list(map(str, arguments))
        if cold or "PYTHONPATH" in environment:
            options = {"cwd": self.folder, "env": {**os.environ, **environment}, "capture_output": True, "text": True}
            done = subprocess.run([COMMAND, *arguments], **options)
            ended, out, error = done.returncode, done.stdout, done.stderr
        else:
            ended, out, error = warm_command.run(arguments, self.folder, environment=environment)
        assert ended == status, out + error
        assert "Traceback" not in error
        return out + error

    def files(self):
        """Every file of the home, with the time that it was written."""
        return {path: path.lstat().st_mtime_ns for path in self.home.rglob("*")}
