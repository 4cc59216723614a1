"""One tagged line in the user's crontab."""

import os
import shlex
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from automaton.errors import Refusal
from automaton.schedule import jobs, wsl
from automaton.schedule.base import Unit, attempt, call, failure, fill

STUB = "automaton.sh"
_DAEMONS = ("cron", "crond", "cronie", "fcron", "dcron", "busybox")


def files(unit: Unit) -> dict[Path, bytes]:
    return {jobs.folder(unit.home) / f"{unit.job.name}.crontab": _line(unit)}


def load(unit: Unit) -> None:
    """First in the table, where none of the user's SHELL, HOME or CRON_TZ settings applies to it."""
    _write(_line(unit) + _without(_read(), unit))


def unload(unit: Unit) -> bool:
    table = _read()
    if (rest := _without(table, unit)) != table:
        _write(rest)
    return rest != table


def is_loaded(unit: Unit) -> bool:
    return _line(unit) in _read().splitlines(keepends=True)


def obstacle() -> tuple[str, str] | None:
    import psutil

    names = {each.pid: each.info["name"] for each in psutil.process_iter(["name"])}
    if 1 not in names or any(name in _DAEMONS for name in names.values()):  # others' processes may be hidden
        return None
    return "no cron daemon is running", "start it (sudo service cron start), or keep `automaton daemon` running"


def caveat() -> str:
    return wsl.LINUX_SCHEDULER_CAVEAT if wsl.is_wsl() else ""


def doctor(unit: Unit) -> AbstractContextManager[bool]:
    return nullcontext(False)


def _line(unit: Unit) -> bytes:
    # Crons differ on what a backslash means before another one or before %, so it is followed by neither.
    stub = shlex.quote(str(unit.stub)).replace("\\", "\\''").replace("%", "\\%")
    minutes = f"{unit.minutes.start}-59/{unit.poll_minutes}"
    return os.fsencode(fill("schedules", "crontab", minutes=minutes, stub=stub, label=unit.job.label))


def _without(table: bytes, unit: Unit) -> bytes:
    tag = f" # {unit.job.label}".encode()
    lines = table.splitlines(keepends=True)
    return b"".join(line for line in lines if not line.rstrip().endswith(tag) or line.lstrip().startswith(b"#"))


def _read() -> bytes:
    done = attempt("crontab", "-l")
    # It fails alike where there is no table and where it cannot read one. The second wording is BusyBox's.
    is_empty = b"no crontab for" in done.err or (b"can't open" in done.err and b"No such file" in done.err)
    if done.code and not is_empty:
        raise Refusal(f"{failure(['crontab', '-l'], done)}. The crontab was left as it is.")
    return done.out


def _write(table: bytes) -> None:
    call("crontab", "-" if table else "-r", stdin=table)
