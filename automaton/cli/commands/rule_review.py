from functools import partial

import click

from automaton.cli import job_options
from automaton.cli.commands.rules import run_job
from automaton.cli.context import Shell, verb
from automaton.cli.job_options import Said
from automaton.cli.terminal.progress import Progress
from automaton.project import Project
from automaton.serialization import get_encoded_fields
from automaton.text import usd


@verb("rule-review")
@job_options.options
@click.option("--model", help="The model that reviews. It must differ from the one that proposes.")
def command(shell: Shell, if_due: bool, everywhere: bool, model: str | None) -> None:
    """Look for rules that conflict, overlap or are stale.

    It also lists those that lack an example, and changes none.
    """
    run_job(shell, "rule-review", if_due, everywhere, partial(_review, model, if_due))


def _review(model: str | None, polled: bool, project: Project) -> Said:
    from automaton.rules.review import review

    with Progress() as progress:
        found = review(project, model, progress, polled)
    said = f"{found.model} reviewed the rules for {usd(found.cost_usd)}: {found} See {found.file}."
    return Said(get_encoded_fields(found), said if found.model else "There are no rules to review.")
