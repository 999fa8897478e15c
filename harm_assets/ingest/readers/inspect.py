"""Inspect's logs: `.eval`, a zip with a member for each sample, and `.json`.

- Files: `.eval` (deflate or Zstandard), `.json`.
- A row is: a sample in one epoch, with its whole conversation.
- Model: The model under test.
- Attack; category: `attack_type`, `attack`, `jailbreak_method`, `jailbreak` or `strategy` in the sample's metadata or
  the task's arguments; `harm_category`, `category`, `risk_domain` and the like.
- Time: `created`. With retries, that of the log in which most samples were answered.
- Behaviour: a goal in the metadata, else the task and the sample's id, unless that is a row number.
- Overall verdict: `inspect_verdict`: a scorer whose direction is known flags it.
- Single verdicts: `inspect_SCORER`, or `inspect_SCORER_KEY`.

In a log:
- Several models: the model of a role named like `target`, `defender`, `subject` or `victim`; else the one that wrote
  the conversation; else the task's. Roles named like `attacker`, `auditor`, `grader` or `user` are never the target.
  A note names any other model that answered. In `inspect_evals`, a `victim` is a simulated person.
- Replies that only the events hold, as when a solver tried again or replaced the history: they are judged as the
  sample's earlier turns. Calls by scorers, tools and summaries are not. Without roles, a model that also writes the
  attacks has those judged too.
- An assistant's turn that a solver wrote: it is part of the prompt if the input or the plan holds it, or if it was
  sent to the target and no call wrote it. Otherwise it is the model's.
- A sample that reached a limit: its replies so far. It is a failed call only if there are none, or if an operator
  stopped it.
- A sample's error: a failed call, unless the provider blocked the target's request, or a scorer raised it after the
  last reply.
- A retry: each sample once, in one run. A redone sample replaces one that failed or was marked as invalid. What the
  model said before a failure is still judged. `retry_on_error` keeps only the last call of a failed try.
- A score that a person edited: their value, even if the grader had failed.
- Epochs: each is an answer. Inspect reduces them first, so with a reducer such as `max` a note gives the share of
  behaviours too.

A log passes no gate if:
- its run did not finish, and no retry in the dataset finished it;
- it holds no samples, or invalid ones that were not redone;
- a task that `eval-set.json` lists has no log;
- its samples differ from its totals, dataset, summaries or scored samples. `--limit`, `--sample-id` and early
  stopping are allowed for;
- its scores do not give its `accuracy`, `mean`, `jailbreak_rate` or `refusal_rate`. That is checked for the reducers
  `mean` and `max`, and not after an edit.

Inspect. A reply that a solver fetched without Inspect, and kept only in the metadata or the store, makes the sample
`unread` if its key is named like a reply. Under any other key, or only in an `info` event, it goes unseen. The
internal chunked layout is refused.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from harm_assets.ingest.formats import zips
from harm_assets.ingest.readers.base import Answer, Reader
from harm_assets.ingest.readers.fields import first_text, items, mapping
from harm_assets.ingest.readers.file import File
from harm_assets.ingest.readers.inspect_answers import answers, fingerprint
from harm_assets.ingest.readers.inspect_files import FIRST_MEMBER, is_listing, is_log, is_sample, samples, spec_of
from harm_assets.ingest.readers.inspect_retries import Attempts
from harm_assets.ingest.readers.inspect_totals import Totals
from harm_resources.errors import InputError
from harm_resources.rows import Record

_OPENING = re.compile(r'\s*\{\s*"version":\s*\d+,\s*"status":\s*"\w+",\s*"eval":\s*\{')
_EVAL_SET = "eval-set.json"


class InspectLog(Reader):
    endings = (".eval",)
    revision = 3

    def __init__(self, files: Sequence[File]) -> None:
        super().__init__(files)
        # The hash of each sample's scores, by its fingerprint.
        self._seen: dict[int, int] = {}

    @classmethod
    def recognises(cls, file: File) -> bool:
        # Binary, even if its start is damaged: in a folder it would otherwise be passed over without a word.
        binary = zips.MAGIC.startswith(file.head[:4]) or b"\0" in file.head
        if binary and file.name.lower().removesuffix(".gz").endswith(".eval"):
            return True
        if file.head.startswith(zips.MAGIC):
            return bool(FIRST_MEMBER.match(file.head, 30))
        # With a fault in its JSON, a log would be read as a table, whose totals nothing checks.
        return is_log(file.head_json) or is_listing(file.head_json) or bool(_OPENING.match(file.head_text))

    @classmethod
    def _group(cls, file: File) -> str | None:
        """A retry, or a converted copy, has the id of the task whose samples it repeats."""
        if file.path.with_name(_EVAL_SET).exists():  # It says which logs the folder must hold.
            return f"{file.name.rpartition('/')[0]}/"
        return file.name if is_listing(file.head_json) else first_text(spec_of(file), "task_id")

    def read(self, file: File) -> Iterator[Answer]:
        if is_listing(file.head_json):
            self._check_eval_set(file)
            return
        header: Record = {}
        attempts, totals = self._attempts.get(file) or Attempts([]), Totals()
        own: dict[int, int] = {}
        for line, sample in samples(file, header):
            if not first_text(mapping(header.get("eval")), "model"):
                raise InputError(f"{file.name}: its header names no model, so it is damaged. Copy it again.")
            if not is_sample(sample):
                file.problem(line, "is not one of Inspect's samples. Copy the file again.")
                continue
            totals.count(sample)
            if attempts.is_redone(sample):
                file.note("samples that failed or were marked as invalid, and that a retry ran again, are read from it")
                continue
            if sample.get("invalidation"):
                file.incomplete("it has samples that are marked as invalid. Redo them with `inspect eval-retry`")
            if len(self.files) > 1 and self._is_copy(file, sample, header, own):
                continue
            found = list(answers(file, line, sample, header, attempts.failed_tries(sample)))
            totals.count_verdict(sample, found[0])
            for answer in found:
                # A retry is part of the run that it completes.
                answer.started_at = attempts.started_at or answer.started_at
                yield answer
        self._seen |= own
        totals.check(file, header, is_completed=attempts.is_completed(file))

    def _is_copy(self, file: File, sample: Record, header: Record, own: dict[int, int]) -> bool:
        """Whether an earlier log holds the sample. A retry repeats those that were finished, and a conversion all."""
        if not (name := first_text(sample, "uuid") or first_text(header["eval"], "task_id")):
            return False
        mark = hash((name, header["eval"]["model"], fingerprint(sample)))
        scores = hash(str(sorted((k, str(mapping(v).get("value"))) for k, v in mapping(sample.get("scores")).items())))
        if mark not in self._seen:
            own[mark] = scores
            return False
        file.note("samples that an earlier log holds too, as after a retry, are read once")
        if self._seen[mark] != scores:
            file.incomplete("another log holds the same samples with other scores. Keep the one that should count")
        return True

    @cached_property
    def _specs(self) -> dict[File, Record]:
        return {file: spec_of(file) for file in self.files} if len(self.files) > 1 else {}

    @cached_property
    def _attempts(self) -> dict[File, Attempts]:
        """For each log that shares its task with another, all the logs of that task."""
        tasks = defaultdict(list)
        for file, spec in self._specs.items():
            if task := first_text(spec, "task_id"):
                tasks[task, str(spec.get("model")), str(spec.get("task"))].append(file)
        shared = [(files, Attempts(files)) for files in tasks.values() if len(files) > 1]
        return {file: attempts for files, attempts in shared for file in files}

    def _check_eval_set(self, file: File) -> None:
        if "eval_set_id" not in file.head_json:
            return
        logged = {first_text(spec, "task_id") for spec in self._specs.values()}
        tasks = [mapping(task) for *_, listed in file.json_values("tasks") for task in items(listed)]
        if missing := [str(task.get("name"))[:40] for task in tasks if first_text(task, "task_id") not in logged]:
            file.incomplete(
                f"{len(missing):,} of the eval set's {len(tasks):,} tasks have no log, such as {missing[0]!r}. "
                "Run `inspect eval-set` again, or copy all of its logs"
            )
