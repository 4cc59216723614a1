"""Archiving completed tasks, and pruning what has been of no use for 30 days."""

import time
from collections.abc import Callable
from pathlib import Path

from msgspec import structs

from automaton import error_handler, files
from automaton.cleanup import project_data
from automaton.cleanup.removal import KEPT_FOR, Cleaned, Sweep
from automaton.domain.work_state import WorkState
from automaton.errors import Refusal
from automaton.process import orphans
from automaton.project import Project, every
from automaton.proposals.reconcile import notice
from automaton.rules import paths
from automaton.schedule import jobs
from automaton.storage.database import Database
from automaton.storage.github import Case, ForgeLog
from automaton.storage.project_store import Journal
from automaton.storage.rules import WORK
from automaton.tasks import phases
from automaton.tasks import queue as task_queue
from automaton.tasks.store import ARCHIVE, FOLDER, Shelf, TaskFolder
from automaton.work import loop_targets

__all__ = ["Cleaned", "of_home", "of_project"]

_SCRATCH = ("bench-*", "selftest-*", "framework-*")  # what a killed command leaves in the home


def of_project(project: Project, dry_run: bool) -> Cleaned:
    """Raises Busy while a run is under way."""
    sweep = Sweep(project.home, project.root, dry_run)
    with project.lock():
        states = notice(project, project.repo.branches())
        queue = project.journal.settings().queue

        def stays(task: TaskFolder) -> bool:
            waits = task.name in queue or task_queue.is_open(states.get(task.name, WorkState()))
            return waits or task_queue.is_tracked(project, task)

        _archive(sweep, project.folder.path, stays)
        closed = _close(sweep, project, states)
        with project.journal.db.transaction():
            for work, rest in {} if dry_run else closed.items():
                project.journal.replace_state(work, states[work], rest if _matters(rest) else None)
        project_data.prune(sweep, project.journal, project.journal.states() | (closed if dry_run else {}))
    return sweep.cleaned


def of_home(home: Path, dry_run: bool) -> Cleaned:
    """The home's own tasks and logs, and the stores of projects that are not registered or cannot be opened.

    A deleted project looks like one on a disk that is not mounted, so neither loses more than any other project does.
    """
    sweep = Sweep(home, home, dry_run)
    if not home.is_dir():
        return sweep.cleaned
    database = Database(home)
    within_reach = {project.journal.project for project in every(home, None)[0]}
    for journal in (Journal(database, name) for name in database.projects() if name not in within_reach):
        if (store := home / "projects" / journal.project).is_dir():
            with orphans.lock(store / "lock", 0.2) as free, sweep.trying(store):
                if free:
                    project_data.prune(sweep, journal, journal.states())
    if (home / FOLDER).is_dir():
        with sweep.trying(home / FOLDER), paths.at_rest(home):
            _archive(sweep, home, lambda _: False)
    _tidy(sweep)
    return sweep.cleaned


def _archive(sweep: Sweep, folder: Path, stays: Callable[[TaskFolder], bool]) -> None:
    archive = folder / FOLDER / ARCHIVE
    for task in Shelf(folder).tasks():
        if task.path.parent == archive or not _is_complete(task) or stays(task):
            continue
        with sweep.trying(task.path), task.lock():
            if files.through_link(folder.parent, f"{folder.name}/{FOLDER}/{ARCHIVE}"):
                raise Refusal(f"{archive} is behind a symbolic link. Replace the link with a plain folder.")
            if (archive / task.name).exists():
                raise Refusal(f"{archive / task.name} is there already. Rename one of the two.")
            if not sweep.cleaned.dry_run:
                archive.mkdir(exist_ok=True)
                task.path.rename(archive / task.name)
            sweep.cleaned.archived.append(task.name)


def _is_complete(task: TaskFolder) -> bool:
    try:
        return task.phase() == phases.COMPLETE
    except Refusal:  # the audit names it
        return False


def _close(sweep: Sweep, project: Project, states: dict[str, WorkState]) -> dict[str, WorkState]:
    """What is to be left of each closed target's state."""
    try:
        control = project.control()
    except Refusal:
        return {}
    if control.faults or control.untrusted or control.charter_vanished or not project.folder.path.is_dir():
        return {}  # work may only seem to be gone
    named = [*(entry.id for entry in loop_targets.expand(control.entries, project.repo.branches()))]
    named += ForgeLog(project.journal).all(Case)  # their ledgers keep an open issue from being worked on again
    named += [task.name for task in Shelf(project.folder.path).tasks()]
    named += [*WORK.values(), *(run.work for run in project.journal.open_runs())]
    listed, decisions, closed = set(map(str.lower, named)), project.journal.all_decisions(), {}
    for work, state in states.items():
        resumable = state.kept and state.goal  # `run ID` goes on with it, though it never was in a file
        if work.lower() in listed or task_queue.is_open(state) or resumable or not state.last_run_at:
            continue
        rest = structs.replace(state, kept=None, dropped=None, rejections=[], last_reject_reason="")
        rest.failures = rest.idle_nights = 0
        rest = rest if _matters(rest) else WorkState()
        times = [state.last_run_at, *(each.at for each in decisions.get(work, []))]
        if rest != state and all(map(sweep.is_old, times)):
            closed[work] = rest
    sweep.cleaned.closed += sorted(closed)
    return closed


def _matters(state: WorkState) -> bool:
    """Whether the work would be done again, or done differently, if it came back without this."""
    is_loop = state.last_run and not state.identity
    return bool(is_loop or state.retired or state.hold or state.settled_tip)


def _tidy(sweep: Sweep) -> None:
    home, before = sweep.home, time.time() - KEPT_FOR.total_seconds()  # no rehearsal's clock: these may be in use
    errors = home / error_handler.LOG
    logs = [errors, *jobs.log(home, jobs.DAEMON).parent.glob("*.log*")]
    for path in [*logs, *(each for pattern in _SCRATCH for each in home.glob(pattern))]:
        with sweep.trying(path):
            if path.exists() and path.lstat().st_mtime < before and sweep.remove(path):
                sweep.cleaned.leftovers.append(str(path))
    with sweep.trying(errors):
        if errors.is_file() and not files.is_link(errors) and (over := errors.stat().st_size - jobs.LOG_LIMIT) > 0:
            sweep.cleaned.freed_bytes += over
            if not sweep.cleaned.dry_run:
                files.keep_end(errors, jobs.LOG_LIMIT)
