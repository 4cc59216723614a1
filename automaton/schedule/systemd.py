"""Linux with a user manager: a timer and a oneshot service."""

import getpass
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from automaton.errors import Refusal
from automaton.schedule import wsl
from automaton.schedule.base import DOCTOR, Unit, attempt, call, fill

STUB = "automaton.sh"


def runs() -> bool:
    with suppress(Refusal):
        return not attempt("systemctl", "--user", "show-environment").code
    return False


def files(unit: Unit) -> dict[Path, bytes]:
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd/user")
    stub = re.sub(r"([%$])", r"\1\1", re.sub(r'(["\\])', r"\\\1", str(unit.stub)))
    values = {"title": unit.job.title, "label": unit.job.label, "stub": stub}
    values["minutes"] = ",".join(f"{each:02}" for each in unit.minutes)
    return {
        folder / _name(unit, kind): os.fsencode(fill("schedules", f"systemd.{kind}", **values))
        for kind in ("service", "timer")
    }


def load(unit: Unit) -> None:
    call("systemctl", "--user", "daemon-reload")
    call("systemctl", "--user", "enable", _name(unit, "timer"))
    call("systemctl", "--user", "restart", _name(unit, "timer"))


def unload(unit: Unit) -> bool:
    """A night that is under way goes on to its end."""
    timer = _name(unit, "timer")
    attempt("systemctl", "--user", "stop", timer)
    attempt("systemctl", "--user", "reset-failed", _name(unit, "service"))  # a poll that failed would stay listed
    attempt("systemctl", "--user", "clean", "--what=state", timer)  # the stamp of Persistent=
    if attempt("systemctl", "--user", "disable", timer).code:  # no manager answers, as over SSH
        for path in files(unit):
            (path.parent / "timers.target.wants" / path.name).unlink(missing_ok=True)
    return any(map(Path.exists, files(unit)))


def is_loaded(unit: Unit) -> bool:
    return not any(
        attempt("systemctl", "--user", ask, _name(unit, "timer")).code for ask in ("is-enabled", "is-active")
    )


def obstacle() -> tuple[str, str] | None:
    return None if runs() else ("no systemd user manager answers", "automaton install --scheduler cron")


def caveat() -> str:
    if wsl.is_wsl():
        return wsl.LINUX_SCHEDULER_CAVEAT
    with suppress(Refusal):
        if attempt("loginctl", "show-user", getpass.getuser(), "--property=Linger").out.strip() == b"Linger=yes":
            return ""
    return "It polls while you are logged in. To go on after you log out, run: loginctl enable-linger"


@contextmanager
def doctor(unit: Unit) -> Iterator[bool]:
    name = f"automaton-{DOCTOR}.service"
    # The manager expands $ in a transient unit's arguments, but not %.
    options = ["--user", "--quiet", "--collect", "--property=OOMPolicy=continue", f"--unit={name}"]
    argv = [*options, "/bin/sh", str(unit.stub).replace("$", "$$"), DOCTOR]
    try:
        started = not attempt("systemd-run", *argv).code
    except Refusal:
        started = False
    try:
        yield started
    finally:
        attempt("systemctl", "--user", "stop", name)


def _name(unit: Unit, kind: str) -> str:
    return f"automaton-{unit.job.name}.{kind}"
