"""Runs one real client against a scripted model: `mock_model.py SCRIPT LOG COMMAND...`.

Start it inside a new network namespace. SCRIPT is JSON: the `prompt`, and `calls`, the tool calls with
which the model answers it before it says "Done.". In a call, `{locator}` stands for the first locator
in the newest tool result. One with `until` is repeated until the conversation holds that text.
Every request is appended to LOG.
"""

import json
import re
import socket
import subprocess
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PORT = 8089
LOCATOR = re.compile(r"memkit:[a-z-]+:[0-9a-f]{24}:[\w.]*\w")


def anthropic_events(call, text):
    if call:
        block = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": call["name"], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call["input"])}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": text}
    usage = {"input_tokens": 10, "output_tokens": 10}
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": "mock-1"}
    return [
        {"type": "message_start", "message": message | {"content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use" if call else "end_turn"},
            "usage": usage,
        },
        {"type": "message_stop"},
    ]


def responses_events(call, text):
    if call:
        item = {"type": "custom_tool_call", "call_id": f"call_{uuid.uuid4().hex}", **call}
    else:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
    item["id"] = f"item_{uuid.uuid4().hex}"
    usage = {"input_tokens": 10, "output_tokens": 10, "total_tokens": 20}
    response = {"id": f"resp_{uuid.uuid4().hex}"}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.added", "output_index": 0, "item": item},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": response | {"usage": usage}},
    ]


def gemini_events(call, text):
    part = {"functionCall": {"name": call["name"], "args": call["input"]}} if call else {"text": text}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [{"candidates": [candidate], "usageMetadata": {"promptTokenCount": 10, "totalTokenCount": 20}}]


def chat_events(call, text):
    delta = {"role": "assistant", "content": text}
    if call:
        function = {"name": call["name"], "arguments": json.dumps(call["input"])}
        tool_call = {"index": 0, "id": f"call_{uuid.uuid4().hex}", "type": "function", "function": function}
        delta = {"role": "assistant", "tool_calls": [tool_call]}
    end = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}
    return [{"id": "chat", "choices": [{"index": 0, "delta": delta}]}, {"id": "chat", "choices": [end]}]


PROTOCOLS = {
    "/v1/messages": anthropic_events,
    "/v1/responses": responses_events,
    ":streamGenerateContent": gemini_events,
    "/v1/chat/completions": chat_events,
}


def conversation(request):
    return request.get("messages") or request.get("input") or request.get("contents") or []


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        path = self.path.partition("?")[0]
        events = next((events for ending, events in PROTOCOLS.items() if path.endswith(ending)), None)
        if events is None:
            self.send_error(404)
            return
        request = json.loads(body)
        with self.server.lock, self.server.log.open("a") as log:
            print(json.dumps(request), file=log)
            call = self.next_call(request)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events(call, "Done."):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def next_call(self, request):
        script, said = self.server.script, json.dumps(conversation(request))
        while script["calls"] and script["calls"][0].get("until", "\0") in said:
            script["calls"].pop(0)
        # Requests for a title or a summary come in between, and offer no tools.
        offers_tools = request.get("tools") or "additional_tools" in said
        if not (script["calls"] and offers_tools and script["prompt"] in said):
            return None
        results = [text for text in map(json.dumps, conversation(request)) if LOCATOR.search(text)]
        locator = LOCATOR.search(results[-1])[0] if results else "no locator was returned"
        call = script["calls"][0] if "until" in script["calls"][0] else script["calls"].pop(0)
        return json.loads(json.dumps(call).replace("{locator}", locator))

    def log_message(self, *_):
        pass


def main(script, log, *command):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    listed = subprocess.run(["ip", "-o", "link", "show", "up"], capture_output=True, text=True, check=True)
    if len(listed.stdout.splitlines()) != 1:
        sys.exit(f"refusing to run a client with more than loopback: {socket.if_nameindex()}")
    server = ThreadingHTTPServer(("127.0.0.1", PORT), Model)
    server.script, server.log, server.lock = json.loads(script), Path(log), threading.Lock()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sys.exit(subprocess.run(command).returncode)


if __name__ == "__main__":
    main(*sys.argv[1:])
