"""An HTTP proxy for one connection, which lets only listed addresses through."""

import base64
import os
import re
import select
import socket
import threading
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import unquote, urlsplit

Address = tuple[str, int]
LOOPBACK = ("localhost", "127.0.0.1", "::1")
CONNECT_SECONDS = 30
HEAD_LIMIT = 64 << 10


def parse_addresses(host: str) -> list[Address]:
    """What a name, a name:port or a URL stands for. A bare name means the web's two ports."""
    parts = urlsplit(host if "://" in host else f"//{host}")
    ports = [parts.port] if parts.port else {"https": [443], "http": [80]}.get(parts.scheme, [443, 80])
    return [(parts.hostname or "", port) for port in ports]


def is_allowed(allowed: Sequence[Address], host: str, port: int) -> bool:
    return bool(re.fullmatch(r"[\w.:-]+", host, re.ASCII)) and any(
        port == allowed_port and (host == name or (name.startswith("*.") and host.endswith(name[1:])))
        for name, allowed_port in allowed
    )


def serve_connection(client: socket.socket, allowed: Sequence[Address]) -> str | None:
    """Returns the address that was asked for, if it was refused."""
    head, rest = _read_http_head(client)
    first, *headers = head.decode("latin-1").split("\r\n")
    try:
        method, target, version = first.split(" ")
        host, port = parse_addresses(target)[0]
    except ValueError:
        return _send_refusal(client, "400 Bad Request", None)
    if not is_allowed(allowed, host, port):
        return _send_refusal(client, "403 Forbidden", f"{host}:{port}")
    try:
        server = _connect_upstream(host, port, tunnel=method == "CONNECT")
    except OSError:
        return _send_refusal(client, "502 Bad Gateway", None)
    with server:
        if method == "CONNECT":
            client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
        else:
            url = urlsplit(target)
            kept = [line for line in headers if not line.lower().startswith(("proxy-", "connection:"))]
            first = f"{method} {url.path or '/'}{'?' if url.query else ''}{url.query} {version}"
            rest = "\r\n".join([first, *kept, "Connection: close", "", ""]).encode("latin-1") + rest
        server.sendall(rest)
        relay_connection(client, server)
    return None


def relay_connection(client: socket.socket, server: socket.socket) -> None:
    """Carry bytes both ways until the server has finished or the client is gone."""
    server.settimeout(None)
    for connection in (client, server):
        if connection.family != socket.AF_UNIX:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def relay_to_server() -> None:
        with suppress(OSError, ValueError):
            _copy_bytes(client, server)
            server.shutdown(socket.SHUT_WR)
            hang_up = select.poll()
            hang_up.register(client, select.POLLHUP)  # macOS reports only what is asked for
            hang_up.poll()
        with suppress(OSError):
            server.shutdown(socket.SHUT_RDWR)

    thread = threading.Thread(target=relay_to_server, daemon=True)
    thread.start()
    with suppress(OSError):
        _copy_bytes(server, client)
    with suppress(OSError):
        client.shutdown(socket.SHUT_RDWR)
    thread.join()


def _copy_bytes(source: socket.socket, sink: socket.socket) -> None:
    while data := source.recv(1 << 18):
        sink.sendall(data)


def _read_http_head(source: socket.socket) -> tuple[bytes, bytes]:
    data = b""
    while b"\r\n\r\n" not in data:
        if len(data) > HEAD_LIMIT or not (more := source.recv(4096)):
            raise ConnectionError("no complete head")
        data += more
    return data.partition(b"\r\n\r\n")[::2]


def _send_refusal(client: socket.socket, status: str, address: str | None) -> str | None:
    with suppress(OSError):
        client.sendall(f"HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n".encode())
    return address


def _connect_upstream(host: str, port: int, tunnel: bool) -> socket.socket:
    """A tunnel goes through the operator's own proxy, where they have one."""
    upstream = os.environ.get("https_proxy") or os.environ.get("HTTPS_PROXY")
    if upstream and tunnel and host not in LOOPBACK:
        from urllib.request import proxy_bypass

        if not proxy_bypass(f"{host}:{port}"):
            return _open_tunnel(upstream if "://" in upstream else f"http://{upstream}", host, port)
    return socket.create_connection((host, port), CONNECT_SECONDS)


def _open_tunnel(upstream: str, host: str, port: int) -> socket.socket:
    url, lines = urlsplit(upstream), [f"CONNECT {host}:{port} HTTP/1.1", f"Host: {host}:{port}"]
    if url.username:
        login = base64.b64encode(unquote(f"{url.username}:{url.password or ''}").encode()).decode()
        lines.append(f"Proxy-Authorization: Basic {login}")
    server = socket.create_connection(parse_addresses(upstream)[0], CONNECT_SECONDS)
    server.sendall("\r\n".join([*lines, "", ""]).encode())
    if _read_http_head(server)[0].split()[1:2] != [b"200"]:
        server.close()
        raise ConnectionError("the operator's proxy refused")
    return server
