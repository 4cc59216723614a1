"""Trusted programs that outlive a killed supervisor. A git is better left to finish, but not beside the next run."""

import os
import signal
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from zlib import crc32

from automaton import files

PATIENCE_SECONDS, DYING_SECONDS = 20, 3
_MARK = "AUTOMATON_UNDER"
_held: ContextVar[tuple[str, ...]] = ContextVar("held", default=())


@contextmanager
def lock(path: Path, wait: float) -> Iterator[bool]:
    """As `files.lock`, and nothing that an earlier holder started is still at work."""
    with files.lock(path, wait) as free:
        if not free:
            yield False
            return
        token, sign = f"{crc32(os.fsencode(path.resolve())):08x}", path.with_name(f"{path.name}-held")
        if sign.exists():
            _outlast(token)
        sign.touch()
        before = _held.set((*_held.get(), token))
        try:
            yield True
        finally:
            _held.reset(before)
            sign.unlink(missing_ok=True)


def marked(program: str, env: Mapping[str, str]) -> Mapping[str, str]:
    """A pid could be noted only after the start, and a kill may come between the two."""
    return {**env, _MARK: "/".join([Path(program).name, *held])} if (held := _held.get()) else env


def _outlast(token: str) -> None:
    if sys.platform != "win32":  # where every child dies with the supervisor
        # Git takes its lock files away when it is asked to stop.
        for seconds, then in ((PATIENCE_SECONDS, signal.SIGTERM), (DYING_SECONDS, signal.SIGKILL)):
            deadline = time.monotonic() + seconds
            while (left := _left(token)) and time.monotonic() < deadline:
                time.sleep(0.02)
            if not left:
                return
            for pid in left:
                with suppress(ProcessLookupError):
                    os.killpg(pid, then)


def _left(token: str) -> list[int]:
    """Only the programs themselves: an ssh master or a credential cache that one started is meant to stay."""
    import psutil

    found: list[int] = []
    for each in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if sys.platform != "win32" and os.getsid(each.pid) == each.pid:
                program, *tokens = each.environ().get(_MARK, "").split("/")
                found += [each.pid] if token in tokens and each.name() == program else []
    return found
