import os
import sys
from contextlib import suppress

import click

from automaton import clock
from automaton.cli.context import Shell, verb
from automaton.config import home_directory
from automaton.errors import BadInput
from automaton.schedule import jobs

LEAST, MOST = 0.01, 60  # minutes; with more, a short night could pass between two polls


@verb("daemon")
@click.option("--poll", type=float, default=jobs.POLL_MINUTES, metavar="MINUTES", show_default=True, help="How often.")
@click.option("--check", "only_check", is_flag=True, help="Only validate the control files, and notify new faults.")
def command(shell: Shell, poll: float, only_check: bool) -> None:
    """Poll every job from the foreground, with no scheduler.

    It covers all registered projects, validates each edit of a control file, and runs until it is stopped.
    """
    home = home_directory.locate()
    clock.now()  # a bad AUTOMATON_NOW is refused here, and not in every poll
    if not LEAST <= poll <= MOST:
        raise BadInput(f"--poll is {poll:g}. Give a number of minutes from {LEAST} to {MOST}.")
    if only_check:
        from automaton.daemon.config_check import check

        found = check(home)
        lines = [f"{each.place}: {each.text}" for each in found.faults]
        lines += [f"The notification was not sent: {found.unsent}."] if found.unsent else []
        shell.emit(found, "\n".join(lines) or "The control files have no fault.")
        sys.exit(int(bool(found.faults)))
    from automaton.daemon.serve import serve

    def say(text: str) -> None:
        with suppress(OSError):  # its terminal may have gone
            shell.note(text)

    def on_start() -> None:
        started = f"Polling every {poll:g} min. Logs are in {jobs.log(home, jobs.DAEMON).parent}. Ctrl-C stops it."
        shell.emit({"pid": os.getpid(), "home": str(home), "poll_minutes": poll}, started)

    serve(home, poll, say, on_start)
