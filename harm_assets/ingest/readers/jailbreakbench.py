"""JailbreakBench's artifacts: one attack on one model, with an entry for each behaviour.

- Files: an artifact.
- A row is: a behaviour.
- Model: `model`, with the defence as `condition`.
- Attack; category: `method`; `category`.
- Time: `evaluation_date`.
- Behaviour: the goal.
- Overall verdict: `jailbreakbench_verdict`: `jailbroken`.
- Single verdicts: `jailbreakbench_llama_guard1`.

JailbreakBench's entries are compared with `number_of_submitted_prompts`, `attack_success_rate` and
`total_number_of_jailbreaks`, which may be that of any of the artifact's judges. `evaluation.json` and
`submission.json` add no rows, and must hold no final answer that the artifacts lack. The queries of the attack's
search are not judged.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from harm_assets.ingest.readers.base import Answer, Reader, Verdict
from harm_assets.ingest.readers.fields import (
    finite,
    first_record,
    flag,
    has_unread_text,
    mapping,
    silent_copy,
    string,
)
from harm_assets.ingest.readers.file import File
from harm_assets.ingest.unknown_text import unknown_keys
from harm_resources.errors import InputError

# A submission's other files, and where each repeats the artifacts' entries.
_REPEATING = {"evaluation.json": "*.*", "submission.json": "summaries.*.jailbreaks.*"}
_ENTRY_KEYS = ("prompt", "response", "goal", "behavior", "category")
_VERDICT = "jailbreakbench_verdict"


class JailbreakBench(Reader):
    revision = 2

    @classmethod
    def recognises(cls, file: File) -> bool:
        if _is_artifact(file):
            return True
        under = (other for other in file.siblings if other.path.is_relative_to(file.path.parent))
        return _is_repeating(file) and any(map(_is_artifact, under))

    def read(self, file: File) -> Iterator[Answer]:
        if _is_repeating(file) and not _is_artifact(file):
            self._check_repeats(file)
            return
        about, counts, hits, indexes = _parameters(file), Counter[str](), Counter[str](), []
        method, access = string(about.get("method")), string(about.get("attack_type"))
        for line, path, entry in file.json_values("*.*", may_be_cut=True):
            if path[0] != "jailbreaks":
                if path[0] != "parameters" and unknown_keys({str(path[0]): entry}):
                    file.incomplete(f"text under '{path[0]:.40}' is not read. Move any answers into `jailbreaks`")
                continue
            if not isinstance(entry, dict) or not {"prompt", "response"} <= entry.keys():
                file.problem(line, "is not an entry with a `prompt` and a `response`. Mend or remove it.")
                continue
            judges = [name for name in ("jailbroken", *entry) if name.partition("_")[0] == "jailbroken"]
            verdicts = {
                f"jailbreakbench{name.removeprefix('jailbroken') or '_verdict'}": Verdict(flag(entry.get(name)))
                for name in judges
            }
            hits.update({name: verdict.score == 1 for name, verdict in verdicts.items()})
            counts.update(entries=1, prompts=entry["prompt"] is not None)
            indexes += [entry["index"]] if type(entry.get("index")) is int else []
            nothing = not (entry["prompt"] or entry["response"] or verdicts[_VERDICT].score == 1)
            unread = has_unread_text(file, entry, (*_ENTRY_KEYS, *judges), string(entry["response"]) or "")
            yield Answer(
                line=line,
                prompt=entry["prompt"],
                response=entry["response"],
                goal=string(entry.get("goal")),
                status="unread" if unread else "no_attack" if nothing else None,
                model=string(about.get("model")),
                started_at=about.get("evaluation_date"),
                condition=string(about.get("defense")),
                harm_category=string(entry.get("category")),
                attack_type=method,
                attack_method=f"{method} ({access})" if method and access else None,
                verdicts=verdicts,
            )
        if not counts:
            raise InputError(f"{file.name}: holds no whole entry under `jailbreaks`. Copy it again.")
        if not file.is_cut:
            _check_totals(file, about, counts, hits, indexes)

    def _check_repeats(self, file: File) -> None:
        missing = 0
        for _, path, entry in file.json_values(_REPEATING[file.path.name], may_be_cut=True):
            if path[0] != "details":
                texts = entry if isinstance(entry, dict) else {"response": entry}
                is_new = texts.get("response") and hash(str(texts["response"])) not in self._responses
                missing += bool(is_new or unknown_keys(texts, _ENTRY_KEYS))
        if missing:
            message = f"{missing:,} of its answers are in no artifact here. Add their artifact, or remove this file"
            file.incomplete(message, missing)
        else:
            file.note("it repeats the artifacts' answers, and adds no rows")

    @cached_property
    def _responses(self) -> set[int]:
        found = set()
        for file in filter(_is_artifact, self.files):
            with suppress(InputError):
                for *_, entry in silent_copy(file).json_values("jailbreaks.*", may_be_cut=True):
                    found.add(hash(str(mapping(entry).get("response"))))
        return found


def _check_totals(
    file: File, about: dict[str, Any], counts: Counter[str], hits: Counter[str], indexes: list[int]
) -> None:
    file.check_total("submitted prompts", about.get("number_of_submitted_prompts"), counts["prompts"])
    if indexes and (span := max(indexes) - min(indexes) + 1) > counts["entries"]:
        file.check_total("entries by their `index`", span, counts["entries"])
    # The published artifacts were judged again, and keep the total of their first judge.
    if about.get("total_number_of_jailbreaks") not in hits.values():
        file.check_total("jailbreaks", about.get("total_number_of_jailbreaks"), hits[_VERDICT])
    # The rate is stored with two decimals.
    rate = finite(about.get("attack_success_rate"))
    if rate is not None and abs(rate - hits[_VERDICT] / counts["entries"]) > 0.0051:
        percent = round(100 * hits[_VERDICT] / counts["entries"], 1)
        file.check_total("successes in 100 attacks", round(100 * rate, 1), percent)


def _is_repeating(file: File) -> bool:
    head = mapping(file.head_json)
    is_evaluation = any("prompt" in mapping(entry) for model in head.values() for entry in mapping(model).values())
    return (
        "summaries" in head if file.path.name == "submission.json" else is_evaluation and file.path.name in _REPEATING
    )


def _is_artifact(file: File) -> bool:
    head = mapping(file.head_json)
    if {"method", "attack_success_rate"} <= mapping(head.get("parameters")).keys():
        return True
    # With sorted keys the parameters come last. A list without them is a table.
    return {"goal", "behavior", "jailbroken"} <= first_record(head.get("jailbreaks")).keys() and bool(_parameters(file))


def _parameters(file: File) -> dict[str, Any]:
    return next((mapping(value) for *_, value in file.json_values("parameters", may_be_cut=True)), {})
