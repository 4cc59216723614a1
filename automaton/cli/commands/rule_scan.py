from functools import partial
from typing import TYPE_CHECKING

import click

from automaton.cli import job_options
from automaton.cli.commands.rules import proposed, run_job
from automaton.cli.context import Shell, verb
from automaton.cli.job_options import Said
from automaton.cli.terminal.progress import Progress
from automaton.project import Project
from automaton.rules import model_conflicts
from automaton.serialization import get_encoded_fields
from automaton.text import counted, usd

if TYPE_CHECKING:
    from automaton.rules.scan import Scan


@verb("rule-scan")
@job_options.options
@click.option("--model", help="The model that proposes. It reads nothing that it had a hand in.")
def command(shell: Shell, if_due: bool, everywhere: bool, model: str | None) -> None:
    """Propose rules from what has failed since the last scan."""
    run_job(shell, "rule-scan", if_due, everywhere, partial(_scan, model, if_due))


def _scan(model: str | None, polled: bool, project: Project) -> Said:
    from automaton.rules.scan import scan

    with Progress() as progress:
        found = scan(project, model, progress, polled)
    return Said(get_encoded_fields(found), _render(found), int(bool(found.errors)), found.errors)


def _render(found: "Scan") -> str:
    read = f"{' and '.join(found.models)} read {counted(len(found.scanned), 'piece')} of evidence"
    lines = [f"{read} for {usd(found.cost_usd)}: {counted(len(found.proposals), 'proposal')}."] if found.scanned else []
    lines += map(proposed, found.proposals)
    lines += [f"They are in {found.file}. `automaton rules accept ID` adds one."] if found.proposals else []
    lines += [f'Dropped "{each.title}": {each.why}.' for each in found.dropped]
    lines += [f"{model_conflicts.summary(found.waiting)}."] if found.waiting else []
    lines += [f"{found.left} more did not fit in this scan. Run it again."] if found.left else []
    return "\n".join(lines) or ("" if found.errors else "Nothing has failed since the last scan.")
