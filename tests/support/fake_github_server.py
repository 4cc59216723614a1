"""The wire side of the stand-in for GitHub: routes, paging, failures on demand, and validation."""

import json
import re
import socketserver
import threading
import traceback
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from tests.support import github_openapi

ROUTES = []
REPO = "/repos/{owner}/{repo}"


class Failure(Exception):
    def __init__(self, status, message, headers=None, **more):
        self.status, self.body, self.headers = status, {"message": message, **more}, headers or {}


def route(method, path, status=200):
    template = path if path.startswith("/") else f"{REPO}/{path}".rstrip("/")
    pattern = re.sub(r"{\w+}", "([^/]+)", template.replace(REPO, "/repos/acme/shop"))

    def register(function):
        ROUTES.append((method, pattern, template, status, function))
        return function

    return register


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def _body(self):
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        while self.headers.get("Transfer-Encoding") == "chunked":
            size = int(self.rfile.readline(), 16)
            data += self.rfile.read(size + 2)[:-2]
            if not size:
                break
        return json.loads(data) if data else None

    def _serve(self):
        hub, url, body = self.server.hub, urlsplit(self.path), self._body()
        with self.server.lock:
            try:
                status, reply, headers = self._answer(hub, url.path, dict(parse_qsl(url.query)), body)
            except Failure as failure:
                status, reply, headers = failure.status, failure.body, failure.headers
            except Exception:
                hub.violations.append(traceback.format_exc())
                status, reply, headers = 500, {"message": "The stand-in broke."}, {}
        if hub.after(f"{self.command} {url.path}"):  # the reply is lost
            self.close_connection = True
            return
        is_text = isinstance(reply, str)
        data = b"" if reply is None else (reply if is_text else json.dumps(reply)).encode()
        self.send_response_only(status)
        headers |= {"Content-Type": "text/plain" if is_text else "application/json", "Content-Length": len(data)}
        for name, value in (headers | {"Date": formatdate(hub.time, usegmt=True)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def _answer(self, hub, path, query, body):
        if path.startswith("/logs/"):
            return 200, hub.logs[int(path.removeprefix("/logs/"))], {}
        if hub.renamed and path.startswith("/repos/acme/shop"):
            moved = {"Location": "https://api.github.com" + self.path.replace("/repos/acme/shop", "/repositories/1")}
            raise Failure(301 if self.command == "GET" else 307, "Moved Permanently", moved)
        path = re.sub(r"^/(repositories/1|repos/acme/store)", "/repos/acme/shop", path)
        hub.requests.append(f"{self.command} {path.removeprefix('/repos/acme/shop/')}")
        if self.headers.get("Authorization", "").split()[-1:] != [hub.token]:
            raise Failure(401, "Bad credentials")
        for pattern, failure in hub.failures.items():
            if re.search(pattern, hub.requests[-1]):
                raise failure
        hub.notice_pushes()
        if path == "/graphql":
            return 200, hub.graphql(body), {}
        matching = (each for each in ROUTES if each[0] == self.command and re.fullmatch(each[1], path))
        _, pattern, template, status, function = next(matching)
        operation = github_openapi.spec()["paths"][template][self.command.lower()]
        hub.violations += [
            f"{hub.requests[-1]}: {each}" for each in github_openapi.request_errors(operation, query, body)
        ]
        names = [int(each) if each.isdigit() else unquote(each) for each in re.fullmatch(pattern, path).groups()]
        options = {key: value for key, value in query.items() if key not in ("page", "per_page", "after")}
        reply, headers = function(hub, *names, **options, **(body or {})), {}
        if status == 302:
            return status, None, {"Location": reply}
        if self.command == "GET":
            reply, headers = _page(reply, path, query)
        if schema := github_openapi.reply_schema(operation, status):
            reply = github_openapi.completed(schema, reply)
            # Validation is slow, and the items of a list are made alike.
            sample = reply[:2] + reply[2:][-1:] if isinstance(reply, list) else reply
            hub.violations += [f"the reply to {hub.requests[-1]}: {it}" for it in github_openapi.errors(schema, sample)]
        return status, reply, headers


def _page(reply, path, query):
    key = next((key for key in ("workflow_runs", "jobs") if key in reply), None) if isinstance(reply, dict) else None
    if not isinstance(listed := reply[key] if key else reply, list):
        return reply, {}
    cursor = "after" if path.endswith("alerts") else "page"
    size, page = min(int(query.get("per_page", 30)), 100), int(query.get(cursor, 1))
    link = f'<https://api.github.com/repositories/1/x?{urlencode(query | {cursor: page + 1})}>; rel="next"'
    part = listed[(page - 1) * size : page * size]
    return {key: part, "total_count": len(listed)} if key else part, {"Link": link} if listed[page * size :] else {}


class Server(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True

    def __init__(self, path, hub):
        super().__init__(str(path), Handler)
        self.hub, self.lock = hub, threading.Lock()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def handle_error(self, *_):
        """A client that was killed."""
