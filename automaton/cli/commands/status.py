import sys

from automaton.cli.context import Shell, verb
from automaton.reports import night as night_report
from automaton.schedule.job_status import DISABLED, JobStatus
from automaton.status import Status, overview
from automaton.text import usd
from automaton.work.spec_builder import TICKED


@verb("status")
def command(shell: Shell) -> None:
    """Show what needs you, what is running, and what is planned."""
    found = overview(shell.project)
    shell.emit(found, lambda: _render(found))
    if shell.project.control().fatal:
        sys.exit(2)


def _render(status: Status) -> str:
    named = {need.work for need in status.needs_you}
    waiting = [skip for skip in status.skipped if skip.work not in named and skip.detail != TICKED]
    sections = {
        "Needs you": night_report.render_needs(status.needs_you),
        "Running": "\n".join(f"- {run.work}: {run.phase}, {usd(run.cost_usd)} booked" for run in status.running),
        f"Planned for the night of {status.planned_for}": "\n".join(f"- {work}" for work in status.planned),
        "Left out": night_report.render_skips(waiting),
    }
    head = [f"{status.project}, night of {status.night}", night_report.render_spend(status.spend_usd, status.caps_usd)]
    body = [f"{title}\n{text}" for title, text in sections.items() if text]
    head += [f"Missed, because nothing polled: {', '.join(status.missed[-7:])}."] if status.missed else []
    body = body or ['Nothing to do. Add work with: automaton order "your goal"']
    return "\n\n".join(["\n".join(head), *body, "\n".join(["Schedule", *map(_job, status.jobs)])])


def _job(job: JobStatus) -> str:
    parts = [f"{job.status} ({job.scheduler})" if job.scheduler and job.status != DISABLED else job.status]
    parts += [f"last run {job.last_run:%Y-%m-%d %H:%M}"] if job.last_run else []
    parts += [job.last_result.rstrip(".")] if job.last_failed else []
    parts += [f"next {job.next_run:%Y-%m-%d %H:%M}"] if job.next_run else []
    parts += [job.problem] if job.problem else []
    hint = " Nothing runs by itself until: automaton install" if job.kind == "night" and job.status == DISABLED else ""
    return f"- {job.kind}: {'; '.join(parts)}.{hint}"
