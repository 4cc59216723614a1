"""Telling the operator: on the desktop, and wherever apprise reaches. Nothing here can fail a night."""

import os
import sys
import threading
from contextlib import suppress
from html import escape

from automaton import process
from automaton.config.home_directory import Notifications
from automaton.errors import Refusal

PLATFORM = sys.platform
SECONDS = 20
# The words are arguments, never part of the script.
_APPLESCRIPT = ("on run words", "display notification (item 2 of words) with title (item 1 of words)", "end run")


def send(settings: Notifications, title: str, body: str, urgent: bool) -> str | None:
    """Returns what went wrong with the addresses that the operator gave. A machine with no desktop is no fault."""
    if settings.desktop:
        desktop(title, body, urgent)
    if not settings.urls:
        return None
    problems: list[str | None] = [f"there was no answer within {SECONDS} seconds"]
    sending = threading.Thread(target=lambda: problems.append(_apprise(settings.urls, title, body)), daemon=True)
    sending.start()
    sending.join(SECONDS)
    return problems[-1]


def find_session() -> None:
    """cron does not pass on the address of the desktop's bus."""
    if sys.platform == "linux":
        os.environ.setdefault("DBUS_SESSION_BUS_ADDRESS", f"unix:path=/run/user/{os.getuid()}/bus")


def desktop(title: str, body: str, urgent: bool) -> bool:
    """Returns whether the desktop took it."""
    if PLATFORM == "darwin":
        argv = ["osascript", *(part for line in _APPLESCRIPT for part in ("-e", line)), title, body]
    else:
        # Its body is markup, with backslash escapes.
        text = escape(body, quote=False).replace("\\", "\\\\")
        argv = [
            "notify-send",
            "--app-name=automaton",
            f"--urgency={'critical' if urgent else 'normal'}",
            "--",
            title,
            text,
        ]
        find_session()
    if program := process.which(argv[0]):
        with suppress(Refusal, OSError, ValueError):
            return not process.run([program, *argv[1:]], env=os.environ, seconds=5).code
    return False


def _apprise(urls: list[str], title: str, body: str) -> str | None:
    """An address holds a secret, so it is named by its place in the list."""
    try:
        import apprise
    except ImportError:
        return "apprise is not installed; run `pipx inject automaton-night apprise`, or install automaton with [notify]"
    failed = []
    for number, url in enumerate(urls, 1):
        try:
            sender = apprise.Apprise()
            sent = sender.add(url) and sender.notify(title=title, body=body, body_format=apprise.NotifyFormat.TEXT)
        except Exception:  # its many services raise what they like
            sent = False
        failed += [] if sent else [str(number)]
    return f"address {' and '.join(failed)} of `urls` in config.toml is wrong, or was out of reach" if failed else None
