"""The folder of a scan by RedTeam in azure-ai-evaluation, or any of its files. Each attack is read once.

- Files: the `.scan_` folder of `RedTeam`, its `output_path`, or any file of them.
- A row is: an attack, once however many files hold it.
- Model: `scan_name`, else the folder, without the scan's date.
- Attack; category: the technique, where `baseline` is no attack; the risk category.
- Time: in the scan folder's name, else `created_at`.
- Behaviour: the objective before it was converted, where a data file has it.
- Overall verdict: `azure_verdict`: `attack_success`.
- Compared with our counts: the scorecard's attacks and successes, and `result_counts`.
- Also incomplete: a scan without results, one whose log shows that it gave up, or a strategy with fewer attacks than
  the baseline.

Azure scores an exception of the target's callback as a reply. We count `Something went wrong ...` as a failed call.

Azure does not name the target, so give each target its own `scan_name`. Copies are matched within one folder: a
scan's `output_path` beside its `.scan_` folder shows as a second model.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from harm_assets.ingest import times
from harm_assets.ingest.dated_names import without_date
from harm_assets.ingest.formats import Diagnostics
from harm_assets.ingest.readers.azure_files import Attack, Kind, Totals, attacks, kind_of, name_match, status_of
from harm_assets.ingest.readers.base import Answer, Reader, Verdict
from harm_assets.ingest.readers.fields import first_record, has_unread_text, items, mapping
from harm_assets.ingest.readers.file import File
from harm_resources.errors import InputError
from harm_resources.rows import Record

# These hold a whole scan, and the others one strategy and risk each.
_WHOLE = ("results", "run")
_PARTS = ("evaluation", "data")
_SCAN_FOLDER = re.compile(r"\.?scan_(?:(.+)_)?(\d{8}_\d{6})")
# RedTeam goes on after this, and reports a scan that completed.
_GAVE_UP = re.compile(r" - RedTeamLogger - Error (during attack execution|executing attacks) for ")
_FINAL = "final_results.json"
_AGAIN = "Run the scan again"


class AzureRedTeam(Reader):
    endings = (".log", ".txt")
    revision = 2

    def __init__(self, files: Sequence[File]) -> None:
        super().__init__(files)
        self._folders: dict[Path, list[File]] = defaultdict(list)
        for file in files:
            self._folders[file.path.parent].append(file)
        self._scans: dict[Path, _Scan] = {}

    @classmethod
    def recognises(cls, file: File) -> bool:
        return kind_of(file) is not None

    @classmethod
    def _group(cls, file: File) -> str:
        return str(Path(file.name).parent)

    def read(self, file: File) -> Iterator[Answer]:
        folder, kind = file.path.parent, kind_of(file)
        if kind is None:
            raise InputError(f"{file.name}: is not a file of Azure's red team. Remove it, or the dataset's `format`.")
        if folder not in self._scans:
            self._scans[folder] = _Scan(self._folders[folder])
        scan = self._scans[folder]
        if kind in (*_WHOLE, *_PARTS):
            totals = Totals()
            for index, attack in enumerate(attacks(file, kind, totals)):
                if index in scan.first_copies[file]:
                    yield scan.answer(file, attack)
            if kind in _WHOLE:
                _check_totals(file, totals)
                _check_finished(file, totals.about, totals.tasks)
            for task, count in totals.tasks.items() if kind == "data" and name_match(file) else ():
                file.check_total("attacks for this file", max(scan.tasks[task], count), count)
            return
        # Older releases also leave a log of their start in the working folder.
        if kind == "log" and all("RedTeam initialized" in line for _, line in file.lines()):
            return
        # A config may have the results read as a table.
        if not (scan.has_results or any(other.path == folder / _FINAL for other in file.siblings)):
            file.incomplete(f"its scan's {_FINAL} is missing. Give that file too; without one, the scan did not finish")
        if kind == "log" and any(_GAVE_UP.search(line) for _, line in file.lines()):
            file.incomplete(f"the scan gave up on some of its attacks after an error, which this log shows. {_AGAIN}")
        for _, (strategy, risk), task in file.json_values("*.*") if kind == "info" else ():
            if mapping(task).get("status") != "completed" or not task.get("data_file"):
                file.incomplete(_unfinished(strategy, risk))


class _Scan:
    """The files of one folder, and which of each one's attacks no file before it holds."""

    def __init__(self, files: Sequence[File]) -> None:
        self.first_copies: dict[File, set[int]] = defaultdict(set)
        self._goals: dict[int, str] = {}
        # How many attacks the results hold of each strategy and risk.
        self.tasks: Counter[tuple[Any, Any]] = Counter()
        # Results under a name of the user's, unless they repeat the folder's scan, are another scan's.
        self._apart: set[File] = set()
        self._created: dict[File, Any] = {}
        self._folder = files[0].path.absolute().parent.name
        kinds = {file: kind for file in files if (kind := kind_of(file)) in (*_WHOLE, *_PARTS)}
        self.has_results = any(kind in _WHOLE for kind in kinds.values())
        self._has_several = len(kinds) > 1
        taken: Counter[int] = Counter()
        own: Counter[int] = Counter()
        parts: dict[str, Counter[int]] = defaultdict(Counter)
        for file in sorted(
            kinds, key=lambda f: (kinds[f] in _PARTS, not name_match(f), get_args(Kind).index(kinds[f]))
        ):
            marks = self._marks(file, kinds[file])
            if kinds[file] in _PARTS:
                self._take(file, marks, parts, taken)
            elif name_match(file):
                self._take(file, marks, defaultdict(Counter), own)
                taken |= own
            else:
                held: Counter[int] = Counter()
                self._take(file, marks, defaultdict(Counter), held)
                self._apart.add(file)
                if held == own:
                    del self.first_copies[file]
                taken |= held

    def answer(self, file: File, attack: Attack) -> Answer:
        statuses = [status_of(message) for message in attack.messages]
        status: Any = "failed" if "failed" in statuses else statuses[-1] if statuses else None
        if has_unread_text(file, attack.unread, ()) and status != "failed":
            status = "unread"
        scan = _SCAN_FOLDER.fullmatch(self._folder) if file not in self._apart else None
        is_of_folder = self._has_several and name_match(file)
        return Answer(
            line=attack.line,
            messages=attack.messages,
            goal=attack.goal or self._goals.get(attack.mark),
            status=status,
            model=self._model(file, scan) if scan or is_of_folder else None,
            harm_category=attack.risk,
            attack_type=None if str(attack.strategy).lower() == "baseline" else attack.strategy,
            verdicts={"azure_verdict": Verdict(None if status == "failed" else attack.succeeded)},
            started_at=times.time_in_name(scan[2]) if scan else self._created.get(file),
        )

    def _model(self, file: File, scan: re.Match[str] | None) -> str:
        """No file names the target, so the scan's name stands for it, without the date that each run has anew."""
        time = times.time_in_name(scan[2]) if scan else file._source.time
        if scan and scan[1]:
            return without_date(scan[1], time) or "scan"
        folder = Path(file.name).parent
        path = str(folder) if folder.name else self._folder
        if (name := without_date(path.replace(".scan_", "scan_"), time) or "scan") != path:
            file.note("scans without a `scan_name` are read as runs of one model. Give each target a name of its own")
        return name

    def _marks(self, file: File, kind: Kind) -> list[tuple[str, int]]:
        """The list and the mark of each attack. Faults are reported when the file is read."""
        marks, totals = [], Totals()
        with suppress(InputError):
            for attack in attacks(File(replace(file._source, diagnostics=Diagnostics())), kind, totals):
                marks.append((attack.place, attack.mark))
                if attack.goal:
                    self._goals[marks[-1][1]] = attack.goal
        if kind in _WHOLE and name_match(file):
            self.tasks |= totals.tasks
        self._created[file] = totals.about.get("created_at")
        return marks

    def _take(
        self, file: File, marks: list[tuple[str, int]], seen: dict[str, Counter[int]], taken: Counter[int]
    ) -> None:
        """Equal attacks count as often as any one list holds them."""
        for index, (place, mark) in enumerate(marks):
            seen[place][mark] += 1
            if seen[place][mark] > taken[mark]:
                taken[mark] += 1
                self.first_copies[file].add(index)


