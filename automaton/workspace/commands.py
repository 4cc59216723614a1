"""The operator's own commands, run in the sandbox with no network and no credentials."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from automaton import process, secrets
from automaton.domain.run_spec import Brief
from automaton.execution.context import interruption
from automaton.sandbox import backends
from automaton.sandbox.base import Job, OnLine, Violation
from automaton.text import plain
from automaton.workspace.workspace import Bench

if TYPE_CHECKING:
    from automaton.environment.failure_diagnosis import Cause

KEPT = 256 << 10  # characters, from the end of the output


class Tail:
    def __init__(self) -> None:
        self._lines: deque[str] = deque()
        self._size = 0

    def add(self, line: str) -> None:
        self._lines.append(line)
        self._size += len(line) + 1
        while self._size - len(self._lines[0]) > KEPT:
            self._size -= len(self._lines.popleft()) + 1

    def __str__(self) -> str:
        return secrets.mask(plain("\n".join(self._lines)))[-KEPT:]


class Result(Struct):
    code: int
    timed_out: bool
    seconds: float
    output: str
    refused: list[str] = []  # hosts
    violation: Violation | None = None


def sh(command: str, writable: bool = True) -> Job:
    return Job(argv=["/bin/sh", "-c", command], writable=writable)


def run(
    bench: Bench,
    brief: Brief,
    start: str,
    job: Job,
    also: OnLine | None = None,
    tick: Callable[[], None] | None = None,
    head: str | None = None,
    is_output: Callable[[str], bool] | None = None,
) -> Result:
    """Run `job` within `check_minutes`. A line for which `is_output` returns False is left out of the result."""
    began, output = time.monotonic(), Tail()

    def on_line(line: str, is_error: bool) -> None:
        if is_output and not is_output(line):
            return
        output.add(line)
        if also:
            also(line, is_error)

    def must_stop(_: float) -> str | None:
        if tick:
            tick()
        late = time.monotonic() - began > brief.charter.check_minutes * 60
        return "signal" if process.interrupted.is_set() else "time" if late else None

    ended = bench.execute(brief, start, job, on_line, must_stop, head)
    if ended.stopped == "signal":
        raise interruption()
    if ended.violation:
        output.add(f"[stopped by automaton: it went past {ended.violation}]")
    elif ended.stopped:
        limit = "check_minutes" if ended.stopped == "time" else f"the limit on output ({process.LIMITS})"
        output.add(f"[stopped by automaton: it went past {limit}]")
    seconds = round(time.monotonic() - began, 2)
    return Result(ended.code, bool(ended.stopped), seconds, str(output), ended.refused_hosts, ended.violation)


def cause(
    bench: Bench, brief: Brief, output: str, timed_out: bool, refused: Sequence[str] = (), hosts: Sequence[str] = ()
) -> "Cause | None":
    """Why a command most likely failed here, where the sandbox is to blame."""
    from automaton.environment import failure_diagnosis

    root, back_end = bench.project.root, backends.chosen(brief.charter.sandbox)
    failure = failure_diagnosis.Failure(
        root=root,
        charter=brief.charter,
        output=output.replace(str(bench.supplies.seen_at(brief.charter)), str(root)),
        timed_out=timed_out,
        refused_hosts=[*refused],
        hosts=[*hosts],
        has_services=bool(back_end and not back_end.no_services),
    )
    return failure_diagnosis.likely(failure)
