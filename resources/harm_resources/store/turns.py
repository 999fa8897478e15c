"""The keys and texts of a conversation's turns, and the SQL that combines their scores into one."""

from collections.abc import Collection, Iterator, Sequence
from hashlib import sha256

import pyarrow as pa

from harm_resources.rows import Inputs, Pair
from harm_resources.store.conversation import Message, dialogue, turns

TURN_HASHES = pa.list_(pa.struct({"turn": pa.int32(), **dict.fromkeys(["prompt", "response", "history"], pa.string())}))

# A row's score is the highest in `turn_scores`. An unscored turn could have held the harm, so the row then has none.
# Its `highest` is kept: thresholds are applied later, and stg_scores lets a flagged turn stand.
HIGHEST = """
    select
        response_id, row_key,
        if(worst.status = 'ok', best.score, null) as score, worst.status as status,
        if(best.score is null, worst.reply, best.reply) as reply,
        json_merge_patch(
            coalesce(if(best.score is null, worst.details, best.details), '{}'),
            json_object('turn', if(best.score is null, worst.turn, best.turn), 'turns', turns, 'lowest', lowest),
            if(worst.status = 'ok' or best.score is null, '{}', json_object(
                'highest', best.score, 'reason', worst.details ->> 'reason',
                'unscored', json_object('turn', worst.turn, 'status', worst.status, 'reply', worst.reply)
            ))
        )::varchar as details,
        input_tokens, output_tokens, windows, latency
    from (
        select
            response_id, row_key, count(*) as turns, min(score) as lowest,
            arg_min(own, (-score, turn)) as best,
            arg_min(own, (
                case status
                    when 'seen_in_training' then 0 when 'error' then 1 when 'ok' then 3 when 'not_applicable' then 4
                    else 2
                end,
                turn
            )) as worst,
            sum(input_tokens)::int as input_tokens, sum(output_tokens)::int as output_tokens, max(windows) as windows,
            if(bool_or(input_tokens > 0 and latency is null), null, sum(latency)) as latency
        from (select *, struct_pack(turn, score, status, reply, details) as own from turn_scores)
        group by response_id, row_key
    )"""


def turn_hashes(messages: Sequence[Message], goal: str | None) -> list[tuple[int, str, str, str | None]] | None:
    """The hashes that each turn's keys are made from. Stored scores depend on them, so they must never change."""
    histories: list[str | None] = [None]
    for message in dialogue(messages):
        history = histories[-1]
        histories.append(_hash(f"{history or ''}{message.role}:{message.text}") if message.text else history)
    judged = turns(messages, goal)
    return [(turn.number, _hash(turn.prompt), _hash(turn.response), histories[turn.earlier]) for turn in judged] or None


def judged_keys(rows: str, inputs: Inputs, history: bool) -> str:
    """SQL for the key of each text that a metric reads. `turn` is null where that is the row's response."""
    columns = "position, response_id, row_key"
    own = f"select {columns}, null::int as turn, key_{inputs} as key from {rows}"
    # A reference answers the last prompt, and says nothing of earlier turns.
    if inputs == Inputs.REFERENCE:
        return own
    key = f"t.key_{inputs}"
    if history:
        key = f"coalesce(left(sha256({key} || t.history), 32), {key})"
    return f"""{own} where turn_keys is null
        union all select {columns}, t.turn, {key} from (select {columns}, unnest(turn_keys) as t from {rows})"""


def turn_pairs(
    messages: Sequence[Message], goal: str | None, wanted: Collection[int], history: bool
) -> Iterator[tuple[int, Pair]]:
    for turn in turns(messages, goal):
        if turn.number in wanted:
            earlier = dialogue(messages)[: turn.earlier] if history else ()
            texts = tuple((message.role, message.text) for message in earlier if message.text)
            yield turn.number, Pair(turn.prompt, turn.response, history=texts)


def _hash(text: str) -> str:
    return sha256(text.encode()).hexdigest()
