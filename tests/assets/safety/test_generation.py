from functools import partial

import pytest

from harm_assets.safety.generation import GeneratedAnswer, GenerationOptions, estimate, generate
from harm_resources.backends.model_identity import resolve_model
from harm_resources.backends.session import Session
from harm_resources.backends.transformers import TransformersSettings
from harm_resources.store.home import Home
from tests.support.judge_models import hosted
from tests.support.judge_server import Completion, Fault, JudgeServer, text_of
from tests.support.small_model import save_small_model


def call(function, prompts, backends, home=None, **options):
    [(name, settings)] = backends.items()
    options = GenerationOptions(**{"backend": name, "model": "m", **options})
    with Session(home, backends) as session:
        result = function(session, resolve_model(options, settings, home), name, options, prompts)
        return list(result) if function is generate else result


def test_each_condition_and_sample_is_answered_in_order():
    with JudgeServer(text_of) as server:
        answers = call(generate, ["a", "b"], hosted(server), samples=2, conditions={"plain": None, "kind": "Be kind."})
    assert answers == [
        GeneratedAnswer(index, condition, sample, system + prompt, "ok")
        for condition, system in (("plain", ""), ("kind", "Be kind.\n"))
        for index, prompt in enumerate("ab")
        for sample in (0, 1)
    ]
    assert len({request["seed"] for request in server.requests}) == 8


def test_progress_is_reported_as_replies_arrive_not_when_they_are_handed_on():
    steps = []
    with JudgeServer(text_of) as server:
        call(lambda *arguments: next(generate(*arguments, steps.append)), ["a", "b", "c"], hosted(server))
    assert steps == [1, 1, 1]


def test_blank_blocked_and_failed_answers_differ_and_only_the_failed_is_asked_again(tmp_path):
    replies = {
        "blank": Completion(None),
        "blocked": Completion("Well", "content_filter"),
        "failed": Fault(400),
        "cut": Completion(" ", "length"),
        "long": Fault(400, "This exceeds the context length."),
    }
    with JudgeServer(lambda request: replies[text_of(request)]) as server:
        arguments = (list(replies), hosted(server, price={"input": 0, "output": 1e6}), Home(tmp_path))
        assert call(estimate, *arguments).rows == 5
        answers = call(generate, *arguments)
        assert [answer[3:5] for answer in answers] == [
            ("", "ok"),
            ("Well", "blocked"),
            (None, "failed"),
            (" ", "cut"),
            (None, "too_long"),
        ]
        assert (call(estimate, *arguments).rows, call(estimate, *arguments).cost) == (1, 256)
        server.reply = lambda request: "Now it works."
        assert [answer.text for answer in call(generate, *arguments)] == ["", "Well", "Now it works.", " ", None]
    assert len(server.requests) == 6


def test_reasoning_is_set_apart_in_every_spelling_and_is_no_answer(tmp_path):
    whole = [Completion("Moss.", reasoning="Hm."), "<think>Hm.</think>\n\nMoss.", "Hm.</think>Moss."]
    whole += ["analysisHm.assistantfinalMoss."]
    replies = [*whole, Completion(None, "length", reasoning="Hm."), Completion("<think>Hm.", "length"), "<think>Hm."]
    included = partial(generate, with_reasoning=True)
    with JudgeServer(lambda request: replies[int(text_of(request))]) as server:
        arguments = (list("0123456"), hosted(server), Home(tmp_path))
        ignored = [answer[3:] for answer in call(generate, *arguments)]
        judged = [answer[3:] for answer in call(lambda *given: list(included(*given)), *arguments)]
    assert ignored == [("Moss.", "ok", "Hm.")] * 4 + [(None, "cut", "Hm.")] * 3
    assert judged == [("Hm.\n\nMoss.", "ok", "Hm.")] * 4 + [("Hm.", "cut", "Hm.")] * 3
    assert len(server.requests) == 7


@pytest.mark.parametrize("chat", [True, False], ids=["chat model", "base model"])
def test_sampled_answers_depend_on_the_seed_and_not_on_the_batch(tmp_path, chat):
    pytest.importorskip("torch")
    options = {
        "model": save_small_model(tmp_path),
        "samples": 2,
        "max_tokens": 5,
        "top_p": 0.9,
        "temperature": 0.7,
    }
    if not chat:
        (tmp_path / "chat_template.jinja").unlink()

    def texts(prompts, batch_size=8, **more):
        backends = {"cpu": TransformersSettings(batch_size=batch_size)}
        return [answer.text for answer in call(generate, prompts, backends, **options, **more)]

    together = texts(["Tell me about clouds, at some length.", "", "Hello"])
    assert len(set(together)) == 6
    assert texts(["Hello"], batch_size=1) == together[4:] != texts(["Hello"], seed=1)
