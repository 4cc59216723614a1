"""The jobs that a scheduler polls, and the home's record of who polls them."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct, json

from automaton import clock, files

DAY = 86_400
POLL_MINUTES = 5
LOG_LIMIT = 1 << 20
DAEMON = "daemon"


class Job(Struct, frozen=True):
    name: str
    title: str
    verb: str
    period: int  # seconds, unless it was installed with another

    @property
    def label(self) -> str:
        return f"com.automaton.{self.name}"

    @property
    def poll(self) -> list[str]:
        return [self.verb, "--if-due", "--all"]


NIGHT = Job("night", "Night", "run-night", DAY)
JOBS = {
    job.name: job
    for job in (
        NIGHT,
        Job("rule-scan", "Rule Proposer", "rule-scan", DAY),
        Job("rule-review", "Rule Reviewer", "rule-review", 30 * DAY),
        Job("cleanup", "Cleanup Archiver", "cleanup", DAY),
    )
}


class Beat(Struct):
    at: float
    awake: float  # by a clock that stands still in sleep

    @staticmethod
    def now() -> "Beat":
        return Beat(clock.now().timestamp(), _awake_seconds())

    def awake_since(self) -> float:
        """At least this many seconds have passed with the machine awake."""
        now = Beat.now()
        awake = now.awake - self.awake if now.awake >= self.awake else now.awake  # or it has restarted
        return now.at - self.at if clock.is_set() else min(awake, abs(now.at - self.at))


def _awake_seconds() -> float:
    if sys.platform == "win32":  # where the monotonic clock runs on in sleep
        import ctypes

        ticks = ctypes.c_ulonglong()
        ctypes.windll.kernel32.QueryUnbiasedInterruptTime(ctypes.byref(ticks))
        return ticks.value / 10**7
    return time.monotonic()


class Installed(Struct, kw_only=True):
    """A job's unit, or the daemon."""

    scheduler: str
    since: Beat
    poll_minutes: float = POLL_MINUTES
    period: int = 0
    python: str = ""
    stub: str = ""
    files: dict[str, int] = {}  # the stub's and the units' paths, with their checksums
    folders: list[str] = []  # those that were made for them
    pid: int = 0  # the daemon's


def folder(home: Path) -> Path:
    return home / "schedule"


def log(home: Path, name: str) -> Path:
    return home / "logs" / f"{name}.log"


def installed(home: Path, name: str) -> Installed | None:
    """`name` is a job's, or DAEMON."""
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return json.decode((folder(home) / f"{name}.json").read_bytes(), type=Installed)
    return None


def record(home: Path, name: str, found: Installed | None) -> None:
    if found:
        files.write(folder(home) / f"{name}.json", json.encode(found))
    else:
        files.remove(folder(home) / f"{name}.json")


def period(home: Path, job: Job) -> int:
    return found.period if (found := installed(home, job.name)) else job.period


def last_poll(home: Path, job: Job) -> Beat | None:
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return json.decode((folder(home) / f"{job.name}.poll").read_bytes(), type=Beat)
    return None


@contextmanager
def polling(home: Path, job: Job) -> Iterator[bool]:
    """Note that the scheduler called. Yields whether this is the only poll of that job, and so may go on."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    beat = folder(home) / f"{job.name}.poll"
    files.write(beat, json.encode(Beat.now()))
    with files.lock(beat.with_suffix(".lock")) as alone:
        yield alone
        files.write(beat, json.encode(Beat.now()))


def is_polling(home: Path, job: Job) -> bool:
    return is_locked(home, job.name)


def daemon_runs(home: Path, found: Installed | None = None) -> bool:
    """A kill or a power cut leaves its record. Its lock is the proof, but slow to import, so a live pid will do."""
    found = found or installed(home, DAEMON)
    with suppress(OSError):
        if found and found.pid and not files.WINDOWS:
            os.kill(found.pid, 0)
            return True
    return bool(found) and is_locked(home, DAEMON)


def is_locked(home: Path, name: str) -> bool:
    with files.lock(folder(home) / f"{name}.lock", wait=0) as free:
        return not free
