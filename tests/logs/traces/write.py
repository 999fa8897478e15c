"""Has a tracing SDK record conversations with a mock model: `python write.py SDK FILE [OPTION...]`.

SDK is genai, openllmetry, openinference, langfuse, langsmith or mlflow, each in an environment of its own. The options
are `mixed` for failures and the like, `anthropic` or `langchain` as the client, and `console` as the exporter.
The SDKs' own variables, such as OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT, choose what is recorded.
"""

import os
import re
import sys
import tempfile
from pathlib import Path

import model

SDK, FILE, OPTIONS = sys.argv[1], Path(sys.argv[2]), sys.argv[3:]
URL = model.serve()
os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "TRACELOOP_TELEMETRY": "false", "DO_NOT_TRACK": "true"}


def converse(trace, find, wrap=lambda client: client):
    if "anthropic" in OPTIONS:
        import anthropic

        model.with_anthropic(wrap(anthropic.Anthropic(base_url=URL, api_key="none")), trace, find)
    elif "langchain" in OPTIONS:
        from langchain_openai import ChatOpenAI

        model.with_langchain(wrap(ChatOpenAI(model="owl-1", base_url=URL, api_key="none")), trace, find)
    else:
        import openai

        client = openai.OpenAI(base_url=URL, api_key="none", max_retries=0)
        model.with_openai(wrap(client), trace, find, "mixed" in OPTIONS)


def find(thing):
    return model.FOUND


def providers():
    from opentelemetry.exporter.otlp.json.file._log_exporter import FileLogExporter
    from opentelemetry.exporter.otlp.json.file.trace_exporter import FileSpanExporter
    from opentelemetry.sdk import _logs, trace
    from opentelemetry.sdk._logs.export import ConsoleLogRecordExporter, SimpleLogRecordProcessor
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

    out, resource, console = FILE.open("w"), Resource({"service.name": "lanterns"}), "console" in OPTIONS
    spans, logs = trace.TracerProvider(resource=resource), _logs.LoggerProvider(resource=resource)
    exporter = ConsoleSpanExporter(out=out) if console else FileSpanExporter(stream=out)
    spans.add_span_processor(SimpleSpanProcessor(exporter))
    log_exporter = ConsoleLogRecordExporter(out=out) if console else FileLogExporter(stream=out)
    logs.add_log_record_processor(SimpleLogRecordProcessor(log_exporter))
    return spans, logs


def within(tracer):
    return lambda conversation: tracer.start_as_current_span("errand")(conversation)()


def genai():
    from opentelemetry.instrumentation.openai_v2 import OpenAIInstrumentor
    from opentelemetry.util.genai.handler import TelemetryHandler

    spans, logs = providers()
    OpenAIInstrumentor().instrument(tracer_provider=spans, logger_provider=logs)

    def traced(thing):
        with TelemetryHandler(tracer_provider=spans).tool("find", tool_call_id="call_1") as tool:
            tool.arguments, tool.tool_result = {"thing": thing}, find(thing)
        return tool.tool_result

    converse(within(spans.get_tracer("app")), traced)


def openllmetry():
    from opentelemetry.instrumentation.openai import OpenAIInstrumentor

    spans, _ = providers()
    OpenAIInstrumentor().instrument(tracer_provider=spans)
    converse(within(spans.get_tracer("app")), find)


def openinference():
    from openinference.instrumentation import OITracer, TraceConfig
    from openinference.instrumentation.anthropic import AnthropicInstrumentor
    from openinference.instrumentation.openai import OpenAIInstrumentor

    spans, _ = providers()
    (AnthropicInstrumentor if "anthropic" in OPTIONS else OpenAIInstrumentor)().instrument(tracer_provider=spans)
    tracer = OITracer(spans.get_tracer("app"), TraceConfig())
    converse(within(tracer), tracer.tool(find))


def langfuse():
    """What the SDK sends to a server."""
    import langfuse.openai
    from opentelemetry.exporter.otlp.json.file.trace_exporter import FileSpanExporter

    exporter = FileSpanExporter(stream=FILE.open("w"))
    client = langfuse.Langfuse(public_key="none", secret_key="none", base_url=URL, span_exporter=exporter)

    def wrap(chat):
        if "langchain" not in OPTIONS:
            return chat
        from langfuse.langchain import CallbackHandler

        return chat.with_config(callbacks=[CallbackHandler()])

    def errand(conversation):
        with client.start_as_current_observation(name="errand"):
            conversation()

    converse(errand, langfuse.observe(as_type="tool")(find), wrap)
    client.flush()


def langsmith():
    """The runs that the SDK sends, in the class in which `list_runs` returns them."""
    os.environ |= {"LANGSMITH_TRACING": "true", "LANGSMITH_ENDPOINT": URL, "LANGSMITH_API_KEY": "none"}
    import langsmith
    from langsmith import schemas, wrappers

    client = langsmith.Client(auto_batch_tracing=False)
    wrap = wrappers.wrap_anthropic if "anthropic" in OPTIONS else wrappers.wrap_openai

    def errand(conversation):
        with langsmith.tracing_context(client=client), langsmith.trace("errand", client=client):
            conversation()

    converse(errand, langsmith.traceable(run_type="tool")(find), (lambda c: c) if "langchain" in OPTIONS else wrap)
    runs = {}
    for sent in model.RECEIVED:
        runs.setdefault(sent["id"], {}).update({name: value for name, value in sent.items() if value is not None})
    for run in runs.values():
        run["extra"].pop("runtime", None)
        run["extra"]["metadata"] = {k: v for k, v in run["extra"].get("metadata", {}).items() if k.startswith("ls_")}
    FILE.write_text("".join(schemas.Run(**run).model_dump_json() + "\n" for run in runs.values()))


def mlflow():
    os.environ |= {"MLFLOW_ALLOW_FILE_STORE": "true", "MLFLOW_ENABLE_ASYNC_TRACE_LOGGING": "false"}
    import mlflow
    from mlflow.tracing.utils.search import traces_to_df

    mlflow.set_tracking_uri(Path(tempfile.mkdtemp()).as_uri())
    mlflow.set_experiment("lanterns")
    getattr(mlflow, next((name for name in ("anthropic", "langchain") if name in OPTIONS), "openai")).autolog()

    def errand(conversation):
        with mlflow.start_span("errand"):
            conversation()

    converse(errand, mlflow.trace(find, span_type="TOOL"))
    traces = mlflow.search_traces(return_type="list")
    for trace in traces:
        # These name the machine and its user.
        trace.info.tags, trace.info.trace_metadata = {}, {}
    if FILE.suffix == ".csv":
        traces_to_df(traces).to_csv(FILE, index=False)
    else:
        FILE.write_text("".join(trace.to_json() + "\n" for trace in traces))


globals()[SDK]()
# Tracebacks hold paths.
FILE.write_text(re.sub(r'(?<=File \\")[^"]*/', "", FILE.read_text()))
