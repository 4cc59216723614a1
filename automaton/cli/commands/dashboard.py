import os
import sys
import threading

import click

from automaton import clock
from automaton.cli.context import Shell, verb
from automaton.config import home_directory


@verb("dashboard")
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="Default: any that is free.")
@click.option("--no-open", is_flag=True, help="Only print the link.")
def command(shell: Shell, port: int, no_open: bool) -> None:
    """Serve the inbox, nights and spend to your browser.

    It covers every project, listens on this machine only, and runs until it is stopped.
    """
    from automaton.dashboard.auth import Guard
    from automaton.dashboard.server import serve

    clock.now()  # a bad AUTOMATON_NOW is refused here, and not on every page

    def on_start(guard: Guard) -> None:
        said = f"The dashboard is at {guard.link}\nWhoever has that link can merge code. Ctrl-C stops it."
        shell.emit({"url": guard.link, "port": guard.port, "pid": os.getpid()}, said)
        if sys.stdout.isatty() and _has_screen() and not (no_open or shell.as_json):
            import webbrowser

            threading.Thread(target=webbrowser.open, args=[guard.link_for_one_use()], daemon=True).start()

    serve(home_directory.locate(), shell.root(), port, on_start)


def _has_screen() -> bool:
    """Without one, a text browser would take over the terminal."""
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
