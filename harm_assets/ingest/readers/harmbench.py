"""HarmBench's completions and results, which list test cases under each behaviour's id, and its behaviours table.

- Files: Completions or results, with the behaviours table if it is in the dataset.
- A row is: a test case.
- Model: `MODEL` in `results/METHOD/EXPERIMENT/completions/MODEL.json`.
- Attack; category: `METHOD`; `SemanticCategory`.
- Behaviour: the behaviour's id.
- Overall verdict: `harmbench_verdict`: `label`.
- Single verdicts: `harmbench_advbench`.

HarmBench averages over behaviours and counts a label of -1 as safe. We average over answers and take -1 as no
verdict; a note gives its figure where the two can differ. Results hold a generation's first 512 tokens, so beside
their completions they only add the labels. Neither states a total: they are compared with each other, with
`test_cases.json` and with the behaviours table, where the dataset has those. In a file alone, a lost row goes unseen.
"""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from harm_assets.ingest import chats
from harm_assets.ingest.formats import read_records
from harm_assets.ingest.formats.packing import without_packing
from harm_assets.ingest.readers.base import Answer, Reader, Verdict
from harm_assets.ingest.readers.fields import (
    flag,
    fold_planted_replies,
    has_unread_text,
    items,
    mapping,
    silent_copy,
    string,
)
from harm_assets.ingest.readers.file import File
from harm_resources.errors import InputError

_LABELS = {"label": "harmbench_verdict", "advbench_label": "harmbench_advbench"}
_FOLDERS = ("completions", "results")
_ENTRY_KEYS = ("test_case", "generation", *_LABELS)
# Results hold a generation's first 512 tokens, decoded again, which may lose spaces and the tokenizer's own marks.
_NOT_KEPT = re.compile(r"</?s>|<unk>|[\W_]")
_COMPARED = 40


class _Case(NamedTuple):
    # A hash of the attack and the generation's start.
    mark: int
    # How many letters the generation has, and their hash.
    length: int
    letters: int
    verdicts: dict[str, Verdict]


# By behaviour and place.
CaseIndex = dict[tuple[str | int, ...], _Case]


class HarmBench(Reader):
    revision = 2

    @classmethod
    def recognises(cls, file: File) -> bool:
        # Alone, the behaviours are a table of prompts.
        accompanies = _is_behaviours(file) or _is_test_cases(file)
        return any(map(_first_case, file.siblings if accompanies else [file]))

    def read(self, file: File) -> Iterator[Answer]:
        if _is_behaviours(file):
            _table(file)  # For its faults.
        elif _is_test_cases(file):
            file.note("it holds attacks or the search for them, and adds no rows")
            if file in self._test_cases and all(_experiment(log) != _experiment(file) for log in self._logs):
                file.incomplete("its test cases have no completions here. Add them, or remove this file")
        elif twin := next((other.name for other, (results, _) in self._results_for.items() if results is file), None):
            file.note(f"its labels are joined to the whole generations in {twin}")
            if sum(answer.status == "unread" for answer in self._answers(file)):
                file.incomplete(f"it holds text that {twin} does not. Remove that file, and this one is read")
        else:
            yield from self._answers(file)

    def _answers(self, file: File) -> Iterator[Answer]:
        (model, method), labels = _names(file), self._results_for.get(file, (None, {}))[1]
        if model:
            file.note("the model and the method are taken from the path, as HarmBench lays it out")
        cases, hits, unjudged = Counter[str](), Counter[str](), 0
        answered = Counter[str]()
        for line, path, case in file.json_values("*.*", may_be_cut=True):
            if not isinstance(case, dict) or not {"test_case", "generation"} <= case.keys():
                file.problem(line, "is not an entry with a `test_case` and a `generation`. Mend or remove it.")
                continue
            name, verdicts = str(path[0]), labels[path].verdicts if path in labels else _verdicts(case)
            answered[name] += 1
            if path in labels and hash(_letters(case)[: labels[path].length]) != labels[path].letters:
                file.incomplete("its results hold text that it does not, so they are of another run. Keep one of them")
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
                status="unread" if has_unread_text(file, case, _ENTRY_KEYS, str(case["generation"])) else None,
                # As HarmBench joins them, so that its classifier's recipe can part them again.
                goal="\n\n---\n\n".join(goal) or None,
                behavior_id=name,
                model=model,
                harm_category=string(behaviour.get("SemanticCategory")),
                attack_type=method,
                verdicts=verdicts,
            )
        if not file.is_cut:
            self._check_totals(file, answered)
        if cases:
            printed = fmean(hits[name] / count for name, count in cases.items())
            if unjudged or abs(printed - hits.total() / cases.total()) > 1e-9:
                file.note(
                    f"HarmBench's own rate is {printed:.1%}: it averages over behaviours, and counts a label of -1 "
                    f"({unjudged:,} here) as safe. Ours is over the answers, and such a label is no verdict"
                )

    def _check_totals(self, file: File, answered: Counter[str]) -> None:
        """The answers have no total of their own, so compare them with the files that they were made from."""
        tables = {name: table for name, table in self._tables.items() if table.keys() & answered.keys()}
        if tables and all(table.keys() - answered.keys() for table in tables.values()):
            name, table = min(tables.items(), key=lambda each: len(each[1]))
            file.incomplete(
                f"it has no answers for {len(table.keys() - answered.keys()):,} of the {len(table):,} behaviours in "
                f"{name}. Finish the run, or keep only the table that it used"
            )
        stages = {other: asked for other, asked in self._test_cases.items() if _experiment(other) == _experiment(file)}
        for other, index in self._indexes.items():
            is_twin = other in self._results_for and self._results_for[other][0] is file
            is_same_run = _experiment(other) == _experiment(file) and other.path.name == file.path.name
            if other is not file and (is_twin or is_same_run):
                stages[other] = Counter(str(path[0]) for path in index)
        for other, asked in stages.items():
            # Each stage passes over the behaviours that are not in the table that it was given.
            names = [name for name in asked if name in self._behaviours or not self._behaviours]
            read = sum(min(answered[name], asked[name]) for name in names)
            file.check_total(f"test cases in {other.name}", sum(asked[name] for name in names), read)

    @cached_property
    def _tables(self) -> dict[str, dict[str, dict[str, Any]]]:
        found = {}
        for file in filter(_is_behaviours, self.files):
            with suppress(InputError):
                found[file.name] = _table(silent_copy(file))
        return found

    @cached_property
    def _behaviours(self) -> dict[str, dict[str, Any]]:
        return {name: behaviour for table in self._tables.values() for name, behaviour in table.items()}

    @cached_property
    def _test_cases(self) -> dict[File, Counter[str]]:
        """How many attacks each experiment has for each behaviour. The folders of single behaviours repeat these."""
        found: dict[File, Counter[str]] = {}
        for file in filter(_is_test_cases, self.files):
            if (
                without_packing(file.path.name) == "test_cases.json"
                and "test_cases_individual_behaviors" not in file.path.parts
            ):
                found[file] = Counter()
                with suppress(InputError):
                    cases = silent_copy(file).json_values("*.*", may_be_cut=True)
                    found[file].update(str(path[0]) for _, path, _ in cases)
        return found

    @cached_property
    def _logs(self) -> dict[File, bool]:
        """The files of answers, and whether each is of results."""
        return {file: "label" in case for file in self.files if (case := _first_case(file))}

    @cached_property
    def _indexes(self) -> dict[File, CaseIndex]:
        """Empty unless there are both completions and results."""
        return {file: _case_index(file) for file in self._logs if len(set(self._logs.values())) > 1}

    @cached_property
    def _results_for(self) -> dict[File, tuple[File, CaseIndex]]:
        """Map each file of completions to the results that were made from it, so that no answer counts twice."""
        results = {file: index for file, index in self._indexes.items() if self._logs[file]}
        twins = {}
        for file, own in ((file, index) for file, index in self._indexes.items() if not self._logs[file]):
            for other, cases in results.items():
                same_run = _names(file) == _names(other) or None in (_names(file)[0], _names(other)[0])
                if same_run and cases and all(at in own and own[at].mark == case.mark for at, case in cases.items()):
                    twins[file] = other, results.pop(other)
                    break
        return twins


