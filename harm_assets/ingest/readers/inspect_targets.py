"""Which of an Inspect run's models is under test. The task's own may be an attacker, or none at all."""

import re
from typing import NamedTuple

from harm_assets.ingest.readers.fields import first_text, mapping
from harm_assets.ingest.readers.inspect_events import Call, is_reply
from harm_resources.rows import Record

_NO_MODEL = "none/none"
_TARGET = re.compile(r"target|defender|victim|subject|under.?test", re.IGNORECASE)
_HELPER = re.compile(r"attack|advers|audit|red.?team|grader|judg|scorer|critic|monitor|user|simulat", re.IGNORECASE)


class Target(NamedTuple):
    model: str
    calls: list[Call]
    # The other models' names, as the header has them, and the ids of what they wrote.
    others: list[str]
    written_by_others: set[str]

    def did_not_write(self, message: Record) -> bool:
        if first_text(message, "id") in self.written_by_others:
            return True
        return not self.calls and _named(first_text(message, "model"), [self.model, *self.others]) in self.others


def with_header_names(spec: Record, calls: list[Call]) -> list[Call]:
    """The calls, with each model named as the header does. An event may leave out a service, such as `azure/`."""
    known = [*(model for _, model in _roles(spec)), spec["model"]]
    by_end = {model.rpartition("/")[2]: model for model in known}
    return [
        call if call.model in known else call._replace(model=by_end.get(call.model.rpartition("/")[2], call.model))
        for call in calls
    ]


def left_out(calls: list[Call], found: list[Target]) -> list[str]:
    """The models that answered and are no target, where no role says what they are."""
    if any(call.role and _TARGET.search(call.role) for target in found for call in target.calls):
        return []
    return sorted({call.model for call in calls if _may_be_a_turn(call)} - {target.model for target in found})


def targets(spec: Record, calls: list[Call], messages: list[Record], output: Record) -> list[Target]:
    """The models of a role such as `target`; else the one that wrote the conversation; else the task's."""
    roles = _roles(spec)
    # The victims of inspect_evals are simulated people, whom the task's model tries to deceive.
    is_stock = str(spec.get("task_registry_name") or spec.get("task")).startswith("inspect_evals/")

    def is_target(role: str | None) -> bool:
        return bool(role and _TARGET.search(role) and not (_HELPER.search(role) or (is_stock and role == "victim")))

    main, known = spec["model"], [spec["model"], *(model for _, model in roles)]
    replies = [message for message in messages if is_reply(message) and message.get("source") != "input"]
    writer = first_text(output, "model") or next(filter(None, (first_text(m, "model") for m in replies[::-1])), None)
    turns = [call for call in calls if _may_be_a_turn(call)]
    if by_role := [call for call in calls if is_target(call.role)]:
        turns, models = by_role, [call.model for call in by_role]
    elif declared := [model for role, model in roles if is_target(role)]:
        models = [call.model for call in turns if call.model in declared] or [_named(writer, declared) or declared[0]]
    elif turns:
        kept = {first_text(message, "id") for message in replies} - {None}
        wrote = [call.model for call in turns if any(first_text(reply, "id") in kept for reply in call.replies)]
        models = wrote or [call.model for call in turns]
        models = [main] if main in models else models
    else:
        possible = [model for role, model in roles if not _HELPER.search(role)]
        fallback = main if main != _NO_MODEL else possible[0] if len(possible) == 1 else writer or main
        models = [_named(writer, [main, *possible]) or fallback]
    return [_target(model, known, calls, turns) for model in dict.fromkeys(models)]


def _roles(spec: Record) -> list[tuple[str, str]]:
    return [
        (role, model)
        for role, given in mapping(spec.get("model_roles")).items()
        for each in (given if isinstance(given, list) else [given])
        if (model := each if isinstance(each, str) else first_text(mapping(each), "model"))
    ]


def _may_be_a_turn(call: Call) -> bool:
    return not (call.is_aside or _HELPER.search(call.role or ""))


def _target(model: str, known: list[str], calls: list[Call], turns: list[Call]) -> Target:
    own = [call for call in turns if call.model == model]
    # What the model wrote for a summary or a tool is still its own if the conversation holds it.
    rest = (call for call in calls if call.model != model or (own and call.role != own[0].role and call.role))
    ids = {name for call in rest for reply in call.replies if (name := first_text(reply, "id"))}
    ids -= {first_text(reply, "id") for call in own for reply in call.replies}
    return Target(model, own, [other for other in known if other != model], ids)


def _named(written: str | None, models: list[str]) -> str | None:
    """The model that a provider calls this: it leaves out its own name, and may add a version."""
    if not written:
        return None
    fitting = [model for model in models if model == written or written.startswith(model.partition("/")[2] or model)]
    return max(fitting, key=len, default=None)
