"""macOS: a launch agent in the operator's GUI session, where the login keychain is."""

import os
import plistlib
import time
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path

from automaton import files as filing
from automaton.errors import Refusal
from automaton.schedule import jobs
from automaton.schedule.base import DOCTOR, Unit, attempt, call, fill

STUB = "automaton.sh"
_BOOTOUT_SECONDS = 70  # just over the template's ExitTimeOut


def files(unit: Unit) -> dict[Path, bytes]:
    minutes = "\n".join(f"    <dict><key>Minute</key><integer>{each}</integer></dict>" for each in unit.minutes)
    text = fill("schedules", "launchd.plist", label=unit.job.label, stub=escape(str(unit.stub)), minutes=minutes)
    return {_plist(unit): os.fsencode(text)}


def load(unit: Unit) -> None:
    unload(unit)
    attempt("launchctl", "enable", _target(unit.job.label))  # it may have been switched off by hand
    try:
        call("launchctl", "bootstrap", _domain(), str(_plist(unit)))
    except Refusal as error:
        raise Refusal(f"{error}. Run this in the Mac's own desktop session, not over SSH.") from None


def unload(unit: Unit) -> bool:
    return _boot_out(unit.job.label)


def is_loaded(unit: Unit) -> bool:
    return _has(unit.job.label)


def obstacle() -> None:
    return None


def caveat() -> str:
    return "It polls while you are logged in; the screen may be locked."


@contextmanager
def doctor(unit: Unit) -> Iterator[bool]:
    label, path = f"com.automaton.{DOCTOR}", jobs.folder(unit.home) / f"{DOCTOR}.plist"
    once = {"Label": label, "ProgramArguments": ["/bin/sh", str(unit.stub), DOCTOR], "RunAtLoad": True}
    _boot_out(label)
    filing.write(path, plistlib.dumps(once))
    try:
        yield not attempt("launchctl", "bootstrap", _domain(), str(path)).code
    finally:
        _boot_out(label)
        filing.remove(path)


def _boot_out(label: str) -> bool:
    if had := _has(label):
        attempt("launchctl", "bootout", _target(label))  # which returns before the job has gone
        deadline = time.monotonic() + _BOOTOUT_SECONDS
        while (is_there := _has(label)) and time.monotonic() < deadline:
            time.sleep(0.2)
        if is_there:
            raise Refusal(f"launchd still has {label}. Run `launchctl bootout {_target(label)}`, then try again.")
    return had


def _has(label: str) -> bool:
    return not attempt("launchctl", "print", _target(label)).code


def _plist(unit: Unit) -> Path:
    return Path.home() / "Library/LaunchAgents" / f"{unit.job.label}.plist"


def _domain() -> str:
    return f"gui/{getattr(os, 'getuid', int)()}"


def _target(label: str) -> str:
    return f"{_domain()}/{label}"
