from datetime import date

import click

from automaton.cli.context import Shell, verb
from automaton.config import value_parsers
from automaton.errors import BadInput
from automaton.reports import night as night_report


@verb("report")
@click.argument("day", metavar="[DATE]", required=False)
def command(shell: Shell, day: str | None) -> None:
    """Show the morning report.

    DATE is the day on which its night began. The default is the latest.
    """
    found = night_report.of_night(shell.project, day_named(day))
    shell.emit(found, lambda: night_report.render(found))


def day_named(text: str | None) -> date | None:
    try:
        return value_parsers.day(text) if text else None
    except value_parsers.Unreadable as error:
        raise BadInput(f"{text!r} {error.problem}: {error.fix}.") from None
