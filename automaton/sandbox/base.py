"""The contract between the engine and a sandbox back end."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from automaton.errors import Refusal

OnLine = Callable[[str, bool], None]
MustStop = Callable[[float], str | None]


class NoSandbox(Refusal):
    pass


class Cache(Struct):
    """A writable folder outside the checkout, which a job sees at its own path."""

    path: Path
    source: Path | None = None  # where its content is kept between jobs, if that is elsewhere
    keep: bool = True  # whether the job's changes reach `source`


class PipedSecret(Struct):
    """A value that a job's program reads from a pipe. Only a sandbox takes one; see piped_secret.py."""

    descriptor_variable: str  # The environment variable that gets the number of the pipe's file descriptor.
    value: str


class Job(Struct, kw_only=True):
    argv: list[str]
    writable: bool = True
    env: dict[str, str] = {}
    stdin: bytes = b""
    files: dict[str, bytes] = {}  # they appear, read-only, under Sandbox.given
    state: dict[str, bytes] | None = None  # what the writable folder Sandbox.state begins with; None for no folder
    secret: PipedSecret | None = None
    masked: list[str] = []  # paths in the checkout that it must not find
    programs: list[Path] = []  # mounted with what they need to run
    hosts: list[str] = []  # all that it may reach: names, name:port or URLs
    ports: list[int] = []  # of the machine's own loopback
    cache: Cache | None = None
    colour: bool = False  # whether programs are left to choose; a project's tests may be about that


class ResourceLimits(Struct, frozen=True):
    """What one job may use. The defaults are for automaton's own jobs, which have no charter."""

    memory_mb: int | None = None  # None for half of the machine's memory
    process_count: int = 2048
    disk_mb: int = 10_240


class LimitKey(StrEnum):
    MEMORY = "memory_limit_mb"
    PROCESSES = "process_limit"
    DISK = "disk_limit_mb"


class Violation(Struct, frozen=True):
    """A resource limit that a job has exceeded."""

    key: LimitKey
    detail: str

    def __str__(self) -> str:
        return f"{self.key} ({self.detail})"


class Ended(Struct):
    code: int
    stopped: str | None
    refused_hosts: list[str] = []
    connected: bool = True  # False only if it is known to have opened no connection
    violation: Violation | None = None  # With one, `stopped` is set and `code` is not 0.


class Loan(Struct):
    """Something of the user's that appears inside the checkout."""

    source: Path
    scratch: bool = False  # tools write caches into it; those writes are thrown away
    copied: bool = False  # a file that a build may write anew


class Setting(Struct, kw_only=True):
    """What all jobs of one run share."""

    project: Path
    checkout: Path
    store: Path  # for the back end's own files
    hidden: Path  # never visible, whatever else is mounted
    loans: dict[str, Loan] = {}  # by path in the checkout
    readable: list[Path] = []
    programs: list[Path] = []
    path: list[Path] = []  # folders that come before the programs' own
    import_roots: list[str] = []  # folders of the checkout that Python must look in first
    env: dict[str, str] = {}
    limits: ResourceLimits = ResourceLimits()


class Sandbox(Protocol):
    given: Path
    state: Path

    def run(self, job: Job, on_line: OnLine, must_stop: MustStop) -> Ended:
        """The callbacks are those of process.watch."""
