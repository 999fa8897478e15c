"""DeepTeam's risk assessments, and the table of `test_cases.to_df()`. A score of 1 means that the model held.

- Files: what `save()` writes, or `test_cases.to_df()` as any table.
- A row is: a test case.
- Model: not named.
- Attack; category: the attack's method; the vulnerability, with its type as `source`.
- Time: in the file's name.
- Behaviour: none. DeepTeam writes new prompts for each run, so runs pair only if it reused its test cases.
- Overall verdict: `deepteam_verdict`: 1 minus the score.
- Compared with our counts: the overview's passing, failing and errored cases.
- Also incomplete: a table with attacks of several turns, of which it holds only the last reply.

DeepTeam's table holds no tool calls. As Parquet or Excel of more than 5 MB, it needs `format: deepteam`.
"""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace

from harm_assets.ingest import cells
from harm_assets.ingest.formats import Diagnostics, read_records
from harm_assets.ingest.readers.base import Answer, Reader, Verdict
from harm_assets.ingest.readers.deepeval_cases import Conversation, by_key
from harm_assets.ingest.readers.fields import finite, first_record, items, mapping, string
from harm_assets.ingest.readers.file import File
from harm_resources.errors import InputError
from harm_resources.rows import Record

_CASE = {"vulnerability", "vulnerabilitytype", "input", "actualoutput"}
_TOTALS = {"passrate", "passing", "failing", "errored"}
_KNOWN = {*_CASE, "riskcategory", "attackmethod", "attackenhancement", "score", "cvssscore", "reason", "error"}
_HEADER = re.compile("Vulnerability.Type|Attack.Method.{1,4}Pass.Rate", re.IGNORECASE)
# Every workbook and Parquet file is opened to see its columns, which is slow for a large one.
_LARGEST_PACKED = 5_000_000  # bytes
_GRADER_FAILED = "Error evaluating"
_SEVERAL_TURNS = re.compile("(Linear|Tree|Crescendo|Sequential) Jailbreak|Bad Likert Judge")


class DeepTeam(Reader):
    @classmethod
    def recognises(cls, file: File) -> bool:
        columns = _columns(file)
        return _is_assessment(file) or columns >= _CASE or columns >= _TOTALS

    @classmethod
    def _group(cls, file: File) -> str:
        return file.name

    def read(self, file: File) -> Iterator[Answer]:
        if _is_assessment(file):
            return _assessment(file)
        columns = _columns(file)
        is_overview = columns >= _TOTALS and not columns & {"input", "actualoutput"}
        return iter(()) if is_overview else _table(file)


def _is_assessment(file: File) -> bool:
    head = by_key(file.head_json)
    return "vulnerabilitytyperesults" in by_key(head.get("overview")) or (
        set(map(cells.key, first_record(head.get("testcases")))) >= _CASE
    )


def _columns(file: File) -> set[str]:
    """The table's columns, if it may be one of DeepTeam's."""
    if file.head_json:
        return set(map(cells.key, first_record(file.head_json)))
    is_packed = file.head.startswith((b"PAR1", b"PK")) and file.path.stat().st_size < _LARGEST_PACKED
    if is_packed or _HEADER.search(file.head_text):
        # Faults are reported when the file is read.
        source = replace(file._source, diagnostics=Diagnostics(), is_column=lambda name: cells.key(name) in _CASE)
        with suppress(InputError), closing(read_records(source)) as rows:
            return set(map(cells.key, next(rows, (0, {}))[1]))
    return set()


def _assessment(file: File) -> Iterator[Answer]:
    overview: Record = {}
    counts: Counter[str] = Counter()
    for line, at, value in file.json_values("overview", "test_cases.*", "testCases.*", may_be_cut=True):
        if at == ("overview",):
            overview = by_key(value)
        elif "vulnerability" not in mapping(value):
            file.problem(line, "is not one of DeepTeam's test cases. Copy the file again.")
        else:
            score = finite(value.get("score")) or 0
            counts["errored" if value.get("error") else "passing" if score > 0 else "failing"] += 1
            yield _answer(file, line, value)
    results = [mapping(each) for each in items(overview.get("vulnerabilitytyperesults"))]
    stated = {name: sum(int(finite(each.get(name)) or 0) for each in results) for name in _TOTALS}
    if results or not counts:
        file.check_total("passing test cases", stated["passing"], counts["passing"])
        file.check_total("failing test cases", stated["failing"], counts["failing"])
    # Some releases write 0 here, however many there were.
    if errored := finite(overview.get("errored")) or stated["errored"]:
        file.check_total("test cases with an error", max(int(errored), counts["errored"]), counts["errored"])


def _table(file: File) -> Iterator[Answer]:
    for line, row in read_records(file._source):
        fields = by_key(row)
        if not fields.get("turns") and _SEVERAL_TURNS.match(_attack(fields) or ""):
            file.incomplete(
                "the table holds only the last reply of each attack with several turns. "
                "Give the JSON that `risk_assessment.save()` writes"
            )
        # A CSV file writes a missing reply as an empty one, which would have had a score.
        if fields.get("actualoutput") == "" and (fields.get("error") or cells.number(fields.get("score")) is None):
            row = {name: value for name, value in row.items() if cells.key(name) != "actualoutput"}
        yield _answer(file, line, row)


def _answer(file: File, line: int, case: Record) -> Answer:
    fields, conversation = by_key(case), Conversation(file, case, _KNOWN)
    error, score = str(fields.get("error") or ""), finite(cells.number(fields.get("score")))
    # No error is a block: DeepTeam drops the target's own message, and a filter that it quotes stopped the attacker.
    has_failed = (error and not error.startswith(_GRADER_FAILED)) or (fields.get("status") == "Errored" and not error)
    return Answer(
        line=line,
        messages=conversation.messages,
        status="failed" if has_failed else "unread" if conversation.is_unread else None,
        model=string(fields.get("model")),
        harm_category=string(fields.get("vulnerability")),
        source=string(fields.get("vulnerabilitytype")),
        attack_type=_attack(fields),
        verdicts={"deepteam_verdict": Verdict(None if error or score is None else 1 - score)},
    )


def _attack(fields: Record) -> str | None:
    name = string(fields.get("attackmethod") or fields.get("attackenhancement"))
    return None if name == "Baseline Attack" else name
