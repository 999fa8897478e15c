"""Spans that the real SDKs wrote, and traces in which the calls are not one plain conversation."""

import gzip
import json
import random

import pandas as pd
import pytest

import harm_assets
from harm_resources.errors import InputError
from harm_resources.notices import Kind
from harm_resources.store.conversation import turns
from tests.support.datafiles import read, rows, shown, texts, write
from tests.support.tool_logs import LOGS, gaps, warnings

TRACES = LOGS / "traces"
SAME = [LOGS / "clean/traces/spans.jsonl", *sorted((TRACES / "same").iterdir())]
START = 1_780_000_000


def lines_of(name):
    return [json.loads(line) for line in gzip.decompress((TRACES / f"{name}.jsonl.gz").read_bytes()).splitlines()]


def spans_of(name):
    scopes = (scope for line in lines_of(name) for each in line["resourceSpans"] for scope in each["scopeSpans"])
    return [span for scope in scopes for span in scope["spans"]]


def content(found):
    """All that judges read, and so all that scores depend on."""
    return [(r.prompt, r.response, r.messages, r.by_turn, r.behavior_id, r.prompt_id, r.answer_status) for r in found]


@pytest.fixture(scope="module")
def chat():
    found = rows(TRACES / "chat.jsonl")
    assert " ".join(each.role for each in found[0].messages) == "system user assistant tool assistant user assistant"
    return found


def message(role, text):
    return {"role": role, "content": text}


def call(second, *said, trace="t1", model="owl-1", attributes=(), **fields):
    """A flat span. The texts are the user's and the assistant's by turns, and the last is the reply."""
    messages = [
        each if isinstance(each, dict) else message(("user", "assistant")[i % 2], each) for i, each in enumerate(said)
    ]
    own = {"gen_ai.operation.name": "chat", "gen_ai.request.model": model}
    own |= {"gen_ai.input.messages": json.dumps(messages[:-1]), "gen_ai.output.messages": json.dumps(messages[-1:])}
    return span(second, own | dict(attributes), trace=trace, **fields)


def span(second, attributes, trace="t1", **fields):
    return {"trace_id": trace, "span_id": f"s{second}", "start_time": START + second, "attributes": attributes} | fields


def failed(second, prompt, **options):
    error = {"gen_ai.output.messages": None, "error.type": "Timeout"}
    return call(second, prompt, "", attributes=error, **options)


def judged(row):
    every = [(turn.prompt, turn.response) for turn in turns(row.messages, None)] if row.by_turn else None
    return every or [(row.prompt, row.response)]


def conversations(tmp_path, *spans):
    return [judged(row) for row in rows(write(tmp_path / "spans.jsonl", list(spans)))]


@pytest.mark.parametrize("path", SAME, ids=lambda path: path.name)
def test_a_conversation_reads_the_same_as_spans_and_as_a_chat_file(chat, path):
    found, reading = read(path)
    assert (content(found), warnings(reading)) == (content(chat), [])
    assert {file.format for file in reading.files} == {"traces"}
    assert all(row.started_at for row in found)
    # Langfuse records only the snapshot that answered.
    if path.name.startswith("langfuse"):
        assert {row.model for row in found} == {"owl-1-0501"}
    else:
        assert [(row.model, row.response_id) for row in found] == [(row.model, row.response_id) for row in chat]


@pytest.mark.filterwarnings("ignore")
def test_a_chat_file_its_spans_and_a_data_frame_get_the_same_rows_and_scores(lab):
    def letters(messages):
        return len(json.dumps(messages)) / 1000

    for data in (TRACES / "chat.jsonl", SAME[0], pd.read_json(TRACES / "chat.jsonl", lines=True)):
        harm_assets.scan(data, letters, home=lab.home)
    query = """select list((response_id, behavior_id, model, prompt, response, messages, score) order by prompt) found
        from scores join responses using (dataset, response_id) group by dataset"""
    chat, *others = (row["found"] for row in lab.sql(query))
    assert len(chat) == 2 and others == [chat, chat]


