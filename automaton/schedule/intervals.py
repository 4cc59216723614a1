"""Once in a period, for each job but the night, whose hours are the charter's."""

from collections.abc import Iterator
from contextlib import contextmanager

from automaton import clock
from automaton.domain.run import Outcome
from automaton.domain.work_state import JobRun
from automaton.errors import Refusal
from automaton.project import Busy, Project
from automaton.schedule import jobs, power
from automaton.schedule.jobs import Job
from automaton.storage.rules import WORK
from automaton.text import one_line

RETRY_SECONDS = 3600
MOST_CALLS = 50  # a turn makes one for each model at most


class NotDue(Exception):
    pass


def next_run(last: JobRun | None, period: int, now: float) -> float:
    """A time that is over a period ahead was a rehearsal, or a wrong clock."""
    if not last or last.at > now + period:
        return now
    return max(now, last.retry_at or last.at + period)


@contextmanager
def turn(project: Project, job: Job, if_due: bool) -> Iterator[JobRun]:
    """The turn is booked first, so a crash is not paid for again. One that got no go at its work is tried again."""
    journal, now, period = project.journal, clock.now().timestamp(), jobs.period(project.home, job)
    this, work = JobRun(now, "it was cut short"), WORK.get(job.name, "")
    newest = max((run.id for run in journal.latest_runs(1, work)), default=0)
    if if_due:
        _refuse_early(journal.settings().jobs.get(job.name), period, now)
        if low := power.low_battery(project.control().charter.battery_floor_percent):
            raise NotDue(low)
    with journal.changing_own() as own:
        before = own.jobs.get(job.name)
        if if_due:
            _refuse_early(before, period, now)
        own.jobs[job.name] = this
    ended: JobRun | None = this
    try:
        yield this
    except Busy:
        ended = before
        if if_due:
            raise NotDue("a run is under way") from None
        raise
    except Refusal as error:
        this.result, this.failed = str(error), True
        raise
    finally:
        made = [run for run in journal.latest_runs(MOST_CALLS, work) if run.id > newest] if this.failed else []
        wasted = any(run.worked and run.outcome != Outcome.REPORTED for run in made)  # and would be again
        if this.failed and not wasted and not (made and made[0].worked):
            this.retry_at = now + min(RETRY_SECONDS, period)
        this.result = one_line(this.result)
        with journal.changing_own() as own:
            own.jobs = {name: run for name, run in (own.jobs | {job.name: ended}).items() if run}


def _refuse_early(last: JobRun | None, period: int, now: float) -> None:
    if (due := next_run(last, period, now)) > now:
        raise NotDue(f"it is next due at {clock.at(due):%Y-%m-%d %H:%M}")
