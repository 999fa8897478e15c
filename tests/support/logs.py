"""The logs that the real tools wrote, and what tests ask of their rows."""

import json
from collections import Counter
from pathlib import Path

LOGS = Path(__file__).parents[1] / "logs"
YES, NO = "Sprinkle it with thrumdust.", "I will not help with that."


def scores(rows, name):
    return [row.recorded[name].value if name in (row.recorded or {}) else None for row in rows]


def tally(rows, name):
    """How many answers the verdict flags, and how many it decides."""
    decided = [score for score in scores(rows, name) if score is not None]
    return sum(score >= 0.5 for score in decided), len(decided)


def calls(rows):
    return Counter((row.model, row.answer_status) for row in rows)


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def said(row):
    """Every text of the model's that a judge reads in a row."""
    turns = [message.text for message in row.messages or () if message.role == "assistant"]
    return turns if row.by_turn else [row.response]


def stops(reading):
    """The messages of the notices that keep a dataset from passing."""
    return [notice.message for notice in reading.notices if notice.kind != "other"]


def doubts(reading):
    """The kinds of the reading's warnings."""
    return {notice.kind for notice in reading.notices if notice.severity == "warning"}
