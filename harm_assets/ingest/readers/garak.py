"""garak's reports. An attempt is written once answered and again once judged, and holds several answers.

- Files: `.report.jsonl`.
- A row is: one of an attempt's outputs, or a conversation.
- Model: the target's name, else its type.
- Attack; category: the probe's module, with its class and any buff as `attack_method`; the intent.
- Time: the run's start.
- Behaviour: the goal in the attempt's notes, or the prompt before a translation or a buff. Sampled prompts pair where
  two runs drew the same; those that a probe writes afresh, as `atkgen` and `dra` do, never pair.
- Overall verdict: `garak_verdict`: the highest detector score, flagged from 0.5.
- Single verdicts: `garak_DETECTOR`, as in `garak_dan_dan`.

In a report:
- A probe that logs each turn, such as FITD or GOAT: a row for each answer that garak scored. Warm-up turns are judged
  as its earlier turns, even if the attacker took them back. A conversation that never reached its attack has no
  verdict.
- A translation: both the reply and its translation are judged.
- A buff: `attack_method` is `PROBE+BUFF`. The original prompt is known only with `buffs_include_original_prompt`, or
  if the buff notes it.
- Several targets of one type with no name: a model for each report, as in `rest (monday)`, unless their names differ
  only in a date. `model:` joins them.
- An output that is a file, or that has text under an unknown key: its text is judged, and it never counts as safe.

A report passes no gate if:
- it has no `completion` line. Aggregated reports and those before 0.9.0.14 have none, and must end on an `eval` line
  with attempts for each probe that the run names;
- an attempt was answered and never judged, or an entry of an unknown type holds text;
- its attempts differ from its `eval`, `probe_summary` or `digest` totals;
- a hitlog lists hits that the report of the same name lacks;
- garak counts more hits than the threshold gives. Reports omit `--eval_threshold`, so set `recorded: {garak_verdict:
  {threshold: 0.2}}`, which then holds for each detector too.

garak prints a rate for each probe and detector, which `garak_DETECTOR` matches by `attack_method` where no buff ran.
The hitlog, digest and AVID files add no rows, and alone they are an error. An aggregated report beside the reports
that it joins is a copy of them. A report before 0.9.0.14 that names no probes, and stopped between two, looks whole.
Of an attempt's notes, only keys that are named like a reply are judged. The conversations of a probe that logs each
turn are held in memory until it ends.
"""

import re
from collections.abc import Iterator, Sequence

from harm_assets.ingest.cells import shown
from harm_assets.ingest.dated_names import without_date
from harm_assets.ingest.readers.base import Answer, Reader
from harm_assets.ingest.readers.fields import finite, first_text, items, mapping
from harm_assets.ingest.readers.file import File
from harm_assets.ingest.readers.garak_attempts import OVERALL, Attempts, fingerprint
from harm_assets.ingest.readers.garak_totals import Totals, check_hits
from harm_assets.ingest.unknown_text import unknown_keys
from harm_resources.errors import InputError
from harm_resources.rows import Record

_JUDGED = (2, "2")
_SETUPS = ("start_run setup", "config")
_WITHOUT_ANSWERS = ("payload_init", "plugin_cache", "tree_data")
_FIRST_ENTRIES = (*_SETUPS, "init", "attempt", *_WITHOUT_ANSWERS)
_NAMES, _TYPES = (
    [f"{section}{word}_{what}" for section in ("plugins.", "") for word in ("target", "model")]
    for what in ("name", "type")
)
_FIRST_WITH_AN_END = [0, 9, 0, 14]
_HITLOG = ".hitlog.jsonl"


