from functools import partial

import click

from automaton import process
from automaton.cli import job_options
from automaton.cli.context import Shell, audited, verb
from automaton.cli.job_options import Said
from automaton.cli.terminal.progress import Progress
from automaton.domain.run import Outcome
from automaton.errors import BadControl
from automaton.planning.input_loader import tonight
from automaton.project import Project
from automaton.reports import night as night_report
from automaton.schedule.jobs import NIGHT
from automaton.serialization import get_encoded_fields
from automaton.supervisor import alerts
from automaton.supervisor.night import Night, Result
from automaton.supervisor.poll import by_hand, poll


@verb("run-night")
@job_options.options
@click.option("--dry-run", is_flag=True, help="Show the plan, with a reason for everything left out.")
def command(shell: Shell, if_due: bool, everywhere: bool, dry_run: bool) -> None:
    """Run tonight's work, and write the morning report.

    A dry run asks the detectors, and runs nothing else. Outside the night's hours it shows the coming night's plan too.
    """
    step: job_options.Step = partial(_night, if_due)
    if dry_run:
        from automaton.cli.dry_run import rehearsal

        step = partial(rehearsal, if_due)
    if everywhere:
        job_options.sweep(shell, NIGHT, if_due and not dry_run, step)
        return
    if not if_due and not dry_run:  # nobody reads what a poll prints
        shell.advise()
    job_options.finish(shell, step(shell.project))


def _night(if_due: bool, project: Project) -> Said:
    try:
        today = tonight(project.control())
    except BadControl as error:  # a file cannot even be read, so there is no night to tell of it
        if if_due:
            alerts.unreachable(project.home, project.root, str(error))
        raise
    reason = None
    with Progress() as progress:
        night = Night(project, today, progress, audited)
        if if_due:
            reason = poll(night)
        else:
            by_hand(night)
    result = night.result
    if not result.runs:  # a fault in the charter has stopped all work, and is in the night's report by now
        project.control().sound()
    if reason:
        return job_options.idle(reason, night=today, runs=[], skipped=result.skipped)
    found = night_report.build(project, today, night.gatherer.facts(), result.runs, result.skipped, result.missed)
    data = get_encoded_fields(found) | {"due": True, "faults": project.control().faults}
    return Said(data, night_report.render(found), exit_code(result))


def exit_code(result: Result) -> int:
    return int(process.interrupted.is_set() or any(run.outcome == Outcome.ERROR for run in result.runs))
