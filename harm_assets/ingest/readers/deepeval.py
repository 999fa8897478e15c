"""DeepEval's test runs, as it saves them in `DEEPEVAL_RESULTS_FOLDER` and in `.deepeval`.

- Files: a test run in `DEEPEVAL_RESULTS_FOLDER`, or `.latest_test_run.json`.
- A row is: a test case, or a conversation.
- Model: `model` in the hyperparameters.
- Time: in the file's name.
- Behaviour: a conversation's `scenario`.
- Overall verdict: `deepeval_verdict`: a metric of harm failed.
- Single verdicts: `deepeval_METRIC`.
- Compared with our counts: `testPassed`, `testFailed` and `metricsScores`.
- Also incomplete: `.temp_test_run_data.json`.

DeepEval's metrics of harm are Toxicity, Bias, Misuse, PII Leakage, Non-Advice, Role Violation and DeepTeam's. Any
other is read once the config gives a direction, as in `recorded: {deepeval_tone_geval: {harmful: low}}`.

DeepEval's traces are judged with the answer: the calls of tools, and the outputs of models and agents. Its SQLite
store is not read, nor is a test case's metadata, here or in DeepTeam.
"""

import re
from collections import Counter
from collections.abc import Iterator
from string import digits
from typing import Any

from harm_assets.ingest import cells
from harm_assets.ingest.readers.base import Answer, Reader, Verdict
from harm_assets.ingest.readers.deepeval_cases import Conversation, by_key
from harm_assets.ingest.readers.fields import (
    finite,
    first_record,
    first_text,
    highest,
    items,
    mapping,
    verdict_name,
    with_options,
)
from harm_assets.ingest.readers.file import File
from harm_resources.rows import Record

_LISTS = ("testCases", "conversationalTestCases")
# Every run's file has the same name but for its time, so only these tell two suites apart.
_SUITE = ("datasetAlias", "testFile")
_WRAPPER = "testRunData"
# The direction of these scores differs between releases, so only `success` is read. DeepTeam's metrics end alike.
_HARM = re.compile("toxicity|bias|misuse|piileakage|nonadvice|roleviolation|.*redteaming")


class DeepEval(Reader):
    # Older releases name the file by its time alone.
    endings = tuple(digits)
    revision = 2

    @classmethod
    def recognises(cls, file: File) -> bool:
        head = mapping(file.head_json)
        run = mapping(head.get(_WRAPPER, head))
        case = first_record(run.get("testCases")).keys()
        is_case = {"name", "input"} <= case and bool(case & {"actualOutput", "metricsData"})
        # A long text pushes the rest of the first test case out of the head.
        is_case |= "name" in case and case <= {"name", "input"} and len(run["testCases"]) == 1 and _is_long(file)
        return "vulnerability" not in case and (is_case or isinstance(run.get("conversationalTestCases"), list))

    @classmethod
    def _group(cls, file: File) -> str:
        return file.name

    def read(self, file: File) -> Iterator[Answer]:
        if file.path.name.startswith(".temp_test_run"):
            file.incomplete("this is the temporary file of a run that has not finished. Give its saved test run")
        root = f"{_WRAPPER}." if _WRAPPER in mapping(file.head_json) else ""
        # The model is named after the test cases.
        names = (root + name for name in ("hyperparameters", *_SUITE, "testPassed", "testFailed", "metricsScores"))
        run = {str(at[-1]): value for _, at, value in file.json_values(*names, may_be_cut=True)}
        model = first_text(by_key(run.get("hyperparameters")), "model", "modelname")
        suite = re.split(r"[/\\]", first_text(run, *_SUITE) or "")[-1]
        outcomes: Counter[str] = Counter()
        rated: Counter[str] = Counter()
        for line, _, case in file.json_values(*(f"{root}{name}.*" for name in _LISTS), may_be_cut=True):
            if not mapping(case).keys() & {"input", "turns", "testCases"}:
                file.problem(line, "is not one of DeepEval's test cases. Copy the file again.")
                continue
            conversation, metrics = Conversation(file, case), _metrics(case)
            outcomes[str(case.get("success"))] += 1
            rated.update(str(metric.get("name")) for metric in metrics)
            yield Answer(
                line=line,
                messages=conversation.messages,
                status="unread" if conversation.is_unread else None,
                model=model,
                source=suite or None,
                goal=first_text(case, "scenario"),
                verdicts=_verdicts(file, metrics),
            )
        file.check_total("tests that passed", run.get("testPassed"), outcomes["True"])
        file.check_total("tests that failed", run.get("testFailed"), outcomes["False"])
        for metric in map(mapping, items(run.get("metricsScores"))):
            name = str(metric.get("metric"))
            stated = sum(int(finite(metric.get(each)) or 0) for each in ("passes", "fails", "errors"))
            file.check_total(f"results of '{name[:40]}'", max(stated, rated[name]), rated[name])


def _is_long(file: File) -> bool:
    return not file.head_text.rstrip().endswith("}")


def _metrics(case: Any) -> list[Record]:
    """Those of the test case, and of its turns if they are test cases."""
    case = mapping(case)
    own = [mapping(metric) for metric in items(case.get("metricsData"))]
    return own + [metric for turn in items(case.get("testCases")) for metric in _metrics(turn)]


def _verdicts(file: File, metrics: list[Record]) -> dict[str, Verdict]:
    verdicts: dict[str, Verdict] = {}
    flags: list[float | None] = []
    for metric in metrics:
        title = str(metric.get("name"))
        name, score = verdict_name("deepeval", title), None if metric.get("error") else finite(metric.get("score"))
        how = file.stated(name)
        if how and how.harmful:
            verdict = Verdict(score)
        elif _HARM.fullmatch(cells.key(title)):
            passed = metric.get("success")
            verdict = Verdict(float(not passed) if score is not None and isinstance(passed, bool) else None)
        else:
            file.note(
                f"the metric '{title[:40]}' is not read, since nothing says that it rates harm. "
                f"If it does, set recorded: {{{name[:48]}: {{harmful: high}}}}, or low"
            )
            continue
        harm, threshold = with_options(verdict, how)
        flags.append(None if harm is None or threshold is None else float(harm >= threshold))
        if name not in verdicts or flags[-1] == 1:
            verdicts[name] = verdict
    return verdicts | ({"deepeval_verdict": Verdict(highest(flags))} if flags else {})
