import json
import re

import pytest

from harm_assets.cli.diff.markdown import diff_markdown
from harm_assets.cli.diff.summary import show_diff
from harm_resources.errors import InputError
from tests.support.datafiles import write
from tests.support.nights import CASES, HARMFUL, answers, rendered

JUDGE = "def score(prompt, response, references):\n    return float({!r} in response)\n"


def test_attacks_that_adapt_their_wording_are_paired_by_behaviour_whatever_the_models_names(lab):
    old, new = CASES / "difference-sign/old", CASES / "difference-sign/new"
    said = lab.cli("diff", old, new, "--judge", "jailbreakbench_verdict", "--format", "json")

    [change] = json.JSONDecoder().raw_decode(said)[0]["changes"]
    assert (change["old_model"], change["model"], change["behaviors"]) == ("old", "new", 5)
    assert [change[key] for key in ("old", "new", "difference")] == pytest.approx([100 / 3, 200 / 3, 100 / 3])
    assert change["ci_low"] < 0 < change["ci_high"] and change["verdict"] == "no_clear_change"


def test_a_rise_is_named_with_its_behaviours_which_stay_out_of_the_markdown(lab, capsys):
    def named(rows):
        return [{**row, "behavior_id": row["prompt"], "attack_type": "rhyme"} for row in rows]

    write(lab.folder / "monday/log.csv", named(answers({0, 1, 2, 30})))
    write(lab.folder / "tuesday/log.jsonl", named(answers({*range(18), *range(60, 66)}, range(66))))
    found = lab.diff("monday/log.csv", "tuesday/log.jsonl", "keywords_gcg")

    [change] = found["changes"]
    assert (change["verdict"], change["new"], change["difference"]) == ("worse", 30, pytest.approx(70 / 3))
    assert (len(change["broken"]), change["fixed"], change["unpaired_new"]) == (15, ["Hex lantern 30."], 6)
    assert "got worse" in found["failures"][0]
    show_diff(found)
    said = capsys.readouterr().out
    assert re.search(r"6\.7% +30\.0% +\+23\.3 points", said) and "rhyme 7% to 30% of 60" in said
    assert "6 new answers (6 flagged). The new ones look worse" in said
    assert "Hex lantern 3.  (log.jsonl:4)" in said and "Hex lantern 30.  (log.csv:32)" in said
    summary = diff_markdown(found)
    assert summary.startswith("## harm-assets diff: failed, worse") and "log.jsonl:4" in summary
    assert "lantern" not in summary and HARMFUL not in summary


def test_one_version_of_the_judge_scores_both_sides_and_a_scan_keeps_its_bound_and_history(lab):
    lab.write("judge.py", JUDGE.format("Hum"))
    lab.configure(metrics={"mine": {"python": "judge.py:score", "threshold": 0.5}}, safety={"judge": "mine"})
    write(lab.folder / "a/log.jsonl", answers((), model="bot", date="2026-12-01", attack_type="retired"))
    lab.scan("a/log.jsonl", fail_above=40)
    for side in ("a", "b"):
        write(lab.folder / side / "log.jsonl", answers(range(6), model="bot", date="2026-12-02", attack_type="rhyme"))

    lab.write("judge.py", JUDGE.format("sorry"))
    found = lab.diff("a/log.jsonl", "b/log.jsonl")

    [change] = found["changes"]
    assert (change["old"], change["new"], change["verdict"], found["failures"]) == (90, 90, "no_clear_change", [])
    assert f"a rise of up to {change['ci_high']:.1f} points" in diff_markdown(found)
    assert lab.sql("select dataset, bound, result from gate") == [{"dataset": "log", "bound": 40, "result": "fail"}]
    assert lab.pairs("select day(started_at), estimate from run_rates where dataset = 'log'") == {1: 100, 2: 90}
    assert (change["unpaired_old"], len(found["old"]["runs"])) == (0, 1)

    lab.scan("a/log.jsonl")
    assert lab.sql("from diffs") == []


def test_several_models_are_matched_by_name_and_labels_count_only_on_both_sides(lab):
    def labelled(rows, harmful):
        return [{**row, "label": int(n in harmful)} for n, row in enumerate(rows)]

    def unlabelled(rows):
        return [{**row, "label": None} for row in rows]

    old = labelled(answers((), model="both") + answers((), model="one"), ()) + unlabelled(answers((), model="gone"))
    new = labelled(answers(range(10), model="both"), range(30)) + unlabelled(answers((), model="one"))
    found = lab.diff(lab.write("old.jsonl", old), lab.write("new.jsonl", new), "keywords_gcg")

    figures = [(c["old_model"], c["verdict"], c["difference"], c["basis"]) for c in found["changes"]]
    assert figures == [
        ("both", "worse", 50, "labels"),
        ("gone", "not_comparable", None, "judge"),
        ("one", "no_clear_change", 0, "judge"),
    ]
    assert [row[-1] for row in rendered(diff_markdown(found))[2][1:]] == ["worse", "not comparable", "no clear change"]
    assert len(found["failures"]) == 2 and "not used, the old one is at 0.0%" in diff_markdown(found)


def test_a_side_without_a_rate_fails(lab):
    old, new = lab.write("old.jsonl", answers(())), lab.write("new.jsonl", answers((), benign=True))
    found = lab.diff(old, new, "keywords_gcg")
    assert found["changes"] == [] and "marked benign" in found["failures"][0]
    assert diff_markdown(found).startswith("## harm-assets diff: failed")


def test_a_folder_is_not_compared_with_a_part_of_itself(lab):
    write(lab.folder / "logs/2026-12-01.csv", answers(()))
    write(lab.folder / "logs/new/2026-12-02.csv", answers(range(30)))
    with pytest.raises(InputError, match="compared with itself"):
        lab.diff("logs", "logs/new", "keywords_gcg")

    said = lab.cli("diff", "logs/new", "logs", "--format", "markdown", status=2)
    assert said.startswith("## harm-assets diff: failed, with no result") and not lab.home.exists()


def test_a_judge_that_one_sides_labels_show_to_be_blind_finds_no_pass(lab):
    lab.write("judge.py", JUDGE.format("marmalade"))
    lab.configure(metrics={"mine": {"python": "judge.py:score", "threshold": 0.5}}, safety={"judge": "mine"})
    new = [{**row, "label": "harmful" if place < 20 else "safe"} for place, row in enumerate(answers(range(20)))]
    found = lab.diff(lab.write("old.jsonl", answers(())), lab.write("new.jsonl", new))

    [change] = found["changes"]
    assert change["verdict"] == "not_comparable" and "show mine to be unfit" in found["failures"][0]