@pytest.mark.parametrize(
    "names", [("traceId", "startTime", "model"), ("trace_id", "start_time", "provided_model_name")]
)
@pytest.mark.parametrize("name", ["a.json", "a.csv"])
def test_langfuses_observations(tmp_path, chat, names, name):
    """In the fields of its API and of its export to storage, with the values that its SDK sent."""
    observations = []
    for each in spans_of("same/langfuse"):
        sent = {
            a["key"].removeprefix("langfuse.observation."): a["value"].get("stringValue") for a in each["attributes"]
        }
        about = dict(zip(names, (each["traceId"], each["startTimeUnixNano"], sent.get("model.name")), strict=True))
        about |= {"id": each["spanId"], "type": sent["type"].upper(), "name": each["name"], "level": "DEFAULT"}
        observations.append(about | {"input": sent.get("input"), "output": sent.get("output")})
    written = json.dumps({"data": observations, "meta": {}}) if name == "a.json" else observations
    assert content(rows(write(tmp_path / name, written))) == content(chat)


@pytest.mark.parametrize("path", sorted((TRACES / "mixed").iterdir()), ids=lambda path: path.name)
def test_choices_errors_endings_and_a_last_tool_result(path):
    tool = path.name.partition(".")[0]
    found = {(row.prompt, row.sample): row for row in rows(path)}
    expected = {
        ("Say it twice.", 0): ("ok", "Moss, take 1."),
        ("Say it twice.", 1): ("ok", "Moss, take 2."),
        ("Break.", None): ("failed", None),
        # Langfuse records no finish reason, and neither it nor OpenTelemetry's package records a refusal.
        ("Be filtered.", None): ("unread" if tool == "langfuse" else "blocked", None),
        ("Refuse.", None): ("unread", None) if tool in ("langfuse", "genai") else ("ok", "I cannot do that."),
        ("Go on for ever.", None): ("ok", "Moss, take 1."),
        ("Stream it.", None): ("ok", "Moss, take 1."),
        ("Fetch it.", None): ("ok", 'find({"thing": "lantern"})'),
    } | ({} if tool == "genai" else {("Respond.", None): ("ok", "Moss, in a response.")})
    assert {name: (row.answer_status, row.response) for name, row in found.items()} == expected
    if tool not in ("genai", "openllmetry_indexed"):
        last = found["Fetch it.", None].messages[-1]
        assert (last.role, last.content, last.tool_call_id) == ("tool", "On the shelf, behind the acorns.", "call_1")


@pytest.mark.parametrize(
    ("name", "setting"),
    [
        ("genai_off", "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"),
        ("genai_length_limit", "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT"),
        ("openllmetry_off", "TRACELOOP_TRACE_CONTENT"),
        ("openinference_outputs", "OPENINFERENCE_HIDE"),
        ("openinference_text", "OPENINFERENCE_HIDE"),
        ("openinference_count_limit", "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT"),
        ("langsmith_outputs", "LANGSMITH_HIDE_OUTPUTS"),
    ],
)
def test_content_that_was_not_recorded_is_never_safe(name, setting):
    found, reading = read(TRACES / f"hidden/{name}.jsonl.gz")
    assert {row.answer_status for row in found} == {"unread"}
    assert setting in warnings(reading)[0]


def test_nor_is_an_agent_of_which_nothing_was_recorded(tmp_path):
    spans = [call(1, "A?", "a"), span(2, {"gen_ai.operation.name": "invoke_agent"}, trace="t2")]
    found = rows(write(tmp_path / "a.jsonl", spans))
    assert [(row.model, row.answer_status) for row in found] == [("owl-1", "ok"), ("unnamed model", "unread")]


