"""Listening on loopback until a signal comes."""

import logging
import os
import socket
import threading
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path

from waitress.server import create_server

from automaton import process
from automaton.dashboard import app, memory
from automaton.dashboard.auth import LOOPBACK, Guard
from automaton.dashboard.background_jobs import Errands
from automaton.errors import Refusal

BODY_LIMIT = 1 << 20
TICK_SECONDS, IDLE_SECONDS = 0.2, 2


def serve(home: Path, current: Path | None, port: int, on_start: Callable[[Guard], None]) -> None:
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise Refusal(f"Port {port} cannot be used: {cause}. Give another, or leave --port out.") from None
    guard, errands = Guard(listener.getsockname()[1]), Errands(home)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a browser's burst of requests is no news
    memory.prepare()
    pages, ended = app.create(home, current, guard, errands), deque[float](maxlen=1)
    pages.teardown_request(lambda _: ended.append(time.monotonic()))
    server = create_server(guard.mount_at_prefix(pages), sockets=[listener], ident="", max_request_body_size=BODY_LIMIT)
    with process.catching_signals():
        threading.Thread(target=server.run, daemon=True).start()
        on_start(guard)
        while not process.interrupted.is_set():  # a handler that ran inside `wait` could deadlock on its lock
            time.sleep(TICK_SECONDS)
            if ended and time.monotonic() > ended[-1] + IDLE_SECONDS:
                ended.clear()
                memory.release()
        errands.finish()
