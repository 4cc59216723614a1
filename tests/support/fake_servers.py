"""Loopback servers: a plain site, a scripted model, and a stand-in for the vendors' own hosts."""

import json
import ssl
import threading
import time
from collections import Counter, defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import trustme

from tests.support import model_api_formats


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def send(self, status, body, headers):
        """`body` is a string, or an iterator of strings that are sent as they come."""
        self.send_response(status)
        length_header = {"Content-Length": len(body.encode())} if isinstance(body, str) else {}
        for name, value in (length_header | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        for chunk in [body] if isinstance(body, str) else body:
            self.wfile.write(chunk.encode())

    def do_GET(self):
        self.server.requests.append(self.path)
        self.send(426 if "Upgrade" in self.headers else 200, "hello", {})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send(*self.server.answer(self.path, {k.lower(): v for k, v in self.headers.items()}, body))


class Site(ThreadingHTTPServer):
    def __init__(self, host="127.0.0.1", tls=None):
        super().__init__((host, 0), Handler)
        self.socket = tls.wrap_socket(self.socket, server_side=True) if tls else self.socket
        self.url, self.requests = f"http{'s' if tls else ''}://{host}:{self.server_port}", []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def handle_error(self, *_):
        """Clients hang up when they are stopped."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Model(Site):
    """Each request takes the next step, and the last repeats.

    A step has `shell` or `write` (a path), for whichever such tool the CLI offers; or `tool` and `input`; or `answer`,
    a JSON object; or `text`; or an error's `status` and `error`. Any may have `headers`, `model` and `delay`.
    With `reasoning_seconds` the stream has only keep-alive events for that long. With `cut_after` the connection
    closes after that many events, and only the tokens that those events reported count as served.
    """

    def __init__(self, steps, host="127.0.0.1", tls=None):
        super().__init__(host, tls)
        self.steps, self.calls, self.served = steps, [], defaultdict(Counter)

    def answer(self, path, headers, body):
        path = path.partition("?")[0]
        api = next((api for end, api in model_api_formats.APIS.items() if path.endswith(end)), None)
        if not api:
            return 200, "{}", {}
        self.calls.append({"path": path, "headers": headers, "body": body, "tools": model_api_formats.tools_in(body)})
        number = len(self.calls)
        step = self.steps[min(number, len(self.steps)) - 1]
        time.sleep(step.get("delay", 0))
        if "status" in step:
            error = {"type": "api_error", "code": step["status"], "message": "scripted failure"} | step.get("error", {})
            reply = json.dumps({"type": "error", "error": error})
            return step["status"], reply, {"Content-Type": "application/json", **step.get("headers", {})}
        model = step.get("model") or body.get("model") or path.rpartition("/")[2].partition(":")[0]
        used = {"input": 900 * number, "output": 40 * number, "cache_read": 300 * number}
        used["cache_write"] = 70 * number if api is model_api_formats.anthropic else 0
        events = list(
            map(
                model_api_formats.format_event,
                api(number, model, *model_api_formats.reply_for(step, self.calls[-1]["tools"]), used),
            )
        )
        response_headers = {"Content-Type": "text/event-stream", **step.get("headers", {})}
        if "cut_after" in step:
            response_headers["Content-Length"] = len("".join(events).encode())
            events = events[: step["cut_after"]]
            used = (
                used | {"output": 1} if api is model_api_formats.anthropic else {}
            )  # The others report usage only at the end.
        self.served[model].update(used)
        if "reasoning_seconds" in step:
            return 200, delay_events(events, step["reasoning_seconds"]), response_headers
        return 200, "".join(events), response_headers


def delay_events(events, delay_seconds):
    yield events[0]
    deadline = time.monotonic() + delay_seconds
    while time.monotonic() < deadline:
        time.sleep(0.2)
        yield ": keep-alive\n\n"
    yield from events[1:]


class Internet(Site):
    """A proxy that answers for every HTTPS host itself, with certificates of its own authority.

    `respond` takes a request, and returns a status, a body or JSON value, and perhaps headers.
    """

    def __init__(self, folder, respond):
        super().__init__()
        self.authority, self.respond, self.seen = trustme.CA(), respond, []
        self.authority.cert_pem.write_to_path(bundle := str(folder / "authority.pem"))
        self.RequestHandlerClass = Intercepting
        self.env = {"HTTPS_PROXY": self.url, "SSL_CERT_FILE": bundle, "NODE_EXTRA_CA_CERTS": bundle}


class Intercepting(Handler):
    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.server.authority.issue_cert(self.path.partition(":")[0]).configure_cert(tls)
        with tls.wrap_socket(self.connection, server_side=True) as inner:
            Intercepting(inner, self.client_address, self.server)

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode(errors="replace")
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.seen.append({"host": headers["host"], "path": self.path, "headers": headers, "body": body})
        status, value, *more = self.server.respond(self.server.seen[-1])
        text = json.dumps(value) if isinstance(value, dict | list | None) else value
        self.send(
            status, text, {"Content-Type": "application/json", "Connection": "close", **(more[0] if more else {})}
        )

    do_GET = do_POST
