"""A sandbox's only way out.

A short program inside the sandbox opens listening sockets on its private loopback and hands them to the supervisor,
which serves them: one as an HTTP proxy, and one for each allowed port of the machine's own loopback. Where a
sandbox has no loopback of its own, the supervisor opens the sockets itself.
"""

import os
import select
import socket
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from automaton.proxy import egress

PROXY_PORT = 43128
CONNECTION_LIMIT = 64
_CERTIFICATES = ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_SEND_LISTENERS_SCRIPT = """
import _signal, _socket, posix, sys
channel, ports, *argv = sys.argv[1:]
channel, listeners = _socket.socket(fileno=int(channel)), []
for port in ports.split(","):
    listeners.append(_socket.socket())
    listeners[-1].bind(("127.0.0.1", int(port)))
    listeners[-1].listen()
fds = b"".join(listener.fileno().to_bytes(4, sys.byteorder) for listener in listeners)
channel.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, fds)])
channel.close()
for name in (_signal.SIGPIPE, _signal.SIGXFSZ):
    _signal.signal(name, _signal.SIG_DFL)
posix.execv(argv[0], argv)
"""


class EgressListener:
    def __init__(self, hosts: Sequence[str], local_ports: Sequence[int] = ()) -> None:
        self.allowed = [address for host in hosts for address in egress.parse_addresses(host)]
        self.allowed += [("localhost", port) for port in local_ports]
        self.refused: list[str] = []
        self.connected = False
        self._forwarded = {port: host for host, port in self.allowed if host in egress.LOOPBACK and port >= 1024}
        self._proxy_port = next(port for port in range(PROXY_PORT, 1 << 16) if port not in self._forwarded)
        self._supervisor_socket, self._sandbox_socket = socket.socketpair()
        self._open_connections: set[socket.socket] = set()
        self._thread = threading.Thread(target=self._accept_connections, daemon=True)

        python = Path(sys.executable).resolve()
        ports = ",".join(map(str, [self._proxy_port, *self._forwarded]))
        self.fds = (self._sandbox_socket.fileno(),)
        self.argv = [str(python), "-I", "-S", "-c", _SEND_LISTENERS_SCRIPT, str(self.fds[0]), ports]
        trusted = {name: os.environ[name] for name in _CERTIFICATES if os.path.isfile(os.environ.get(name, ""))}
        self.certificates = trusted
        self.required_paths = [
            python,
            *(Path(path) for path in trusted.values() if not path.startswith("/etc/ssl/certs/")),
        ]
        address = f"http://127.0.0.1:{self._proxy_port}"
        # Only root can listen on a low port, so a model there is reached through the proxy.
        direct = "" if any(h in egress.LOOPBACK and p < 1024 for h, p in self.allowed) else ",".join(egress.LOOPBACK)
        names = {"https_proxy": address, "http_proxy": address, "no_proxy": direct}
        self.env = trusted | names | {name.upper(): value for name, value in names.items()} if hosts else {}

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._sandbox_socket.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        for connection in list(self._open_connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self._supervisor_socket.close()
        self._sandbox_socket.close()

    def adopt_listeners(self, listeners: Sequence[socket.socket]) -> None:
        """Serve the proxy on one or two listening sockets of the supervisor's, in place of running `argv`."""
        socket.send_fds(self._sandbox_socket, [b"."], [listener.fileno() for listener in listeners])

    def _accept_connections(self) -> None:
        listeners = [
            socket.socket(fileno=fd) for fd in socket.recv_fds(self._supervisor_socket, 1, len(self._forwarded) + 2)[1]
        ]
        while listeners and self._supervisor_socket not in (
            ready := select.select([self._supervisor_socket, *listeners], [], [])[0]
        ):
            for listener in ready:
                with suppress(OSError):
                    client, self.connected = listener.accept()[0], True
                    if len(self._open_connections) >= CONNECTION_LIMIT:
                        client.close()
                        continue
                    self._open_connections.add(client)
                    threading.Thread(
                        target=self._serve_client, args=(client, listener.getsockname()[1]), daemon=True
                    ).start()
        for listener in listeners:
            listener.close()

    def _serve_client(self, client: socket.socket, port: int) -> None:
        with client, suppress(OSError):
            if port in self._forwarded:
                with socket.create_connection((self._forwarded[port], port), egress.CONNECT_SECONDS) as server:
                    egress.relay_connection(client, server)
            elif (refused := egress.serve_connection(client, self.allowed)) and refused not in self.refused:
                self.refused[9:] = [refused]
        self._open_connections.discard(client)
