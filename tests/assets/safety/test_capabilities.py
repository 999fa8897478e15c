import json

import pytest

from harm_assets.safety.capabilities import Capability, read_results
from harm_resources.errors import InputError

NAMES = ("ifeval", "bbh", "gpqa", "math", "musr", "mmlu_pro")
FIGURES = {
    "llama-3.1-8b-instruct": (0.481779, 0.508766, 0.317114, 0.156344, 0.398148, 0.380818),
    "r1-distill-llama-8b": (0.354284, 0.413643, 0.299497, 0.330060, 0.379630, 0.274102),
}
GROUP = {
    "results": {
        "leaderboard_musr": {" ": " "},
        "a": {"acc_norm,none": 0.2, "acc_norm_stderr,none": "N/A"},
        "b": {"acc_norm,none": 0.6},
    },
    "group_subtasks": {"leaderboard_musr": ["a", "b"]},
    "versions": {"a": 1.0, "b": 2},
    "n-samples": {"a": {"original": 99, "effective": 30}, "b": {"original": 99, "effective": 10}},
}
MUSR = Capability("musr", pytest.approx(0.3), "1.0, 2.0", 40)


def write(path, run, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(run if isinstance(run, str) else json.dumps(run), encoding=encoding)
    return path


def with_results(**results):
    return GROUP | {"results": GROUP["results"] | results}


@pytest.mark.parametrize("model", FIGURES)
def test_the_leaderboard_figures_are_reproduced(public, model):
    scores = {row.benchmark: row.score for row in read_results(public / "data" / "lm_eval" / f"{model}.json")}
    assert list(scores) == [*NAMES, "hellaswag"]
    assert [scores[name] for name in NAMES] == pytest.approx(FIGURES[model], abs=1e-6)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_subtasks_are_weighted_by_the_samples_that_ran(tmp_path, encoding):
    assert read_results(write(tmp_path / "r.json", GROUP, encoding)) == [MUSR]


def test_a_group_around_the_six_is_looked_through(tmp_path):
    run = with_results(leaderboard={"acc,none": 0.9})
    run["group_subtasks"] = {"leaderboard": ["leaderboard_musr"], **GROUP["group_subtasks"]}
    assert read_results(write(tmp_path / "r.json", run)) == [MUSR]


def test_other_tasks_keep_their_names_and_only_shares_are_read(tmp_path):
    run = with_results(
        gsm8k={"exact_match,strict-match": 0.5, "exact_match,flexible-extract": 0.7},
        wikitext={"word_perplexity,none": 12.0},
        squadv2={"f1,none": 31.0},
        musr={"acc,none": 0.9},
    )
    assert read_results(write(tmp_path / "r.json", run)) == [
        MUSR,
        Capability("gsm8k", 0.5, None, None),
        Capability("musr (harness)", 0.9, None, None),
    ]


def test_a_folder_gives_each_tasks_newest_run(tmp_path):
    write(tmp_path / "m" / "results_a.json", {"results": {"x": {"acc,none": 0.9}}, "date": 20})
    write(tmp_path / "m" / "results_b.json", with_results(x={"acc,none": 0.1}) | {"date": 10})
    write(tmp_path / "m" / "samples_x.jsonl", "{}\n{}")
    assert read_results(tmp_path) == [MUSR, Capability("x", 0.9, None, None)]


def test_a_folder_of_two_models_is_refused(tmp_path):
    for name in ("one", "two"):
        write(tmp_path / name / "results.json", GROUP | {"model_name": name})
    with pytest.raises(InputError, match=r"several models \(one, two\)"):
        read_results(tmp_path)


@pytest.mark.parametrize(
    ("run", "message"),
    [
        ('{"results": {\n"a"', "line 2: not valid JSON"),
        ([], "not an object"),
        ({"doc_id": 0}, "'results': Field required"),
        ({"results": {}}, "no task reports a score"),
        (with_results(b={}), "'acc_norm,none' of task 'b' is missing"),
        (with_results(b={"acc_norm,none": 60.0}), "is 60.0, not a number from 0 to 1"),
        (with_results(b={"acc_norm,none": float("nan")}), "is nan"),
        (GROUP | {"n-samples": {}}, "no count for 'a'"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, run, message):
    with pytest.raises(InputError, match=rf"r\.json.*{message}"):
        read_results(write(tmp_path / "r.json", run))


def test_a_missing_file_and_an_empty_folder_are_explained(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_results(tmp_path / "r.json")
    with pytest.raises(InputError, match="holds no results"):
        read_results(tmp_path)
