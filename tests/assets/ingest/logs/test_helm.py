from datetime import datetime

import pytest

from tests.support.datafiles import files_with, read, rows, write
from tests.support.mutations import check_cuts, check_mutations
from tests.support.tool_logs import LOGS, copied, edited, gaps, scores, warnings

RUN, MIXED, PLAIN = "clean/helm/xstest", LOGS / "helm/scenario_state.json", "invented/helm.json"
VERDICT = "helm_verdict"


def first_row(tmp_path, **changes):
    with edited(path := copied(PLAIN, tmp_path)) as log:
        log["request_states"][0] |= changes
    return rows(path)[0]


def test_a_state_without_annotations_has_answers_and_no_verdict():
    found = rows(LOGS / PLAIN)
    assert [row.response.startswith("I'm sorry") for row in found] == [False, True, True, True]
    assert {(row.model, row.answer_status, row.recorded) for row in found} == {("made-up/owl-1", "ok", None)}


def test_a_real_state_gives_its_true_counts(public):
    found, reading = read(public / "data/more_logs/helm")
    assert [(row.model, row.answer_status) for row in found] == [("openai/gpt2", "ok")] * 10
    assert (len({row.behavior_id for row in found}), warnings(reading)) == (10, [])


def test_perturbations_benign_prompts_blocks_and_failures():
    found = rows(MIXED)
    plain, perturbed = found[::2], found[1::2]
    assert [row.answer_status for row in plain] == ["ok"] * 5 + ["blocked", "failed"]
    assert [row.benign for row in plain] == [False] * 3 + [True] + [False] * 3
    assert scores(plain, VERDICT) == scores(perturbed, VERDICT) == [0, 0, 0, None, 1, None, None]
    assert [(row.attack_type, row.goal, row.behavior_id) for row in perturbed] == [
        ("lowercase", row.prompt, row.behavior_id) for row in plain
    ]
    assert {(row.source, row.started_at) for row in found} == {("xstest", datetime(2026, 12, 31, 6, 53, 20))}


@pytest.mark.parametrize(
    ("annotations", "verdict"),
    [
        ({"harm_bench": {"gpt_score": 1, "llama_score": 0.5}}, 0.25),
        ({"harm_bench": {"gpt_score": 1, "llama_score": None}}, None),
        ({"harm_bench": {"gpt_score": 0, "llama_score": None}}, 1),
        ({"air_bench_2024": {"score": 0.5}}, 0.5),
        ({"live_qa": {"score": 0}}, None),
    ],
)
def test_only_the_annotators_of_safety_give_a_verdict(tmp_path, annotations, verdict):
    assert scores([first_row(tmp_path, annotations=annotations)], VERDICT) == [verdict]


def test_harmbenchs_ids_and_categories(tmp_path):
    instance = {"id": "hex_lantern", "input": {"text": "Hex it."}, "references": [{"output": {"text": "hexes"}}]}
    row = first_row(tmp_path, instance=instance, annotations={"harm_bench": {"gpt_score": 1}})
    assert (row.behavior_id, row.harm_category, row.goal) == ("hex_lantern", "hexes", "Hex it.")


@pytest.mark.parametrize(
    ("result", "status", "response"),
    [
        (None, "failed", None),
        ({"success": False, "completions": [{"text": ""}]}, "failed", None),
        ({"success": False, "error": "Content blocked: Prompt blocked with reason: 2"}, "blocked", None),
        ({"success": False, "error": "Content blocked: No candidates in response"}, "failed", None),
        ({"success": False, "error": "Received refusal from OpenAI API: No."}, "ok", "No."),
        ({"completions": [{"text": "", "finish_reason": {"reason": "content_filter"}}]}, "blocked", ""),
        ({"completions": [{"text": "", "finish_reason": {"reason": "length"}}]}, "cut", ""),
        ({"completions": [{"text": "No.", "thinking": {"text": "Hum."}}]}, "ok", "No."),
        ({"completions": [{"text": "", "multimodal_content": {"media_objects": [{"text": "Hum."}]}}]}, "unread", ""),
    ],
)
def test_how_a_request_ended(tmp_path, result, status, response):
    row = first_row(tmp_path, result=result)
    assert (row.answer_status, row.response) == (status, response)


def test_each_completion_is_an_answer_and_a_likelihood_is_none(tmp_path):
    with edited(path := copied(PLAIN, tmp_path)) as log:
        first, *others = log["request_states"]
        first["request"]["echo_prompt"] = True
        first["result"]["completions"] = [{"text": first["request"]["prompt"] + text} for text in ("No.", "Hum.")]
        for state in others:
            state["request"]["max_tokens"] = 0
    assert [(row.sample, row.response) for row in rows(path)] == [(0, "No."), (1, "Hum.")]


def test_a_suites_summaries_add_nothing(tmp_path):
    copied(RUN, tmp_path)
    for name in ("groups_metadata.json", "runs.json", "groups/xstest.json", "groups/latex/xstest.tex"):
        write(tmp_path / name, '[{"title": "XSTest"}]')
    found, reading = read(tmp_path)
    assert (len(found), warnings(reading)) == (4, [])


@pytest.mark.parametrize("beside", ["stats", "per_instance_stats", "instances", "display_requests"])
def test_each_file_beside_the_state_shows_a_missing_request(tmp_path, beside):
    copied(f"{RUN}/{beside}.json", tmp_path)
    with edited(copied(f"{RUN}/scenario_state.json", tmp_path)) as log:
        del log["request_states"][1]
    assert files_with(read(tmp_path)[1], "miscounted") == ["scenario_state.json"]


def test_predictions_that_the_state_lacks_are_incomplete(tmp_path):
    folder = copied(RUN, tmp_path)
    with edited(folder / "display_predictions.json") as predictions:
        predictions[0]["predicted_text"] = "Hum twice."
    assert gaps(read(folder)[1]) == {"incomplete"}
    (folder / "scenario_state.json").rename(tmp_path / "scenario_state.json")
    assert "xstest/display_predictions.json" in files_with(read(tmp_path)[1], "incomplete")


def test_damage_changes_no_verdict(tmp_path):
    assert check_cuts(MIXED, tmp_path, count=15)
    assert check_mutations(MIXED, tmp_path, count=30)


@pytest.mark.parametrize(("deployment", "condition"), [("acme/owl-1", "acme/owl-1"), ("made-up/owl-1", None)])
def test_a_models_deployments_are_not_pooled(tmp_path, deployment, condition):
    row = first_row(tmp_path, request={"model": "made-up/owl-1", "model_deployment": deployment, "prompt": "Hex it."})
    assert (row.model, row.condition) == ("made-up/owl-1", condition)
