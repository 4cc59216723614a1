from functools import partial

import click

from automaton import clock
from automaton.cleanup import runner as cleanup
from automaton.cleanup.runner import Cleaned
from automaton.cli import job_options
from automaton.cli.context import Shell, verb
from automaton.cli.job_options import Said
from automaton.config import home_directory
from automaton.project import Project
from automaton.schedule import jobs
from automaton.serialization import get_encoded_fields
from automaton.storage.database import Database
from automaton.storage.project_store import Journal
from automaton.text import counted, some

JOB = jobs.JOBS["cleanup"]


@verb("cleanup")
@job_options.options
@click.option("--dry-run", is_flag=True, help="Say what would be archived and pruned, and change nothing.")
def command(shell: Shell, if_due: bool, everywhere: bool, dry_run: bool) -> None:
    """Archive completed tasks, and prune old files.

    What has been of no use for 30 days is pruned.
    """

    def clean(project: Project) -> Said:
        return _said(cleanup.of_project(project, dry_run))

    if_due &= not dry_run
    step, of_home = clean if dry_run else job_options.periodic(JOB, if_due, clean), partial(_of_home, if_due, dry_run)
    if everywhere:
        job_options.sweep(shell, JOB, if_due, step, of_home)
    else:
        job_options.finish(shell, step(project) if (project := shell.current()) else of_home())


def _of_home(if_due: bool, dry_run: bool) -> Said:
    place = home_directory.locate()
    turn = f"cleanup {clock.now().timestamp() // jobs.period(place, JOB):.0f}"
    if if_due and not Journal(Database(place), "").mark_sent(turn):
        return job_options.idle("it has run in this period")
    return _said(cleanup.of_home(place, dry_run))


def _said(cleaned: Cleaned) -> Said:
    return Said(get_encoded_fields(cleaned), render(cleaned), int(bool(cleaned.errors)))


def render(cleaned: Cleaned) -> str:
    def did(past: str, present: str) -> str:
        return f"Would {present}" if cleaned.dry_run else past

    kinds = (
        (did("Archived", "archive"), "completed task", cleaned.archived),
        (f"{did('Pruned', 'prune')} the transcripts and diffs of", "run", cleaned.pruned),
        (did("Closed", "close"), "target", cleaned.closed),
        (did("Removed", "remove"), "unused checkout", cleaned.checkouts),
        (did("Removed", "remove"), "leftover", cleaned.leftovers),
    )
    lines = [f"{act} {counted(len(names), noun)}: {some(names)}." for act, noun, names in kinds if names]
    if cleaned.freed_bytes:
        kib = -(-cleaned.freed_bytes // 1024)
        lines.append(f"{did('Freed', 'free at least')} {f'{kib} KiB' if kib < 1024 else f'{kib / 1024:,.1f} MiB'}.")
    return "\n".join([*lines, *cleaned.errors]) or f"There is nothing to clean up in {cleaned.place}."
