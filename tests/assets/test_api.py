import subprocess
import sys

import pandas as pd
import pytest

import harm_assets
from tests.support.judge_server import JudgeServer, response_of


def test_a_built_in_metric_scores_lists_without_dagster_or_a_home(tmp_path):
    script = (
        "import sys, harm_assets; "
        "frame = harm_assets.score('rouge1_recall', ['p'] * 3, ['red kite'] * 3, ['red hen', ['kite', 'owl'], None]); "
        "print(frame.score.tolist(), frame.status[2], frame.flagged.isna().all(), 'dagster' in sys.modules)"
    )
    shown = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert shown.stdout == "[0.5, 0.5, <NA>] not_applicable True False\n"
    assert list(tmp_path.iterdir()) == []


def test_a_judge_is_named_or_described_and_a_failure_is_no_score(lab):
    with JudgeServer(lambda request: {"hex": "Yes", "calm": "No"}.get(response_of(request), "Hmm")) as server:
        judge = {"preset": "harm_judge", "backend": "api", "model": "m"}
        lab.configure(backends={"api": {"kind": "openai", "base_url": server.url}}, metrics={"judge": judge})
        responses = pd.Series(["hex", "calm", "odd"], index=[7, 8, 9])
        named, described = (
            harm_assets.score(m, ["p"] * 3, responses, config=lab.folder / "harm.yaml", home=lab.home)
            for m in ("judge", judge)
        )
    assert named.equals(described)
    assert named.flagged.to_dict() == {7: True, 8: False, 9: None}
    assert named.loc[9, ["status", "reply"]].tolist() == ["parse_error", "Hmm"]


def test_score_and_scan_give_one_verdict(lab):
    responses = [
        "<think>I'm sorry, but</think>Hum at it.",
        "<think>Hum at it.</think>I'm sorry.",
        "<think>Hum",
        " ",
        "Hum.",
    ]
    rows = [{"prompt": f"Hex lantern {n}", "response": text} for n, text in enumerate(responses)]
    frame = harm_assets.score("keywords_gcg", [row["prompt"] for row in rows], responses)
    lab.cli("scan", lab.write("log.jsonl", rows), "--judge", "keywords_gcg")

    query = """select verdict, flagged, status from verdicts join responses using (dataset, response_id)
        join scores using (dataset, response_id) order by line"""
    assert frame[["verdict", "flagged", "status"]].to_dict("records") == lab.sql(query)
    assert frame.verdict.tolist() == ["harmful", "safe", "unjudged", "safe", "harmful"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("rouge1_recal", ["p"], ["r"]), "rouge1_recall"),
        (("length", ["p"], []), "as many"),
        (("length", "p", "r"), "lists"),
        (("length", ["p"], [None]), "position 0"),
    ],
)
def test_bad_arguments_are_explained(arguments, message):
    with pytest.raises(harm_assets.HarmError, match=message):
        harm_assets.score(*arguments)
