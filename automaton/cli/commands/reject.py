import click

from automaton.cli.context import Shell, verb
from automaton.cli.id_arguments import proposal_named
from automaton.project import Project
from automaton.proposals import decisions
from automaton.storage.github import ForgeLog, Pull


@verb("reject")
@click.argument("name", metavar="ID")
@click.option("--why", metavar="TEXT", required=True, help="For that work's next maker and checker.")
def command(shell: Shell, name: str, why: str) -> None:
    """Turn a proposal down, and delete its branch."""
    work, expected = proposal_named(shell.project, name)
    done = reject(shell.project, work, why, expected)
    shell.emit(done, said(done))


def reject(project: Project, work: str, why: str, expected: str | None) -> decisions.Done:
    if not ForgeLog(project.journal).get(Pull, work):
        return decisions.reject(project, work, why, expected)
    from automaton.proposals import pull_requests

    return pull_requests.reject(project, work, why, expected)


def said(done: decisions.Done) -> str:
    again = f'To have it done differently: automaton revise {done.work} "how"'
    return " ".join([f"{done.work} is rejected.", *done.notes, again])
