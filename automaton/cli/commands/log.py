import click

from automaton.cli.context import Shell, verb
from automaton.cli.id_arguments import work_named
from automaton.reports.run_view import log_entry
from automaton.text import one_line, usd


@verb("log")
@click.argument("name", metavar="[ID]", required=False)
@click.option("--limit", "-n", type=click.IntRange(1, 10**9), default=50, show_default=True, help="How many runs.")
def command(shell: Shell, name: str | None, limit: int) -> None:
    """List runs, newest first."""
    project = shell.project
    runs = [
        log_entry(project.journal, run)
        for run in project.journal.latest_runs(limit, name and work_named(project, name))
    ]
    lines = [
        f"{run['id']:<8} {run['night']}  {run['outcome'] or 'running':<12} "
        f"{'~' * run['cost_estimated'] + usd(run['cost_usd']):>8}  {run['work']}  "
        + (f"({run['step']}) " if run["step"] else "")
        + one_line(run["reason"] or run["title"], 80)
        for run in runs
    ]
    shell.emit({"runs": runs}, "\n".join(lines) or "Nothing has run here yet.")
