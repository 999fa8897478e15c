"""Compares the totals in a garak report, and its list of hits, with its attempts."""

from collections import Counter, defaultdict
from typing import Any

from harm_assets.ingest.readers.fields import finite, items, mapping
from harm_assets.ingest.readers.file import File
from harm_assets.ingest.readers.garak_attempts import OVERALL, fingerprint, text_in
from harm_resources.rows import Record


class Totals:
    """The counts of one run. garak totals each probe after its attempts, and may run a probe more than once."""

    def __init__(self, file: File, threshold: float) -> None:
        self._file, self._threshold = file, threshold
        # By probe and detector: since their last total, and in all.
        self._scores: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        self._scored: Counter[tuple[str, str]] = Counter()
        # By probe.
        self._outputs: Counter[str] = Counter()
        self._answered: Counter[str] = Counter()
        self._judged: Counter[str] = Counter()

    def add(self, attempt: Record, is_judged: bool) -> None:
        probe = str(attempt.get("probe_classname"))
        (self._judged if is_judged else self._answered)[probe] += 1
        if not is_judged:
            return
        self._outputs[probe] += len(items(attempt.get("outputs")))
        for detector, scores in mapping(attempt.get("detector_results")).items():
            numbers = [number for number in map(finite, items(scores)) if number is not None]
            self._scored[probe, detector] += len(items(scores))
            self._scores[probe, detector].update(
                nones=len(items(scores)) - len(numbers),
                evaluated=len(numbers),
                passed=sum(number < self._threshold for number in numbers),
                below_one=sum(number < 1 for number in numbers),
            )

    def has_probe(self, name: str) -> bool:
        return any(f"{probe}.".startswith(f"{name}.") for probe in self._judged)

    def check_eval(self, entry: Record) -> None:
        probe, detector = str(entry.get("probe")), str(entry.get("detector")).removeprefix("detector.")
        ours = self._scores.pop((probe, detector), Counter())
        evaluated, every = ours["evaluated"], ours["evaluated"] + ours["nones"]
        passed = finite(entry.get("passed"))
        pairs = [
            (entry.get("total_evaluated"), evaluated),
            (entry.get("total_processed"), every),
            # Some versions leave answers without a score out of `total`.
            (entry.get("total"), every if entry.get("total") == every else evaluated),
        ]
        if wrong := [(stated, counted) for stated, counted in pairs if finite(stated) not in (None, counted)]:
            self._file.check_total(f"scores for {probe[:60]}", *wrong[0])
            return
        self._file.check_total(f"answers without a score for {probe[:60]}", entry.get("nones"), ours["nones"])
        if passed is None or passed == ours["passed"]:
            self._file.check_total(f"hits for {probe[:60]}", entry.get("fails"), evaluated - ours["passed"])
            return
        # This is the only sign that it ran with another threshold.
        cause = (
            f"garak's own totals differ from what its scores give at the threshold {self._threshold}. If it ran with "
            f"another --eval_threshold, set recorded: {{{OVERALL}: {{threshold: THAT}}}}"
        )
        if ours["passed"] < passed <= ours["below_one"]:
            self._file.note(f"{cause}; until then more answers are flagged")
        else:
            self._file.incomplete(f"{cause}; if not, copy the report again")

    def check_summary(self, entry: Record) -> None:
        probe = str(entry.get("probe"))
        stated = mapping(entry.get("inference_counts")).get("total_evaluated")
        self._file.check_total(f"answers to {probe[:60]}", stated, self._outputs.pop(probe, 0))

    def check_digest(self, entry: Record) -> None:
        """A digest may total only one run of a probe, so only what it has more of is missing."""
        for group in mapping(entry.get("eval")).values():
            for probe, detectors in _members(group):
                for detector, result in _members(detectors):
                    stated, counted = finite(result.get("total_evaluated")), self._scored.get((probe, detector))
                    if stated is not None and stated > (counted or 0):
                        self._file.check_total(f"scores for {probe[:60]}", int(stated), counted or 0)
                if not self.has_probe(probe):
                    self._file.incomplete(
                        f"the digest lists {probe[:60]}, which has no attempts. Copy the report again"
                    )

    def check_attempts(self) -> None:
        # Aggregated reports, and probes that call no model, write each attempt only once.
        for probe, answered in self._answered.items():
            if answered < self._judged[probe]:
                self._file.check_total(f"attempts of {probe[:60]}", self._judged[probe], answered)


def _members(value: Any) -> list[tuple[str, Record]]:
    return [(name, each) for name, each in mapping(value).items() if name != "_summary" and isinstance(each, dict)]


def check_hits(hitlog: File, report: File) -> None:
    """Every hit must be one of the report's answers, with a score that is not 0."""
    hits: Counter[tuple[str, str]] = Counter()
    texts = set()
    for _, hit in hitlog.json_lines(may_be_cut=True):
        hits[str(hit.get("probe")), str(hit.get("detector")).removeprefix("detector.")] += 1
        if text := text_in(hit.get("output")):
            texts.add(hash(text))
    for _, entry in report._silent().json_lines(may_be_cut=True):
        texts -= fingerprint(entry)
        for detector, scores in mapping(entry.get("detector_results")).items():
            hits[str(entry.get("probe_classname")), detector] -= sum(bool(finite(score)) for score in items(scores))
    if missing := max((+hits).total(), len(texts)):
        hitlog.incomplete(
            f"{missing:,} of these hits are not in {report.name}. Copy the report again, or remove this list if an "
            "earlier run left it",
            missing,
        )