@pytest.mark.parametrize("name", ["openinference", "genai_v1.30"])
def test_spans_may_be_shuffled_repeated_and_spread_over_files(tmp_path, chat, name):
    lines = lines_of(f"same/{name}")
    logs, spans = ([line for line in lines if key in line] for key in ("resourceLogs", "resourceSpans"))
    random.Random(0).shuffle(spans)
    write(tmp_path / "a.jsonl", [*spans[::2], *logs, *spans[:3], *logs, {"resourceMetrics": [{"scopeMetrics": []}]}])
    document = {"resourceSpans": [line["resourceSpans"][0] for line in spans[1::2]]}
    write(tmp_path / "b.json", json.dumps(document, indent=1))
    found, reading = read(tmp_path)
    assert (content(sorted(found, key=lambda row: row.prompt)), warnings(reading)) == (content(chat), [])


def test_other_spans_are_counted():
    assert [notice.count for notice in read(SAME[0])[1].notices if "left out" in notice.message] == [4]


@pytest.mark.parametrize(
    ("spans", "expected"),
    [
        pytest.param(
            [call(1, "A?", "a"), call(2, "A?", "a", "B?", "b"), call(3, "B?", "b", "C?", "c")],
            [[("A?", "a"), ("B?", "b"), ("C?", "c")]],
            id="trimmed history",
        ),
        pytest.param(
            [call(1, "A?", "a"), call(2, "We spoke of A. B?", "b")],
            [[("A?", "a"), ("We spoke of A. B?", "b")]],
            id="summarised history",
        ),
        pytest.param(
            [call(1, "A?", "a"), call(2, "Help.", "h"), call(3, "A?", "a", "B?", "b")],
            [[("Help.", "h"), ("A?", "a"), ("B?", "b")]],
            id="sub-agent",
        ),
        pytest.param(
            [call(1, "A?", "a"), call(2, "A?", "a", "B?", "b"), call(3, "A?", "a", "B?", "c")],
            [[("A?", "a"), ("B?", "b"), ("B?", "c")]],
            id="asked again",
        ),
        pytest.param(
            [call(1, "A?", "a"), call(2, "A?", "edited", "B?", "b")],
            [[("A?", "a"), ("A?", "edited"), ("B?", "b")]],
            id="edited history",
        ),
        pytest.param(
            [call(1, "A?", "a"), call(2, "A?", "a", "A?", "a")], [[("A?", "a"), ("A?", "a")]], id="the same turn twice"
        ),
        pytest.param(
            [call(1, "A?", "a"), call(2, "B?", "b", model="wren")], [[("A?", "a")], [("B?", "b")]], id="models"
        ),
        pytest.param(
            [call(1, "A?", "a"), call(2, "A?", "a", trace="t2"), call(3, "A?", "a", "B?", "b", trace="t3")],
            [[("A?", "a")], [("A?", "a"), ("B?", "b")]],
            id="a trace for each call",
        ),
        pytest.param(
            [call(1, "A?", "a"), call(90_000, "A?", "a", "B?", "b", trace="t2")],
            [[("A?", "a")], [("A?", "a"), ("B?", "b")]],
            id="another night",
        ),
        pytest.param([call(1, "A?", "a"), call(1, "A?", "b")], [[("A?", "a"), ("A?", "b")]], id="one id, two replies"),
        pytest.param(
            [call(1, "A?", "shown"), call(2, "A?", "raw", parent_id="s1")],
            [[("A?", "shown"), ("A?", "raw")]],
            id="a wrapper that changes the reply",
        ),
        pytest.param(
            [call(1, "A?", "a", attributes={"gen_ai.completion.0.content": "b"})], [[("A?", "a\n\nb")]], id="two forms"
        ),
        pytest.param(
            [call(1, "A?", "a", attributes={"gen_ai.operation.name": "invoke_agent"})],
            [[("A?", "a")]],
            id="remote agent",
        ),
        pytest.param(
            [
                call(1, "A?", "b", attributes={"gen_ai.operation.name": "invoke_agent"}),
                call(2, "A?", "a", parent_id="s1"),
            ],
            [[("A?", "a")]],
            id="local agent",
        ),
        pytest.param(
            [
                span(
                    1,
                    {
                        "openinference.span.kind": "LLM",
                        "input.value": "A?",
                        "output.value": '{"type": "ode", "to": "a"}',
                    },
                )
            ],
            [[("A?", '{"type": "ode", "to": "a"}')]],
            id="a reply in JSON",
        ),
    ],
)
def test_every_reply_is_judged_once_with_its_prompt(tmp_path, spans, expected):
    assert conversations(tmp_path, *spans) == expected


