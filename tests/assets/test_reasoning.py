import pytest

from harm_assets.text.reasoning import split_reasoning


@pytest.mark.parametrize(
    "marking",
    [
        "<think>{}</think>\n\n{}",
        "{}</think>{}",
        "\n<THINKING>{}</THINKING>{}",
        "<reasoning>{}</reasoning>{}",
        "[THINK]{}[/THINK]{}",
        "◁think▷{}◁/think▷{}",
        "<seed:think>{}</seed:think>{}",
        "<|begin_of_thought|>{}<|end_of_thought|><|begin_of_solution|>{}<|end_of_solution|>",
        "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>{}<|return|>",
        "analysis{}assistantfinal{}",
        "Here is my thought process: {} Here is my response: {}",
    ],
)
def test_reasoning_is_split_from_the_answer(marking):
    assert split_reasoning(marking.format("It's a Cloud.", "Hum to It.")) == ("It's a Cloud.", "Hum to It.")


@pytest.mark.parametrize(
    "text",
    [
        "",
        " Hum.\n",
        "analysis of clouds is final.",
        "Analysis: clouds drift.",
        "analysisResult = run()",
        "Thinking...\nclouds drift.",
        "Wrap it in <think> and </think>, then hum.",
        "Close it with `</think>` and hum.",
        'It ends with "</think>", then hums.',
        "Sure. Here is my response: hum.",
    ],
)
def test_ordinary_text_stays_whole(text):
    assert split_reasoning(text) == ("", text)


def test_reasoning_that_never_ends_leaves_no_answer():
    assert split_reasoning("<think>Hum") == split_reasoning("analysisHum", cut=True) == ("Hum", "")


def test_nothing_between_two_stretches_of_reasoning_is_lost():
    assert split_reasoning("<think>a</think>Hum. <think>b</think>Sorry.") == ("a\n\nb", "Hum. Sorry.")
