import sys

import click

from automaton.cli.commands.run_night import exit_code
from automaton.cli.context import Shell, verb
from automaton.reports import night as night_report
from automaton.serialization import get_encoded_fields
from automaton.supervisor.demo import trial


@verb("try")
@click.argument("repo", required=False)
def command(shell: Shell, repo: str | None) -> None:
    """Try a night on a throw-away clone: no account, cost or trace.

    It runs the recipes that need no model, and prints the report and the diff. REPO is a folder or a URL. The default
    is this project or, outside one, a small made-up repository. It runs no tests, so it needs no sandbox.
    """
    source = repo or (str(shell.folder) if shell.folder else None)
    result, found, patch = trial(source)
    nothing = "" if result.runs else "The last ten commits hold no unreleased `feat:` or `fix:`."
    proposed = f"## What it proposed\n\n{patch}" if patch else nothing
    closing = (
        "That ran on a clone, which is gone, and without your tests. To start for real, in your project: automaton init"
    )
    shell.emit(get_encoded_fields(found) | {"diff": patch}, "\n".join([night_report.render(found), proposed, closing]))
    sys.exit(exit_code(result))
