"""A child on Linux and macOS: a process group, and a shell that ends it when the supervisor goes."""

import os
import select
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

assert sys.platform != "win32"

which = shutil.which

# The supervisor holds the write end of this script's stdin. A line on it interrupts the command's group; its end,
# which also comes when the supervisor is killed, ends the group. The command itself reads the file named first.
# As a sandbox's first process this shell cannot be killed from inside, so the watcher is started by the subshell that
# becomes the command: however early the end comes, it finds that subshell there to kill.
_LIFELINE = """
exec 3<&0 <"$1"; shift
trap : INT
(
  ( (trap '' INT; while read -r _; do kill -INT 0; done; kill -KILL 0) <&3 >/dev/null 2>&1 & )
  exec "$@" 3<&-
)
exit
"""


def stop_signals() -> list[signal.Signals]:
    nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([] if nohup else [signal.SIGHUP])]


def run_on_terminal(argv: Sequence[str], env: Mapping[str, str]) -> int:
    """Run a trusted interactive program on the operator's terminal, and return its exit code."""
    return subprocess.call(argv, env=env)


def tethered(argv: Sequence[str], stdin: Path | None) -> list[str]:
    """Wrap a command so that `watch` can interrupt it, and so that it dies with the supervisor."""
    return ["/bin/sh", "-c", _LIFELINE, "automaton", str(stdin or os.devnull), *argv]


class Child(subprocess.Popen[bytes]):
    def __init__(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        cwd: Path | None,
        fds: Sequence[int] = (),
        attended: bool = False,
        feed: bytes | None = None,
    ) -> None:
        """`feed` is all of its input. With none, its input is the tether."""
        pipe = subprocess.PIPE
        with nullcontext(pipe) if feed is None else _holding(feed) as source:
            super().__init__(
                argv,
                bufsize=0,
                stdin=source,
                stdout=pipe,
                stderr=pipe,
                env=env,
                cwd=cwd,
                pass_fds=fds,
                start_new_session=not attended,  # which keeps the terminal's Ctrl-C away from the child
            )

    def interrupt(self) -> None:
        """Ask a tethered command to stop."""
        assert self.stdin
        with suppress(OSError, ValueError):
            os.write(self.stdin.fileno(), b"\n")

    def cut_tether(self) -> None:
        """End all that a tethered command started."""
        assert self.stdin
        self.stdin.close()

    def kill_tree(self) -> None:
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self.kill()  # an attended child leads no group

    def chunks(self, tick_ms: int) -> Iterator[tuple[bool, bytes]]:
        """Output as it comes, and an empty chunk at each quiet tick."""
        assert self.stdout and self.stderr
        reading = {self.stdout.fileno(): False, self.stderr.fileno(): True}
        poller = select.poll()
        for fd in reading:
            poller.register(fd, select.POLLIN)
        while reading:
            ready = poller.poll(tick_ms)
            if not ready:
                yield False, b""
            for fd, _ in ready:
                if chunk := os.read(fd, 1 << 16):
                    yield reading[fd], chunk
                else:
                    poller.unregister(fd)
                    del reading[fd]


@contextmanager
def _holding(data: bytes) -> Iterator[int]:
    """A pipe would end early if the supervisor died, and `crontab -` would take that for a table."""
    if not data:
        yield subprocess.DEVNULL
        return
    from tempfile import TemporaryFile

    with open(os.memfd_create("input"), "w+b") if hasattr(os, "memfd_create") else TemporaryFile() as file:
        file.write(data)
        file.seek(0)
        yield file.fileno()
