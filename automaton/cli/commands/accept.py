import click

from automaton import process
from automaton.cli.commands.revise import why_not
from automaton.cli.context import Shell, verb
from automaton.cli.id_arguments import proposal_named
from automaton.cli.terminal.progress import Progress
from automaton.project import Project
from automaton.proposals import decisions


@verb("accept")
@click.argument("name", metavar="ID")
@click.option("--squash", is_flag=True, help="As one commit.")
@click.option("--commit", "expected", metavar="SHA", help="Only if the proposal is still at this commit.")
@click.option("--no-check", is_flag=True, help="Do not check the merged result.")
@click.option("--pr", "as_pull", is_flag=True, help="Open a pull request for it, and merge nothing.")
def command(shell: Shell, name: str, squash: bool, expected: str | None, no_check: bool, as_pull: bool) -> None:
    """Merge a proposal into its base.

    If the base has moved, the merged result is checked first. With a run's ID, it is merged only if the branch is still
    at that run's commit.
    """
    work, of_run = proposal_named(shell.project, name)
    if as_pull:
        from automaton.proposals import pull_requests

        done = pull_requests.send(shell.project, work, expected or of_run)
        shell.emit(done, f"{work} waits for review in {done.pull_request}")
        return
    done = accept(shell.project, work, squash, not no_check, expected or of_run)
    shell.emit(done, said(done))


def accept(project: Project, work: str, squash: bool, check: bool, expected: str | None) -> decisions.Done:
    try:
        with Progress(money=False) as progress, process.catching_signals():
            if (proposal := project.journal.state(work).proposal) and proposal.url:
                from automaton.proposals import pull_requests

                return pull_requests.accept(project, work, squash, check, expected, progress)
            return decisions.accept(project, work, squash, check, expected, progress)
    except decisions.Stale as stale:
        when = f"It will be refreshed tonight; to do that now: automaton run {work}"
        if held := why_not(project, work):
            when = f"A refresh is queued, but cannot run yet ({held.reason}): {held.detail}"
        raise decisions.Stale(f"{stale} {when}\n{stale.output}".strip(), "") from None


def said(done: decisions.Done) -> str:
    checked = f" `{done.check.command}` was run on the merged result." if done.check else ""
    merged = f"{done.work} is merged: {done.base} is at {(done.commit or '')[:12]}."
    if done.pull_request:
        return " ".join([f"{done.pull_request} is merged.{checked}", *done.notes, "Pull to get it."])
    return " ".join([f"{merged}{checked}", *done.notes, f"To revert it: automaton undo {done.work}"])
