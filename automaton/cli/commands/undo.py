import click

from automaton import process
from automaton.cli.context import Shell, verb
from automaton.cli.id_arguments import run_or_work
from automaton.proposals import decisions


@verb("undo")
@click.argument("name", metavar="ID")
@click.option("--why", metavar="TEXT", default="", help="For that work's next maker and checker.")
@click.option("--together", is_flag=True, help="With the runs that were accepted with this one.")
def command(shell: Shell, name: str, why: str, together: bool) -> None:
    """Revert an accepted or landed change with a new commit.

    ID is a run's, or a work's for its latest change.
    """
    work, run = run_or_work(shell.project, name)
    with process.catching_signals():
        done = decisions.undo(shell.project, work, run.id if run else None, together, why)
    reverted = f"{done.work} is undone" + (f": {done.base} is at {done.commit[:12]}." if done.commit else ".")
    shell.emit(done, " ".join([reverted, *done.notes]))
