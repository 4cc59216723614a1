import sys
from collections.abc import Iterator
from datetime import date, time, timedelta

import click

from automaton import clock, process
from automaton.cli import time_arguments
from automaton.cli.claude_token import offer_setup_token
from automaton.cli.context import Shell, verb
from automaton.cli.terminal.progress import Progress
from automaton.config import home_directory
from automaton.doctor.result import Diagnosis, Event, Forecast
from automaton.errors import BadInput
from automaton.text import counted, one_line, usd

FURTHEST = timedelta(days=366)
_ASSUMED = "This assumes that each night is polled, nobody reviews, every detector finds work and every run succeeds."


@verb("doctor")
@click.option("--all", "every", is_flag=True, help="Also check every registered project.")
@click.option("--live", is_flag=True, help="Make one small paid call to each model.")
@click.option("--until", metavar="DATE", help="Say what will stop by that night, and send a test notification.")
def command(shell: Shell, every: bool, live: bool, until: str | None) -> None:
    """Check that a night could run here.

    It gives the fix for each failure, and exits 1 if there is one.
    """
    from automaton.doctor.runner import Wanted, examine

    last = None if until is None else _last_night(until)
    root = shell.root() if process.which("git") else None
    offer_setup_token(shell, home_directory.locate(), root)
    with Progress() as progress:
        wanted = Wanted(root=root, every=every, live=progress if live else None, until=last, note=shell.note)
        found = examine(home_directory.locate(), wanted)
    shell.emit(found, lambda: render(found))
    sys.exit(0 if found.ok else 1)


def _last_night(text: str) -> date:
    if (last := time_arguments.until(text, time.max).date()) > clock.now().date() + FURTHEST:
        raise BadInput(f"--until {text!r} is more than a year away. Give an earlier date.")
    return last


def render(diagnosis: Diagnosis) -> str:
    lines, width = [], max((len(check.name) for check in diagnosis.checks), default=0)
    for check in diagnosis.checks:
        status = check.status.upper() if check.status == "failed" else check.status
        lines.append(f"{status:8}{check.name:{width}}  {one_line(f'{check.subject}: {check.message}', 2000)}")
        lines += [f"{'':{width + 10}}Fix: {one_line(check.fix, 2000)}"] if check.fix else []
    for forecast in diagnosis.forecasts:
        lines += _forecast(forecast)
    lines += ["", _ASSUMED] if diagnosis.forecasts else []
    failed, warned = (sum(check.status == status for check in diagnosis.checks) for status in ("failed", "warning"))
    verdict = f"{counted(failed, 'check')} failed" if failed else "No check failed"
    verdict += f"; {counted(warned, 'warning')}" if warned else ""
    return "\n".join([*lines, "", f"{verdict}."])


def _forecast(forecast: Forecast) -> Iterator[str]:
    yield f"\n{one_line(forecast.project)}, the nights of {forecast.first} to {forecast.last}"
    shown = None
    for outlook in forecast.outlooks:
        same = ", and the same stops" if shown and outlook.events == shown else ""
        yield f"  At {outlook.costs}: {counted(outlook.runs, 'run')} for {usd(outlook.cost_usd)}{same}"
        if not same:
            yield from map(_event, outlook.events) if outlook.events else ["    Nothing stops."]
        shown = outlook.events


def _event(event: Event) -> str:
    when = f"{event.night:%a %Y-%m-%d}" if event.night else "Any night"
    often = f" ({event.nights} nights)" if event.nights > 1 else ""
    return f"    {when:14}  {one_line(': '.join(filter(None, [event.work, event.message])), 1000)}{often}"
