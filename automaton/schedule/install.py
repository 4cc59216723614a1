"""Putting a job's stub and unit in place, and taking them away."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from zlib import crc32

from msgspec import Struct, structs

from automaton import files
from automaton.errors import BadInput, Refusal
from automaton.process import orphans
from automaton.schedule import backends, jobs, stub
from automaton.schedule.backends import SCHEDULERS
from automaton.schedule.base import Absent, Unit
from automaton.schedule.jobs import DAY, NIGHT, POLL_MINUTES, Beat, Installed, Job


class Wanted(Struct):
    unit: Unit
    record: Installed
    contents: dict[Path, bytes]


def wanted(home: Path, job: Job, scheduler: str | None, period: int | None, poll_minutes: int | None) -> Wanted:
    """What is not given stays as it was installed."""
    if job == NIGHT and period and period > DAY:
        raise BadInput(f"A night comes once a day, so its --interval is at most {DAY}. A loop's `cadence` slows it.")
    before = jobs.installed(home, job.name)
    scheduler = scheduler or (before.scheduler if before else backends.usual())
    period = DAY if job == NIGHT else period or jobs.period(home, job)
    if not poll_minutes and before and before.period == period:
        poll_minutes = int(before.poll_minutes)
    usual = POLL_MINUTES if job == NIGHT else next(each for each in (30, 5, 1) if each == 1 or each * 240 <= period)
    back_end = SCHEDULERS[scheduler]
    unit = Unit(job, home, stub.path(home, job, back_end.STUB), Path(sys.executable), poll_minutes or usual)
    if re.search(r"[\x00-\x1f]", str(home)):
        raise BadInput(f"No scheduler can name {home}, which has a control character. Set another AUTOMATON_HOME.")
    contents = {unit.stub: stub.text(unit, back_end.STUB)} | back_end.files(unit)
    record = Installed(
        scheduler=scheduler,
        since=Beat.now(),
        poll_minutes=unit.poll_minutes,
        period=period,
        python=sys.executable,
        stub=str(unit.stub),
        files={str(path): crc32(data) for path, data in contents.items()},
    )
    return Wanted(unit, record, contents)


def install(new: Wanted) -> bool:
    """Returns whether anything changed. If the scheduler refuses, all is as it was."""
    unit, home, back_end = new.unit, new.unit.home, SCHEDULERS[new.record.scheduler]
    with _alone(home):
        was_cut_short = _clear_half_made(home, unit.job)
        before, is_loaded = jobs.installed(home, unit.job.name), back_end.is_loaded(unit)
        old = {path: path.read_bytes() if path.is_file() else None for path in new.contents}
        differing = [path for path, data in new.contents.items() if old[path] != data]
        made = [folder for path in differing for folder in path.parents if not folder.exists()]
        new.record.folders = sorted({*map(str, made), *(before.folders if before else ())})
        as_wanted = before and before == structs.replace(new.record, since=before.since)
        if as_wanted and is_loaded and not differing and not was_cut_short:
            return False
        if not before:  # the way back, should this be killed
            jobs.record(home, unit.job.name, new.record)
        jobs.record(home, _next(unit.job), new.record)
        # Reloading may stop a night that is under way.
        loads = was_cut_short or not is_loaded or differing not in ([], [unit.stub])
        try:
            for path in differing:
                files.write(path, new.contents[path], durable=True)
            if loads:
                back_end.load(unit)
        except (Refusal, OSError):
            same = before if before and before.scheduler == new.record.scheduler else None
            with suppress(Refusal):  # the scheduler may have taken half of it
                if loads and not same and not is_loaded:
                    back_end.unload(unit)
            for path, data in old.items():
                files.remove(path) if data is None else files.write(path, data)
            with suppress(Refusal):
                if same and is_loaded and not back_end.is_loaded(earlier := backends.unit_of(home, unit.job, same)):
                    back_end.load(earlier)
            jobs.record(home, unit.job.name, before)
            if not was_cut_short:
                jobs.record(home, _next(unit.job), None)
            _prune([str(each) for each in made])
            raise
        if before and before.scheduler != new.record.scheduler:
            with suppress(Absent):  # the home has come from another system
                SCHEDULERS[before.scheduler].unload(backends.unit_of(home, unit.job, before))
        for name in before.files.keys() - new.record.files.keys() if before else ():
            files.remove(Path(name))
        jobs.record(home, unit.job.name, new.record)
        jobs.record(home, _next(unit.job), None)
        return True


def uninstall(home: Path, job: Job, scheduler: str | None) -> str | None:
    """Returns the scheduler that had it. One is asked even with no record, since a unit outlives a deleted home."""
    with _alone(home):
        _clear_half_made(home, job)
        before = jobs.installed(home, job.name)
        known = before if before and scheduler in (None, before.scheduler) else None
        found = known or wanted(home, job, scheduler, None, None).record
        back_end, unit = SCHEDULERS[found.scheduler], backends.unit_of(home, job, found)
        try:
            was_loaded = back_end.unload(unit)
        except Refusal as error:
            if not known and not scheduler:
                return None  # this machine has no scheduler
            if not (known and isinstance(error, Absent)):
                raise
            was_loaded = False
        for name in found.files.keys() - (before.files if before and not known else ()):
            files.remove(Path(name))
        if known or not before:
            jobs.record(home, _next(job), None)
        if known:
            jobs.record(home, job.name, None)
            left = _prune(known.folders)
            for name in jobs.JOBS:  # the last job to go takes them along
                if left and (other := jobs.installed(home, name)):
                    jobs.record(home, name, structs.replace(other, folders=sorted({*other.folders, *left})))
        return found.scheduler if known or was_loaded else None


def _next(job: Job) -> str:
    """The name of the record of an install that is under way."""
    return f"{job.name}.next"


def _clear_half_made(home: Path, job: Job) -> bool:
    """Returns whether an install was killed. What it gave another scheduler than the recorded one is taken back."""
    half, before = jobs.installed(home, _next(job)), jobs.installed(home, job.name)
    if half and before and half.scheduler != before.scheduler:
        with suppress(Absent):
            SCHEDULERS[half.scheduler].unload(backends.unit_of(home, job, half))
        for name in half.files.keys() - before.files.keys():
            files.remove(Path(name))
    return bool(half)


def _prune(folders: list[str]) -> list[str]:
    """Remove those that are empty, and return the rest."""
    for name in sorted(folders, reverse=True):
        with suppress(OSError):
            Path(name).rmdir()
    return [name for name in folders if Path(name).exists()]


@contextmanager
def _alone(home: Path) -> Iterator[None]:
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with orphans.lock(jobs.folder(home) / "install.lock", wait=120) as alone:
        if not alone:
            raise Refusal("Another `automaton install` is under way. Try again after it.")
        yield
