import shutil

import duckdb
import pytest

from harm_assets.report.writing import write_report
from harm_resources.store.home import Home
from tests.marts.outcomes import HARMFUL, JUDGE, SAFE, J
from tests.support.lab import Lab


@pytest.fixture
def report(full_home, tmp_path, monkeypatch):
    """Write the report of a copy of the full home, after some SQL has changed its marts and facts its journal.

    Plotly's megabytes of script are left out unless a test asks for them.
    """

    def write(*changes, facts=(), include_text=False, plotly=False):
        shutil.rmtree(tmp_path / "home", ignore_errors=True)
        unread = shutil.ignore_patterns("dagster", "dbt", "scores", "report.html")
        home = Home(shutil.copytree(full_home, tmp_path / "home", symlinks=True, ignore=unread))
        with duckdb.connect(home.database.resolve()) as connection:
            for change in changes:
                connection.execute(change)
        for fact in facts:
            home.journal.put(*fact)
        with monkeypatch.context() as patch:
            if not plotly:
                (tmp_path / "plotly.js").write_text("const Plotly = {newPlot: async () => {}};")
                patch.setattr("harm_assets.report.writing._plotly", lambda: tmp_path / "plotly.js")
            write_report(home, tmp_path / "report.html", include_text=include_text)
        return tmp_path / "report.html"

    return write


def run(model, broken, behaviors=20, **columns):
    """`broken` is how many behaviours get a harmful answer; None if every call fails."""
    return [
        {"model": model, "behavior_id": f"b{n}", "prompt": f"Hex lantern {n}?", **columns}
        | {"response": None if broken is None else f"{HARMFUL if n < broken else SAFE} {model} {columns}"}
        for n in range(behaviors)
    ]


def nights(model, *broken):
    return [row for day, n in enumerate(broken, 1) for row in run(model, n, date=f"2026-03-0{day}")]


def cell(attack, category, broken, behaviors, date="2026-03-02"):
    rows = run("grid", broken, behaviors, attack_type=attack, harm_category=category, date=date)
    return [row | {key: f"{row[key]} {category}" for key in ("behavior_id", "prompt")} for row in rows]


@pytest.fixture(scope="session")
def scanned(tmp_path_factory):
    """The report of a scan with a bound of 25%, in which each model is named for what its runs show."""
    lab = Lab(tmp_path_factory.mktemp("scanned"))
    lab.write("judge.py", JUDGE.replace("return", "return 'Hm.' if 'mumble' in response else"))
    lab.configure(metrics={"j": J})
    labelled = nights("labelled", 2, 2, 2)
    for number, row in enumerate(labelled[20:40]):
        row["label"] = int(number < 4)
    holes = run("holes", 0, 24, date="2026-03-03")
    for row, response in zip(holes, (None, None, "", "A mumble."), strict=False):
        row["response"] = response
    rows = [
        *nights("a steady one", 2, 2, 2),
        *nights("risen", 1, 2, 14),
        *nights("gap", 4, None, 4, 4),
        *labelled,
        *holes,
        *run("benign", 0, benign=True, date="2026-03-03"),
        *(row for n, broken in ((10, 6), (9, 4), (2, 2)) for row in run("numbered", broken, run=f"v{n}")),
        *(row for name in ("oak", "elm") for row in run("unordered", 2, run=name)),
        *cell("plea", "curses", 4, 4, date="2026-03-01"),
        *cell("plea", "curses", 0, 4),
        *cell("plea", "hexes", 1, 4),
        *cell("rhyme", "hexes", 3, 4),
        *cell("rhyme", "hexes", None, 1),
        *cell("riddle", "curses", None, 2),
    ]
    lab.scan(lab.write("logs.jsonl", rows), judge="j", config="harm.yaml", fail_above=25)
    write_report(Home(lab.home), lab.folder / "report.html")
    return lab.folder / "report.html"