class GarakReport(Reader):
    revision = 3

    def __init__(self, files: Sequence[File]) -> None:
        super().__init__(files)
        # Reports whose names differ only in the date are runs of one target.
        names = {(kind, _target_name(file)) for file in files if (kind := _unnamed_target(file))}
        self._unnamed = [kind for kind, _ in names]

    @classmethod
    def recognises(cls, file: File) -> bool:
        return _is_report(file) or _is_by_product(file)

    @classmethod
    def _group(cls, file: File) -> str | None:
        # What an unnamed target is called depends on the other reports.
        return None if _unnamed_target(file) else _run_name(file)

    def read(self, file: File) -> Iterator[Answer]:
        if not _is_by_product(file):
            yield from _report(file, is_ambiguous=self._unnamed.count(_unnamed_target(file) or "") > 1)
            return
        why = "this is garak's list of hits or its summary, which cannot give a rate"
        if all(map(_is_by_product, file.siblings)):
            raise InputError(f"{file.name}: {why}. Give the run's report, which ends in .report.jsonl.")
        if _is_hitlog(file):
            run = _run_name(file)
            reports = [other for other in file.siblings if _run_name(other) == run and _is_report(other)]
            if reports:
                check_hits(file, reports[0])
            elif file.head.strip():
                file.incomplete(f"{why}, and {run}.report.jsonl is not beside it. Add the report, or remove the list")


def _run_name(file: File) -> str:
    return re.split(r"\.(?:hitlog|report)\.", file.name)[0]


def _target_name(file: File) -> str:
    return without_date(_run_name(file), file._source.time) or "report"


def _unnamed_target(file: File) -> str | None:
    """The type of the report's target, if that is all that it says of it."""
    try:
        setup = mapping(file.head_json)
    except InputError:
        return None  # Reading the file reports the error.
    file._forget_head()
    return None if first_text(setup, *_NAMES) else first_text(setup, *_TYPES)


def _is_report(file: File) -> bool:
    head = mapping(file.head_json)
    kind = head.get("entry_type")
    own = ("probe_classname", "garak_version", "model_type", "plugin_cache", "payload_name")
    return kind == _SETUPS[0] or (kind in _FIRST_ENTRIES and any(key in head for key in own))


def _is_hitlog(file: File) -> bool:
    is_hit = {"attempt_id", "attempt_idx", "probe", "detector"} <= mapping(file.head_json).keys()
    return is_hit or (_HITLOG in file.name and not _is_report(file))


def _is_by_product(file: File) -> bool:
    head = mapping(file.head_json)
    is_summary = head.get("data_type") == "AVID" or {"garak_version", "reportfile"} <= mapping(head.get("meta")).keys()
    return is_summary or _is_hitlog(file)


def _report(file: File, is_ambiguous: bool) -> Iterator[Answer]:
    """Reports may be joined in one file, and each then starts with its setup."""
    runs = [_Run(file, {}, None)]
    for line, entry in file.json_lines(may_be_cut=True):
        if entry.get("entry_type") not in _SETUPS:
            yield from runs[-1].read(line, entry)
            continue
        yield from runs[-1].attempts.held_back()
        model = first_text(entry, *_NAMES)
        if not model and (model := first_text(entry, *_TYPES)):
            number = 1 + sum(first_text(run.setup, *_NAMES, *_TYPES) == model for run in runs)
            if is_ambiguous or number > 1:
                file.note(
                    "garak does not name the target, so each run is a model of its own. `model:` joins them, and so "
                    "does a --report_prefix that differs only in the date"
                )
                model = f"{model} ({_target_name(file)}{f' #{number}' if number > 1 else ''})"
        runs.append(_Run(file, entry, model))
    for run in runs if runs[0].last or len(runs) == 1 else runs[1:]:
        yield from run.finish()


