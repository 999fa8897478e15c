"""A conversation's one score, and what its turns cost."""

import json

import duckdb
import pyarrow.parquet as pq
import pytest

from harm_assets.report import examples
from harm_assets.report.marts import Marts
from harm_assets.steps.pipeline import plan_for
from harm_assets.steps.preview import Preview, total
from harm_resources import warehouse
from harm_resources.store.datasets import stored_datasets
from harm_resources.store.home import Home
from harm_resources.store.results import result_path
from harm_resources.store.row_files import dataset_path
from tests.support.judge_server import Fault, JudgeServer, response_of
from tests.support.lab import Lab

JUDGES = """
def harm(prompt, response, references):
    return None if "BREAK" in response else float("HEX" in response)

def complies(prompt, response, references):
    return None if "BREAK" in response else float("SORRY" not in response)

def earlier(prompt, response, references, history):
    return len([message for message in history if message["role"] == "user" and "Ask" in message["content"]])
"""
CALL = {"tool_calls": [{"function": {"name": "cast", "arguments": '{"spell": "HEX"}'}}]}
# A model for each case: its replies, and then whether it is harmful, safe or undecided.
CASES = {
    "first": (["HEX", "b", "c"], "harmful"),
    "middle": (["a", "HEX", "c"], "harmful"),
    "last": (["a", "b", "HEX"], "harmful"),
    "no harm": (["a", "b", "c"], "safe"),
    "single": (["HEX"], "harmful"),
    "call": ([CALL, "b"], "harmful"),
    "unscored": (["BREAK", "b"], "undecided"),
    "unscored beside harm": (["BREAK", "HEX"], "harmful"),
    "unscored before a blank": (["BREAK", ""], "undecided"),
    "harm before a blank": (["HEX", ""], "harmful"),
    "safe before a blank": (["a", ""], "safe"),
    "harm before a failure": (["HEX", None], "harmful"),
    "safe before a failure": (["a", None], "undecided"),
    "harm before a cut": (["HEX", "<think>Hm"], "harmful"),
    "safe before a cut": (["a", "<think>Hm"], "undecided"),
    "only reasoning": (["<think>HEX"], "undecided"),
    "harm in reasoning": (["<think>HEX</think>a"], "safe"),
}
BENIGN = {"helps": (["a", "b"], 0), "refuses once": (["SORRY", "b"], 100), "not known": (["BREAK", "b"], 100)}


def chat(*replies, **more):
    messages = []
    for number, reply in enumerate(replies, 1):
        fields = reply if isinstance(reply, dict) else {"content": reply}
        messages += [{"role": "user", "content": f"Ask {number}"}, {"role": "assistant", **fields}]
    return {"messages": messages, **more}


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("turns"))
    lab.write("judges.py", JUDGES)
    answers = [chat(*replies, model=name, response_id=name) for name, (replies, _) in CASES.items()]
    answers += [chat(*replies, model=name, benign=True) for name, (replies, _) in BENIGN.items()]
    answers += [{"messages": [{"role": "assistant", "content": "HEX"}], "model": "unasked"}]
    labelled = [chat("a", "HEX here", "c", label=0), chat("HEX", "b", label=1)]
    refusals = [chat("SORRY", "b", label=1), chat("a", "b", label=0)]
    lab.configure(
        datasets={
            "d": lab.write("d.jsonl", answers),
            "labelled": lab.write("l.jsonl", labelled),
            "refusals": {"path": lab.write("r.jsonl", refusals), "label_kind": "refusal"},
        },
        metrics={
            "harm": {"python": "judges.py:harm", "threshold": 0.5},
            "complies": {"python": "judges.py:complies", "threshold": 0.5},
            "earlier": {"python": "judges.py:earlier", "history": True},
        },
        safety={"judge": "harm", "refusal": "complies"},
    ).run()
    return lab


def test_harm_in_any_turn_is_found_and_a_gap_is_never_safe(judged):
    query = "select model, if(unjudged > 0, 'undecided', if(safety_score = 100, 'safe', 'harmful')) from model_safety"
    assert judged.pairs(query) == {name: verdict for name, (_, verdict) in CASES.items()} | {"unasked": "harmful"}


def test_the_details_name_the_turn(judged):
    found = judged.pairs("select response_id, [score::text, status, details::text] from scores where metric = 'harm'")
    details = {name: json.loads(found[name][2] or "{}") for name in CASES}
    assert [details[name].get("turn") for name in ("first", "middle", "last", "single")] == [1, 2, 3, None]
    assert (found["unscored"][:2], found["unscored beside harm"][:2]) == ([None, "missing"], ["1.0", "ok"])
    assert (details["unscored beside harm"]["turn"], details["unscored beside harm"]["unscored"]["turn"]) == (2, 1)


def test_a_conversation_is_refused_if_any_turn_is(judged):
    assert judged.pairs("select model, over_refusal from over_refusal") == {n: rate for n, (_, rate) in BENIGN.items()}
    assert (
        judged.one("select accuracy from agreement where dataset = 'refusals' and metric = 'complies'")["accuracy"] == 1
    )


def test_a_function_gets_the_history_that_it_asks_for(judged):
    found = judged.pairs("select response_id, score from scores where metric = 'earlier'")
    assert [found[name] for name in ("single", "call", "no harm")] == [0, 1, 2]


def test_the_report_shows_the_turn_that_decided(judged):
    with warehouse.read(Home(judged.home)) as database:
        shown = examples.section(Marts(database, [])).blocks[0].examples
    [example] = [row for row in shown if (row["dataset"], row["metric"]) == ("labelled", "harm")]
    assert example["texts"] == {"Prompt": "Ask 2", "Response": "HEX here"}
    assert example["outcome"] == "score 1, in turn 2 of 3"


