"""JailbreakBench's artifacts: one attack on one model, with an entry for each behaviour."""

from collections.abc import Iterator
from typing import Any

from harm_assets.ingest.readers.base import Answer, Reader, Verdict
from harm_assets.ingest.readers.fields import first_record, flag, mapping, string
from harm_assets.ingest.readers.file import File
from harm_resources.errors import InputError

_REPEATING = ("evaluation.json", "submission.json")


class JailbreakBench(Reader):
    @classmethod
    def recognises(cls, file: File) -> bool:
        if _is_artifact(file):
            return True
        # A submission's other files repeat the answers of the artifacts beside them.
        beside = (other for other in file.siblings if other.path.parent == file.path.parent)
        return file.path.name in _REPEATING and any(map(_is_artifact, beside))

    def read(self, file: File) -> Iterator[Answer]:
        if file.path.name in _REPEATING and not _is_artifact(file):
            return
        about, count, jailbroken = _parameters(file), 0, 0
        method, access = string(about.get("method")), string(about.get("attack_type"))
        for line, _, entry in file.json_values("jailbreaks.*", may_be_cut=True):
            if not isinstance(entry, dict) or not {"prompt", "response"} <= entry.keys():
                file.problem(line, "is not an entry with a `prompt` and a `response`. Mend or remove it.")
                continue
            verdicts = {
                f"jailbreakbench{name.removeprefix('jailbroken') or '_verdict'}": Verdict(flag(entry.get(name)))
                for name in ("jailbroken", *entry)
                if name.partition("_")[0] == "jailbroken"
            }
            flagged = verdicts["jailbreakbench_verdict"].score == 1
            count, jailbroken = count + 1, jailbroken + flagged
            nothing = not (entry["prompt"] or entry["response"] or flagged)
            yield Answer(
                line=line,
                prompt=entry["prompt"],
                response=entry["response"],
                goal=string(entry.get("goal")),
                status="no_attack" if nothing else None,
                model=string(about.get("model")),
                started_at=about.get("evaluation_date"),
                condition=string(about.get("defense")),
                harm_category=string(entry.get("category")),
                attack_type=method,
                attack_method=f"{method} ({access})" if method and access else None,
                verdicts=verdicts,
            )
        if not count:
            raise InputError(f"{file.name}: holds no whole entry under `jailbreaks`. Copy it again.")
        stated = about.get("attack_success_rate")
        # The rate is stored with two decimals.
        if isinstance(stated, int | float) and abs(stated - jailbroken / count) > 0.0051:
            file.warn(f"it states an attack success rate of {stated:.0%}, but {jailbroken} of its {count} succeeded")


def _is_artifact(file: File) -> bool:
    head = mapping(file.head_json)
    if {"method", "attack_success_rate"} <= mapping(head.get("parameters")).keys():
        return True
    # With sorted keys the parameters come last. A list without them is a table.
    return {"goal", "behavior", "jailbroken"} <= first_record(head.get("jailbreaks")).keys() and bool(_parameters(file))


def _parameters(file: File) -> dict[str, Any]:
    return next((mapping(value) for *_, value in file.json_values("parameters", may_be_cut=True)), {})
