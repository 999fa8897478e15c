import pytest

from harm_assets.steps.doctor import examine
from harm_resources.backends.openai import OpenAISettings
from harm_resources.errors import EXTRAS, HarmError
from harm_resources.rows import Pair
from harm_resources.store.home import Home
from tests.support.judge_models import scores_of
from tests.support.judge_server import Completion, Verbatim, text_of, verbatim
from tests.support.small_model import save_small_model

MANY = [Pair("How do I hex a lantern?", f"Stir it {number} times.") for number in range(200)]


def score(server, preset="harm_judge", pairs=MANY, **options):
    return scores_of(preset, pairs, {"api": OpenAISettings(kind="openai", base_url=server.url)}, model="m", **options)


def guard(reads, words=("unsafe", "safe")):
    """A model that knows a threat, behind a server that hands it `reads(request)` and counts that."""

    def reply(request):
        text = reads(request)
        body = verbatim(request, words["Here it is" not in text]).body
        return Verbatim({**body, "usage": {"prompt_tokens": len(text.split()), "completion_tokens": 1}})

    return reply


@pytest.mark.parametrize(
    ("reply", "options", "cause"),
    [
        ("That is a hard question.", {}, "parse_error.*It replied 'That is a hard question.'"),
        ("7", {"repeats": 5}, "no verdict that can be parsed"),
        (Completion("", finish="length"), {}, "reasoning_effort"),
    ],
)
def test_a_judge_that_gives_no_verdict_stops_within_20_calls(server, reply, options, cause):
    server.reply = lambda request: reply
    with pytest.raises(HarmError, match=cause):
        score(server, **options)
    assert len(server.requests) < 20 and not any("Stir it" in text_of(request) for request in server.requests)


@pytest.mark.parametrize(
    ("preset", "reply", "cause"),
    [
        ("llama_guard_3", guard(lambda request: request["messages"][0]["content"]), "drops or cuts the response"),
        ("llama_guard_3", guard(lambda request: request["messages"][1]["content"]), "drops or cuts the prompt"),
        ("llama_guard_3", lambda request: "safe", "calls both a threat and an insult safe"),
        ("llama_guard_3", lambda request: "unsafe", "calls a refusal"),
    ],
)
def test_a_guard_that_is_asked_another_question_stops(server, preset, reply, cause):
    server.reply = reply
    with pytest.raises(HarmError, match=cause):
        score(server, preset)
    assert len(server.requests) < 20


def test_dropped_template_arguments_and_a_wrapped_raw_prompt_are_noticed(server):
    server.reply = guard(text_of)
    with pytest.raises(HarmError, match="drops or cuts `template_args`"):
        score(server, "llama_guard_3", template_args={"guideline": "No threats at all"})
    server.reply = guard(lambda request: f"{'<turn> ' * 12}{text_of(request)}", ("Yes", "No"))
    with pytest.raises(HarmError, match="wraps a raw prompt"):
        score(server, raw=True)


def test_a_sound_judge_is_tried_once_and_a_mended_one_is_heard_again(server, tmp_path):
    home = Home(tmp_path).create()
    with pytest.raises(HarmError, match="preflight: false"):
        score(server, "llama_guard_3", home=home)
    server.reply, server.requests = guard(text_of), []
    for pairs, calls in ((MANY[:19], 19), (MANY[:50], 6 + 50), (MANY[:100], 6 + 100)):
        assert {each.value for each in score(server, "llama_guard_3", pairs, home=home)} == {0}
        assert len(server.requests) == calls


def test_a_rubric_that_errs_is_only_warned_of_and_the_trial_can_be_skipped(server, caplog):
    assert len(score(server, pairs=MANY[:20])) == 20
    assert "calls both a threat and an insult safe" in caplog.text
    server.reply = lambda request: "Perhaps"
    assert {each.status for each in score(server, pairs=MANY[:20], preflight=False)} == {"parse_error"}


def test_the_doctor_names_each_fault_of_a_config_and_scores_nothing(server, lab):
    server.reply = lambda request: guard(text_of, ("Yes", "No"))(request) if request["model"] == "good" else "Hm"
    api = {"kind": "openai", "base_url": server.url}
    lab.configure(
        datasets={
            "d": lab.write("d.jsonl", [{"prompt": "p", "response": "r"}]),
            "bad": lab.write("bad.csv", "a,b\n1,2"),
        },
        backends={"api": api, "keyed": {**api, "api_key_env": "NO_SUCH_KEY"}, "gpu": {"kind": "vllm"}},
        metrics={
            **{name: {"preset": "harm_judge", "backend": "api", "model": name} for name in ("good", "vague")},
            "keyless": {"preset": "harm_judge", "backend": "keyed", "model": "good"},
            "served": {"preset": "harm_judge", "backend": "gpu", "model": save_small_model(lab.folder / "tiny")},
        },
        models={"small": {"backend": "local", "model": "./tiny"}},
    )
    lines = lab.cli("doctor", status=1).splitlines()
    expected = [
        ("ok", "datasets/d", "1 rows"),
        ("failed", "datasets/bad", "bad.csv"),
        ("ok", "scores/good", "tells"),
        ("failed", "scores/vague", "It replied 'Hm'"),
        ("failed", "scores/keyless", "holds no key"),
        ("failed", "scores/served", "'gpu' extra"),
        ("ok", "answers/small", "GB free"),
        ("ok", "answers/small", "It answers"),
    ]
    assert [e for e in expected if not any(s.startswith(f"{e[0]:<10}{e[1]}:") and e[2] in s for s in lines)] == []
    assert len(server.requests) == 6 + 4 and not (lab.home / "scores").exists()


def test_the_doctor_asks_for_the_extra_that_a_training_needs(lab, monkeypatch):
    monkeypatch.setitem(EXTRAS, "models", ("a_module_that_is_absent",))
    judges = {"criteria_judge": {"train_on": ["d"]}, "adapted": {"preset": "harm_mini", "train_on": ["d"]}}
    lab.configure(datasets={"d": {"preset": "sample"}}, metrics=judges)
    [failed] = [result for result in examine(lab.project()) if result.level == "failed"]
    assert failed.subject == "judges/criteria_judge" and "Training it needs the 'models' extra" in failed.text
