"""The daemon's child processes, which die with it, and their logs."""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from automaton import process
from automaton.daemon.worker import Worker
from automaton.schedule import jobs
from automaton.schedule.jobs import Job

STOP_SECONDS = 120  # for a run to end its call, keep its edits and write its report
TURN_SECONDS = 30


class Poller(Worker):
    def __init__(self, home: Path, job: Job, turn: threading.Lock, say: Callable[[str], None]) -> None:
        super().__init__(job.name, say)
        self.home, self.job, self.turn, self.code = home, job, turn, 0

    def step(self) -> None:
        # A unit's poll may have planned before the edit that woke this one, and would turn this one away.
        while jobs.is_polling(self.home, self.job):
            if process.interrupted.wait(1):
                return
        # Jobs take turns, or one would find a project locked by another. None waits for a whole night.
        has_turn = self.turn.acquire(timeout=TURN_SECONDS)
        try:
            before, self.code = self.code, run_child(self.home, self.name, self.job.poll)
        finally:
            if has_turn:
                self.turn.release()
        if self.code and not before and not process.interrupted.is_set():
            self.say(f"The {self.name} poll exited with {self.code}. See {jobs.log(self.home, self.name)}.")


def run_child(home: Path, name: str, args: list[str], also: Callable[[str], None] | None = None) -> int:
    """Run one of our commands. `also` gets each line of its output."""
    if process.interrupted.is_set():
        return 0
    log = jobs.log(home, name)

    def on_line(line: str, _: bool) -> None:
        with suppress(OSError):  # no night stops for its log
            log.parent.mkdir(exist_ok=True)
            if log.exists() and log.stat().st_size > jobs.LOG_LIMIT:  # as a unit's stub does, which may share it
                log.replace(f"{log}.1")
            with log.open("a", encoding="utf-8", errors="replace") as file:
                file.write(f"{line}\n")
        if also and not process.interrupted.is_set():  # Python prints a traceback if it is stopped as it starts
            also(line)

    argv = process.tethered([sys.executable, "-P", "-m", "automaton", *args], None)
    # Not in the home, which may be inside a repository of dotfiles.
    launch = process.Launch(argv, {**os.environ, "AUTOMATON_HOME": str(home)}, cwd=Path(home.anchor))
    return process.watch(launch, on_line, lambda _: "stop" if process.interrupted.is_set() else None, STOP_SECONDS)[0]
