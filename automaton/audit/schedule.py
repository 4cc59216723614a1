"""Jobs that nothing polls, and nights that were missed."""

from collections.abc import Iterator
from pathlib import Path

from automaton.audit.finding import MISSED, SCHEDULE, Finding
from automaton.project import Project
from automaton.schedule import job_status
from automaton.supervisor import schedule_status


def jobs(home: Path) -> Iterator[Finding]:
    for job in job_status.of_home(home, thorough=True):
        if job.status == job_status.MISCONFIGURED:
            yield Finding(SCHEDULE, job.kind, job.problem, job.fix)


def nights(project: Project) -> Iterator[Finding]:
    if missed := schedule_status.missed(project):
        fix = "leave the machine open, awake and logged in; `automaton doctor` checks the schedule"
        yield Finding(MISSED, missed[-1], f"nothing polled in the hours of {', '.join(missed[-7:])}", fix)
