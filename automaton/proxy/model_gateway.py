"""The model gateway of one call: a loopback server that holds the credential, so that the sandbox need not."""

import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from automaton.proxy.route import GatewayAccess, Route
from automaton.proxy.traffic import Traffic


@contextmanager
def open_gateway(route: Route, traffic: Traffic, get_stop_reason: Callable[[], str | None]) -> Iterator[GatewayAccess]:
    """Serve `route` until the block ends, and record what passes in `traffic`.

    `get_stop_reason` is called on the gateway's thread before each inference request, and refuses it by returning why.
    """
    sandbox_credential = f"{route.placeholder_prefix}placeholder-{os.urandom(16).hex()}"
    if route.passes_credential_through:
        sandbox_credential = route.credential
    errors: list[BaseException] = []
    stop_sender, stop_receiver = socket.socketpair()
    stop_receiver.setblocking(False)

    def serve_requests() -> None:
        try:
            # Imported on this thread, so that loading aiohttp overlaps with the start of the agent CLI.
            import asyncio

            from automaton.proxy.forwarder import Forwarder

            forwarder = Forwarder(route, sandbox_credential, traffic, get_stop_reason)
            asyncio.run(forwarder.serve_until(listener, stop_receiver))
        except BaseException as error:
            errors.append(error)
            listener.close()

    with stop_sender, stop_receiver, socket.create_server(("127.0.0.1", 0)) as listener:
        origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=serve_requests, name="model-gateway", daemon=True)
        thread.start()
        try:
            yield GatewayAccess(origin, origin + route.base_path, sandbox_credential)
        finally:
            stop_sender.send(b".")
            thread.join()
    if errors:
        raise errors[0]