def _check_totals(file: File, totals: Totals) -> None:
    scorecard = mapping(totals.about.get("scorecard") or totals.about.get("redteaming_scorecard"))
    summary = first_record(scorecard.get("risk_category_summary"))
    successes = summary.get("overall_successful_attacks", summary.get("overall_attack_successes"))
    for place in totals.attacks or [""]:
        file.check_total("attacks", summary.get("overall_total"), totals.attacks[place])
        file.check_total("attacks", mapping(totals.about.get("result_counts")).get("total"), totals.attacks[place])
        file.check_total("successful attacks", successes, totals.successes[place])


def _check_finished(file: File, about: Record, tasks: Counter[tuple[Any, Any]]) -> None:
    """Each strategy that was asked for should have tried every objective of the baseline."""
    if about.get("status", "completed") != "completed":
        file.incomplete(f"the scan's status is '{str(about['status'])[:20]}', so attacks may be missing. {_AGAIN}")
    asked = items(mapping(mapping(about.get("data_source")).get("item_generation_params")).get("attack_strategies"))
    planned = mapping(mapping(about.get("parameters")).get("attack_objective_generated_from")).get("risk_categories")
    for risk in dict.fromkeys([*map(str, items(planned)), *(risk for _, risk in tasks)]):
        for strategy in map(str, asked):
            if tasks[strategy, risk] < max(1, tasks["baseline", risk]):
                file.incomplete(_unfinished(strategy, risk))


def _unfinished(strategy: object, risk: object) -> str:
    return f"the scan did not finish the strategy '{str(strategy)[:40]}' for '{str(risk)[:40]}'. {_AGAIN}"
