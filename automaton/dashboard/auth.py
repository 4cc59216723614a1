"""Who may ask: only a browser that was given the link, and only from the dashboard's own pages."""

from collections.abc import Iterable
from hmac import compare_digest
from secrets import token_urlsafe
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import make_response, redirect, render_template, request
from msgspec import Struct
from werkzeug import Response

LOOPBACK = "127.0.0.1"
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # with no-referrer, a form's Origin would be "null"
    "X-Content-Type-Options": "nosniff",
}
SESSION_PATH = "/session/"
UNLOCK_SCRIPT = "/static/unlock.js"


class Guard:
    """A page needs two secrets: a cookie, and a path prefix.

    Browsers do not separate cookies by port. The cookie is therefore limited to the prefix, which no other server
    knows, and is not enough without it. The prefix is not enough either, because the browser's history shows it.
    """

    def __init__(self, port: int) -> None:
        self.port = port
        self._key = token_urlsafe(32)
        self._single_use_keys: list[str] = []
        self._prefix = SESSION_PATH + token_urlsafe(16)
        self._session_cookie = _Cookie(f"automaton-{port}", token_urlsafe(32), f"{self._prefix}/")
        self._api_cookie = _Cookie(f"automaton-api-{port}", token_urlsafe(32), "/api/")
        self._hosts = [name if port == 80 else f"{name}:{port}" for name in (LOOPBACK, "localhost")]
        self.link = self._link(self._key)

    def link_for_one_use(self) -> str:
        """For a browser's command line, which other users can read."""
        self._single_use_keys.append(token_urlsafe(32))
        return self._link(self._single_use_keys[-1])

    def mount_at_prefix(self, application: WSGIApplication) -> WSGIApplication:
        """Return `application` with the secret prefix moved from the path to `request.script_root`."""

        def dispatch(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
            path = environ["PATH_INFO"]
            if _same(path[: len(self._prefix) + 1], f"{self._prefix}/"):
                environ["SCRIPT_NAME"] = self._prefix
                environ["PATH_INFO"] = path.removeprefix(self._prefix)
            return application(environ, start_response)

        return dispatch

    def check(self) -> Response | None:
        """A response ends the request here."""
        host, reads = request.headers.get("Host", "").lower(), request.method in ("GET", "HEAD")
        own = f"http://{host}"
        if host not in self._hosts or request.headers.get("Origin", own if reads else "") != own:
            return _refused()
        # A page on another port is of the same site, so its requests do carry the cookie.
        foreign = request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        if reads and "key" in request.args:
            return self._admit(request.args["key"], foreign)
        if foreign and request.headers.get("Sec-Fetch-Dest") != "document":
            return _refused()
        if request.script_root == self._prefix:
            is_allowed = self._session_cookie.is_in_request()
        elif request.path.startswith(self._api_cookie.path):
            is_allowed = self._api_cookie.is_in_request()
        else:
            is_allowed = request.path == UNLOCK_SCRIPT
        return None if is_allowed else _refused()

    def _admit(self, key: str, foreign: bool) -> Response:
        if any(_same(key, single_use_key) for single_use_key in self._single_use_keys):
            self._single_use_keys.clear()
        elif not _same(key, self._key):
            return _refused()
        start = f"{self._prefix}/"
        # A redirect that began on another site would arrive without a Strict cookie.
        response = make_response(render_template("locked.html", start=start)) if foreign else redirect(start, 303)
        self._session_cookie.add_to_response(response)
        if "text/html" not in request.headers.get("Accept", ""):  # A browser would send it to /api/ on every port.
            self._api_cookie.add_to_response(response)
        response.headers["Referrer-Policy"] = "no-referrer"
        return response

    def _link(self, key: str) -> str:
        return f"http://{self._hosts[0]}/?key={key}"


class _Cookie(Struct):
    name: str
    value: str
    path: str

    def is_in_request(self) -> bool:
        return any(_same(value, self.value) for value in request.cookies.getlist(self.name))

    def add_to_response(self, response: Response) -> None:
        response.set_cookie(self.name, self.value, path=self.path, httponly=True, samesite="Strict")


def harden(response: Response) -> Response:
    for name, value in HEADERS.items():
        response.headers.setdefault(name, value)
    return response


def _refused() -> Response:
    return make_response(render_template("locked.html"), 403)


def _same(given: str, secret: str) -> bool:
    return compare_digest(given.encode(errors="replace"), secret.encode())
