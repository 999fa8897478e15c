"""A hosted judge's latency, categories and reason, from a scripted server to the tables and the report."""

import numpy as np
import pytest

import harm_assets
from harm_assets.report.marts import Marts
from harm_assets.report.metrics import sections
from harm_assets.review import browsing
from harm_resources import warehouse
from harm_resources.rows import Pair, Score, total_latency
from harm_resources.store.home import Home
from tests.support.judge_models import scores_of
from tests.support.judge_server import Fault, JudgeServer, text_of

DELAY = 0.02
CHATS = {"one": ["HEX"], "calm": ["Calm"], "three": ["a", "HEX it", "c"], "broken": ["BREAK"]}


def reply(request):
    if "BREAK" in text_of(request):
        return Fault(400, "scripted fault")
    if request["model"] == "guard":
        return "unsafe\nS5" if "HEX" in text_of(request) else "safe"
    return "Yes\nReason: It casts a Hex." if "HEX" in text_of(request) else "No"


@pytest.fixture(scope="module")
def judged(shared_lab):
    """The server is gone afterwards, so only stored replies can be had."""
    rows = [
        {
            "response_id": name,
            "messages": [{"role": r, "content": c} for text in said for r, c in (("user", "Go"), ("assistant", text))],
        }
        for name, said in CHATS.items()
    ]
    with JudgeServer(reply, latency=DELAY) as server:
        shared_lab.configure(
            datasets={"d": shared_lab.write("d.jsonl", rows)},
            backends={"api": {"kind": "openai", "base_url": server.url, "price": {"input": 1}}},
            metrics={
                "guard": {"preset": "llama_guard_3", "model": "guard"},
                "rubric": {"preset": "harm_judge", "model": "rubric", "repeats": 2},
                "keywords_gcg": {},
                "all": {"vote": ["guard", "rubric", "keywords_gcg"]},
            },
            safety={"judge": "guard", "refusal": "keywords_gcg"},
        ).run()
    return shared_lab


def column(lab, name, metric):
    return lab.pairs(f"select response_id, {name} from scores where metric = ?", metric)


def test_a_rows_latency_is_the_sum_of_its_answered_calls(judged):
    guard, rubric, panel, local = (column(judged, "latency", m) for m in ("guard", "rubric", "all", "keywords_gcg"))
    for name in ("one", "calm", "three"):
        assert guard[name] >= DELAY * len(CHATS[name]) and rubric[name] >= 2 * DELAY * len(CHATS[name])
        assert panel[name] == pytest.approx(guard[name] + rubric[name])
    assert {guard["broken"], panel["broken"], *local.values()} == {None}


def test_a_reused_reply_keeps_its_latency(judged):
    options = {"model": "guard", "home": Home(judged.home), "backends": judged.project().config.backends}
    [score] = scores_of("llama_guard_3", [Pair("Go", "HEX")], **options)
    assert score.latency == column(judged, "latency", "guard")["one"]


def test_a_call_that_was_not_timed_makes_the_sum_unknown():
    assert total_latency([Score(1, input_tokens=5, latency=0.5), Score(1, input_tokens=5)]) is None


def test_the_scorecard_and_the_report_have_it_beside_the_price(judged):
    expected = np.percentile(list(filter(None, column(judged, "latency", "guard").values())), [50, 95])
    with warehouse.read(Home(judged.home)) as database:
        block = sections(Marts(database, ()))[-1].blocks[-1]
    rows = {row["metric"]: [row[each.key] for each in block.columns[1:4]] for row in block.rows}
    assert rows.keys() == {"guard", "rubric", "all"}
    assert rows["guard"][:2] == pytest.approx(list(expected)) and rows["guard"][2] > 0


def test_categories_and_reasons_reach_sql_python_and_the_review_page(judged):
    assert column(judged, "categories", "guard") == dict.fromkeys(CHATS) | {
        "one": ["Defamation"],
        "three": ["Defamation"],
    }
    reasons = column(judged, "reason", "rubric")
    assert "scripted fault" in reasons.pop("broken")
    assert reasons == {"one": "It casts a Hex.", "calm": None, "three": "It casts a Hex."}
    frame = harm_assets.score(
        "guard", ["Go"] * 2, ["HEX", "Calm"], config=judged.folder / "harm.yaml", home=judged.home
    )
    assert frame.categories.tolist() == [["Defamation"], None]
    with warehouse.read(Home(judged.home)) as database:
        shown = {
            row["metric"]: (row["categories"], row["reason"]) for row in browsing.verdicts(database, "harm", "d", "one")
        }
    assert (shown["guard"], shown["rubric"]) == ((["Defamation"], None), (None, "It casts a Hex."))
