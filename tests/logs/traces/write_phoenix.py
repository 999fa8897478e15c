"""Has Phoenix store OTLP spans and export them, without a server: `python write_phoenix.py SPANS FILE...`.

Each FILE ends in .jsonl, .csv or .parquet, and holds the frame that `get_spans_dataframe` gives.
"""

import asyncio
import base64
import json
import os
import sys
import tempfile
from pathlib import Path

HOME = tempfile.mkdtemp()
os.environ |= {"PHOENIX_WORKING_DIR": HOME, "PHOENIX_TELEMETRY_ENABLED": "false"}


def spans():
    from google.protobuf.json_format import ParseDict
    from opentelemetry.proto.trace.v1.trace_pb2 import Span
    from phoenix.trace.otel import decode_otlp_span

    for line in Path(sys.argv[1]).read_text().splitlines():
        for span in json.loads(line)["resourceSpans"][0]["scopeSpans"][0]["spans"]:
            # OTLP writes ids in hex, and protobuf expects base64.
            ids = {key: base64.b64encode(bytes.fromhex(span[key])).decode() for key in span if key.endswith("Id")}
            yield decode_otlp_span(ParseDict(span | ids, Span()))


async def stored(engine):
    from phoenix.db.insertion.span import insert_span
    from phoenix.trace.dsl import SpanQuery
    from sqlalchemy.ext.asyncio import AsyncSession

    async with AsyncSession(engine) as session:
        for span in spans():
            await insert_span(session, span, "default")
        frame = await session.run_sync(SpanQuery(), project_name="default")
    await engine.dispose()
    return frame


def main():
    from phoenix.db.engines import create_engine

    frame = asyncio.run(stored(create_engine(f"sqlite:///{HOME}/phoenix.db", log_migrations=False)))
    for file in sys.argv[2:]:
        if file.endswith(".jsonl"):
            frame.to_json(file, orient="records", lines=True)
        else:
            frame.to_csv(file) if file.endswith(".csv") else frame.to_parquet(file)


main()
