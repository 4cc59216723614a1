"""The schedulers, and which of them this machine uses."""

import sys
from pathlib import Path

from automaton.errors import Refusal
from automaton.schedule import cron, launchd, schtasks, systemd, wsl
from automaton.schedule.base import Scheduler, Unit
from automaton.schedule.jobs import Installed, Job

PLATFORM = sys.platform
SCHEDULERS: dict[str, Scheduler] = {
    "launchd": launchd,
    "systemd": systemd,
    "cron": cron,
    "schtasks": schtasks,
    "wsl": wsl,
}


def usual() -> str:
    if PLATFORM == "darwin":
        return "launchd"
    if PLATFORM == "win32":
        return "schtasks"
    if wsl.is_wsl():
        return "wsl"
    return "systemd" if systemd.runs() else "cron"


def unit_of(home: Path, job: Job, found: Installed) -> Unit:
    return Unit(job, home, Path(found.stub), Path(found.python), int(found.poll_minutes))


def trouble(home: Path, job: Job, found: Installed) -> tuple[str, str] | None:
    """What the scheduler itself has against a job, and the fix."""
    scheduler, again = SCHEDULERS[found.scheduler], f"automaton install {job.name}"
    try:
        if obstacle := scheduler.obstacle():
            return obstacle
        return None if scheduler.is_loaded(unit_of(home, job, found)) else (f"{found.scheduler} has dropped it", again)
    except Refusal as error:
        return str(error).rstrip("."), again
