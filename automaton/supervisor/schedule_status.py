"""A project's scheduled jobs: when each last ran and next will, and which nights were missed."""

from datetime import datetime

from automaton import clock
from automaton.planning import night_window
from automaton.planning.input_loader import tonight
from automaton.project import Project
from automaton.reports.action_items import Need
from automaton.schedule import intervals, job_status
from automaton.schedule.job_status import DISABLED, ENABLED, MISCONFIGURED, JobStatus
from automaton.schedule.jobs import NIGHT
from automaton.storage.rules import WORK
from automaton.supervisor import poll


def of(project: Project, has_work: bool = False) -> list[JobStatus]:
    """`has_work` is whether anything is still planned for this night."""
    found, now, runs = job_status.of_home(project.home), clock.now(), project.journal.settings().jobs
    unlisted = any(job.status != DISABLED for job in found) and not project.is_registered()
    for job in found:
        if unlisted and job.status == ENABLED:
            job.status, job.problem, job.fix = DISABLED, "this project is not registered", "automaton install"
        if job.kind == NIGHT.name:
            job.last_run, job.last_result = _last_night(project)
            coming = _next_night(project, has_work)
        else:
            last = runs.get(job.kind)
            job.last_run, job.last_result = (clock.at(last.at), last.result) if last else (None, "")
            job.last_failed = bool(last and last.failed)
            coming = clock.at(intervals.next_run(last, job.interval_seconds, now.timestamp()))
        job.next_run = coming if job.status == ENABLED else None
    return found


def missed(project: Project) -> list[str]:
    """The owed nights on which nothing polled. They are said until a night has run with none missed before it."""
    journal, control = project.journal, project.control()
    if not journal.settings().first_poll or not control.entries:
        return []
    night = tonight(control)
    latest = journal.night(journal.latest_planned_night(until=str(night)) or "")
    before = night + night_window.DAY if poll.moment(project, night).closed else night
    return [*(latest.missed if latest else ()), *poll.missed(project, before)]


def needs(found: list[JobStatus]) -> list[Need]:
    """Jobs that have one fault share a line."""
    broken = [job for job in found if job.status == MISCONFIGURED]
    if len({job.problem for job in broken}) == 1 and len(broken) > 1:
        first, kinds = broken[0], ", ".join(job.kind for job in broken)
        said = "no job is polled" if broken == found else f"{kinds} are not polled"
        return [Need("schedule", "", f"{said}: {first.problem}", first.fix.removesuffix(f" {first.kind}"))]
    return [Need("schedule", "", f"the {job.kind} job is misconfigured: {job.problem}", job.fix) for job in broken]


def _last_night(project: Project) -> tuple[datetime | None, str]:
    current_night = str(tonight(project.control()))
    runs = [run for run in project.journal.latest_runs(20) if run.night <= current_night]
    run = next((run for run in runs if not run.manual and run.work not in WORK.values()), None)
    return (datetime.fromisoformat(run.started), f"the night of {run.night}") if run else (None, "")


def _next_night(project: Project, has_work: bool) -> datetime:
    control = project.control()
    night = tonight(control)
    if not poll.moment(project, night).closed and (has_work or not project.journal.night(str(night))):
        return clock.now().replace(microsecond=0)
    return datetime.combine(night + night_window.DAY, control.charter.night_starts).astimezone()
