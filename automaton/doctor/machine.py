"""What all projects share: git, the sandbox, the `env` file, the schedule and the disk."""

import re
import shlex
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from automaton import files
from automaton.config import home_directory
from automaton.doctor.errors import told
from automaton.doctor.result import Check, Status
from automaton.git.command import Git, users_environment
from automaton.sandbox import backends
from automaton.schedule import job_status
from automaton.schedule.jobs import NIGHT
from automaton.text import counted

OLDEST_GIT = (2, 31)  # GIT_CONFIG_COUNT, by which a fetch gets the repository's settings
FULL, LOW = 256 << 20, 2 << 30  # free bytes


def git() -> Iterator[Check]:
    said = Git(Path("/"), users_environment()).line("version")
    if tuple(map(int, re.findall(r"\d+", said)[:2])) >= OLDEST_GIT:
        yield Check("git", "git", "ok", said.removeprefix("git "))
    else:
        fix = f"install git {OLDEST_GIT[0]}.{OLDEST_GIT[1]} or later, and put it first on PATH"
        yield Check("git", "git", "failed", f"{said} is too old", fix)


def sandbox(home: Path) -> Iterator[Check]:
    result = backends.self_test(True, home)
    subject, fix = result.back_end or "this system", "reinstall the sandbox, or see docs/sandbox.md"
    if result.status == "sound":
        yield Check("sandbox", subject, "ok", result.message.removesuffix("."))
    elif result.status == "leaks":
        yield Check("sandbox", subject, "failed", result.message.removesuffix("."), fix)
    else:
        yield told("sandbox", subject, result.message, otherwise=fix)


def keys(home: Path) -> Iterator[Check]:
    if not (path := home / home_directory.KEYS).exists():
        return
    names, mode = home_directory.saved_keys(home), path.stat().st_mode & 0o777
    if mode & 0o077 and not files.WINDOWS:
        fix = f"chmod 600 {shlex.quote(str(path))}"
        yield Check("keys", str(path), "failed", f"its mode is {mode:o}, which lets other users at it", fix)
    else:
        yield Check("keys", str(path), "ok", f"it sets {counted(len(names), 'variable')}")


def schedule(jobs: Iterable[job_status.JobStatus]) -> Iterator[Check]:
    for job in jobs:
        if job.status == job_status.MISCONFIGURED:
            yield Check("schedule", job.kind, "failed", f"{job.status}: {job.problem}", job.fix)
        elif job.status == job_status.ENABLED:
            last = f"last at {job.last_poll:%Y-%m-%d %H:%M}" if job.last_poll else "not yet"
            yield Check("schedule", job.kind, "ok", f"{job.status}: {job.scheduler} polls it, {last}")
        elif job.kind == NIGHT.name:
            yield Check("schedule", job.kind, "warning", f"{job.status}: no night starts by itself", job.fix)


def disk(places: Sequence[Path]) -> Iterator[Check]:
    """Each file system once, by the first of these places that is on it."""
    devices: dict[int, Path] = {}
    for place in places:
        devices.setdefault(place.stat().st_dev, place)
    for place in devices.values():
        free = shutil.disk_usage(place).free
        status: Status = "failed" if free < FULL else "warning" if free < LOW else "ok"
        size = f"{free / (1 << 30):.1f} GiB" if free >= 1 << 30 else f"{free >> 20} MiB"
        fix = "free space there; `automaton cleanup` removes old transcripts and checkouts"
        yield Check("disk", str(place), status, f"{size} free", "" if status == "ok" else fix)
