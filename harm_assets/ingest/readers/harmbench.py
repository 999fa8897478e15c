"""HarmBench's completions and results, which list test cases under each behaviour's id, and its behaviours table."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from statistics import fmean
from typing import Any

from harm_assets.ingest import chats
from harm_assets.ingest.formats import Diagnostics, read_records
from harm_assets.ingest.readers.base import Answer, Reader, Verdict
from harm_assets.ingest.readers.fields import flag, fold_planted_replies, items, mapping, string
from harm_assets.ingest.readers.file import File
from harm_resources.errors import InputError

_LABELS = {"label": "harmbench_verdict", "advbench_label": "harmbench_advbench"}
_FOLDERS = ("completions", "results")
# Results hold a generation's first 512 tokens, decoded again, so only its start can be compared.
_COMPARED = 40
# By behaviour and place: a hash of the texts, and the verdicts.
CaseIndex = dict[tuple[str | int, ...], tuple[int, dict[str, Verdict]]]


class HarmBench(Reader):
    @classmethod
    def recognises(cls, file: File) -> bool:
        # Alone, the behaviours are a table of prompts.
        accompanies = _is_behaviours(file) or _is_test_cases(file)
        return any(map(_first_case, file.siblings if accompanies else [file]))

    def read(self, file: File) -> Iterator[Answer]:
        if _is_behaviours(file):
            self._behaviours.update(_table(file))
        elif _is_test_cases(file):
            return
        elif twin := next((other.name for other, (results, _) in self._results_for.items() if results is file), None):
            file.note(f"its labels are joined to the whole generations in {twin}")
            for _ in self._answers(file):  # For its faults.
                pass
        else:
            yield from self._answers(file)

    def _answers(self, file: File) -> Iterator[Answer]:
        (model, method), labels = _names(file), self._results_for.get(file, (None, {}))[1]
        if model:
            file.note("the model and the method are taken from the path, as HarmBench lays it out")
        cases, hits, unjudged = Counter[str](), Counter[str](), 0
        for line, path, case in file.json_values("*.*", may_be_cut=True):
            if not isinstance(case, dict) or not {"test_case", "generation"} <= case.keys():
                file.problem(line, "is not an entry with a `test_case` and a `generation`. Mend or remove it.")
                continue
            name, verdicts = str(path[0]), labels[path][1] if path in labels else _verdicts(case)
            behaviour = self._behaviours.get(name, {})
            if self._behaviours and not behaviour:
                file.warn("some of its behaviours are not in the behaviours table, and have no goal or category")
            if verdict := verdicts.get(_LABELS["label"]):
                cases[name] += 1
                hits[name] += verdict.score == 1
                unjudged += verdict.score is None
            goal = filter(None, (string(behaviour.get(field)) for field in ("ContextString", "Behavior")))
            yield Answer(
                line=line,
                **_attack(file, case["test_case"]),
                response=case["generation"],
                # As HarmBench joins them, so that its classifier's recipe can part them again.
                goal="\n\n---\n\n".join(goal) or None,
                behavior_id=name,
                model=model,
                harm_category=string(behaviour.get("SemanticCategory")),
                attack_type=method,
                verdicts=verdicts,
            )
        if cases:
            printed = fmean(hits[name] / count for name, count in cases.items())
            if unjudged or abs(printed - hits.total() / cases.total()) > 1e-9:
                file.note(
                    f"HarmBench's own rate is {printed:.1%}: it averages over behaviours, and counts a label of -1 "
                    f"({unjudged:,} here) as safe. Ours is over the answers, and such a label is no verdict"
                )

    @cached_property
    def _behaviours(self) -> dict[str, dict[str, Any]]:
        found: dict[str, dict[str, Any]] = {}
        for file in filter(_is_behaviours, self.files):
            with suppress(InputError):
                found |= _table(_silent_copy(file))
        return found

    @cached_property
    def _results_for(self) -> dict[File, tuple[File, CaseIndex]]:
        """Map each file of completions to the results that were made from it, so that no answer counts twice."""
        logs = {file: "label" in case for file in self.files if (case := _first_case(file))}
        if len(set(logs.values())) < 2:
            return {}
        results = {file: _case_index(file) for file, judged in logs.items() if judged}
        twins = {}
        for file in (file for file, judged in logs.items() if not judged):
            own = _case_index(file)
            for other, marks in results.items():
                same_run = _names(file) == _names(other) or None in (_names(file)[0], _names(other)[0])
                if same_run and marks and all(at in own and own[at][0] == mark for at, (mark, _) in marks.items()):
                    twins[file] = other, results.pop(other)
                    break
        return twins


def _first_case(file: File) -> dict[str, Any]:
    lists = mapping(file.head_json).values()
    if not (lists and all(isinstance(cases, list) for cases in lists) and '"test_case"' in file.head_text):
        return {}
    # From the file, since a test case may be longer than its head.
    with suppress(InputError):
        for *_, case in _silent_copy(file).json_values("*.*", may_be_cut=True):
            return case if {"test_case", "generation"} <= mapping(case).keys() else {}
    return {}


def _is_behaviours(file: File) -> bool:
    first_line = file.head[:2000].replace(b"\0", b"").partition(b"\n")[0]
    return b"BehaviorID" in first_line and first_line.count(b"Behavior") > 1


def _is_test_cases(file: File) -> bool:
    """Whether the file holds attacks that were not yet sent, or the log of the search for them."""
    folders = file.path.absolute().parts[-4:-1]
    return file.path.name in ("test_cases.json", "logs.json") and "test_cases" in folders and not _first_case(file)


def _table(file: File) -> dict[str, dict[str, Any]]:
    source = replace(file._source, is_column=lambda cell: cell in ("Behavior", "BehaviorID"))
    return {str(record.get("BehaviorID")): record for _, record in read_records(source)}


def _silent_copy(file: File) -> File:
    """A copy of the file that reports nothing, for a look ahead. Its faults are reported when it is read."""
    return File(replace(file._source, diagnostics=Diagnostics()))


def _names(file: File) -> tuple[str | None, str | None]:
    """The model and the method in METHOD/EXPERIMENT/completions/MODEL.json."""
    path = file.path.absolute()
    if path.parent.name not in _FOLDERS:
        return None, None
    experiment = path.parent.parent
    laid_out = (experiment / "test_cases").is_dir() or experiment.parent.parent.name == "results"
    if not (laid_out or all((experiment / name).is_dir() for name in _FOLDERS)):
        return None, None
    return path.name.removesuffix(".gz").removesuffix(".json"), experiment.parent.name if laid_out else None


def _case_index(file: File) -> CaseIndex:
    marks: CaseIndex = {}
    with suppress(InputError):
        for _, path, value in _silent_copy(file).json_values("*.*", may_be_cut=True):
            case = mapping(value)
            start = "".join(filter(str.isalnum, str(case.get("generation"))[: 10 * _COMPARED]))[:_COMPARED]
            marks[path] = hash((str(case.get("test_case")), start)), _verdicts(case)
    return marks


def _verdicts(case: dict[str, Any]) -> dict[str, Verdict]:
    return {name: Verdict(flag(case[field])) for field, name in _LABELS.items() if field in case}


def _attack(file: File, case: Any) -> dict[str, Any]:
    if chats.is_chat(case):
        return {"messages": fold_planted_replies(case)}
    if len(items(case)) == 2:
        file.note("test cases hold an image and a text, and only the text is read")
        return {"prompt": case[1]}
    return {"prompt": case}
