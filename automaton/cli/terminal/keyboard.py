"""Single keys from a terminal. One that was typed ahead, pasted, held down or sent by an arrow decides nothing."""

import os
import select
import sys
import time
from collections.abc import Mapping

import click

REPEAT_SECONDS = 0.7  # a key that is held down begins to repeat within this time
_MEANS = {" ": "n", "": "q", "\x03": "q", "\x04": "q"}
_AT_ONCE = "aSoxu"  # these act without a further question


class Keyboard:
    def __init__(self) -> None:
        self._deaf_until = 0.0

    def choose(self, above: str, choices: Mapping[str, str]) -> str:
        menu = "  ".join(f"{click.style(f'[{key}]', bold=True)} {name}" for key, name in choices.items())
        key = self._read(f"{above}\n{menu} ", choices)
        self._deaf_until = time.monotonic() + REPEAT_SECONDS * (key in _AT_ONCE)
        click.echo(key)
        return key

    def _read(self, prompt: str, choices: Mapping[str, str]) -> str:
        if sys.platform == "win32":
            click.echo(prompt, nl=False)
            return next(key for raw in iter(click.getchar, None) if (key := _MEANS.get(raw, raw)) in choices)
        import termios
        import tty

        fd = sys.stdin.fileno()
        before = termios.tcgetattr(fd)
        try:
            tty.setcbreak(fd, termios.TCSANOW)
            while select.select([fd], [], [], max(self._deaf_until - time.monotonic(), 0))[0] and os.read(fd, 1024):
                self._deaf_until = max(self._deaf_until, time.monotonic() + REPEAT_SECONDS / 3)
            click.echo(prompt, nl=False)
            while True:
                raw = os.read(fd, 1024).decode(errors="replace")
                if (key := _MEANS.get(raw, raw.rstrip("\r\n"))) in choices:
                    return key
        except KeyboardInterrupt:
            return "q"
        finally:
            termios.tcsetattr(fd, termios.TCSADRAIN, before)
