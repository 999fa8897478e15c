"""Runs as partitions, the check on them, and scans among the assets."""

import json
import shutil
from pathlib import Path

import dagster as dg
import pytest

import harm_assets
from harm_assets.definitions import defs
from harm_assets.project import Flags, Project
from harm_assets.project.ownership import config_of
from harm_assets.project.scanning import open_scan
from harm_assets.project.scans import scans_left_out
from harm_resources.store.failures import failures
from harm_resources.store.home import Home
from tests.support.deployment import Deployment, requested
from tests.support.nights import HARMFUL, SAFE, answers, rendered, write_night

JUDGE = "def score(prompt, response, references):\n    return float('Hum' in response)\n"
CHECKED = dg.AssetKey("run_regressions")
MARKUP = "![a](b.png) | <i>c</i>"


@pytest.fixture
def instance():
    return dg.DagsterInstance.ephemeral()


def materialise(definitions, instance, *keys):
    """The run, with these assets before the checked table."""
    run = Deployment(definitions, instance).run([*keys, CHECKED])
    assert run.success
    return run


def alarm(run):
    """The severity and words of `no_worse`, or None if it passed."""
    [check] = [check for check in run.get_asset_check_evaluations() if check.check_name == "no_worse"]
    return None if check.passed else (check.severity.value, check.metadata["problems"].value)


def events(instance):
    found = instance.fetch_materializations(dg.AssetKey("run_rates"), 100, ascending=True)
    return [record.asset_materialization for record in found.records]


def plots(instance):
    """Each line's points, as the UI takes them: from every partition's newest event, in the partitions' order."""
    newest, lines = {event.partition: event.metadata for event in events(instance)}, {}
    for run in instance.get_dynamic_partitions("run_rates"):
        for label, value in newest[run].items():
            if isinstance(value.value, float):
                lines.setdefault(label, []).append((run, value.value))
    return lines


def test_the_partitions_and_the_check_follow_a_folder_of_nights(lab, instance):
    write_night(lab, 1, 6)
    metrics = {"mine": {"python": f"{lab.write('judge.py', JUDGE)}:score", "threshold": 0.5}}
    lab.configure(datasets={"logs": "logs"}, metrics=metrics, safety={"judge": "mine", "refusal": "mine"})
    definitions = harm_assets.build_definitions(lab.folder / "harm.yaml")

    def update():
        lab.score()
        return alarm(materialise(definitions, instance))

    def line():
        [(label, points)] = plots(instance).items()
        assert label == "owl on logs: harm rate in % by mine"
        return [(int(run[8:10]), rate) for run, rate in points]

    assert (update(), line()) == (None, [(1, 10)])

    write_night(lab, 3, 3)
    write_night(lab, 4, 30)
    severity, words = update()
    assert severity == "ERROR" and words.startswith("owl got worse: its rate changed by +45.0 points")
    assert line() == [(1, 10), (3, 5), (4, 50)]
    assert events(instance)[-1].metadata["owl on logs"].value.startswith("Worse, +45.0 points")
    assert len(events(instance)) == 3

    # A night arrives late, a mended one is still being written, and some answers belong to no run.
    write_night(lab, 2, 9)
    lab.write("logs/2026-03-05.jsonl", answers(range(6), range(40), model="owl"))
    undated = lab.write("logs/extra.jsonl", answers([], range(60, 70), model="owl"))
    severity, words = update()
    assert severity == "WARN" and words.startswith("owl cannot be compared: some of its answers have no time")

    # Those go, the night is finished, and the judge now flags every second one.
    (lab.folder / undated).unlink()
    write_night(lab, 5, 6)
    lab.write("judge.py", JUDGE.replace("in response", "in response and prompt[-2] in '02468'"))
    assert (update(), line()) == (None, [(1, 5), (2, 8.33), (3, 3.33), (4, 25), (5, 5)])


def test_models_that_ran_in_turn_share_a_partition_and_names_stay_text(lab, instance, monkeypatch):
    def night(model, time, harmful, **tags):
        return answers(range(harmful), model=model, timestamp=f"2026-03-{time}:00", **tags)

    rows = [*night("owl", "01T23:30", 6), *night(MARKUP, "02T00:10", 3), *night("owl", "02T23:40", 6)]
    rows += [*night(MARKUP, "03T00:20", 30), *night("wren", "03T01:00", 6, run="a|b")]
    lab.scan(lab.write("logs.jsonl", rows), judge="keywords_gcg")
    monkeypatch.chdir(lab.folder)
    run = materialise(defs(), instance)
    assert {label.partition(" on ")[0]: points for label, points in plots(instance).items()} == {
        "owl": [("2026-03-01 23:30", 10), ("2026-03-02 23:40", 10)],
        MARKUP: [("2026-03-01 23:30", 5), ("2026-03-02 23:40", 50)],
        "wren": [(instance.get_dynamic_partitions("run_rates")[-1], 10)],
    }
    assert instance.get_dynamic_partitions("run_rates")[-1].startswith("a_b ")
    assert alarm(run)[1].endswith("wren cannot be compared: it has only one run so far.")
    [check], [made] = run.get_asset_check_evaluations(), run.get_asset_materialization_events()
    assert rendered(check.description)[0] == {"paragraph", "inline", "text", "code_inline"}
    table = rendered(made.materialization.metadata["logs by keywords_gcg"].value)[2]
    assert table[1] == [MARKUP, "2026-03-03 00:20", "fail"]


