"""The daemon, from its start to its stop."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC
from pathlib import Path

from apscheduler.schedulers.background import BackgroundScheduler  # type: ignore[import-untyped]

from automaton import files, process
from automaton.daemon.child_processes import Poller, run_child
from automaton.daemon.file_watcher import Watcher
from automaton.errors import Refusal
from automaton.schedule import jobs
from automaton.schedule.jobs import DAEMON, JOBS, NIGHT, Beat, Installed

Say = Callable[[str], None]


def serve(home: Path, minutes: float, say: Say, on_start: Callable[[], None]) -> None:
    """Returns once it has been told to stop, and every poll has ended."""
    with process.catching_signals(), _alone(home, minutes), ExitStack() as stack:
        on_start()
        turn = threading.Lock()
        pollers = {name: Poller(home, job, turn, say) for name, job in JOBS.items()}

        def edited() -> None:
            run_child(home, DAEMON, [DAEMON, "--check"], say)
            pollers[NIGHT.name].wake()

        workers: list[Poller | Watcher] = [*pollers.values(), Watcher(home, edited, say)]
        # In UTC, and however late: a tick is only a poll, and each job knows for itself whether it is due.
        scheduler = BackgroundScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None, "coalesce": True})
        for worker in workers:
            worker.wake()
            worker.start()
            stack.callback(worker.stop)
            scheduler.add_job(worker.wake, "interval", minutes=minutes)
        scheduler.start()
        stack.callback(scheduler.shutdown)
        while not process.interrupted.wait(1):  # on Windows, no signal ends a wait
            pass


@contextmanager
def _alone(home: Path, minutes: float) -> Iterator[None]:
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with files.lock(jobs.folder(home) / f"{DAEMON}.lock") as free:
        if not free:
            raise Refusal(f"A daemon is already running for {home}. Leave it, or stop it with Ctrl-C or SIGTERM first.")
        jobs.record(home, DAEMON, Installed(scheduler=DAEMON, since=Beat.now(), poll_minutes=minutes, pid=os.getpid()))
        yield
        jobs.record(home, DAEMON, None)
