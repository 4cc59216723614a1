"""A child on Windows: a Job Object holds its whole tree, and kills it when the supervisor's handle closes."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from queue import Empty, Queue
from threading import Thread
from typing import IO, Any

import psutil
import win32api
import win32con
import win32job

from automaton.process import windows_commands

assert sys.platform == "win32"

which = windows_commands.which

_STDIN = "<"  # no program has this name
_DYING_SECONDS = 5
# Sockets, random numbers and the search for a program fail without some of these. None is personal.
_SYSTEM = (
    *("SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "OS", "NUMBER_OF_PROCESSORS"),
    *("PROCESSOR_ARCHITECTURE", "PROGRAMDATA", "PROGRAMFILES", "PROGRAMFILES(X86)", "PROGRAMW6432"),
)


def stop_signals() -> list[signal.Signals]:
    return [signal.SIGINT, signal.SIGTERM, signal.SIGBREAK]


def tethered(argv: Sequence[str], stdin: Path | None) -> list[str]:
    """Every child dies with the supervisor here, so this only names its input."""
    return [_STDIN, str(stdin or os.devnull), *argv]


def run_on_terminal(argv: Sequence[str], env: Mapping[str, str]) -> int:
    """Run a trusted interactive program on the operator's console, and return its exit code."""
    resolved_argv, resolved_env = windows_commands.resolve(
        argv, {name.upper(): value for name, value in env.items()}, None
    )
    return subprocess.call(resolved_argv, env=resolved_env)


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
        self._feed = feed or b""
        source, argv = (argv[1], argv[2:]) if argv[0] == _STDIN else (None, argv)
        system = {name: os.environ[name] for name in _SYSTEM if name in os.environ}
        argv, env = windows_commands.resolve(argv, system | {name.upper(): value for name, value in env.items()}, cwd)
        self._output: Queue[tuple[bool, bytes]] = Queue(16)
        self._readers: list[Thread] = []
        self._job = _new_job()
        with ExitStack() as stack:
            super().__init__(
                windows_commands.msys_line(argv) if windows_commands.is_msys(argv[0]) else argv,
                bufsize=0,
                stdin=stack.enter_context(open(source, "rb")) if source else subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=env,
                cwd=cwd,
                # Suspended, so that it starts nothing before it is in the job. Its unseen console gets no Ctrl-C.
                creationflags=win32con.CREATE_SUSPENDED | (0 if attended else subprocess.CREATE_NO_WINDOW),
            )
        try:
            rights = win32con.PROCESS_SET_QUOTA | win32con.PROCESS_TERMINATE
            win32job.AssignProcessToJobObject(self._job, win32api.OpenProcess(rights, False, self.pid))
            psutil.Process(self.pid).resume()
        except BaseException:
            self.kill()
            raise

    def kill_tree(self) -> None:
        win32job.TerminateJobObject(self._job, 1)

    # Windows has no signal that asks a tree of processes to stop.
    interrupt = cut_tether = kill_tree

    def chunks(self, tick_ms: int) -> Iterator[tuple[bool, bytes]]:
        """As on POSIX. Pipes cannot be polled here, so each has a thread."""
        if self.stdin:
            Thread(target=_send, args=(self.stdin, self._feed), daemon=True).start()
        self._readers = [Thread(target=self._read, args=(is_error,), daemon=True) for is_error in (False, True)]
        for reader in self._readers:
            reader.start()
        unfinished = len(self._readers)
        while unfinished or self.poll() is None:
            try:
                is_error, chunk = self._output.get(timeout=tick_ms / 1000 if unfinished else 0.001)
                unfinished -= not chunk
                yield is_error, chunk
            except Empty:
                yield False, b""

    def __exit__(self, *_: object) -> None:
        """Wait until the tree is gone: while a process is dying, its files cannot be removed."""
        self.kill_tree()
        deadline = time.monotonic() + _DYING_SECONDS
        while (self._alive() or any(map(Thread.is_alive, self._readers))) and time.monotonic() < deadline:
            with suppress(Empty):
                self._output.get(timeout=0.001)
        self.wait()

    def _alive(self) -> int:
        counts = win32job.QueryInformationJobObject(self._job, win32job.JobObjectBasicAccountingInformation)
        return int(counts["ActiveProcesses"])

    def _read(self, is_error: bool) -> None:
        pipe = self.stderr if is_error else self.stdout
        assert pipe
        with suppress(OSError), pipe:
            while chunk := pipe.read(1 << 16):
                self._output.put((is_error, chunk))
        self._output.put((is_error, b""))


def _new_job() -> Any:
    """A handle that closes when it is dropped."""
    job: Any = win32job.CreateJobObject(None, "")  # type: ignore[func-returns-value]
    limits = win32job.QueryInformationJobObject(job, win32job.JobObjectExtendedLimitInformation)
    # Without the second, a crash would wait for someone to close its dialog.
    flags = win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | win32job.JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION
    limits["BasicLimitInformation"]["LimitFlags"] = flags
    win32job.SetInformationJobObject(job, win32job.JobObjectExtendedLimitInformation, limits)
    return job


def _send(pipe: IO[bytes], data: bytes) -> None:
    with suppress(OSError), pipe:  # the child need not read it all
        unsent = memoryview(data)
        while unsent:
            unsent = unsent[pipe.write(unsent[: 1 << 16]) :]
