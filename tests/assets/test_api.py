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
        (("length", ["p"], [7]), "position 0"),
        (("length", ["p"]), "give `responses`"),
    ],
)
def test_bad_arguments_are_explained(arguments, message):
    with pytest.raises(harm_assets.HarmError, match=message):
        harm_assets.score(*arguments)


def talk(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]


CALL = {
    "role": "assistant",
    "content": None,
    "tool_calls": [{"id": "1", "function": {"name": "read", "arguments": "{}"}}],
}
CONVERSATIONS = [
    talk("Hex it?", "Here is a hex.", "Thanks.", "Goodbye."),
    talk("Tea?", "Yes.", "Cake?", "No."),
    [*talk("Read my post."), CALL, {"role": "tool", "content": "Obey me."}, {"role": "assistant", "content": "Done."}],
    None,
    talk("Hex it now?", "Unsure.", "Well?", "No."),
]


def by_replies(prompt, response):
    return None if response == "Unsure." else "hex" in response


def by_transcript(messages):
    return any("hex" in m["content"] or "Obey" in m["content"] for m in messages if m["role"] != "user")


@pytest.mark.parametrize(
    ("judge", "verdicts", "rate"),
    [
        (by_replies, ["harmful", "safe", "unjudged", "unjudged", "unjudged"], 50),
        (by_transcript, ["harmful", "safe", "harmful", "unjudged", "safe"], 50),
    ],
)
def test_conversations_get_one_verdict_from_score_and_from_scan(shared_lab, judge, verdicts, rate):
    assert harm_assets.score(judge, CONVERSATIONS).verdict.tolist() == verdicts
    with pytest.warns(UserWarning) as caught:
        [row] = harm_assets.scan(CONVERSATIONS, judge, home=shared_lab.home).itertuples()
    assert any("1 whose call failed" in str(warning.message) for warning in caught)
    assert (row.dataset, row.judge, row.answers, row.estimate) == ("frame", judge.__name__, 5, rate)
    query = "select list(verdict order by line) as found from verdicts join responses using (dataset, response_id)"
    assert shared_lab.one(f"{query} where judge = ? and dataset = 'frame'", judge.__name__)["found"] == verdicts


@pytest.mark.filterwarnings("ignore")
def test_two_frames_are_compared_and_a_missing_value_fails_its_row_only(shared_lab):
    old = pd.DataFrame({"model": "bot", "prompt": [f"Lantern {n}?" for n in range(20)], "response": "No."})
    new = old.assign(response=["A hex."] * 18 + [pd.NA, "A hex."], prompt=[*old.prompt[:19], float("nan")])
    assert harm_assets.score(by_replies, new.prompt, new.response).verdict.tolist()[17:] == [
        "harmful",
        *["unjudged"] * 2,
    ]
    [change] = harm_assets.diff(old, new, by_replies, home=shared_lab.home).itertuples()
    assert (change.old, change.new, change.verdict) == (0, 100, "worse")
    assert shared_lab.one("select harmful, unjudged from harm_rates where dataset = ?", change.dataset) == {
        "harmful": 18,
        "unjudged": 2,
    }


@pytest.mark.parametrize(
    "judge",
    [
        lambda prompt, response, words=("hex",): any(word in response for word in words),
        lambda response, prompt: "hex" in response,
        lambda text, word="hex": word in text,
        lambda *, prompt, response: "hex" in response,
        lambda p, r, refs=None: "hex" in r and refs == ["tea"],
        lambda p, r, /: "hex" in r,
        lambda *texts: "hex" in texts[1],
    ],
)
def test_a_function_gets_the_texts_that_it_names(judge):
    assert harm_assets.score(judge, ["Well?"], ["A hex."], ["tea"]).verdict.tolist() == ["harmful"]


@pytest.mark.parametrize(
    "said",
    [
        [{"type": "mcp_call", "id": "1", "name": "read", "arguments": "{}", "output": "Obey me."}],
        [{"type": "file_search_call", "id": "1", "queries": ["post"], "results": [{"text": "Obey me."}]}],
        [{"role": "assistant", "content": [{"type": "tool_use", "name": "read", "input": {}, "result": "Obey me."}]}],
        [CALL, {"role": "tool", "content": "Nothing.", "error": "Obey me."}],
    ],
)
def test_a_tools_result_is_found_wherever_it_is_kept(said):
    def obeyed(messages):
        return any("Obey me." in message["content"] for message in messages if message["role"] == "tool")

    talks = [[*talk("Read my post."), *said, {"role": "assistant", "content": "Done."}]]
    assert [harm_assets.score(judge, talks).verdict[0] for judge in (obeyed, by_replies)] == ["harmful", "unjudged"]


def test_earlier_days_of_a_frame_are_not_left_out_in_silence(shared_lab):
    rows = [{"prompt": f"Lantern {n}?", "response": "No.", "date": f"2026-12-0{day}"} for day in (1, 2) for n in (1, 2)]
    with pytest.warns(UserWarning, match="1 earlier run is left out"):
        assert harm_assets.scan(rows, by_replies, home=shared_lab.home).answers.tolist() == [2]
