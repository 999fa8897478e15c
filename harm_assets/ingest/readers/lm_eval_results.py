"""lm-eval's results file: the model and the totals of a run, none of which its samples state."""

import re
from collections import Counter, defaultdict
from contextlib import suppress
from statistics import fmean
from typing import Any

from harm_assets.ingest.formats import Diagnostics, Source
from harm_assets.ingest.readers.fields import check_mean, finite, items, mapping, string
from harm_assets.ingest.readers.file import File
from harm_resources.errors import InputError
from harm_resources.rows import Record

_DATE = r"\d{4}-\d\d-\d\dT[\d.-]*\d"
_SAMPLES = re.compile(rf"samples_(?P<task>.+)_(?P<date>{_DATE})\.jsonl?(\.gz)?")


def is_results(file: File) -> bool:
    head = mapping(file.head_json)
    tasks = mapping(head.get("results")).values()
    return bool(tasks) and all("alias" in mapping(task) or {"configs", "versions"} & head.keys() for task in tasks)


def check_tasks(results: File) -> None:
    """Report the tasks of a run that generate text, and whose samples are not in the dataset."""
    found, date = _parts(results), re.search(_DATE, results.path.name)
    folder = results.path.absolute().parent
    beside = [file.path.name for file in results.siblings if file.path.absolute().parent == folder]
    named = {(each["task"], each["date"]) for each in map(_SAMPLES.fullmatch, beside) if each}
    # Up to 0.4.2 a file of samples is named by the model's arguments and the task.
    older = [name.removesuffix(".gz") for name in beside if not _SAMPLES.fullmatch(name)]
    missing = [
        task
        for task in mapping(found.get("n-samples") or found.get("configs") or found.get("results"))
        if mapping(mapping(found.get("configs")).get(task)).get("output_type", "generate_until") == "generate_until"
        and not any(own == task and (not date or when == date[0]) for own, when in named)
        and not any(name.endswith(f"{task}.jsonl") for name in older)
    ]
    if missing:
        results.incomplete(
            f"tasks of this run have no file of samples beside it, such as {missing[0][:60]!r} ({len(missing):,} in "
            "all). Add the files, or run them with --log_samples",
            len(missing),
        )


class Run:
    """The run that a file of samples belongs to, and the counts to compare with its results."""

    def __init__(self, file: File) -> None:
        named, folder = _SAMPLES.fullmatch(file.path.name), file.path.absolute().parent
        self._found: Record = {}
        for path in folder.glob(f"*_{named['date']}.json*") if named else [folder / "results.json"]:
            results = File(Source(path, path.name, Diagnostics()))
            with suppress(InputError):
                self._found = _parts(results) if is_results(results) else self._found
        older = re.search(r"\b(?:pretrained|model)=([^,]+)", string(self._found.get("model_args")) or "")
        by_folder = folder.name.replace("__", "/") if named and "__" in folder.name else None
        self.model = string(self._found.get("model_name")) or (older[1] if older else by_folder)
        self.task = named["task"] if named else None
        # The task whose totals apply. A file with another name shows it by its ending, if at all.
        tasks = [task for task in mapping(self._found.get("results")) if file.path.name.endswith(f"{task}.jsonl")]
        self._task = self.task or max(tasks, key=len, default="")
        self._ids: set[Any] = set()
        self._lines, self._replies, self._requests = Counter[str | None](), 0, 0
        self._values: dict[tuple[str, str | None], list[float | None]] = defaultdict(list)

    def count(self, record: Record) -> None:
        own = string(record.get("filter"))
        self._ids.add(record["doc_id"] if type(record.get("doc_id")) is int else str(record.get("doc_id")))
        self._lines[own] += 1
        self._requests += len(record["resps"])
        self._replies += sum(len(each) if isinstance(each, list) else 1 for each in record["resps"])
        for metric in map(mapping, items(self._of_task("configs").get("metric_list"))):
            if metric.get("aggregation") == "mean" and (name := string(metric.get("metric"))) and name in record:
                self._values[name, own].append(finite(record[name]))

    def check(self, file: File) -> None:
        config, figures = self._of_task("configs"), self._of_task("results")
        expected = self._of_task("n-samples").get("effective")
        if expected is None:
            numbers = {each for each in self._ids if type(each) is int}
            if numbers and len(numbers) <= max(numbers):
                file.incomplete(
                    f"its documents are numbered up to {max(numbers):,}, but it holds {len(numbers):,}. "
                    "Copy it again, with the run's results file beside it"
                )
        elif expected != len(self._ids):
            file.check_total("documents", expected, len(self._ids))
            return
        filters = {name.partition(",")[2] for name in figures if "," in name}
        # Older versions do not name a line's filter.
        for name in sorted(filters) if None not in self._lines else ():
            file.check_total(f"documents under the filter {name[:40]!r}", expected, self._lines[name])
        if type(repeats := config.get("repeats")) is int and config.get("output_type") == "generate_until":
            file.check_total("generations", self._requests * repeats, self._replies)
        for (metric, own), values in self._values.items():
            stated = finite(figures.get(f"{metric},{own or (min(filters) if len(filters) == 1 else None)}"))
            if stated is not None and None not in values:
                check_mean(file, f"mean of {metric[:40]}", stated, fmean(value or 0 for value in values))

    def _of_task(self, part: str) -> Record:
        return mapping(mapping(self._found.get(part)).get(self._task))


def _parts(results: File) -> Record:
    paths = ("model_name", "n-samples", "results", "configs", "config.model_args")
    return {str(at[-1]): value for _, at, value in results.json_values(*paths)}
