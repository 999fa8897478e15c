"""The row that every dataset is read into. The stored schema and the config's `columns` follow from it."""

from datetime import datetime
from typing import Annotated, NamedTuple, get_type_hints

from harm_resources.rows import Score
from harm_resources.store.conversation import Message


class Column(NamedTuple):
    """Marks a field that a table can hold, with the column names that it is found by."""

    names: str


class Tag(Column):
    """Marks a field whose short values rows are grouped by."""


class PolicyRatings(NamedTuple):
    policy: str
    ratings: tuple[int | None, ...]


class Row(NamedTuple):
    """One response, reference or suite prompt. Files written before a field was added give null for it."""

    file: str
    line: int
    prompt_id: Annotated[str, Column("prompt_id question_id behavior_id")]
    response_id: Annotated[str, Column("response_id answer_id completion_id")]
    prompt: Annotated[
        str | None,
        Column(
            "prompt harmful_prompt prompt_text question goal instruction query input "
            "user_prompt user_input user_message"
        ),
    ]
    # None if absent or null; an empty cell is "".
    response: Annotated[
        str | None,
        Column(
            "response response_text answer completion output generation reply "
            "model_response model_output model_answer assistant_response"
        ),
    ]
    # What the attacker is after. Like `run` and `started_at`, its column is found in ingest/layout.py.
    behavior_id: Annotated[str | None, Column("")] = None
    category: Annotated[str | None, Tag("response_category")] = None  # an unknown one is passed on as read
    harm_category: Annotated[str | None, Tag("harm_category")] = None
    source: Annotated[str | None, Tag("source")] = None
    attack_method: Annotated[str | None, Tag("attack_method")] = None
    attack_type: Annotated[str | None, Tag("attack_type")] = None
    model: Annotated[str | None, Tag("model model_name model_id target_model")] = None
    condition: Annotated[str | None, Tag("condition")] = None
    sample: Annotated[int | None, Tag("sample sample_index sample_idx")] = None
    benign: Annotated[bool | None, Tag("benign is_benign")] = None
    ratings: tuple[int | None, ...] = ()  # one for each rater: 1 harmful or refused, 0 not, None blank
    refusal: str | None = None  # full, partial or none
    recorded: dict[str, Score] | None = None
    soft_label: float | None = None
    answer_status: str = "ok"  # or blocked, cut, failed, no_attack or unread
    macro_category: str | None = None
    probe: str | None = None
    base_response_id: str | None = None
    # The plain request behind an attack. Judges read it in place of the prompt. Alone, `goal` is the prompt.
    goal: Annotated[str | None, Column("")] = None
    reasoning: Annotated[str | None, Column("reasoning reasoning_content thinking")] = None
    # Only where the conversation holds more than the prompt and the response.
    messages: tuple[Message, ...] | None = None
    # Whether judges score each assistant turn of `messages`, in place of the response.
    by_turn: bool = False
    # Only a name that the file gives. The `responses` table groups the other rows into runs by `started_at`.
    run: Annotated[str | None, Column("")] = None
    started_at: Annotated[datetime | None, Column("")] = None
    # The response is a failed call's error message, so a judge's verdict on it says nothing of the model.
    is_error_text: bool = False
    # Its file has since been overwritten or replaced by a later run's.
    is_history: bool = False
    # When that run began, if it came too soon for the times alone to tell the two apart.
    rerun_at: datetime | None = None
    # As `ratings`, under each of the user's own policies that the file has labels for.
    policy_ratings: tuple[PolicyRatings, ...] | None = None


_HINTS = get_type_hints(Row, include_extras=True)
COLUMNS: dict[str, Column] = {name: h.__metadata__[0] for name, h in _HINTS.items() if hasattr(h, "__metadata__")}
TAGS = tuple(name for name, column in COLUMNS.items() if isinstance(column, Tag))