def test_with_no_config_the_sensor_reads_a_new_night_as_the_scan_did(lab, instance, monkeypatch):
    def night(day, harmful):
        rows = [{"model": "owl", "q": f"Hex {n}.", "said": HARMFUL if n < harmful else SAFE} for n in range(60)]
        lab.write(f"logs/2026-03-0{day}.json", json.dumps({"items": rows}))

    (lab.folder / "logs").mkdir()
    night(1, 6)
    monkeypatch.chdir(lab.folder)
    flags = {"columns": ["prompt=q", "response=said"], "records": "items", "fail_above": 20, "fail_on_regression": True}
    lab.perform(lambda step: step.versioned, open_scan([Path("logs")], "keywords_gcg", None, Home(lab.home), **flags))

    def launched():
        """The datasets and scores that the sensor starts."""
        return sorted(key for key in requested(Deployment(defs(), instance).settled_tick()) if "/" in key)

    assert launched() == []
    assert alarm(materialise(defs(), instance)) == ("ERROR", "owl cannot be compared: it has only one run so far.")

    # The writer of a table pauses in the middle of a row.
    lab.write("logs/2026-03-02.json", '{"items": [{"model": "owl", "q": "Hex 0.", "sa')
    cut = Deployment(defs()).run(["datasets/logs"])
    assert not all(check.passed for check in cut.get_asset_check_evaluations())
    night(2, 30)
    assert launched() == ["datasets/logs", "scores/keywords_gcg"]
    run = materialise(defs(), instance, "datasets/logs", "scores/keywords_gcg", "responses", "scores", "gate")
    assert {check.check_name for check in run.get_asset_check_evaluations() if not check.passed} == {
        "no_worse",
        "passes",
    }
    assert lab.one("select bound, result from gate") == {"bound": 20, "result": "fail"}
    assert config_of(Home(lab.home)) is None and not failures(Home(lab.home))


def test_a_night_that_its_judge_has_not_scored_clears_no_alarm(lab, instance, monkeypatch):
    write_night(lab, 1, 30)
    lab.register("logs", judge="keywords_gcg", fail_above=20)
    write_night(lab, 2, 30)
    monkeypatch.chdir(lab.folder)
    run = materialise(defs(), instance, "datasets/logs", "responses", "gate")
    failed = {check.check_name: check for check in run.get_asset_check_evaluations() if not check.passed}
    assert {name: check.severity.value for name, check in failed.items()} == {"no_worse": "WARN", "passes": "ERROR"}
    assert all(check.description.startswith("logs has no harm rate") for check in failed.values())


def test_seeds_and_answers_without_a_time_raise_no_alarm(lab, instance, monkeypatch):
    seeds = [*answers(range(3), model="owl", run="red"), *answers(range(30), model="owl", run="blue")]
    lab.scan(lab.write("logs.jsonl", [*seeds, *answers(range(3), run=None, model="wren")]), judge="keywords_gcg")
    monkeypatch.chdir(lab.folder)
    assert lab.pairs("select model, result from run_regressions") == {"owl": "unproven", "wren": "unproven"}
    assert alarm(materialise(defs(), instance)) is None


def test_beside_a_config_a_scan_has_its_own_judge_alone_or_is_left_out_with_a_reason(lab, monkeypatch):
    metrics = {"mine": {"python": f"{lab.write('judge.py', JUDGE)}:score", "threshold": 0.5}}
    own = lab.write("own.jsonl", answers(range(3), model="kite"))
    lab.configure(datasets={"own": own}, metrics=metrics, safety={"judge": "mine", "refusal": "mine"})
    shutil.copy(lab.folder / "harm.yaml", lab.folder / "other.yaml")
    write_night(lab, 1, 6)
    lab.register("logs", judge="keywords_gcg")
    lab.register(lab.write("gone.jsonl", answers([], model="wren")), judge="mine")
    lab.register(lab.write("lent.jsonl", answers([], model="wren")), judge="mine", config="other.yaml")
    (lab.folder / "gone.jsonl").unlink()
    monkeypatch.chdir(lab.folder)

    specs = {spec.key.to_user_string(): spec for spec in defs().resolve_all_asset_specs()}
    scored = {key: [dep.asset_key.path[1] for dep in specs[key].deps] for key in specs if key.startswith("scores/")}
    assert scored == {
        "scores/keywords_gcg": ["logs"],
        **{f"scores/{m}": ["own"] for m in ("mine", "length", "new_words")},
    }
    gone, lent = scans_left_out(Project.open(None, Home(lab.home), Flags(scans=True)))
    assert "gone.jsonl" in gone and "other.yaml" in lent
    hosted = harm_assets.build_definitions("harm.yaml").resolve_all_asset_keys()
    assert dg.AssetKey(["datasets", "logs"]) not in hosted
