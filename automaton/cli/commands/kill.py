import time

import click

from automaton.cli.context import Shell, verb
from automaton.cli.id_arguments import run_or_work
from automaton.project import Project
from automaton.state import suspension

WAIT_SECONDS = 10


@verb("kill")
@click.argument("name", metavar="[ID]", required=False)
def command(shell: Shell, name: str | None) -> None:
    """End a live run at once, and disable that work.

    With no ID it disables all work. `resume` lifts it.
    """
    project = shell.project
    work = run_or_work(project, name)[0] if name else None
    names, text = killed(project, work)
    shell.emit({"work": work, "ended": names}, text)


def killed(project: Project, work: str | None) -> tuple[list[str], str]:
    ending, deadline = suspension.kill(project.journal, work), time.monotonic() + WAIT_SECONDS
    while ending and time.monotonic() < deadline and project.is_locked():
        if not any(run.id in ending for run in project.journal.open_runs()):
            break
        time.sleep(0.05)
    names = [f"run-{number}" for number in ending]
    ended = f"{', '.join(names)} is stopped, and its edits are kept. " if names else ""
    return names, f"{ended}{work or 'The project'} is disabled until `automaton resume{f' {work}' if work else ''}`."