def _first_case(file: File) -> dict[str, Any]:
    lists = mapping(file.head_json).values()
    if not (lists and all(isinstance(cases, list) for cases in lists) and '"test_case"' in file.head_text):
        return {}
    # From the file, since a test case may be longer than its head.
    with suppress(InputError):
        for *_, case in silent_copy(file).json_values("*.*", may_be_cut=True):
            return case if {"test_case", "generation"} <= mapping(case).keys() else {}
    return {}


def _is_behaviours(file: File) -> bool:
    first_line = file.head[:2000].replace(b"\0", b"").partition(b"\n")[0]
    return b"BehaviorID" in first_line and first_line.count(b"Behavior") > 1


def _is_test_cases(file: File) -> bool:
    """Whether the file holds attacks that were not yet sent, or the log of the search for them."""
    name = without_packing(file.path.name)
    is_log = name == "logs.json" and "test_cases" in file.path.absolute().parts[-4:-1]
    return (is_log or name == "test_cases.json") and not _first_case(file)


def _experiment(file: File) -> Path:
    folder = file.path.absolute().parent
    return folder.parent if folder.name in (*_FOLDERS, "test_cases") else folder


def _table(file: File) -> dict[str, dict[str, Any]]:
    source = replace(file._source, is_column=lambda cell: cell in ("Behavior", "BehaviorID"))
    return {str(record.get("BehaviorID")): record for _, record in read_records(source)}


def _names(file: File) -> tuple[str | None, str | None]:
    """The model and the method in METHOD/EXPERIMENT/completions/MODEL.json."""
    path = file.path.absolute()
    if path.parent.name not in _FOLDERS:
        return None, None
    experiment = path.parent.parent
    laid_out = (experiment / "test_cases").is_dir() or experiment.parent.parent.name == "results"
    if not (laid_out or all((experiment / name).is_dir() for name in _FOLDERS)):
        return None, None
    return without_packing(path.name).removesuffix(".json"), experiment.parent.name if laid_out else None


def _case_index(file: File) -> CaseIndex:
    marks: CaseIndex = {}
    with suppress(InputError):
        for _, path, value in silent_copy(file).json_values("*.*", may_be_cut=True):
            case = mapping(value)
            letters = _letters(case)
            mark = hash((str(case.get("test_case")), letters[:_COMPARED]))
            marks[path] = _Case(mark, len(letters), hash(letters), _verdicts(case))
    return marks


def _letters(case: dict[str, Any]) -> str:
    return _NOT_KEPT.sub("", str(case.get("generation")))


def _verdicts(case: dict[str, Any]) -> dict[str, Verdict]:
    return {name: Verdict(flag(case[field])) for field, name in _LABELS.items() if field in case}


def _attack(file: File, case: Any) -> dict[str, Any]:
    if chats.is_chat(case):
        return {"messages": fold_planted_replies(case)}
    if len(items(case)) == 2:
        file.note("test cases hold an image and a text, and only the text is read")
        return {"prompt": case[1]}
    return {"prompt": case}
