"""Running `doctor` as the scheduler would, since a terminal's logins and permissions are not a job's."""

import os
import time
from pathlib import Path

from automaton import files, process
from automaton.errors import Refusal
from automaton.schedule import stub
from automaton.schedule.backends import SCHEDULERS
from automaton.schedule.base import DOCTOR, Unit
from automaton.text import decode, one_line

START_SECONDS, END_SECONDS = 15, 7200
_BARE = ("HOME", "LOGNAME", "SYSTEMROOT", "USERPROFILE", "AUTOMATON_NOW")


def diagnose(unit: Unit, scheduler: str) -> tuple[bytes, bool]:
    """Doctor's JSON, and whether the scheduler itself started it. If not, it had what cron gives a job."""
    result = stub.diagnosis(unit.home)
    begun, errors = Path(f"{result}.part"), Path(f"{result}.err")
    try:
        files.remove(result)
        files.remove(begun)
        with SCHEDULERS[scheduler].doctor(unit) as asked:
            started = asked and _appears([begun, result], START_SECONDS)
            if started and not _appears([result], END_SECONDS):
                raise Refusal(f"doctor did not finish under {scheduler}. Look for a prompt that waits on the screen.")
        if not started:
            env = {name: os.environ[name] for name in _BARE if name in os.environ} | {"PATH": "/usr/bin:/bin"}
            program = "/bin/sh" if unit.stub.suffix == ".sh" else str(unit.python)
            process.run([program, str(unit.stub), DOCTOR], env=env, seconds=END_SECONDS)
        if not (result.exists() and result.stat().st_size):
            said = one_line(decode(errors.read_bytes()[-400:])) if errors.exists() else "it wrote nothing"
            raise Refusal(f"The stub {unit.stub} cannot start automaton: {said}")
        return result.read_bytes(), started
    finally:
        for path in (result, begun, errors):
            files.remove(path)


def _appears(paths: list[Path], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not (found := any(map(Path.exists, paths))) and time.monotonic() < deadline:
        time.sleep(0.1)
    return found
