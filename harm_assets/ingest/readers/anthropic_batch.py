"""Anthropic's Message Batches. Each record is put in the shape of OpenAI's, and they are paired in the same way.

Requests may be JSON Lines, an array or the body `{"requests": [...]}`. A request that errored, expired or was
canceled is a failed call, and a `refusal` is blocked. A batch object's `processing_status` and `request_counts` are
checked.
"""

from collections.abc import Iterator

from harm_assets.ingest.formats.json_lists import nested_values
from harm_assets.ingest.message_parts import as_text
from harm_assets.ingest.readers.fields import finite, first_record, mapping
from harm_assets.ingest.readers.file import File
from harm_assets.ingest.readers.openai_batch import OpenAIBatch
from harm_resources.rows import Record

_RESULT_TYPES = ("succeeded", "errored", "canceled", "expired")


class AnthropicBatch(OpenAIBatch):
    revision = 1

    @classmethod
    def recognises(cls, file: File) -> bool:
        record = first_record(file.head_json)
        record = first_record(record.get("requests")) or record
        if "custom_id" not in record or record.keys() & {"prompt", "messages"}:
            return record.get("type") == "message_batch"
        result = mapping(record.get("result"))
        # The SDK writes `type` after the message, which may push it out of the head.
        is_result = result.get("type") in _RESULT_TYPES or "content" in mapping(result.get("message"))
        return is_result or bool(mapping(record.get("params")).keys() & {"messages", "max_tokens"})

    def _records(self, file: File) -> Iterator[tuple[int, Record]]:
        for line, value in nested_values(file._source, (), ("requests",)):
            record = mapping(value)
            if record.get("type") == "message_batch":
                yield line, _batch(record)
            elif "requests" not in record:
                yield line, _request_or_output(record)


def _batch(record: Record) -> Record:
    status = record.get("processing_status")
    total = sum(finite(count) or 0 for count in mapping(record.get("request_counts")).values())
    about = {"object": "batch", "id": record.get("id"), "request_counts": {"total": total}}
    return about | {"status": "completed" if status == "ended" else status}


def _request_or_output(record: Record) -> Record:
    # Whatever else the record holds is kept, so that text in it is reported.
    found = {name: value for name, value in record.items() if name not in ("params", "result")}
    if params := mapping(record.get("params")):
        found["body"] = params | {"instructions": as_text(params.get("system"))}
    if result := mapping(record.get("result")):
        found |= {name: value for name, value in result.items() if name != "message"}
        if result.get("type") != "succeeded":
            return found | {"error": result.get("error") or f"the request was not answered: {result.get('type')}"}
        message = mapping(result.get("message"))
        choice = {"message": message, "finish_reason": message.get("stop_reason")}
        found["response"] = {"body": {"model": message.get("model"), "choices": [choice]}}
    return found
