import click

from automaton.cli.commands.report import day_named
from automaton.cli.context import Shell, verb
from automaton.planning.input_loader import Gatherer
from automaton.reports import digest


@verb("digest")
@click.argument("day", metavar="[DATE]", required=False)
def command(shell: Shell, day: str | None) -> None:
    """Sum up seven nights in Markdown.

    They end with the night of DATE, or with this one.
    """
    project = shell.project
    facts = Gatherer(project).facts()
    found = digest.build(project, day_named(day) or facts.terms.night, facts)
    shell.emit(found, lambda: digest.render(found))
