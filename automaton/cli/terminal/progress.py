"""Live progress on stderr: one line that changes on a terminal, a line for each step elsewhere."""

import shutil
import sys
import time

from automaton.domain.run import Run
from automaton.text import duration, one_line, usd

REDRAW_SECONDS = 0.2
LOG_SECONDS = 1


class Progress:
    def __init__(self, money: bool = True) -> None:
        self._money = money
        self._live = sys.stderr.isatty()
        self._step: tuple[int, int, str] | None = None
        self._action = ""
        self._began = self._shown = 0.0

    def __call__(self, run: Run, spent: float, action: str) -> None:
        now, step = time.monotonic(), (run.id, run.attempts, run.phase)
        if step == self._step:
            stale = now - self._shown > (REDRAW_SECONDS if self._live else LOG_SECONDS)
            if not (stale and self._live) and (action == self._action or (self._action and not stale)):
                return
        elif not self._step or self._step[0] != run.id:
            self._began = now
        attempt = f" {run.attempts}" if run.attempts > 1 else ""
        line = f"{run.work}{f'  {run.step}' if run.step else ''}  {run.phase}{attempt}  {duration(now - self._began)}"
        line += f"  {usd(spent)} of {usd(run.budget)}" if self._money else ""
        line += f"  {one_line(action[:1000], 160)}" if action else ""
        self._step, self._action, self._shown = step, action, now
        self._write(f"\r\x1b[K{line[: shutil.get_terminal_size().columns - 1]}" if self._live else f"{line}\n")

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._live and self._step:
            self._write("\r\x1b[K")

    def _write(self, text: str) -> None:
        try:
            sys.stderr.write(text)
            sys.stderr.flush()
        except OSError:  # a closed terminal must not end the run
            self._live = False
