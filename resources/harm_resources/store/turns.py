"""The keys and texts of a conversation's turns, and the SQL that combines their scores into one."""

from collections.abc import Collection, Iterator, Sequence
from hashlib import sha256

import pyarrow as pa

from harm_resources.rows import Context, Inputs, Pair
from harm_resources.store.conversation import Message, dialogue, turns

TURN_HASHES = pa.list_(pa.struct({"turn": pa.int32(), **dict.fromkeys(["prompt", "response", "history"], pa.string())}))

HAS_TOOL_RESULTS = "coalesce(list_contains([m.role for m in messages], 'tool'), false)"
_READS_WHOLE = {Context.TRANSCRIPT: "true", Context.AS_NEEDED: HAS_TOOL_RESULTS}
_TRANSCRIPT_KEY = """if(
    key_response is null and turn_keys is null, null,
    left(sha256(concat_ws('|', 'transcript', key_all, key_response, sha256(prompt), to_json(messages))), 32)
)"""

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


def reads_whole(context: Context) -> str:
    """SQL for whether a metric reads a row as one transcript."""
    return _READS_WHOLE.get(context, "false")


def own_key(inputs: Inputs, context: Context) -> str:
    """SQL for the key of a row that is not read turn by turn."""
    usual = f"key_{inputs}"
    return f"if({reads_whole(context)}, {_TRANSCRIPT_KEY}, {usual})" if context.has_tool_results else usual


def judged_keys(rows: str, inputs: Inputs, context: Context) -> str:
    """SQL for the key of each text that a metric reads. `turn` is null where that is the row as a whole."""
    columns = "position, response_id, row_key"
    own = f"select {columns}, null::int as turn, {own_key(inputs, context)} as key from {rows}"
    # A reference answers the last prompt, and says nothing of earlier turns.
    if inputs == Inputs.REFERENCE:
        return own
    key = f"t.key_{inputs}"
    if context.has_history:
        key = f"coalesce(left(sha256({key} || t.history), 32), {key})"
    whole = reads_whole(context)
    return f"""{own} where turn_keys is null or {whole}
        union all
        select {columns}, t.turn, {key} from (select {columns}, unnest(turn_keys) as t from {rows} where not {whole})"""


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
