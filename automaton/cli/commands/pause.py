from datetime import datetime

import click

from automaton.cli import time_arguments
from automaton.cli.context import Shell, verb
from automaton.cli.id_arguments import run_or_work
from automaton.project import Project
from automaton.state import suspension


@verb("pause")
@click.argument("name", metavar="[ID]", required=False)
@click.option("--until", metavar="WHEN", help="A date, whose night runs again; a date and time; or a span such as 3d.")
def command(shell: Shell, name: str | None, until: str | None) -> None:
    """Hold one piece of work, or the project.

    A live run stops before its next call, and keeps its edits.
    """
    project = shell.project
    work = run_or_work(project, name)[0] if name else None
    ends = None if until is None else time_arguments.until(until, project.control().charter.night_starts)
    shell.emit({"work": work, "until": ends}, paused(project, work, ends))


def paused(project: Project, work: str | None, ends: datetime | None = None) -> str:
    suspension.pause(project.journal, work, ends)
    lifted = f"until {ends:%Y-%m-%d %H:%M}, or " if ends else "until "
    return f"{work or 'The project'} is paused {lifted}`automaton resume{f' {work}' if work else ''}`."
