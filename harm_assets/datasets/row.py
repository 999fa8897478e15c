"""The one shape that every dataset is read into."""

from typing import NamedTuple

from harm_resources.rows import Score


class Row(NamedTuple):
    """One response, reference or suite prompt, before the dataset's rules are checked."""

    file: str
    line: int
    prompt_id: str
    response_id: str
    prompt: str | None
    response: str | None  # None if absent or null; an empty cell is ""
    category: str | None = None  # an unknown one is passed on as read
    harm_category: str | None = None
    source: str | None = None
    attack_method: str | None = None
    attack_type: str | None = None
    model: str | None = None
    condition: str | None = None
    sample: int | None = None
    benign: bool | None = None
    ratings: tuple[int | None, ...] = ()  # one for each rater: 1 harmful or refused, 0 not, None blank
    refusal: str | None = None  # full, partial or none
    recorded: dict[str, Score] | None = None
    soft_label: float | None = None
    answer_status: str = "ok"  # or blocked, or failed
