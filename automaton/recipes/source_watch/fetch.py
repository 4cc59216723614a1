"""Getting one URL within limits. A source cannot lead the supervisor to anything private that is not listed."""

import http.client
import ipaddress
import socket
import threading
import time
from collections.abc import Collection
from contextlib import ExitStack, suppress
from string import punctuation
from typing import Any
from urllib import request
from urllib.parse import quote, urljoin, urlsplit

from msgspec import Struct

SIZE_LIMIT, SECONDS, REDIRECTS = 2 << 20, 30, 5
_PORTS = {"http": 80, "https": 443}


class Unfetched(Exception):
    pass


class Page(Struct):
    url: str  # after redirects
    body: bytes
    media_type: str
    charset: str | None


def get(url: str, listed: Collection[str], seconds: float = SECONDS) -> Page:
    deadline = time.monotonic() + seconds
    try:
        known = {place for each in listed for place in _places(each)}
        for _ in range(REDIRECTS + 1):
            found = _once(url, _places(url)[0] in known, deadline)
            if isinstance(found, Page):
                return found
            if urlsplit(found).scheme not in ("https", urlsplit(url).scheme) or "@" in urlsplit(found).netloc:
                raise Unfetched(f"it redirects to {found[:200]}, which is not followed")
            url = found
    except (OSError, ValueError, http.client.HTTPException) as error:
        late = time.monotonic() >= deadline
        raise Unfetched(f"it took over {seconds:g} seconds" if late else str(getattr(error, "reason", error))) from None
    raise Unfetched(f"it redirects more than {REDIRECTS} times")


def _places(url: str) -> list[tuple[str | None, int]]:
    """Its host and port, and where https would be on that host."""
    parts = urlsplit(url)
    return [(parts.hostname, parts.port or _PORTS[parts.scheme]), (parts.hostname, parts.port or 443)]


def _once(url: str, is_listed: bool, deadline: float) -> Page | str:
    """The page, or where it redirects to."""
    host, port = _places(url)[0]
    with ExitStack() as stack:
        vetted = [] if is_listed else _public(host, port)

        def connect(address: tuple[str, int], *_: object) -> socket.socket:
            # To the address that was vetted, since a second look-up could give another; or else to the proxy.
            direct = vetted and (address[0].lower(), address[1]) == (host, port)
            left = max(deadline - time.monotonic(), 0.01)
            link = socket.create_connection((vetted[0], port) if direct else address, left)
            timer = threading.Timer(left, _cut, [stack.enter_context(link.dup())])  # a trickle resets a timeout
            stack.callback(timer.cancel)
            timer.start()
            return link

        class Handler(request.HTTPHandler, request.HTTPSHandler):
            def do_open(self, http_class: Any, req: request.Request, **options: Any) -> http.client.HTTPResponse:
                def connection(*given: Any, **named: Any) -> Any:
                    made = http_class(*given, **named)
                    made._create_connection = connect
                    return made

                return super().do_open(connection, req, **options)

        opener = request.OpenerDirector()  # with no handler for redirects, files or cookies
        opener.addheaders = [("User-Agent", "automaton source-watch")]
        for handler in (request.ProxyHandler(), request.UnknownHandler(), Handler()):
            opener.add_handler(handler)
        reply = stack.enter_context(opener.open(quote(url, safe=punctuation)))
        if reply.status in (301, 302, 303, 307, 308) and (location := reply.headers["Location"]):
            return str(urljoin(url, location))
        if reply.status != 200:
            raise Unfetched(f"it answers with status {reply.status}")
        if len(body := reply.read(SIZE_LIMIT + 1)) > SIZE_LIMIT:
            raise Unfetched(f"it is larger than {SIZE_LIMIT >> 20} MiB")
        if reply.length or time.monotonic() >= deadline:
            raise ConnectionError("its answer broke off")
        return Page(url, body, reply.headers.get_content_type(), reply.headers.get_content_charset())


def _public(host: str | None, port: int) -> list[str]:
    """IPv4 first, which more networks can reach."""
    found = sorted(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM), key=lambda each: each[0])
    addresses = [ipaddress.ip_address(each[4][0]) for each in found]
    inner = [getattr(each, "ipv4_mapped", None) or getattr(each, "sixtofour", None) or each for each in addresses]
    if not all(each.is_global and not (each.is_multicast or each.is_reserved) for each in inner):
        raise Unfetched(f"it redirects to {host}:{port}, a private address that is not listed")
    return list(map(str, addresses))


def _cut(link: socket.socket) -> None:
    with suppress(OSError):
        link.shutdown(socket.SHUT_RDWR)
