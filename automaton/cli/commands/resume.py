import click

from automaton.cli.context import Shell, verb
from automaton.cli.id_arguments import run_or_work
from automaton.errors import Refusal
from automaton.project import Project
from automaton.proposals.reconcile import notice
from automaton.state import resume


@verb("resume")
@click.argument("name", metavar="[ID]", required=False)
def command(shell: Shell, name: str | None) -> None:
    """Let held work, or the project, go on.

    It lifts a pause or a kill. Where there is none, with an ID it clears a breaker, parking, question or deferral, or
    reopens a retired order; and with no ID it forgets models' limits and outages.
    """
    work = run_or_work(shell.project, name)[0] if name else None
    cleared, text = resumed(shell.project, work)
    shell.emit({"work": work, "cleared": cleared}, text)


def resumed(project: Project, work: str | None) -> tuple[list[str], str]:
    notice(project, project.repo.branches())
    cleared = resume.work(project.journal, work) if work else resume.project(project.journal)
    if not work and project.control().sound().charter.paused:
        raise Refusal("CHARTER.md says paused: yes. Change that line to resume.")
    return (
        cleared,
        f"{work or 'The project'}: cleared {', '.join(cleared) or 'nothing'}. `automaton status` shows what will run.",
    )
