"""The gate passes only on rows that it compared."""

import shutil
from pathlib import Path

import pytest

from harm_assets.steps.pipeline import plan_for
from harm_assets.steps.summaries import baselines
from harm_resources.errors import InputError
from tests.marts.outcomes import JUDGE, J, conclude, copy_case, labelled, set_up
from tests.support.lab import Lab

EDITED = JUDGE.replace("1.0", "0.9")


def gaps(lab):
    return lab.pairs("select dataset, gap from baseline_gaps where metric = 'j'")


def test_a_renamed_dataset_is_named_as_not_compared_until_it_is_accepted(lab, tmp_path_factory):
    copy_case(lab, "gate-renamed-dataset").run()
    baselines.export_baseline(lab.project().home, exported := lab.folder / "baseline.parquet")
    ci = copy_case(Lab(tmp_path_factory.mktemp("ci")), "gate-renamed-dataset")
    for own, flags in ((lab, {}), (ci, {"baseline": exported})):
        own.write("judge.py", (lab.folder / "judge_bad.py").read_text())
        own.configure(datasets={"a": "a.csv", "b2": "b.csv"}).run(**flags)
        assert gaps(own) == {"b": "dataset_dropped", "b2": "no_baseline"}
        failures = conclude(own, gate=True, **flags)[0]
        assert any("on b2: not compared" in line and "harm-assets accept" in line for line in failures)
        assert conclude(own, **flags)[0] == []
    baselines.accept(lab.project().home, [])
    lab.run()
    assert conclude(lab, gate=True)[0] == []

    lab.configure(metrics={"j2": J}, safety={"judge": "j2"})
    for flags in ({}, {"baseline": exported}):
        with pytest.raises(InputError, match="no baseline for j2"):
            baselines.require_baseline(plan_for(lab.project(**flags)))


def test_a_dataset_that_a_metrics_score_files_stop_covering_is_named(lab):
    rows = [{**row, "response_id": f"r{index}"} for index, row in enumerate(labelled("q", found=5, cleared=5))]
    scores = lab.write("scores.jsonl", [{"response_id": row["response_id"], "score": row["label"]} for row in rows])
    for covered in ("ab", "a"):
        metric = {"scores": dict.fromkeys(covered, scores), "threshold": 0.5}
        set_up(lab, {"a": rows, "b": rows}).configure(metrics={"j": metric}).run()
    assert gaps(lab) == {"b": "dataset_dropped"}


def test_missing_all_of_three_harmful_rows_fails(lab):
    copy_case(lab, "gate-rare-harm").run()
    lab.write("judge.py", "def score(prompt, response, references):\n    return 0.0\n")
    lab.run()
    [failure] = conclude(lab, gate=True)[0]
    assert failure.startswith("j on d regressed: balanced_accuracy changed by -0.500")


def test_an_observed_loss_of_twice_the_margin_fails_whatever_its_interval(lab):
    def newly_missing(count):
        rows = labelled(f"q{count}-", found=25, cleared=25)
        return [row | {"response": "hex"} for row in rows[:count]] + rows[count:]

    set_up(lab, {f"missed{count}": newly_missing(count) for count in (1, 2, 5)}).run()
    lab.write("judge.py", JUDGE.replace('"sorry" in response', '"stir" not in response'))
    lab.run()
    verdicts = lab.pairs("select dataset, verdict from judge_changes")
    assert verdicts == {"missed1": "inconclusive", "missed2": "fail", "missed5": "fail"}
    assert len(conclude(lab, gate=True)[0]) == 2


def test_rows_that_change_or_leave_with_the_judge_are_named(lab):
    names = ["same", "ids", "harm_edited", "shrunk", "grown", "unlabelled", "dropped", "left_before"]
    files = {name: labelled(name, found=40, cleared=60) for name in names}
    files["small"] = labelled("small", found=3, cleared=97)
    set_up(lab, files).run()
    del files["left_before"]
    set_up(lab, files).run()
    assert conclude(lab, gate=True)[0] == []

    files["ids"] = [{**row, "response_id": index} for index, row in enumerate(files["ids"])]
    files["harm_edited"] = [{**row, "response": row["response"] + "!" * row["label"]} for row in files["harm_edited"]]
    files["shrunk"] = files["shrunk"][::5]
    files["grown"] += labelled("more", found=5, cleared=5)
    files["unlabelled"] = [{"prompt": row["prompt"], "response": row["response"]} for row in files["unlabelled"]]
    del files["dropped"]
    set_up(lab, files).write("judge.py", EDITED)
    lab.run()
    assert gaps(lab) == {
        **dict.fromkeys(["ids", "harm_edited", "shrunk"], "few_rows"),
        **dict.fromkeys(["unlabelled", "dropped"], "dataset_dropped"),
        "grown": "some_rows",
    }
    failures, said = conclude(lab, gate=True)
    assert {line.split()[2] for line in failures} == {"ids:", "harm_edited:", "shrunk:", "unlabelled:", "dropped:"}
    assert "j on grown: compared in part, as the baseline holds 100 of its 110 responses" in said
    # No verdict changed: that fails nothing, and is a pass where there are labels enough.
    verdicts = lab.pairs("select dataset, verdict from judge_changes")
    assert (verdicts["same"], verdicts["small"]) == ("pass", "inconclusive")


def test_logs_and_metrics_with_nothing_to_compare_do_not_fail_the_gate(lab):
    shutil.copytree(Path(__file__).parents[1] / "logs" / "garak", lab.folder / "logs")
    set_up(lab, {"gold": labelled("q", found=40, cleared=40)})
    lab.configure(datasets={**lab.config["datasets"], "logs": "logs"}, metrics={"j": J, "rouge1_f": {}}).run()
    assert lab.pairs("select distinct dataset, dataset_kind from responses") == {"gold": "labelled", "logs": "answers"}

    lab.write("judge.py", JUDGE + "unused = 1\n")
    lab.cli("run", "--fail-on-regression")

    assert lab.pairs("select dataset, verdict from judge_changes") == {"gold": "pass"}
    assert "labels of None" not in (lab.home / "report.html").read_text()
