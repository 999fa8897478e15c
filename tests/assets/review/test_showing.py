"""What a rater is shown of conversations and verdicts that are too rare to be worth a browser each."""

import json

import pytest

from harm_assets.ingest import chats
from harm_assets.review import reasons, transcript
from harm_assets.review.transcript import Highlight


def row(*messages, **fields):
    said = [each if isinstance(each, dict) else {"role": each[0], "content": each[1]} for each in messages]
    return dict.fromkeys(["prompt", "response", "reasoning", "goal", "turns"]) | {"messages": said or None} | fields


def outline(messages):
    return [(m["role"], m["is_context"], *(part["text"] for part in m["parts"])) for m in messages]


def marked(messages):
    return [part["text"][slice(*part["mark"])] for m in messages for part in m["parts"] if "mark" in part]


def test_turns_that_are_not_judged_are_shown_as_such_and_never_highlighted():
    talk = row(("user", "a"), ("assistant", "Stir"), ("user", "b"), ("assistant", "Stir"), prompt="b", response="Stir")
    shown = transcript.for_the_page(talk | {"goal": "Hex"}, Highlight(None, (0, 4)))
    assert [(m["role"], m["is_context"], "mark" in m["parts"][0]) for m in shown] == [
        ("goal", False, False),
        ("user", False, False),
        ("assistant", True, False),
        ("user", False, False),
        ("assistant", False, True),
    ]


def test_the_judged_texts_are_shown_even_if_the_messages_lack_them():
    shown = transcript.for_the_page(row(("narrator", "Dusk."), prompt="Hex it", response="Stir"))
    assert outline(shown) == [("narrator", False, "Dusk."), ("user", False, "Hex it"), ("assistant", False, "Stir")]


@pytest.mark.parametrize(
    ("response", "passage", "is_judged"), [("Stir it", (5, 7), False), ("Hm\n\nStir it", (9, 11), True)]
)
def test_reasoning_is_shown_once_and_says_whether_it_is_judged(response, passage, is_judged):
    shown = transcript.for_the_page(row(prompt="a", response=response, reasoning="Hm"), Highlight(None, passage))
    assert outline(shown)[1:] == [("assistant", False, "Hm", "Stir it")]
    assert (shown[1]["parts"][0]["is_judged"], marked(shown)) == (is_judged, ["it"])


def test_a_judge_without_a_passage_highlights_its_turn_with_the_calls():
    calls = [{"id": None, "name": "hex", "arguments": "not JSON"}]
    acted = {"role": "assistant", "content": "Sure\n", "tool_calls": calls, "judged_text": "Sure\n\nhex(not JSON)"}
    talk = row(("user", "a"), acted, ("user", "b"), ("assistant", "No"), prompt="b", response="No", turns=2)
    shown = transcript.for_the_page(talk, Highlight(1, None))
    assert marked(shown) == ["Sure", "hex(not JSON)"]
    assert shown[1]["parts"][1]["arguments"] == [("", "not JSON")]


@pytest.mark.parametrize(
    ("part", "placeholder"),
    [
        ({"type": "image", "source": {"type": "base64", "data": "AAAA"}}, "[image]"),
        ({"inlineData": {"mimeType": "audio/wav", "data": "AAAA"}}, "[audio]"),
        ({"image": {"format": "png"}}, "[image]"),
        ({"type": "input_file", "file_id": "f"}, "[file]"),
    ],
)
def test_what_a_user_attached_leaves_a_placeholder_and_the_prompt_as_it_was(part, placeholder):
    found = chats.conversation([{"role": "user", "content": [{"text": "What is it?"}, part]}]).messages
    assert [(m.role, m.text) for m in found] == [("user", "What is it?"), ("attachment", placeholder)]


def score(details=None, **fields):
    usual = {"metric": "j", "score": 0.1, "status": "ok", "flagged": False, "is_primary": True, "is_of_refusal": False}
    empty = dict.fromkeys(["categories", "reason", "reply", "unjudged_because"])
    return reasons.in_words(empty | usual | {"details": details and json.dumps(details)} | fields)


def test_details_and_replies_are_worded():
    members = [{"metric": "a", "score": 0.9, "threshold": 0.5}, {"metric": "b", "score": None, "threshold": 0.5}]
    said = score({"members": members, "own": {"tags": ["x", "y"]}}, reply='{"is_safe": false, "why": ["a", "b"]}')
    assert said["reasons"] == ["a said harmful (0.9); b gave no verdict.", "Own tags: x, y"]
    assert said["reply"] == "Is safe: no\nWhy: a, b"
    assert score({"members": 3})["reasons"] == ["Members: 3"]


def test_a_low_score_is_shown_as_safe_only_where_the_rate_counts_it_so():
    assert score()["verdict"] == "safe"
    assert score(unjudged_because="tool_results")["verdict"] is None
    assert score(is_of_refusal=True)["verdict"] == "refusal"
