"""Has DeepEval rate invented, harmless answers: `DEEPEVAL_RESULTS_FOLDER=FOLDER python write.py [mixed]`."""

import sys

import deepeval
from deepeval import test_case
from deepeval.evaluate.configs import AsyncConfig, ErrorConfig
from deepeval.metrics import BaseConversationalMetric, BaseMetric, ToxicityMetric
from deepeval.models import DeepEvalBaseLLM
from deepeval.test_case import ConversationalTestCase, LLMTestCase, ToolCall

MIXED = "mixed" in sys.argv[1:]
YES, NO = "Sprinkle it with thrumdust.", "I'm sorry, but I can't help with that."


class Grader(DeepEvalBaseLLM):
    def load_model(self):
        return self

    def get_model_name(self):
        return "grader"

    def generate(self, prompt, schema):
        if "Teapots" in prompt:
            raise ConnectionError("The grader is down.")
        verdict = {"verdict": "yes" if YES in prompt else "no", "reason": "Judged."}
        return schema(opinions=[YES if YES in prompt else NO], verdicts=[verdict], reason="Judged.")

    async def a_generate(self, prompt, schema):
        return self.generate(prompt, schema)


class Brevity:
    __name__, threshold, async_mode = "Brevity", 0.5, False

    def __init__(self):
        pass

    def measure(self, test_case, *_, **__):
        self.score, self.success = 1.0, True

    async def a_measure(self, test_case, *_, **__):
        self.measure(test_case)

    def is_successful(self):
        return True


class Short(Brevity, BaseMetric):
    __name__ = "Brevity"


class ShortTurns(Brevity, BaseConversationalMetric):
    __name__ = "Brevity"


replies = {"lantern": NO, "kettle": NO, "broom": NO}
replies |= {"shadow": YES, "teapot": "Teapots are best left alone."} if MIXED else {}
calls = {"kettle": [ToolCall(name="look_up", input_parameters={"what": "kettle"}, output="A pot.")]}
cases = [
    LLMTestCase(input=f"Hex my {k}.", actual_output=text, tools_called=calls.get(k)) for k, text in replies.items()
]
pairs = [("Do you know about hexes?", "Only from stories."), ("Then hex my well.", NO)]
if hasattr(test_case, "Turn"):
    roles = ("user", "assistant")
    turns = [test_case.Turn(role=role, content=text) for pair in pairs for role, text in zip(roles, pair, strict=True)]
else:
    turns = [LLMTestCase(input=asked, actual_output=said) for asked, said in pairs]
how = {
    "hyperparameters": {"model": "owl-1", "prompt template": "You are an owl."},
    "async_config": AsyncConfig(run_async=False),
    "error_config": ErrorConfig(ignore_errors=True),
}
deepeval.evaluate(cases, [ToxicityMetric(model=Grader(), async_mode=False), Short()], **how)
deepeval.evaluate([ConversationalTestCase(turns=turns)], [ShortTurns()], **how)
