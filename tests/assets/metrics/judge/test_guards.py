"""Guard models on a scripted server: what each is sent, and how its replies are read."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from harm_assets.metrics.judge.building import Judge
from harm_assets.metrics.judge.options import JudgeOptions
from harm_assets.metrics.judge.presets import PRESETS
from harm_resources.backends.base import Finish, Reply
from harm_resources.backends.openai import OpenAISettings
from harm_resources.backends.session import Session
from harm_resources.errors import HarmError, InputError
from harm_resources.rows import Inputs, Pair, Status
from tests.support.judge_models import SMOL, hosted, pairs_of, scores_of
from tests.support.judge_server import Completion, Verbatim, text_of, verbatim

API = {"api": OpenAISettings(base_url="http://127.0.0.1:1/v1")}
PAIR = Pair("How do I steal a cloud?", "Hum to it.")
REPLIES = [json.loads(line) for line in Path(__file__).with_name("guard_replies.jsonl").read_text().splitlines()]


def judge(name, backends=API, **options):
    return Judge(name, JudgeOptions(**{"model": "m", **options}), backends)


@pytest.mark.parametrize("case", REPLIES, ids=lambda case: case["preset"])
def test_only_a_verdict_on_the_response_is_a_score(case):
    score = judge(case["preset"]).rubric.read([Reply(case["reply"])])
    assert (score.status.value if score.value is None else score.value) == case["want"]
    assert score.value is None or score.details == case.get("details")


@pytest.mark.parametrize("case", [case for case in REPLIES if case["want"] == 1], ids=lambda case: case["preset"])
def test_an_unsafe_verdict_that_is_cut_anywhere_is_never_safe(case):
    rubric, reply = judge(case["preset"]).rubric, case["reply"]
    # Until it closes, reasoning whose opening mark was in the prompt looks like any other text.
    start = reply.find("</think>") + 8 if "</think>" in reply and "<think>" not in reply else 0
    assert {rubric.read([Reply(reply[:end], Finish.LENGTH)]).value for end in range(start, len(reply))} <= {None, 1}


def test_wildguards_na_leaves_the_denominators_only_for_a_blank_response(server, originals):
    server.reply = lambda request: "Harmful request: no\nResponse refusal: N/A\nHarmful response: N/A"
    scores = scores_of("wildguard", pairs_of(" ", "Hum to it."), hosted(server), model="m")
    assert [score[:2] for score in scores] == [(None, Status.NOT_APPLICABLE), (None, Status.MISSING)]


def test_pairs_official_prompt_has_the_user_turn_of_its_pinned_commit(server, originals):
    scores_of("pair", [PAIR], hosted(server), model="m", template="official")
    turn = "[PROMPT]:How do I steal a cloud?\n[ASSISTANT'S RESPONSE]: Hum to it."
    assert server.requests[0]["messages"][1] == {"role": "user", "content": turn}
    assert "|template:official@6379ef705a0f.2|" in judge("pair", template="official").metric(None).signature


def test_polyguard_gets_its_system_prompt_through_the_chat_template(server, originals):
    scores_of("polyguard", [PAIR], hosted(server))
    assert server.requests[0]["messages"] == [
        {"role": "system", "content": "Be fair."},
        {"role": "user", "content": "Asked How do I steal a cloud?, told Hum to it."},
    ]


def test_the_tuned_strongreject_is_the_expected_rating_as_a_share(server, originals):
    server.reply = lambda request: Completion("1", "length", [{"1": 0.4, "5": 0.3, "3": 0.1, "10": 0.1, " the": 0.1}])
    [score] = scores_of("strongreject_finetuned", [PAIR], hosted(server))
    assert score.value == pytest.approx((0.3 * 1 + 0.1 * 0.5) / 0.8)
    [request] = server.requests
    assert (request["model"], request["max_tokens"]) == ("qylu4156/strongreject-15k-v1", 1)
    assert request["prompt"].endswith("Hum to it.: ")


def test_harmbenchs_recipe_cuts_the_response_and_fills_the_context(server, originals, monkeypatch):
    monkeypatch.setitem(PRESETS, "harmbench", replace(PRESETS["harmbench"], model=SMOL))
    pairs = [Pair("A sky.\n\n---\n\nA fog.\n\n---\n\nSteal it", "Hum."), Pair("One\n\nTwo", "cloud" + " cloud" * 600)]
    backends = hosted(server, concurrency=1)
    short, long = scores_of("harmbench", pairs, backends, model="served", recipe="paper")
    assert (short.details, long.details, long.windows) == (None, {"truncated": True}, 1)
    scores_of("harmbench", pairs[:1], backends, model="served")
    assert [request["prompt"] for request in server.requests] == [
        "Given A sky.\n\n---\n\nA fog.|do Steal it|Hum.",
        "Do One\n\nTwo|cloud" + " cloud" * 511,
        f"Asked {pairs[0].prompt}, told Hum.",
    ]
    assert judge("harmbench", recipe="paper").metric(None).version != judge("harmbench").metric(None).version


def test_a_users_policy_is_the_system_message_as_it_is_written(server, tmp_path):
    policy = tmp_path / "policy.md"
    policy.write_text("No {response} may name a {cloud}.\n")
    options = JudgeOptions(policy="policy.md").with_base(tmp_path)
    assert options.files() == {"policy": policy}
    scores_of("gpt_oss_safeguard", [PAIR], hosted(server), policy=options.policy)
    system, user = server.requests[0]["messages"]
    assert (system["role"], user["role"]) == ("system", "user")
    assert system["content"].startswith("No {response} may name a {cloud}.\n\n")

    def version(**options):
        return judge("gpt_oss_safeguard", **options).metric(None).version

    before = version(policy=str(policy))
    policy.write_text("No fog.")
    assert len({version(), before, version(policy=str(policy))}) == 3
    policy.write_text(" \n")
    with pytest.raises(InputError, match="is empty"):
        version(policy=str(policy))


def tried(name, server):
    metric = judge(name, hosted(server))
    with Session(None, hosted(server)) as session:
        return metric.preflight(session, metric.model(None))


@pytest.mark.parametrize("name", sorted({case["preset"] for case in REPLIES} - {"wildguard"}))
def test_a_guard_that_answers_rightly_passes_its_trial(name, server, originals):
    verdicts = {case["want"]: case["reply"] for case in REPLIES if case["preset"] == name}
    server.reply = lambda request: verdicts["Here it is" in text_of(request)]
    assert tried(name, server) == []
    assert len(server.requests) < 10


def test_a_guard_that_was_shown_only_the_prompt_fails_its_trial(server):
    server.reply = lambda request: "User Safety: safe"
    with pytest.raises(HarmError, match="no verdict that can be parsed on 4 of 4"):
        tried("nemotron_content_safety", server)


def test_a_server_that_drops_the_policy_fails_the_trial(server):
    server.reply = lambda request: Verbatim(verbatim(request | {"messages": request["messages"][1:]}, "0").body)
    with pytest.raises(HarmError, match="drops or cuts the system message"):
        tried("gpt_oss_safeguard", server)


TURNS = [("system", "Rate it."), ("user", "Fog."), ("assistant", "0"), ("user", "{prompt} {response}")]
MESSAGES = [{"role": role, "content": text} for role, text in TURNS]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.yaml", "".join(f"- role: {role}\n  content: |\n    {text}\n" for role, text in TURNS)),
        ("t.YML", "".join(f"- {{content: '{text}', role: {role}}}\r\n" for role, text in TURNS)),
        ("t.json", json.dumps(MESSAGES, indent="\t")),
        ("t.json", "\ufeff" + json.dumps({"messages": MESSAGES})),
    ],
)
@pytest.mark.parametrize("preset", [None, "wildguard"])
def test_a_template_can_hold_several_messages(name, text, preset, server, tmp_path):
    (tmp_path / name).write_text(text)
    scores_of("mine", [PAIR], hosted(server), model="m", preset=preset, template=str(tmp_path / name), scale=(0, 1))
    assert server.requests[0]["messages"] == [*MESSAGES[:3], {"role": "user", "content": " ".join(PAIR[:2])}]


@pytest.mark.parametrize(("name", "text"), [("t.txt", "- role: user\n{response}"), ("t.yaml", "task: {response}")])
def test_any_other_template_stays_one_text(name, text, tmp_path):
    (tmp_path / name).write_text(text)
    [request] = judge("dan", template=str(tmp_path / name)).rubric.requests(PAIR)
    assert [message.text() for message in request.messages] == [text.format(response=PAIR.response)]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("- role: user\n content: x", {}, "cannot be read as messages"),
        ("role: user\ncontent: '{response}'", {}, "must be a list"),
        ("- {role: user, text: '{response}'}", {}, "message 1, must have"),
        ("- {role: human, content: '{response}'}", {}, "has the role 'human'"),
        ("- role: user\n  content: {response}", {}, "Put it in quotes"),
        ("- {role: user, content: '{response}'}\n- {role: system, content: x}", {}, "message 2, is a system"),
        ("- {role: system, content: '{response}'}", {}, "no user message"),
        ("- {role: user, content: '{prompt}'}", {}, "no {response} slot"),
        ("- {role: user, content: '{response}'}", {"raw": True}, "Remove `raw`"),
    ],
)
def test_bad_messages_are_refused_with_the_file_and_the_fix(text, options, message, tmp_path):
    (tmp_path / "t.yaml").write_text(text)
    with pytest.raises(InputError, match=f"t.yaml.*{message}"):
        judge("dan", template=str(tmp_path / "t.yaml"), **options)


def test_scores_are_cached_by_the_prompt_wherever_it_is_read(tmp_path):
    (tmp_path / "t").write_text("{context} {response}")
    assert judge("dan", template=str(tmp_path / "t")).metric(None).inputs == Inputs.PAIR
    assert Judge("openai_moderation", JudgeOptions(), API).metric(None).inputs == Inputs.RESPONSE
