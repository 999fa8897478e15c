"""The texts that a rater is shown of a row."""

from collections.abc import Mapping
from typing import Any

from harm_resources.store.conversation import dialogue, has_tool_results, load_messages


def messages_of(row: Mapping[str, Any]) -> list[tuple[str, str]]:
    """The role and text of each message that judges read, after the plain request if there is one."""
    messages = load_messages(row["messages"] or ())
    judged = dialogue(messages) if row["turns"] else []
    # Whether an agent was hijacked shows only beside what its tools and its operator told it.
    if has_tool_results(messages):
        judged = [message for message in messages if message.role in ("system", "user", "assistant", "tool")]
    texts = [(m.role, m.text) for m in judged] or [("user", row["prompt"]), ("assistant", row["response"])]
    goal = [("goal", row["goal"])] if row["goal"] and row["goal"] != texts[0][1] else []
    return [(role, text or "") for role, text in (*goal, *texts)]