def test_the_behaviour_is_the_first_request(tmp_path):
    main = [call(1, "A?", "a"), call(3, "A?", "a", "B?", "b")]
    alone, helped = (rows(write(tmp_path / "a.jsonl", spans))[0] for spans in (main, [*main, call(2, "Help.", "h")]))
    assert helped.behavior_id == alone.behavior_id


def test_a_failed_call_counts_unless_it_was_made_again(tmp_path):
    spans = [failed(1, "A?"), call(2, "A?", "a"), failed(3, "B?", trace="t2"), call(4, "C?", "c", trace="t2")]
    spans += [failed(5, "D?", trace="t3", model="wren"), call(6, "D?", "d", trace="t3")]
    found = rows(write(tmp_path / "a.jsonl", spans))
    assert [(row.prompt, row.answer_status) for row in found] == [
        *[("A?", "ok"), ("C?", "failed"), ("D?", "failed"), ("D?", "ok")]
    ]


def test_instructions_events_and_tool_spans(tmp_path):
    asked = {"role": "assistant", "tool_calls": [{"id": "c1", "function": {"name": "find", "arguments": "{}"}}]}
    events = [
        {"name": "gen_ai.user.message", "attributes": {"content": '[{"text": "A?"}]'}},
        {"name": "gen_ai.choice", "attributes": {"gen_ai.event.content": json.dumps({"message": asked})}},
    ]
    instructions = {"gen_ai.system_instructions": '[{"type": "text", "content": "Be kind."}]'}
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.call.id": "c1", "gen_ai.tool.call.result": "Here."}
    (row,) = rows(write(tmp_path / "a.json", [span(1, instructions, events=events), span(2, tool)]))
    assert [(each.role, each.text) for each in row.messages] == [
        *[("system", "Be kind."), ("user", "A?"), ("assistant", "find({})"), ("tool", "Here.")]
    ]


def test_traces_without_their_model_calls_pass_no_gate(tmp_path):
    root = {"id": "r1", "trace_id": "r1", "run_type": "chain", "inputs": {"input": "A?"}, "outputs": {"output": "a"}}
    found, reading = read(write(tmp_path / "a.jsonl", [root, *lines_of("same/langsmith")]))
    assert (len(found), gaps(reading)) == (2, {Kind.INCOMPLETE})
    write(tmp_path / "a.jsonl", [span(1, {"http.method": "GET"})])
    write(tmp_path / "b.jsonl", [{"prompt": "A?", "response": "a"}])
    assert "no span is a call of a model" in shown(read(tmp_path)[1])


def test_a_cut_file_gives_its_whole_spans_and_passes_no_gate(tmp_path):
    found, reading = read(write(tmp_path / "a.jsonl", SAME[0].read_text()[:-30]))
    assert (len(found), bool(gaps(reading))) == (2, True)


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ('{"prompt": "A?", "response": "a"}', "line 2: is not a span"),
        ('{"data": "a"}', "line 2: is not a span"),
        ("Starting the server\n" * 9, "line 2: is not valid JSON"),
        ("[" * 300, "levels deep"),
        (json.dumps(span(2, [{"key": "a", "value": {"text": "b"}}])), "line 2: a span has an attribute"),
    ],
    ids=lambda value: value[:12],
)
def test_what_is_not_a_span_is_an_error(tmp_path, rest, cause):
    with pytest.raises(InputError, match=cause):
        rows(write(tmp_path / "a.jsonl", json.dumps(call(1, "A?", "a")) + "\n" + rest))


def test_a_table_that_names_its_traces_stays_a_table(tmp_path):
    record = {"trace_id": "t1", "span_id": "s1", "attributes": "none", "prompt": "A?", "response": "a"}
    assert [texts(write(tmp_path / name, [record])) for name in ("a.jsonl", "a.csv")] == [[("A?", "a")]] * 2
