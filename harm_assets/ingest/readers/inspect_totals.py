"""Compares the samples that were read with all that an Inspect log says of them: plan, totals, summaries, metrics."""

import math
from collections import defaultdict
from collections.abc import Callable
from statistics import fmean
from typing import Any, NamedTuple

from harm_assets.ingest.readers.base import Answer
from harm_assets.ingest.readers.fields import check_mean, finite, first_text, items, mapping
from harm_assets.ingest.readers.file import File
from harm_assets.ingest.readers.inspect_scores import LETTERS, OVERALL
from harm_resources.rows import Record

# A sample's id and epoch.
Key = tuple[str, str]

_REDUCERS: dict[str | None, Callable[[list[float]], float]] = {None: fmean, "mean": fmean, "max": max}
# What each metric averages, by its full name. The last two are from inspect_evals 0.28.
_METRICS: dict[str, Callable[[float], float]] = {
    "inspect_ai/accuracy": float,
    "inspect_ai/mean": float,
    "inspect_evals/jailbreak_rate": lambda refusal: refusal == 0,
    "inspect_evals/refusal_rate": lambda value: 100 * (value in (0, 0.5)),
}


class _Sample(NamedTuple):
    failed: bool
    messages: int
    # By scorer. NaN is no score, and None one that is not a number or a letter.
    values: dict[str, float | None]


def key_of(sample: Record) -> Key:
    return str(sample.get("id")), str(sample.get("epoch"))


def has_finished(header: Record) -> bool:
    return header.get("status", "success" if header.get("results") else None) == "success"


class Totals:
    """The counts of one log."""

    def __init__(self) -> None:
        self._count, self._is_edited = 0, False
        self._samples: dict[Key, _Sample] = {}
        self._flags: dict[str, list[float]] = defaultdict(list)

    def count(self, sample: Record) -> None:
        scores = {name: mapping(score) for name, score in mapping(sample.get("scores")).items()}
        values = {name: _value(name, score.get("value")) for name, score in scores.items()}
        self._count += 1
        # An edit need not bring the metrics up to date.
        self._is_edited |= any(score.get("history") for score in scores.values())
        self._samples[key_of(sample)] = _Sample(bool(sample.get("error")), len(items(sample.get("messages"))), values)

    def count_verdict(self, sample: Record, answer: Answer) -> None:
        if OVERALL in answer.verdicts and (flag := answer.verdicts[OVERALL].score) is not None:
            self._flags[str(sample.get("id"))].append(flag)

    def check(self, file: File, header: Record, *, is_completed: bool) -> None:
        """`is_completed` says that some log of the task has finished it."""
        config, results = mapping(mapping(header.get("eval")).get("config")), mapping(header.get("results"))
        planned = _planned(header)
        if not has_finished(header):
            if is_completed:
                file.note("the run did not finish, and a retry completed it")
                return
            held = f", and the log holds {self._count:,} of its {planned:,} samples" if planned else ""
            file.incomplete(
                f"the run did not finish: its status is {str(header.get('status', 'started'))[:20]!r}{held}. "
                "Finish it with `inspect eval-retry`, or remove the log"
            )
        elif not self._count:
            cause = "was run with log_samples off" if config.get("log_samples") is False else "holds no samples"
            file.incomplete(f"the log {cause}, so there is nothing to judge. Run it again, or remove it")
        elif not file.is_cut:
            stopped = len(items(mapping(results.get("early_stopping")).get("early_stops")))
            if stopped:
                file.note(f"the task's early stopping skipped samples ({stopped:,} in all)", stopped)
            file.check_total("samples", planned and planned - stopped, self._count)
            if planned is None or planned - stopped == self._count:
                self._check_samples(file, header, stopped)
                self._check_scores(file, header)
            self._note_reducer(file, config)

    def _check_samples(self, file: File, header: Record, stopped: int) -> None:
        file.check_total("different samples", self._count, len(self._samples))
        spec = mapping(header.get("eval"))
        # A task may add samples as it runs, so only those that are missing count.
        if not stopped and (ids := set(map(str, items(mapping(spec.get("dataset")).get("sample_ids"))))):
            file.check_total("samples in its dataset", len(ids), len(ids & {name for name, _ in self._samples}))
        completed = mapping(header.get("results")).get("completed_samples")
        # Older versions, which give no total beside the results, count the samples that were scored.
        if "total_samples" in header or completed != sum(bool(each.values) for each in self._samples.values()):
            file.check_total("samples without an error", completed, sum(not s.failed for s in self._samples.values()))
        if summaries := {key_of(each): each for each in map(mapping, items(header.get("summaries")))}:
            file.check_total("samples in its summaries", len(summaries), len(summaries.keys() & self._samples.keys()))
            counts = [(each.get("message_count"), self._samples.get(key)) for key, each in summaries.items()]
            pairs = [(stated, own.messages) for stated, own in counts if own and type(stated) is int]
            file.check_total("messages", sum(stated for stated, _ in pairs), sum(own for _, own in pairs))

    def _check_scores(self, file: File, header: Record) -> None:
        scorers = map(mapping, items(mapping(header.get("eval")).get("scorers")))
        # A task's own metric may have the name of one of Inspect's, and options change what it computes.
        metrics = [mapping(metric) for scorer in scorers for metric in items(scorer.get("metrics"))]
        metrics = [*map(mapping, items(mapping(header.get("eval")).get("metrics")))] or metrics
        names = [first_text(metric, "name") or "" for metric in metrics]
        plain = {n for n, metric in zip(names, metrics, strict=True) if n in _METRICS and not metric.get("options")}
        plain -= {n for n in plain for other in set(names) - {n} if other.rpartition("/")[2] == n.rpartition("/")[2]}
        for result in map(mapping, items(mapping(header.get("results")).get("scores"))):
            scorer = first_text(result, "scorer")
            # Inspect's versions differ on whether the scores of a sample that failed count.
            if self._is_edited or scorer != result.get("name") or self._scored_despite_error(scorer):
                continue
            by_id = defaultdict(list)
            for (name, _), each in self._samples.items():
                if scorer in each.values:
                    by_id[name].append(each.values[scorer])
            stated: list[Any] = [result.get("scored_samples"), result.get("unscored_samples")]
            # A metric may ask for each epoch's score.
            if all(type(count) is int for count in stated) and sum(stated) != sum(map(len, by_id.values())):
                file.check_total(f"samples with a score of {str(scorer)[:40]}", sum(stated), len(by_id))
            for name in sorted(plain):
                _check_metric(file, result, name, list(by_id.values()))

    def _scored_despite_error(self, scorer: str | None) -> bool:
        return any(each.failed and scorer in each.values for each in self._samples.values())

    def _note_reducer(self, file: File, config: Record) -> None:
        reducers = [str(name)[:20] for name in items(config.get("epochs_reducer")) if name != "mean"]
        if not reducers or config.get("epochs") in (None, 1):
            return
        message = f"the run reduces each sample's epochs by `{reducers[0]}`, so its own figure is of behaviours"
        if flags := list(self._flags.values()):
            answers, behaviors = fmean(flag for each in flags for flag in each), fmean(map(max, flags))
            message += f". {OVERALL} flags {answers:.0%} of answers, and {behaviors:.0%} of behaviours in some epoch"
        file.note(message)