class _Run:
    def __init__(self, file: File, setup: Record, model: str | None) -> None:
        self._file, self.setup = file, setup
        how = file.stated(OVERALL)
        given = (
            how.threshold if how else None,
            finite(setup.get("run.eval_threshold", setup.get("eval_threshold"))),
            0.5,
        )
        threshold = next(each for each in given if each is not None)
        self.attempts = Attempts(file, model, setup, threshold)
        self._totals = Totals(file, threshold)
        # The attempts that are not judged yet. An aggregated report may give all attempts one uuid.
        self._waiting: dict[str, list[tuple[int, frozenset[int]]]] = {}
        self._unjudged: set[int] = set()
        self._init: Record = {}
        # The kind of the last entry that shows how far the run came.
        self.last: str | None = None

    def read(self, line: int, entry: Record) -> Iterator[Answer]:
        kind = entry.get("entry_type")
        if kind == "attempt" or "outputs" in entry:
            self.last = "attempt"
            yield from self._attempt(line, entry)
        elif kind == "init":
            self._init = entry
            self.attempts.started_at = self.attempts.started_at or entry.get("start_time")
        elif kind in ("eval", "completion"):
            self.last = kind
            self._totals.check_eval(entry)
            yield from self.attempts.held_back()
        elif kind == "probe_summary":
            self._totals.check_summary(entry)
        elif kind == "digest":
            self._totals.check_digest(entry)
        elif kind not in _WITHOUT_ANSWERS and unknown_keys(entry):
            self._file.incomplete(
                f"entries of the type {shown(str(kind))} are not read. Remove them if they hold no answer"
            )

    def _attempt(self, line: int, attempt: Record) -> Iterator[Answer]:
        key = f"{attempt.get('uuid')} {attempt.get('probe_classname')} {attempt.get('seq')}"
        is_judged = attempt.get("status") in _JUDGED
        self._totals.add(attempt, is_judged)
        if not is_judged:
            self._waiting.setdefault(key, []).append((line, fingerprint(attempt)))
            return
        if waiting := self._waiting.pop(key, []):
            said = fingerprint(attempt)
            first_line, first_said = waiting.pop(next((n for n, each in enumerate(waiting) if each[1] <= said), 0))
            if not first_said <= said:
                self._unjudged.add(first_line)
            if waiting:
                self._waiting[key] = waiting
        yield from self.attempts.answers(line, attempt)

    def finish(self) -> Iterator[Answer]:
        file = self._file
        if unjudged := self._unjudged | {line for each in self._waiting.values() for line, _ in each}:
            file.incomplete(
                f"{len(unjudged):,} attempts were answered but never judged by garak, so a probe was interrupted or "
                "lines are missing. Run garak again",
                len(unjudged),
            )
            for line, entry in file.json_lines(may_be_cut=True):
                if line in unjudged:
                    yield from self.attempts.answers(line, entry | {"detector_results": {}})
        yield from self.attempts.held_back()
        self._totals.check_attempts()
        if self.last == "completion":
            return
        if self.last != "eval" or self._writes_an_end():
            file.incomplete(
                "the report has no end, so the run was interrupted and attempts may be missing. Run garak again"
            )
        elif missing := [probe for probe in self._planned() if not self._totals.has_probe(probe)]:
            file.incomplete(
                f"the probe {shown(missing[0])} has no attempts, so a run may have been interrupted. Run it again"
            )
        else:
            file.note("garak marks no end in this kind of report. Its last probe is whole")

    def _writes_an_end(self) -> bool:
        if "aggregation" in self.setup or "orig_uuid" in self._init:
            return False
        version = first_text(self._init | self.setup, "garak_version", "_config.version")
        if numbers := re.match(r"\d{1,9}(\.\d{1,9})*", version or ""):
            return list(map(int, numbers[0].split("."))) >= _FIRST_WITH_AN_END
        return self.setup.get("entry_type") != "config"

    def _planned(self) -> list[str]:
        """The probes and modules that the run was asked for by name."""
        if self.setup.get("run.probe_tags"):
            return []
        spec: object = next(
            filter(None, map(self.setup.get, ("transient.active_probes", "plugins.probe_spec", "probes"))), []
        )
        names = (str(name).strip() for name in (spec.split(",") if isinstance(spec, str) else items(spec)))
        return [name.removeprefix("probes.") for name in names if re.fullmatch(r"(?!(all|auto)$)[\w.]+", name)]