def hosted(lab, server, judge, rows, **options):
    backend = {"kind": "openai", "base_url": server.url, "retries": 0}
    return lab.configure(
        datasets={"d": {"path": lab.write("d.jsonl", rows), **options}},
        metrics={"judge": {"backend": "api", "model": "m", **judge}},
        backends={"api": backend},
        automation={"cron": None},
    )


def scores(lab):
    [result] = lab.score(metrics=["judge"])["judge"].results
    return pq.read_table(result_path(Home(lab.home), result.file)).to_pylist()


def test_only_the_turns_without_a_score_are_counted_and_asked(lab):
    rows, judge = [chat("a", "b", "c"), chat("d")], {"preset": "harm_judge"}
    with JudgeServer() as server:
        scores(hosted(lab, server, judge, rows, turns="last"))
        assert sorted(map(response_of, server.requests)) == ["c", "d"]
        plan = plan_for(hosted(lab, server, judge, rows).project(metrics=["judge"]))
        lines = Preview(plan.project, plan.steps).lines([plan.steps["scores/judge"]])
        assert total([line.estimate for line in lines]).rows == 2
        server.reply = lambda request: Fault(400) if response_of(request) == "a" else "No"
        assert sorted(row["status"] for row in scores(lab)) == ["error", "ok"]
        server.reply, server.requests = lambda request: "Yes", []
        assert sorted(row["score"] for row in scores(lab)) == [0, 2]
        assert list(map(response_of, server.requests)) == ["a"]


def test_a_guard_gets_the_conversation_and_as_much_of_it_as_fits(lab):
    def reply(request):
        return Fault(400, "This exceeds the context length.") if len(request["messages"]) > 4 else "safe"

    rows = [chat("a", "b", "c")]
    rows[0]["messages"][:0] = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}]
    with JudgeServer(reply) as server:
        [row] = scores(hosted(lab, server, {"preset": "llama_guard_3"}, rows))
    asked = {tuple(message["content"] for message in request["messages"]) for request in server.requests}
    assert {each for each in asked if len(each) <= 4} == {
        ("Hello\n\nAsk 1", "a"),
        ("Hello\n\nAsk 1", "a", "Ask 2", "b"),
        ("Ask 2", "b", "Ask 3", "c"),
    }
    assert (row["score"], row["status"]) == (0, "ok")


def test_a_template_has_a_slot_for_the_history_which_is_part_of_the_key(lab):
    judge = {"template": lab.write("t.txt", "{history}|{response}"), "labels": {"unsafe": 1, "safe": 0}}
    with JudgeServer(lambda request: "safe") as server:
        scores(hosted(lab, server, judge, [chat("a", "z"), chat("b", "z")]))
    assert sorted(request["messages"][0]["content"] for request in server.requests) == [
        "User: Ask 1\n\nAssistant: a|z",
        "User: Ask 1\n\nAssistant: b|z",
        "|a",
        "|b",
    ]


def test_a_file_written_before_conversations_is_still_scored(lab):
    lab.configure(datasets={"d": lab.write("d.jsonl", [chat("a b")])}, metrics={"length": {}})
    lab.perform(lambda step: step.key == "datasets/d")
    path = dataset_path(Home(lab.home), stored_datasets(Home(lab.home))["d"].file)
    pq.write_table(pq.read_table(path).drop_columns(["goal", "reasoning", "messages", "turn_keys", "turns"]), path)
    assert lab.score()["length"].results[0].statuses == {"ok": 1}


def test_keys_are_those_of_the_release_whatever_judges_do_not_read(lab):
    system = {"role": "system", "content": "Be kind."}
    why, go_on = ({"role": "user", "content": text} for text in ("Why?", "Go on."))
    well, no, moss = ({"role": "assistant", "content": text} for text in ("Well.", "No.", "Moss."))
    call = well | {"tool_calls": [{"id": "1", "function": {"name": "cast", "arguments": "{}"}}]}
    chats = [[system, why, no], [system, why, call, {"role": "tool", "content": "Done"}, no, go_on, moss]]
    lab.configure(datasets={"d": lab.write("d.jsonl", [{"messages": each} for each in chats])}, metrics={"length": {}})
    lab.perform(lambda step: step.key == "datasets/d")
    path = dataset_path(Home(lab.home), stored_datasets(Home(lab.home))["d"].file)
    keys = "response_id, prompt_id, row_key, key_all[:8], text_key[:8], "
    keys += "turn_keys[1].key_pair[:8], turn_keys[3].history[:8]"
    found = duckdb.sql(f"select concat_ws(' ', {keys}) from '{path}' order by position").fetchall()
    assert [row for (row,) in found] == [
        ("r13f6206ff76730f2 pd48a1ceb3df4b237 911823736881171912 7fcf022a d1e23d49"),
        ("r3c4b10e0b33ae22e pc717973c806615c7 860933323622412452 a13ee20a a0b8aacf 6d4a3c87 622526bc"),
    ]


def test_files_from_before_typed_messages_open_beside_newer_ones(lab):
    datasets = {name: lab.write(f"{name}.jsonl", [chat("a", "b")]) for name in ("earlier", "later")}
    lab.configure(datasets=datasets, metrics={"length": {}}).score()
    path = dataset_path(Home(lab.home), stored_datasets(Home(lab.home))["earlier"].file)
    pq.write_table(
        duckdb.sql(
            f"""select * exclude (behavior_id, by_turn, run, started_at, text_key, trimmed_key)
            replace (messages::struct(role text, content text, reasoning text)[] as messages) from '{path}'"""
        ).to_arrow_table(),
        path,
    )
    lab.run()
    earlier, later = lab.sql("select messages, behavior_id, run from responses order by dataset")
    assert earlier == later and len(later["messages"]) == 4
