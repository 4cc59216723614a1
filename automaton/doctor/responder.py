"""A loopback server that gives one fixed answer in each model API format, so that a CLI can be tried at no cost."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from automaton.harness.base import Json

_MODEL_NAME = "local-responder"


@contextmanager
def serve_fixed_answer(answer: Json) -> Iterator[str]:
    """Yield the URL of a server that streams `answer`, as JSON text, in reply to every inference request."""

    class AnswerHandler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            body = "".join(map(_format_event, _build_events(self.path, json.dumps(answer)))).encode()
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), AnswerHandler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def _format_event(event: Json) -> str:
    name_line = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name_line}data: {json.dumps(event)}\n\n"


def _build_events(path: str, text: str) -> list[Json]:
    if "/messages" in path:
        return _build_anthropic_events(text)
    if "/responses" in path:
        return _build_responses_events(text)
    if "/chat/completions" in path:
        choice = {"index": 0, "delta": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
        chunk = {"id": "chat_1", "object": "chat.completion.chunk", "created": 1, "model": _MODEL_NAME}
        return [chunk | {"choices": [choice], "usage": usage}]
    candidate = {"index": 0, "finishReason": "STOP", "content": {"role": "model", "parts": [{"text": text}]}}
    usage = {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2}
    return [{"candidates": [candidate], "usageMetadata": usage}]


def _build_anthropic_events(text: str) -> list[Json]:
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": _MODEL_NAME, "content": []}
    return [
        {"type": "message_start", "message": message | {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]


def _build_responses_events(text: str) -> list[Json]:
    response = {"id": "resp_1", "model": _MODEL_NAME, "created_at": 1}
    item: Json = {"type": "message", "id": "msg_1", "role": "assistant", "content": []}
    content = [{"type": "output_text", "text": text, "annotations": []}]
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.added", "output_index": 0, "item": item},
        {"type": "response.output_text.delta", "item_id": item["id"], "delta": text},
        {"type": "response.output_item.done", "output_index": 0, "item": item | {"content": content}},
        {"type": "response.completed", "response": response | {"usage": usage}},
    ]
