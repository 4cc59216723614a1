import sys

import click

from automaton import model_assignment
from automaton.audit import model_conflicts
from automaton.cli.context import Shell, verb
from automaton.tasks.store import Shelf


@verb("check-gate")
@click.option("--task", metavar="NAME", help="Only this task.")
def command(shell: Shell, task: str | None) -> None:
    """Exit 1 if any model would review its own work."""
    project, control = shell.current(), shell.control()
    found, mode = model_conflicts.gate(control, Shelf(shell.place()), task), model_assignment.mode(control.roster)
    clear = "No model reviews its own work." if mode == "multi" else "Single mode: the matrix does not apply."
    shell.emit({"mode": mode, "ok": not found, "findings": found}, "\n".join(map(str, found)) or clear)
    if project:
        shell.advise()
    sys.exit(1 if found else 0)
