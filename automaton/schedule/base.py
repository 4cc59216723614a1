"""What a scheduler is given, and what it must do."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from string import Template
from typing import Protocol

from msgspec import Struct

from automaton import process
from automaton.errors import Refusal
from automaton.schedule.jobs import JOBS, Job
from automaton.text import decode, one_line

DOCTOR = "doctor"  # the argument that makes a stub run that, and not its poll


class Absent(Refusal):
    """This machine does not have that scheduler."""


class Unit(Struct, frozen=True):
    job: Job
    home: Path
    stub: Path
    python: Path
    poll_minutes: int

    @property
    def minutes(self) -> range:
        """Each job has its own, since they share a project's lock."""
        return range(list(JOBS).index(self.job.name) % self.poll_minutes, 60, self.poll_minutes)


class Scheduler(Protocol):
    STUB: str  # its template in stubs/

    def files(self, unit: Unit) -> dict[Path, bytes]: ...

    def load(self, unit: Unit) -> None:
        """Make the files, which have been written, take effect."""

    def unload(self, unit: Unit) -> bool:
        """Returns whether it had the job. The files are still there."""

    def is_loaded(self, unit: Unit) -> bool: ...

    def obstacle(self) -> tuple[str, str] | None:
        """Why even a loaded unit would not fire, and the fix."""

    def caveat(self) -> str: ...

    def doctor(self, unit: Unit) -> AbstractContextManager[bool]:
        """Have the scheduler itself start the stub's doctor. Yields False if it has no way to."""


def fill(folder: str, name: str, **values: object) -> str:
    here = Path(__file__).resolve().parent
    templates = here / folder if (here / folder).is_dir() else here.parents[1] / folder  # a wheel, or a checkout
    return Template((templates / name).read_text("utf-8")).substitute(values)


def attempt(program: str, *args: str, stdin: bytes = b"") -> process.Finished:
    if not (found := process.which(program)):
        kind = Refusal if process.which(program, path=os.defpath) else Absent
        raise kind(f"{program} is not on PATH. Install it, choose another --scheduler, or run `automaton daemon`.")
    return process.run([found, *args], env=os.environ | {"LC_ALL": "C"}, stdin=stdin, seconds=90)


def call(program: str, *args: str, stdin: bytes = b"") -> None:
    if (done := attempt(program, *args, stdin=stdin)).code:
        raise failure([program, *args], done)


def failure(argv: Sequence[str], done: process.Finished) -> Refusal:
    return Refusal(f"`{' '.join(argv)}` failed: {one_line(decode(done.err or done.out)) or f'exit {done.code}'}")
