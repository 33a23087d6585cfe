"""A model provider of both dialects on loopback. It prints its port, and ends with its input.

A request's `model` says how it behaves, and `GET /seen` lists the requests with what they used.
"""

import json
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PROMPT = 10
seen = []
released = threading.Event()


def chat(model, words, finish):
    usage = {"prompt_tokens": PROMPT, "completion_tokens": words, "total_tokens": PROMPT + words}
    choice = {"index": 0, "message": {"role": "assistant", "content": "on"}}
    whole = {"model": model, "choices": [{**choice, "finish_reason": finish}], "usage": usage}
    return whole, [
        {"choices": [{"index": 0, "delta": {"content": "on"}}], "usage": None},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": None},
        {"choices": [], "usage": usage},
        "[DONE]",
    ]


def response(model, words, _finish):
    text = {"type": "output_text", "text": "on", "annotations": []}
    whole = {
        "model": model,
        "status": "completed",
        "error": None,
        "output": [{"type": "message", "role": "assistant", "content": [text]}],
        "usage": {"input_tokens": PROMPT, "output_tokens": words},
    }
    return whole, [
        {"type": "response.output_text.delta", "delta": "on"},
        {"type": "response.completed", "response": whole},
    ]


def message(model, words, finish):
    text = {"type": "text", "text": "on"}
    start = {"type": "message", "role": "assistant", "model": model, "content": []}
    stop = {"stop_reason": "max_tokens" if finish == "length" else "end_turn"}
    usage = {"input_tokens": PROMPT, "output_tokens": words}
    return {**start, **stop, "content": [text], "usage": usage}, [
        {"type": "message_start", "message": {**start, "usage": {**usage, "output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": text},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": words}},
        {"type": "message_stop"},
    ]


REPLIES = {"/v1/chat/completions": chat, "/v1/responses": response, "/v1/messages": message}


class Provider(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def reply(self, body, status=200):
        text = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    def do_GET(self):
        if self.path == "/release":
            released.set()
        self.reply(seen if self.path == "/seen" else {"data": [{"id": "short"}]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        model, path = body["model"], self.path.partition("?")[0]
        key = self.headers["x-api-key"] or self.headers["authorization"].removeprefix("Bearer ")
        limit = body.get("max_tokens") or body.get("max_output_tokens")
        call = {"path": path, "body": body, "key": key, "input_tokens": 0, "output_tokens": 0}
        seen.append(call)
        if path.endswith("_tokens"):
            return self.reply({"input_tokens": PROMPT})
        if model == "denies":
            return self.reply({"error": {"message": f"Incorrect API key: {key}"}}, 401)
        if model == "small" and limit > 4096:
            return self.reply({"error": {"message": "max_tokens: 16384 > 4096"}}, 400)
        if model == "stalls":
            return self.rfile.read(1)
        call["input_tokens"] = PROMPT
        if path == "/v1/embeddings":
            usage = {"prompt_tokens": PROMPT, "total_tokens": PROMPT}
            return self.reply({"data": [{"index": 0, "embedding": [0.5]}], "usage": usage})
        words = {"full": limit, "greedy": 3 * (limit or 0)}.get(model, 5)
        call["output_tokens"] = words
        whole, events = REPLIES[path](model, words, "length" if words == limit else "stop")
        time.sleep(0.02)
        if not body.get("stream"):
            return self.reply(whole)
        if path == "/v1/chat/completions" and not body["stream_options"]["include_usage"]:
            del events[2]
        return self.stream(model, events)

    def stream(self, model, events):
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            data = event if event == "[DONE]" else json.dumps(event)
            text = f"{name}data: {data}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(text), text))
            if model == "pauses":
                released.wait()
            if model == "stalls-midway":
                self.rfile.read(1)
            if model in ("breaks", "stalls-midway"):
                self.close_connection = True
                return
            if model == "ends-early":
                break
        self.wfile.write(b"0\r\n\r\n")


ThreadingHTTPServer.request_queue_size = 128
server = ThreadingHTTPServer(("127.0.0.1", 0), Provider)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_port, flush=True)
sys.stdin.read()
