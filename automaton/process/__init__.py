"""The one door to subprocesses: argument lists, a given environment, a deadline, bounded output."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from automaton.errors import Refusal, TooLarge
from automaton.process import orphans
from automaton.text import decode

if sys.platform == "win32":
    from automaton.process import windows as _system
else:
    from automaton.process import posix as _system

TICK_MS = 100
GRACE_SECONDS = 3
LINE_LIMIT = 16 << 20
OUTPUT_LIMIT = 256 << 20
MOST_LINES = 1_000_000
LIMITS = f"{OUTPUT_LIMIT >> 20} MiB, {MOST_LINES:,} lines, or {LINE_LIMIT >> 20} MiB in one line"
_RETURN = os.linesep[:-1].encode()  # what precedes a newline on Windows

interrupted = threading.Event()
tethered, which = _system.tethered, _system.which
run_on_terminal = _system.run_on_terminal


class TooMuchOutput(TooLarge):
    pass


class Finished(Struct):
    code: int
    out: bytes
    err: bytes


class Launch(Struct):
    """A command line that holds `tethered` somewhere, with what it needs to start."""

    argv: list[str]
    env: dict[str, str]
    cwd: Path | None = None
    fds: tuple[int, ...] = ()


@contextmanager
def catching_signals() -> Iterator[None]:
    """Turn Ctrl-C and termination into `interrupted`, so that work stops between steps and not inside one."""
    # Only the main thread can have handlers. It catches them for the others.
    names = _system.stop_signals() if threading.current_thread() is threading.main_thread() else []
    before = {name: signal.signal(name, lambda *_: interrupted.set()) for name in names}
    try:
        yield
    finally:
        for name, handler in before.items():
            signal.signal(name, handler)


def run(
    argv: Sequence[str],
    *,
    env: Mapping[str, str],
    cwd: Path | None = None,
    stdin: bytes = b"",
    seconds: float = 600,
    limit: int = OUTPUT_LIMIT,
    attended: bool = False,
) -> Finished:
    """Run a trusted program to its end. Only an `attended` one can ask the operator something on their terminal."""
    deadline = time.monotonic() + seconds
    out, err = bytearray(), bytearray()
    with _system.Child(argv, orphans.marked(argv[0], env), cwd, attended=attended, feed=stdin) as child:
        try:
            for is_error, chunk in child.chunks(TICK_MS):
                (err if is_error else out).extend(chunk)
                if len(out) + len(err) > limit:
                    raise TooMuchOutput(f"{Path(argv[0]).name} printed more than {limit >> 20} MiB.")
                if time.monotonic() > deadline:
                    raise Refusal(f"{Path(argv[0]).name} did not finish within {seconds:g} seconds.")
        except BaseException:
            child.kill_tree()
            raise
    return Finished(child.returncode, bytes(out), bytes(err))


def watch(
    launch: Launch,
    on_line: Callable[[str, bool], None],
    must_stop: Callable[[float], str | None],
    grace: float = GRACE_SECONDS,
    must_kill: Callable[[int], str | None] | None = None,
) -> tuple[int, str | None]:
    """Run an untrusted command. Returns its exit code, and why it was stopped if it was.

    `on_line` gets each line and whether it came on stderr. `must_stop` gets the seconds since the last output.
    `must_kill` gets the command's process ID. A reason from it ends the command without the `grace` period.
    """
    pending = {False: bytearray(), True: bytearray()}
    stopped: str | None = None
    total, heard, ends_at = 0, time.monotonic(), float("inf")
    cut, count = False, 0
    with _system.Child(launch.argv, launch.env, launch.cwd, launch.fds) as child:
        try:
            for is_error, chunk in child.chunks(TICK_MS):
                moment, buffer = time.monotonic(), pending[is_error]
                total += len(chunk)
                flooded = total > OUTPUT_LIMIT or count > MOST_LINES or len(buffer) > LINE_LIMIT
                if chunk and not flooded:
                    heard = moment
                    buffer.extend(chunk)
                    if b"\n" in chunk:
                        *lines, pending[is_error] = buffer.split(b"\n")
                        count += len(lines)
                        for line in lines:
                            on_line(decode(bytes(line).removesuffix(_RETURN)), is_error)
                if not stopped and (stopped := "output" if flooded else must_stop(moment - heard)):
                    ends_at = min(ends_at, moment + grace)
                    child.interrupt()
                kill_reason = must_kill(child.pid) if must_kill and not cut and child.poll() is None else None
                stopped = stopped or kill_reason
                if not cut and (kill_reason or moment > ends_at or child.poll() is not None):
                    child.cut_tether()
                    cut, ends_at = True, moment + GRACE_SECONDS
                elif moment > ends_at:
                    child.kill_tree()
                    break
        except BaseException:
            child.kill_tree()
            raise
    for is_error, rest in pending.items():
        if 0 < len(rest) <= LINE_LIMIT:
            on_line(decode(bytes(rest)), is_error)
    return child.returncode, stopped
