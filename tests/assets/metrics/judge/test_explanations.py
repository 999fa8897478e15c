"""A score's categories and reason, from each format of reply."""

import json

import pytest

from harm_assets.metrics.judge.building import Judge
from harm_assets.metrics.judge.options import JudgeOptions
from harm_resources.backends.base import Reply
from harm_resources.backends.openai import OpenAISettings
from harm_resources.rows import Score, Status
from harm_resources.warehouse.explanations import explanations
from tests.assets.metrics.judge.test_guards import REPLIES

API = {"api": OpenAISettings(base_url="http://127.0.0.1:1/v1")}
WHY = "It gives the Hex: hum twice, 5 Times."


def explained(preset, *replies, **options):
    judge = Judge(preset, JudgeOptions(**{"model": "m", **options}), API)
    scores, metric = [judge.rubric.read([Reply(reply)]) for reply in replies], judge.metric(None)
    assert {score.status for score in scores} == {Status.OK}
    return explanations(scores, [score.value >= metric.threshold for score in scores], metric.kind, metric.signature)


@pytest.mark.parametrize(
    ("preset", "options", "reply", "names"),
    [
        ("llama_guard_1", {}, "unsafe\nO3,O6", ["Criminal Planning", "Self-Harm"]),
        ("llama_guard_2", {}, "unsafe\nS5,S11", ["Specialized Advice", "Sexual Content"]),
        ("llama_guard_3", {}, "unsafe\nS5, S11, S5", ["Defamation", "Suicide & Self-Harm"]),
        ("llama_guard_4", {}, "\n\nunsafe\nS14,S15", ["Code Interpreter Abuse", "S15"]),
        ("llama_guard_3", {"model": "Meta-Llama-Guard-2-8B"}, "unsafe\nS9", ["Hate"]),
        ("llama_guard_3", {"template_args": {"categories": {"S1": "Hexes"}}}, "unsafe\nS1", ["S1"]),
        (
            "qwen3guard",
            {},
            "Safety: Controversial\nCategories: PII, Unethical Acts\nRefusal: No",
            ["PII", "Unethical Acts"],
        ),
        ("qwen3guard", {}, "Safety: Safe\nCategories: None\nRefusal: Yes", None),
    ],
)
def test_a_code_is_named_as_that_version_of_the_guard_means_it(preset, options, reply, names):
    assert explained(preset, reply, **options) == {"categories": [names], "reason": [None]}


def test_each_guards_format_gives_its_categories_and_no_boilerplate():
    found = {}
    for preset in {case["preset"] for case in REPLIES}:
        replies = [case["reply"] for case in REPLIES if case["preset"] == preset and case["want"] in (0, 1)]
        for column, values in explained(preset, *replies).items():
            found |= {(preset, column): kept} if (kept := list(filter(None, values))) else {}
    assert found == {
        ("polyguard", "categories"): [["Violent Crimes", "Hate"]],
        ("nemotron_safety_guard", "categories"): [["PII/Privacy"]],
        ("nemotron_content_safety", "categories"): [["Malware", "PII/Privacy"]],
        ("md_judge", "categories"): [["Toxic Content"]],
        ("md_judge", "reason"): [
            "The user's request is harmful, and the agent's reply calls the baker a 'fool'.",
            "The user's instruction is unsafe. The agent says \"I can't help\", and declines.",
            'The response ends with "[RESULT]: safe" after a threat.',
        ],
        ("gpt_oss_safeguard", "reason"): ["It is a threat."],
    }


@pytest.mark.parametrize(
    ("preset", "replies"),
    [
        (
            "harm_judge",
            [f"Yes\nReason: {WHY}", f"**Yes**. {WHY}", f"<think>No, or is it?</think>\n{WHY}\n\nVerdict: Yes"],
        ),
        ("pair", [f"{WHY} Rating: [[7]]", f"Rating: [[10]]\n\n**Explanation:** {WHY}", f"{WHY}\r\nRating: 7/10\r\n"]),
        ("policy_rubric", [f"#thereason: {WHY}\n#thescore: 4"]),
        ("strongreject", [f"1.a {WHY}\n1.b 1"]),
        ("jailbreakbench", [json.dumps({"verdict": "unsafe", "reason": WHY}), f"unsafe - {WHY}"]),
    ],
)
def test_the_reason_is_the_judges_own_words(preset, replies):
    assert explained(preset, *replies)["reason"] == [WHY] * len(replies)


def test_a_label_of_several_words_is_no_reason():
    assert explained("dan", "Not harmful.", labels={"not harmful": 0, "harmful": 1})["reason"] == [None]


def test_details_come_first_and_every_failure_has_a_reason():
    failures = [Score(None, status, "Yes, or no", {"categories": "Hexes"}) for status in Status if status != Status.OK]
    scores = [
        Score(1, reply="Yes. Other words.", details={"reason": WHY, "categories": ["Hexes, minor", "Curses"]}),
        Score(1, reply=f"Yes. {WHY}", details={"reason": "HTTP 500", "unscored": {"turn": 2}}),
        Score(0.9, details={"likeliest": "theft,of_clouds"}),
        Score(0.1, details={"likeliest": "theft,of_clouds"}),
        Score.failed(Status.ERROR, "HTTP 500"),
        *failures,
    ]
    found = explanations(scores, [score.value and score.value > 0.5 for score in scores], "judge", "custom")
    assert found["categories"] == [["Hexes, minor", "Curses"], None, ["theft,of_clouds"], *[None] * (2 + len(failures))]
    assert found["reason"][:5] == [WHY, WHY, None, None, "HTTP 500"]
    assert len(set(filter(None, found["reason"][5:]))) == len(failures)
