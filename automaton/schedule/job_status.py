"""Whether each job is being polled."""

from datetime import datetime
from pathlib import Path
from zlib import crc32

from msgspec import Struct

from automaton import clock
from automaton.schedule import jobs
from automaton.schedule.jobs import DAEMON, JOBS, Installed, Job

ENABLED, DISABLED, MISCONFIGURED = "Enabled", "Disabled", "Misconfigured"
OVERDUE_POLLS = 4


class JobStatus(Struct, kw_only=True):
    kind: str
    label: str
    unit: str
    status: str
    scheduler: str | None = None
    problem: str = ""
    fix: str = ""
    interval_seconds: int
    last_poll: datetime | None = None
    last_run: datetime | None = None  # this and the rest are a project's
    last_result: str = ""
    last_failed: bool = False
    next_run: datetime | None = None


def of_home(home: Path, thorough: bool = False) -> list[JobStatus]:
    """A `thorough` look also asks the scheduler whether it still has each unit."""
    return [of_job(home, job, thorough) for job in JOBS.values()]


def of_job(home: Path, job: Job, thorough: bool = False) -> JobStatus:
    beat = jobs.last_poll(home, job)
    found = JobStatus(
        kind=job.name,
        label=job.title,
        unit=job.label,
        status=DISABLED,
        fix=f"automaton install {job.name}",
        interval_seconds=jobs.period(home, job),
        last_poll=clock.at(beat.at) if beat else None,
    )
    if pollers := [each for name in (job.name, DAEMON) if (each := jobs.installed(home, name))]:
        problems = [_problem(home, job, each, thorough) for each in pollers]
        # A broken unit is said even beside a daemon that works, which will not be there after a restart.
        found.scheduler, (found.problem, found.fix) = pollers[0].scheduler, problems[0]
        found.status = MISCONFIGURED if found.problem else ENABLED
    return found


def _problem(home: Path, job: Job, poller: Installed, thorough: bool) -> tuple[str, str]:
    again = "automaton daemon" if poller.scheduler == DAEMON else f"automaton install {job.name}"
    if poller.scheduler == DAEMON and not jobs.daemon_runs(home, poller):
        return "the daemon is no longer running", f"{again}, or to do without it: automaton uninstall"
    for name, checksum in poller.files.items():
        what = "stub" if name == poller.stub else "unit"
        if not Path(name).is_file():
            return f"its {what} {name} is missing", again
        if crc32(Path(name).read_bytes()) != checksum:
            return f"its {what} {name} has been changed", again
    if poller.python and not Path(poller.python).exists():
        return f"its interpreter {poller.python} has moved", again
    beats = filter(None, [jobs.last_poll(home, job), poller.since])
    last = max(beats, key=lambda beat: (beat.at <= clock.now().timestamp(), beat.at))  # a clock may have been wrong
    overdue = last.awake_since() > OVERDUE_POLLS * max(poller.poll_minutes, 1) * 60 and not jobs.is_polling(home, job)
    if (thorough or overdue) and poller.scheduler != DAEMON:
        from automaton.schedule import backends

        if trouble := backends.trouble(home, job, poller):
            return trouble
    if overdue:
        look = "" if poller.scheduler == DAEMON else f"read {jobs.log(home, job.name)}, then run: "
        return f"nothing has polled since {clock.at(last.at):%Y-%m-%d %H:%M}", f"{look}{again}"
    return "", ""
