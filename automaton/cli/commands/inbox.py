import sys
from contextlib import suppress
from pathlib import Path

import click

from automaton import inbox
from automaton.cli.context import Shell, verb
from automaton.errors import Refusal
from automaton.storage.github import ForgeLog, Pull
from automaton.text import one_line, usd

EMPTY = "Nothing waits for you."


@verb("inbox")
@click.option("--list", "as_list", is_flag=True, help="Print a list, even on a terminal.")
@click.option("--all", "every", is_flag=True, help="Every registered project, even with --project.")
def command(shell: Shell, as_list: bool, every: bool) -> None:
    """Go through all that waits for you, most urgent first.

    It covers every project, or the one that --project names. On a terminal it takes one key for each decision.
    """
    projects, broken = shell.every_project() if every or not shell.folder else ([shell.project], [])
    for project in (each for each in projects if ForgeLog(each.journal).all(Pull)):
        from automaton.proposals import pull_requests

        with suppress(Refusal):
            pull_requests.refresh(project)
    found = inbox.by_urgency([*broken, *inbox.items(projects, shell.current() if not shell.folder else None)])
    if found and sys.stdin.isatty() and sys.stdout.isatty() and not (as_list or shell.as_json):
        from automaton.cli.terminal.inbox_prompt import step_through

        step_through(found, {str(project.root): project for project in projects})
    else:
        shell.emit({"items": found}, lambda: "\n".join(_line(item) for item in found) or EMPTY)


def _line(item: inbox.Item) -> str:
    where = " ".join(filter(None, [one_line(Path(item.project).name), item.work]))
    facts = [item.kind, *([usd(item.cost_usd or 0), *item.flags] if item.commit else [])]
    said = one_line(item.message, 800)
    return f"- {where} ({', '.join(facts)}): {said}" + (f"\n  {item.command}" if item.command else "")
