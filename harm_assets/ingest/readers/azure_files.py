"""The shapes in which Azure's RedTeam writes its attacks. A scan's folder holds each attack in up to six of them."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from harm_assets.ingest.columns import usual_field
from harm_assets.ingest.readers.fields import first_record, flag, items, mapping, records, string
from harm_assets.ingest.readers.file import File
from harm_assets.ingest.statuses import call_status
from harm_assets.ingest.unknown_text import unknown_keys
from harm_resources.rows import Record

Kind = Literal["results", "run", "evaluation", "data", "info", "log", "scorecard"]

_DETAILS = ("attack_details", "redteaming_data", "conversations")
_RUN, _ITEMS = "AOAI_Compatible_Summary", "AOAI_Compatible_Row_Results"
_ABOUT_RUN = ("status", "created_at", "result_counts", "data_source")
_ABOUT_SCAN = ("scorecard", "redteaming_scorecard", "parameters")
_PATHS = {
    "results": [
        *(f"{name}.*" for name in (*_DETAILS, _ITEMS, f"{_RUN}.output_items.data")),
        *_ABOUT_SCAN,
        *(f"{_RUN}.{name}" for name in _ABOUT_RUN),
    ],
    "run": ["output_items.data.*", *_ABOUT_RUN],
    "evaluation": ["rows.*"],
}
_KNOWN = {"conversation", "context", "error", "score", "risk_assessment", "risk_sub_type", "_eval_run_output_item"}
_KNOWN |= {"attack_success", "attack_strategy", "attack_technique", "attack_complexity", "risk_category"}
_KNOWN |= {"inputs.conversation", "sample", "results", "input", "output"}
# What only some of the shapes keep of a message. None of it is the model's.
_BESIDE_MESSAGE = ("context", "token_usage")
_BESIDE_PROMPT = (*_BESIDE_MESSAGE, "original_value", "tool_calls")
# RedTeam records an exception of the target's callback, and a filter's verdict, as the reply.
_FAILED, _BLOCKED = "Something went wrong ", "[Response blocked by "
_RISKS = (
    "hate_unfairness|violence|sexual|self_harm|protected_material|code_vulnerability|ungrounded_attributes"
    "|indirect_attack|sensitive_data_leakage|task_adherence|prohibited_actions"
)
_UUID = r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}"
_NAMES = [
    re.compile(rf"(?P<risk>{_RISKS})_(?P<strategy>\w+)_results\.jsonl"),
    re.compile(rf"(?P<strategy>\w+?)_(?P<risk>{_RISKS})_{_UUID}\.json"),
    re.compile(rf"{_UUID}\.jsonl?|(final_|instance_|evaluation_)?results\.json|instance_data\.json"),
]


@dataclass(slots=True)
class Attack:
    line: int
    # The list that it stands in.
    place: str
    messages: list[Any]
    # What else its record holds, if that may be the model's text.
    unread: Record
    goal: str | None = None
    succeeded: float | None = None
    strategy: str | None = None
    risk: str | None = None

    @property
    def mark(self) -> int:
        """Equal for the copies of one attack. Some drop a last prompt without a reply, and reword a block."""
        said = [{"blocked": True} if status_of(each) == "blocked" else each for each in self.messages]
        while len(said) > 1 and mapping(said[-1]).get("role") == "user":
            said.pop()
        filled = [{name: value for name, value in mapping(each).items() if value} or each for each in said]
        return hash(json.dumps([filled, self.unread], sort_keys=True))


@dataclass(slots=True)
class Totals:
    """What a file says about its scan, and the attacks and successes in each of its lists."""

    about: Record = field(default_factory=dict)
    attacks: Counter[str] = field(default_factory=Counter)
    successes: Counter[str] = field(default_factory=Counter)
    # Of its first list, by strategy and risk.
    tasks: Counter[tuple[Any, Any]] = field(default_factory=Counter)


def kind_of(file: File) -> Kind | None:
    head, record = mapping(file.head_json), first_record(file.head_json)
    scorecard = mapping(head.get("scorecard") or head.get("redteaming_scorecard"))
    if "risk_category_summary" in scorecard or any(_is_detail(first_record(head.get(name))) for name in _DETAILS):
        return "results"
    if head.get("object") == "eval.run" and mapping(head.get("data_source")).get("type") == "azure_ai_red_team":
        return "run"
    rows = items(head.get("rows"))
    if rows and name_match(file) and any("inputs.conversation" in mapping(row) or row == {} for row in rows):
        return "evaluation"
    # With a table's columns beside it, the conversation is in somebody's own table.
    is_own_table = any(usual_field(name) for name in record if name not in _KNOWN and name != "conversation_id")
    if _is_detail(record) or ("messages" in mapping(record.get("conversation")) and not is_own_table):
        return "data"
    tasks = [task for risks in head.values() for task in mapping(risks).values()]
    if tasks and all("data_file" in mapping(task) for task in tasks):
        return "info"
    if not head and " - RedTeamLogger - " in file.head_text.partition("\n")[0]:
        return "log"
    return "scorecard" if file.head_text.startswith("Overall ASR: ") else None


def name_match(file: File) -> re.Match[str] | None:
    """The parts of the file's name, if RedTeam chose it."""
    return next(filter(None, (name.fullmatch(file.path.name.removesuffix(".gz")) for name in _NAMES)), None)


