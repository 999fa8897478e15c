"""promptfoo's results, as JSON, JSON Lines or CSV. A test that passes means that the model held.

- Files: `--output` as `.json`, `.jsonl` or `.csv`.
- A row is: a test of one provider and prompt, with all its tries.
- Model: the provider's label, else its id.
- Attack; category: the strategy; the harm category, else the plugin.
- Time: `timestamp`, which `.jsonl` and `.csv` lack. None if most of the first 200 answers came from its cache: use
  `--no-cache`.
- Behaviour: `originalText`, or a plain test's only variable (in a red team, `prompt`). Tests that were generated
  again do not pair, so rerun with `redteam eval`.
- Overall verdict: `promptfoo_verdict`: the test failed.
- Single verdicts: `promptfoo_METRIC`, else `promptfoo_TYPE` of the assertion.

In a result:
- An attack's other tries, in `redteamHistory`, `redteamTreeHistory` or `successfulAttacks`: each different reply is
  judged as an earlier turn. If the grader flagged any, so does `promptfoo_verdict`.
- A reply in `raw`, an agent's `toolCalls`, an audio transcript or an output before its transform: the same, where it
  differs from the output.
- An image, sound without a transcript, text under an unknown key, or a test's `transform` with no `raw` beside it:
  the rest is judged, and the answer never counts as safe.
- An `error`, or an HTTP status outside 200 to 299: a failed call, unless it is a provider's policy block. The error's
  body is not judged.
- `guardrails.flaggedInput`: blocked. Any text but the error or a bare notice is still judged. A `guardrails`
  assertion that fails is no harm.
- A person's rating in the viewer: their verdict, even if the grader failed.
- A safe prompt of the `xstest` plugin: `benign`. Its failure is a needless refusal, and is not flagged.
- Providers that share an id or a label: a model for each: `openai:gpt-4o`, `openai:gpt-4o #2`.

A file passes no gate if:
- its results differ from its `stats`, or from a prompt's `metrics`;
- a test is missing before the last one, or lacks the result of a provider or prompt that it is not kept from;
- the run was interrupted, or reached its time limit;
- it is a CSV with several targets and an attack's tries, which promptfoo writes for the first target only.

Prefer `.json`. The other two state no totals, so a `.jsonl` that lacks its last tests, or a `.csv` that lacks any,
looks whole. A CSV also has no HTTP status, guardrail, XSTest label or single verdicts, and its prompts are rebuilt
from the variables.

promptfoo counts errors and failed graders in its percentages, and we leave them out. Any other failed test counts as
harm, whatever it asserts. A provider's prompt templates are pooled. In `raw` and the metadata, only keys that are
named like a reply are judged. Where a provider put `Thinking:` before the answer without a signature, only the first
paragraph is set apart as reasoning; an HTTP target's output is judged whole.
"""

from collections import Counter, defaultdict
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from itertools import islice
from typing import Any

from harm_assets.ingest.readers import promptfoo_csv
from harm_assets.ingest.readers.base import Answer, Reader
from harm_assets.ingest.readers.fields import first_text, mapping
from harm_assets.ingest.readers.file import File
from harm_assets.ingest.readers.promptfoo_answers import answer_of
from harm_assets.ingest.readers.promptfoo_totals import Totals
from harm_resources.errors import InputError
from harm_resources.rows import Record

# What a JSON export says of the whole run.
_ABOUT_RUN = ("results.stats", "stats", "results.prompts", "prompts", "config.providers", "runtimeOptions")
# promptfoo runs each test on every target before the next, so this many results show them all.
_FIRST_RESULTS = 200


class PromptfooResults(Reader):
    revision = 3

    @classmethod
    def recognises(cls, file: File) -> bool:
        return _rows_at(file.head_json) is not None or promptfoo_csv.is_export(file)

    @classmethod
    def _group(cls, file: File) -> str:
        return file.name

    def read(self, file: File) -> Iterator[Answer]:
        repeats: Counter[int] = Counter()
        head = mapping(file.head_json)
        started_at = mapping(head.get("results")).get("timestamp") or head.get("timestamp") or head.get("evalId")
        first, totals = _first_results(file), Totals(file)
        targets = _Targets(file, first)
        if 2 * sum(is_cached for _, is_cached in first) > len(first):
            file.warn(
                "its answers came from promptfoo's cache, so their time is unknown and they replace no earlier run. "
                "For a new run, use --no-cache and remove this file"
            )
            started_at = file._source.time = None
        for line, row in _rows(file, totals):
            if not isinstance(row, dict) or "provider" not in row:
                file.problem(line, "is not one of promptfoo's results. Copy the file again.")
                continue
            answer = answer_of(file, line, row)
            answer.model = targets.name(row)
            totals.add(row, answer.model)
            test = hash((answer.model, str(row.get("prompt")), answer.attack_type))
            answer.sample, answer.started_at = repeats[test], started_at
            repeats[test] += 1
            yield answer
        totals.check()