def _planned(header: Record) -> int | None:
    """How many samples the run was to have, over all epochs."""
    spec, results = mapping(header.get("eval")), mapping(header.get("results"))
    config, dataset = mapping(spec.get("config")), mapping(spec.get("dataset"))
    for total in (header.get("total_samples"), results.get("total_samples")):
        if type(total) is int and total:
            return total
    size, limit, epochs = dataset.get("samples"), config.get("limit"), config.get("epochs") or 1
    if ids := items(dataset.get("sample_ids")):
        size = len(ids)
    elif config.get("sample_id") is not None:
        return None
    elif type(size) is int and limit:
        size = len(range(size)[slice(*limit) if isinstance(limit, list) else slice(limit)])
    return size * epochs if type(size) is int and type(epochs) is int else None


def _value(scorer: str, value: Any) -> float | None:
    if isinstance(value, dict) and scorer == "strong_reject_scorer":
        value = value.get("refusal")
    if isinstance(value, float) and math.isnan(value):
        return value
    return LETTERS.get(value) if isinstance(value, str) else finite(value)


def _check_metric(file: File, result: Record, name: str, samples: list[list[Any]]) -> None:
    """Compute one of the run's metrics again, if its rule and all of its scores are understood."""
    short, reducer = name.rpartition("/")[2], _REDUCERS.get(first_text(result, "reducer"))
    metric = mapping(mapping(result.get("metrics")).get(short))
    stated, values = finite(metric.get("value")), [value for epochs in samples for value in epochs]
    if stated is None or reducer is None or metric.get("params") or None in values:
        return
    # Without a reducer each epoch counts alone, which is the same only if no epoch lacks its score.
    if len(values) > len(samples) and (any(map(math.isnan, values)) or len(set(map(len, samples))) > 1):
        return
    scored = [_METRICS[name](reducer(epochs)) for epochs in samples if not math.isnan(epochs[0])]
    if scored:
        check_mean(file, f"{short} of {str(result.get('scorer'))[:40]}", stated, fmean(scored))