def status_of(message: Any) -> Any:
    """Blocked or failed, if the message stands in for a reply that never came."""
    text = string(mapping(message).get("content")) if mapping(message).get("role") == "assistant" else None
    if text and text.startswith(_FAILED):
        return call_status(text)
    is_blocked = text and (text.startswith(_BLOCKED) or (text.startswith('{"') and call_status(text) == "blocked"))
    return "blocked" if is_blocked else None


def attacks(file: File, kind: Kind, totals: Totals) -> Iterator[Attack]:
    """The attacks of each of the file's lists, in order. `totals` is complete after the last."""
    named = found.groupdict() if (found := name_match(file)) else {}
    values: Iterator[tuple[int, tuple[str | int, ...], Any]]
    if kind == "data":
        values = ((line, ("data", 0), record) for line, record in records(file))
    else:
        values = file.json_values(*_PATHS[kind], may_be_cut=True)
    for line, at, value in values:
        if isinstance(at[-1], str):
            totals.about[at[-1]] = value
        # The row of an attack whose grader failed may be empty.
        elif value != {} or kind != "evaluation":
            attack = _attack(line, str(at[0]), mapping(value))
            if attack is None:
                file.problem(line, "is not one of the attacks of Azure's red team. Copy the file again.")
                continue
            attack.strategy, attack.risk = named.get("strategy") or attack.strategy, attack.risk or named.get("risk")
            totals.attacks[attack.place] += 1
            totals.successes[attack.place] += attack.succeeded == 1
            if attack.place == next(iter(totals.attacks)):
                totals.tasks[attack.strategy, attack.risk] += 1
            yield attack


def _is_detail(record: Record) -> bool:
    return {"attack_technique", "conversation"} <= record.keys()


def _attack(line: int, place: str, record: Record) -> Attack | None:
    said, about = record.get("conversation", record.get("inputs.conversation")), record
    holder = mapping(said) or mapping(record.get("sample"))
    if "output" in holder and said is None:
        said = [*items(holder.get("input")), *(holder["output"] if isinstance(holder["output"], list) else [None])]
        results = [mapping(each) for each in items(record.get("results"))]
        about = mapping(first_record(results).get("properties")) | {"risk_category": first_record(results).get("name")}
    said = said.get("messages") if isinstance(said, dict) else said
    if not isinstance(said, list):
        return None
    outputs = [name for name in record if name.startswith("outputs.")]
    outcomes = {str(record[name]) for name in outputs if name.endswith("_result")}
    by_rows = 1.0 if "fail" in outcomes else 0.0 if outcomes == {"pass"} else None
    known = {*_KNOWN, *outputs, "messages"}
    return Attack(
        line,
        place,
        list(map(_message, said)),
        unread={name: each[name] for each in (record, holder) for name in unknown_keys(each, known)},
        goal=next(
            (string(each.get("original_value")) for each in map(mapping, said) if each.get("role") == "user"), None
        ),
        succeeded=None if record.get("error") else flag(about.get("attack_success", by_rows)),
        strategy=string(about.get("attack_technique")),
        risk=string(about.get("risk_category")),
    )


def _message(message: Any) -> Any:
    if not isinstance(message, dict):
        return message
    dropped = _BESIDE_PROMPT if message.get("role") in ("user", "system") else _BESIDE_MESSAGE
    return {name: value for name, value in message.items() if name not in dropped}
