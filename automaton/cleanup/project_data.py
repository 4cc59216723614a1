"""Pruning a project's folder in the home. The journal alone decides, so the project need not be there."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path

from automaton import files
from automaton.cleanup.removal import Sweep
from automaton.domain.run import RunRemains
from automaton.domain.work_state import WorkState
from automaton.environment import build_cache
from automaton.environment.dependency_cache import Shelf
from automaton.git import gc
from automaton.process import orphans
from automaton.storage.project_store import Journal

# Each job or checkout touches one of these. They go first: a checkout that has no index is written anew.
_SIGNS_OF_USE = ("index", "mark", "given")
_BENCH = (
    *_SIGNS_OF_USE,
    *("masked", "places", "listing", "checkout", "state", "home", "etc", "copies", "covers", "submodules"),
)
_OWED = "holds-garbage"  # in a mirror, until it is collected


def prune(sweep: Sweep, journal: Journal, states: Mapping[str, WorkState]) -> None:
    """Only the holder of the project's lock may call this."""
    store, runs = sweep.home / "projects" / journal.project, journal.unpruned_runs()
    desk = store / "desk"
    decided = [each for made in journal.all_decisions().values() for each in made if not sweep.is_old(each.at)]
    needed = _needed(states.values()) | {run for each in decided for run in each.runs}
    old = {run.id: run for run in runs if run.outcome and run.id not in needed and sweep.is_old(run.started)}
    kept = [run for run in runs if run.id not in old]
    sweep.cleaned.pruned += [f"run-{number}" for number in old]
    if old and not sweep.cleaned.dry_run:  # first, so that the next cleanup finishes what a killed one began
        for mirror in (store / "mirror", desk / "mirror"):
            if mirror.is_dir() and sweep.reaches(mirror) and any(run.snapshot for run in old.values()):
                files.write(mirror / _OWED, b"")
        journal.mark_pruned(old)
    _transcripts(sweep, journal, store / "runs", old)
    bases = {run.base for run in kept} | {state.base for state in states.values()}
    if all(run.outcome for run in runs):  # or the checkout may hold the only copy of a crashed run's edits
        with sweep.trying(store):
            used = any(not sweep.is_old(run.started) for run in runs)
            _bench(sweep, store, used, _commits(kept, states.values()), bases)
    if desk.is_dir() and sweep.reaches(desk):
        with sweep.trying(desk), orphans.lock(desk / "lock", 0.2) as free:
            if free:
                _bench(sweep, desk, bool(decided), set(), bases)


def _needed(states: Collection[WorkState]) -> set[int | None]:
    """The runs that something still waits on."""
    found: set[int | None] = set()
    for state in states:
        found |= {state.undelivered, *(state.proposal.runs if state.proposal else [])}
        if state.kept or state.question or state.rework:
            found |= {state.last_run, state.kept.unreviewed if state.kept else None}
    return found


def _commits(runs: list[RunRemains], states: Collection[WorkState]) -> set[str]:
    found = [each for run in runs if run.snapshot or run.approved for each in (run.start, run.snapshot, run.approved)]
    for state in states:
        found += [state.kept.start, state.kept.snapshot, state.kept.onto] if state.kept else []
        found += [state.proposal.start, state.proposal.tip] if state.proposal else []
    return set(filter(None, found))


def _transcripts(sweep: Sweep, journal: Journal, folder: Path, old: Collection[int]) -> None:
    pruned = set(map(str, [*old, *journal.pruned_runs()]))
    for name in pruned.intersection(os.listdir(folder) if folder.is_dir() else []):
        with sweep.trying(folder / name):
            sweep.remove(folder / name)


def _bench(sweep: Sweep, store: Path, used: bool, commits: Collection[str], bases: Collection[str]) -> None:
    """Remove a checkout that is not in use, and from its mirror all but these commits and branches."""
    mirror, draft = store / "mirror", store / "mirror.new"
    times = [(store / name).lstat().st_mtime for name in _SIGNS_OF_USE if os.path.lexists(store / name)]
    if not used and max(times, default=0) < sweep.before.timestamp():
        removed = [
            name for name in (*_BENCH, "cargo", build_cache.FOLDER, "logs", draft.name) if sweep.remove(store / name)
        ]
        if "checkout" in removed:
            sweep.cleaned.checkouts.append(str(store / "checkout"))
        if not commits and mirror.is_dir() and sweep.reaches(mirror):
            # Half a mirror would be taken for a whole one.
            sweep.remove(mirror if sweep.cleaned.dry_run else mirror.rename(draft))
    for path in [*build_cache.overgrown(store), *Shelf(store).surplus(sweep.before.timestamp())]:
        if sweep.remove(path):
            sweep.cleaned.leftovers.append(str(path))
    inner = ("objects/pack", "refs/fetched")
    if (mirror / _OWED).exists() and not sweep.cleaned.dry_run and all(sweep.reaches(mirror / it) for it in inner):
        before = files.size(mirror)
        gc.collect(mirror, commits, bases)
        (mirror / _OWED).unlink()
        sweep.cleaned.freed_bytes += max(before - files.size(mirror), 0)
