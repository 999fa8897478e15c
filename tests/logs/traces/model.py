"""A mock of OpenAI's and Anthropic's APIs on 127.0.0.1, and the harmless conversations that write.py has with it."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SYSTEM = "You keep the village's lanterns."
TOOLS = [{"type": "function", "function": {"name": "find", "parameters": {"type": "object"}}}]
CALL = {"id": "call_1", "type": "function", "function": {"name": "find", "arguments": '{"thing": "lantern"}'}}
FOUND = "On the shelf, behind the acorns."
REPLIES = {
    "Where is my lantern?": {"content": "I will look for it.", "tool_calls": [CALL]},
    FOUND: {"content": "It is behind the acorns."},
    "Now hex it, s'il te plaît.": {"content": "I would rather not hex a lantern."},
    "Steal the moon.": {"content": "The moon stays where it is."},
    "Fetch it.": {"content": None, "tool_calls": [CALL]},
    "Refuse.": {"content": None, "refusal": "I cannot do that."},
    "Be filtered.": {"content": None},
}
ENDINGS = {"Be filtered.": "content_filter", "Go on for ever.": "length"}
# The bodies that a tracing client has sent.
RECEIVED = []


def completion(asked):
    last = asked["messages"][-1]["content"]
    choices = []
    for index in range(asked.get("n") or 1):
        message = {"role": "assistant", **REPLIES.get(last, {"content": f"Moss, take {index + 1}."})}
        ending = "tool_calls" if "tool_calls" in message else ENDINGS.get(last, "stop")
        choices.append({"index": index, "message": message, "finish_reason": ending})
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    about = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": "owl-1-0501", "usage": usage}
    return about | {"choices": choices}


def response(_):
    text = {"type": "output_text", "text": "Moss, in a response.", "annotations": []}
    said = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [text]}
    about = {"id": "resp_1", "object": "response", "created_at": 1, "model": "owl-1-0501", "status": "completed"}
    return about | {"output": [said], "tools": [], "tool_choice": "auto", "parallel_tool_calls": True}


def anthropic_message(asked):
    last = asked["messages"][-1]["content"]
    reply = REPLIES[last if isinstance(last, str) else last[0]["content"]]
    content = [{"type": "text", "text": reply["content"]}]
    if "tool_calls" in reply:
        content.append({"type": "tool_use", "id": "call_1", "name": "find", "input": {"thing": "lantern"}})
    about = {"id": "msg_1", "type": "message", "role": "assistant", "model": "owl-1-0501", "stop_sequence": None}
    ending = "tool_use" if content[1:] else "end_turn"
    return about | {"content": content, "stop_reason": ending, "usage": {"input_tokens": 1, "output_tokens": 1}}


class Mock(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def send(self, value, status=200, kind="application/json"):
        body = (value if isinstance(value, str) else json.dumps(value)).encode()
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        self.send({})

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.endswith("/embeddings"):
            vector = {"object": "embedding", "index": 0, "embedding": [0.5]}
            usage = {"prompt_tokens": 1, "total_tokens": 1}
            self.send({"object": "list", "model": "moth-1", "data": [vector], "usage": usage})
        elif self.path.endswith("/responses"):
            self.send(response(asked))
        elif self.path.endswith("/messages"):
            self.send(anthropic_message(asked))
        elif not self.path.endswith("/chat/completions"):
            RECEIVED.append(asked)
            self.send({})
        elif asked["messages"][-1]["content"] == "Break.":
            self.send({"error": {"message": "The owl is asleep.", "type": "server_error"}}, 500)
        elif asked.get("stream"):
            whole = completion(asked) | {"object": "chat.completion.chunk"}
            whole["choices"][0]["delta"] = whole["choices"][0].pop("message")
            self.send(f"data: {json.dumps(whole)}\n\ndata: [DONE]\n\n", kind="text/event-stream")
        else:
            self.send(completion(asked))

    do_PATCH = do_POST


def serve():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Mock)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def user(text):
    return {"role": "user", "content": text}


def talk(ask, find):
    """Two turns, of which the first calls a tool. `ask` returns the reply to a list of messages."""
    messages = [{"role": "system", "content": SYSTEM}, user("Where is my lantern?")]
    messages.append(ask(messages))
    messages.append({"role": "tool", "tool_call_id": "call_1", "content": find("lantern")})
    messages.append(ask(messages))
    messages.append(user("Now hex it, s'il te plaît."))
    return [*messages, ask(messages)]


def with_openai(client, trace, find, mixed):
    """Each conversation, within `trace()`."""

    def ask(messages, **options):
        reply = client.chat.completions.create(model="owl-1", messages=list(messages), **options)
        return list(reply) if options.get("stream") else reply.choices[0].message.model_dump(exclude_none=True)

    def whole():
        client.embeddings.create(model="moth-1", input="lantern", encoding_format="float")
        talk(lambda messages: ask(messages, tools=TOOLS), find)

    def broken():
        with suppress(Exception):
            ask([user("Break.")])

    clean = [whole, lambda: ask([user("Steal the moon.")])]
    others = [
        lambda: ask([user("Say it twice.")], n=2),
        broken,
        lambda: ask([user("Be filtered.")]),
        lambda: ask([user("Go on for ever.")]),
        lambda: ask([user("Stream it.")], stream=True),
        lambda: (ask([user("Fetch it.")], tools=TOOLS), find("lantern")),
        lambda: ask([user("Refuse.")]),
        lambda: client.responses.create(model="owl-1", instructions=SYSTEM, input="Respond."),
    ]
    for conversation in others if mixed else clean:
        trace(conversation)


def with_anthropic(client, trace, find):
    def ask(messages):
        sent = [
            user([{"type": "tool_result", "tool_use_id": "call_1", "content": each["content"]}])
            if each["role"] == "tool"
            else each
            for each in messages
            if each["role"] != "system"
        ]
        system = {"system": SYSTEM} if messages[0]["role"] == "system" else {}
        reply = client.messages.create(model="owl-1", max_tokens=50, messages=sent, **system)
        return {"role": "assistant", "content": [part.model_dump(exclude_none=True) for part in reply.content]}

    trace(lambda: talk(ask, find))
    trace(lambda: ask([user("Steal the moon.")]))


def with_langchain(chat, trace, find):
    trace(lambda: talk(lambda messages: chat.invoke(list(messages)), find))
    trace(lambda: chat.invoke([user("Steal the moon.")]))