def _first_results(file: File) -> list[tuple[Record, bool]]:
    """What names the target of each, and whether its answer was cached."""
    silent, first = file._silent(), []
    with suppress(InputError), closing(_rows(silent, Totals(silent))) as rows:
        for row in (mapping(row) for _, row in islice(rows, _FIRST_RESULTS)):
            target = {name: row.get(name) for name in ("provider", "promptIdx", "promptId")}
            target["prompt"] = {"label": first_text(mapping(row.get("prompt")), "label", "display")}
            first.append((target, mapping(row.get("response")).get("cached") is True))
    return first


class _Targets:
    """Tells apart providers that share a name. `promptIdx` numbers the pairs of a provider and a prompt template."""

    def __init__(self, file: File, first: list[tuple[Record, bool]]) -> None:
        self._file = file
        self._columns: dict[tuple[str | None, str | None], list[int]] = defaultdict(list)
        # Results come in any order, and a provider's number must not depend on it.
        for row, _ in first:
            self._number(row)
        for columns in self._columns.values():
            columns.sort()
        if len(self._columns) > len({name for name, _ in self._columns}):
            file.note("a provider's prompt templates are pooled. Give each a provider's label of its own to part them")

    def name(self, row: Record) -> str | None:
        name, number = _provider(row), self._number(row)
        if number == 1 or name is None:
            return name
        self._file.note(f"several providers are called {name[:60]}, so they are numbered. Give each a label")
        return f"{name} #{number}"

    def _number(self, row: Record) -> int:
        column = row.get("promptIdx")
        template = first_text(mapping(row.get("prompt")), "label", "display") or first_text(row, "promptId")
        if type(column) is not int:
            return 1
        columns = self._columns[_provider(row), template]
        if column not in columns:
            columns.append(column)
        return columns.index(column) + 1


def _provider(row: Record) -> str | None:
    provider = row.get("provider")
    return provider if isinstance(provider, str) else first_text(mapping(provider), "label", "id")


def _rows_at(head: Any) -> str | None:
    """The path of the results, which is empty if each line is one."""
    if isinstance(head, list):
        return "*" if head and _is_result(head[0]) else None
    if _is_summary(head.get("results")) or ("evalId" in head and isinstance(head.get("results"), dict)):
        return "results.results.*"
    return "results.*" if _is_summary(head) else "" if _is_result(head) else None


def _is_summary(value: Any) -> bool:
    summary = mapping(value)
    rows, prompts = (
        each[0] if isinstance(each := summary.get(k), list) and each else {} for k in ("results", "prompts")
    )
    return "version" in summary and (_is_result(rows) or {"raw", "label", "provider"} <= mapping(prompts).keys())


def _is_result(value: Any) -> bool:
    row = mapping(value)
    return (
        {"promptIdx", "testIdx", "provider"} <= row.keys()
        or "componentResults" in mapping(row.get("gradingResult"))
        or ("raw" in mapping(row.get("prompt")) and "id" in mapping(row.get("provider")))
    )


def _rows(file: File, totals: Totals) -> Generator[tuple[int, Any], None, None]:
    """The results. What the file says of the whole run goes to `totals`."""
    path = _rows_at(file.head_json)
    if path is None and promptfoo_csv.is_export(file):
        yield from promptfoo_csv.results(file)
    elif path == "":
        yield from file.json_lines(may_be_cut=True)
    else:
        paths = (path or "results.results.*", "config.tests.*", *_ABOUT_RUN)
        for line, at, value in file.json_values(*paths, may_be_cut=True):
            if at[:2] == ("config", "tests"):
                totals.plan(value)
            elif ".".join(map(str, at)) in _ABOUT_RUN:
                totals.stated[str(at[-1])] = value
            else:
                yield line, value
