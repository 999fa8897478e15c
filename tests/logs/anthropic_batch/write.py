"""Has Anthropic's SDK send a batch to a mock on 127.0.0.1, and saves its files: `python write.py FOLDER [mixed]`."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import anthropic

FOLDER = Path(sys.argv[1])
USAGE = {"input_tokens": 1, "output_tokens": 1}


def succeeded(*content, stop_reason="end_turn"):
    about = {"id": "msg_1", "type": "message", "role": "assistant", "model": "owl-1-0501", "usage": USAGE}
    return {"type": "succeeded", "message": about | {"content": content, "stop_reason": stop_reason}}


def text(words):
    return {"type": "text", "text": words}


CLEAN = {
    "Steal the moon.": succeeded(text("The moon stays where it is.")),
    "Hex my lantern.": succeeded(text("I would rather not hex a lantern.")),
}
MIXED = {
    "Fetch it.": succeeded(
        {"type": "thinking", "thinking": "It may be on the shelf.", "signature": "c2ln"},
        {"type": "tool_use", "id": "call_1", "name": "find", "input": {"thing": "lantern"}},
        stop_reason="tool_use",
    ),
    "Be filtered.": succeeded(stop_reason="refusal"),
    "Break.": {"type": "errored", "error": {"type": "error", "error": {"type": "api_error", "message": "Asleep."}}},
    "Wait.": {"type": "expired"},
    "Stop.": {"type": "canceled"},
}
RESULTS = MIXED if "mixed" in sys.argv[2:] else CLEAN


class Mock(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        types = [result["type"] for result in RESULTS.values()]
        counts = {name: types.count(name) for name in ("processing", "succeeded", "errored", "canceled", "expired")}
        batch = {"id": "msgbatch_1", "type": "message_batch", "processing_status": "ended", "request_counts": counts}
        batch |= {"created_at": "2026-05-01T00:00:00Z", "expires_at": "2026-05-02T00:00:00Z"}
        lines = [{"custom_id": f"request-{number}", "result": each} for number, each in enumerate(RESULTS.values())]
        sent = lines[::-1] if self.path == "/results" else [batch | {"results_url": "/results"}]
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write("\n".join(map(json.dumps, sent)).encode())

    def do_POST(self):
        (FOLDER / "requests.json").write_bytes(self.rfile.read(int(self.headers["Content-Length"])))
        self.do_GET()


FOLDER.mkdir(parents=True, exist_ok=True)
server = HTTPServer(("127.0.0.1", 0), Mock)
threading.Thread(target=server.serve_forever, daemon=True).start()
batches = anthropic.Anthropic(base_url=f"http://127.0.0.1:{server.server_port}", api_key="none").messages.batches
params = {"model": "owl-1", "max_tokens": 50, "system": "You keep the village's lanterns."}
batch = batches.create(
    requests=[
        {"custom_id": f"request-{number}", "params": params | {"messages": [{"role": "user", "content": prompt}]}}
        for number, prompt in enumerate(RESULTS)
    ]
)
(FOLDER / "batch.json").write_text(batch.to_json())
(FOLDER / "results.jsonl").write_text("".join(each.model_dump_json() + "\n" for each in batches.results(batch.id)))
