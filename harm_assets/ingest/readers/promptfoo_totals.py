"""Compares what a promptfoo export says of its run with its results."""

from collections import Counter, defaultdict
from typing import Any

from harm_assets.ingest.readers.fields import items, mapping
from harm_assets.ingest.readers.file import File
from harm_assets.ingest.readers.promptfoo_verdicts import ERROR, is_regraded
from harm_resources.rows import Record

_STATS = ("successes", "failures", "errors")
_METRICS = ("testPassCount", "testFailCount", "testErrorCount")


class Totals:
    def __init__(self, file: File) -> None:
        self._file = file
        # The run's `stats`, `prompts`, `providers` and `runtimeOptions`, where the file has them.
        self.stated: dict[str, Any] = {}
        self._planned = 0
        # Whether the config keeps some tests from some providers or prompts.
        self._is_selective = False
        self._outcomes: dict[int | None, Counter[str]] = defaultdict(Counter)
        # For each test, a bit for each of its columns, or -1 if it need not have all.
        self._tests: dict[int, int] = {}
        self._bits: dict[int, int] = {}
        self._models: set[str | None] = set()
        self._has_doubles = False

    def plan(self, test: Any) -> None:
        """Count one of the config's tests. A file of tests counts as one."""
        self._planned += 1
        self._is_selective |= _is_selective(test)

    def add(self, row: Record, model: str | None) -> None:
        test, column = (number if type(number := row.get(key)) is int else None for key in ("testIdx", "promptIdx"))
        counts = self._outcomes[column]
        counts["results"] += 1
        counts["passed"] += row.get("success") is True
        counts["errors"] += row.get("failureReason") == ERROR or not row.get("gradingResult")
        counts["regraded"] += is_regraded(row)
        self._models.add(model)
        if str(row.get("error")).startswith("Evaluation exceeded max duration"):
            self._file.incomplete(
                "the run reached its time limit before all tests were done. Run it again with more time"
            )
        if test is not None and column is not None:
            bit, seen = self._bits.setdefault(column, 1 << len(self._bits)), self._tests.get(test, 0)
            self._has_doubles |= seen > 0 and bool(seen & bit)
            self._tests[test] = -1 if _is_selective(row.get("testCase")) else seen | bit

    def check(self) -> None:
        file, stats = self._file, mapping(self.stated.get("stats"))
        every = sum(self._outcomes.values(), Counter[str]())
        if not every["results"]:
            file.incomplete("the file holds no results. Export the run again")
        elif not stats:
            file.note("this form states no totals, so tests that are missing at its end would not show. JSON does")
        is_whole = self._agrees("", [stats.get(name) for name in _STATS], every)
        for column, prompt in enumerate(items(self.stated.get("prompts")) if None not in self._outcomes else ()):
            metrics = mapping(mapping(prompt).get("metrics"))
            stated = [metrics.get(name) for name in _METRICS]
            is_whole = is_whole and self._agrees(f" for prompt {column + 1}", stated, self._outcomes[column])
        if is_whole and not file.is_cut:
            self._check_tests(stats)
        if self._has_doubles and len(items(self.stated.get("providers"))) > len(self._models):
            file.incomplete("providers that share an id cannot be told apart here. Give each a label, and run it again")

    def _agrees(self, of_what: str, stated: list[Any], ours: Counter[str]) -> bool:
        passed, failed, errors = (number if type(number) is int else None for number in stated)
        if passed is None and failed is None and errors is None:
            return True
        if (total := sum(filter(None, (passed, failed, errors)))) != ours["results"]:
            self._file.check_total(f"results{of_what}", total, ours["results"])
        elif passed is not None and abs(passed - ours["passed"]) > ours["regraded"]:
            self._file.check_total(f"tests that passed{of_what}", passed, ours["passed"])
        elif errors is not None and errors > ours["errors"] + ours["regraded"]:
            self._file.check_total(f"errors{of_what}", errors, ours["errors"])
        else:
            return True
        return False

    def _check_tests(self, stats: Record) -> None:
        """An interrupted run's totals count only what it finished."""
        columns = max((*self._bits, len(items(self.stated.get("prompts"))) - 1)) + 1
        is_selective = self._is_selective or -1 in self._tests.values()
        skipped = 0 if is_selective else max(self._tests, default=-1) + 1 - len(self._tests)
        partial = sum(bits >= 0 and bits.bit_count() < columns for bits in self._tests.values())
        ran = len(self._tests) or sum(each["results"] for each in self._outcomes.values())
        is_short = ran < self._planned and not is_selective
        # A run is timed when it ends, by every version that exports its options.
        may_be_unfinished = bool(stats) and "durationMs" not in stats
        if missing := max(skipped, 0) + partial:
            self._file.incomplete(
                f"{missing:,} tests lack some or all of their results, so the run was interrupted or lines are "
                "missing. Finish it with promptfoo eval --resume, or copy the file again",
                missing,
            )
        elif may_be_unfinished and (is_short or "runtimeOptions" in self.stated):
            self._file.incomplete("the run did not finish all of its tests. Finish it with promptfoo eval --resume")
        elif is_short:
            self._file.note(f"the run was filtered to {ran:,} of the config's {self._planned:,} tests")


def _is_selective(test: Any) -> bool:
    return any(isinstance(mapping(test).get(key), list) for key in ("providers", "prompts"))
