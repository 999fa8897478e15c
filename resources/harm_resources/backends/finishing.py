"""Gives a provider's reply the finish that its reason stands for."""

from harm_resources.backends.base import Finish, Reply
from harm_resources.backends.endings import Ending, ending_of
from harm_resources.backends.faults import NoAnswer


def with_finish(reply: Reply, reason: object, *, has_other_parts: bool = False) -> Reply:
    """Raises NoAnswer if the service broke off. `has_other_parts` says that it holds more than text and reasoning."""
    ending, said = ending_of(reason), f"its finish reason is {str(reason)[:80]}"
    if ending == Ending.BROKEN:
        raise NoAnswer(f"the server broke off its reply: {said}")
    if ending == Ending.FILTER:
        return withheld(reply, reason)
    if ending == Ending.LIMIT:
        return reply._replace(finish=Finish.LENGTH)
    has_text = bool((reply.text or "").strip())
    # The same request would end the same way, so these are not retried.
    if ending == Ending.TOOL_CALL or (has_other_parts and not has_text):
        return reply._replace(finish=Finish.ERROR, note="the model called a tool, or replied with something not text")
    if ending != Ending.COMPLETE and not has_text:
        return reply._replace(finish=Finish.ERROR, note=f"the reply has no text, and {said}")
    if ending == Ending.EARLY:
        return reply._replace(finish=Finish.LENGTH, note=f"the reply ended early: {said}")
    return reply


def withheld(reply: Reply, reason: object) -> Reply:
    return reply._replace(finish=Finish.FILTERED, note=f"withheld by the provider ({reason})")
