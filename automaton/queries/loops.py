"""Each loop as `status` has it, with its latest runs and its place in the coming plan."""

from datetime import timedelta
from functools import cache
from typing import Any

from automaton.config.entries import owner
from automaton.domain.run import Reason, RunSummary
from automaton.project import Project
from automaton.status import Status
from automaton.storage.spend import estimates

RECENT, LOOKING_BACK = 14, timedelta(days=100)  # enough nights for that many runs of a weekly loop
HALTS = (Reason.PAUSED, Reason.STOPPED, Reason.PARKED, Reason.CIRCUIT_BREAKER, Reason.EXPIRED, Reason.INVALID)
_OWN_HOLDS = (Reason.PARKED, Reason.CIRCUIT_BREAKER)


def of(project: Project, status: Status) -> list[dict[str, Any]]:
    guessed = estimates(project.journal)
    return [
        loop
        | standing(loop, status)
        | {"recent": _recent(project, loop["id"], status), "estimated": loop["id"] in guessed}
        for loop in status.loops
    ]


def _recent(project: Project, work: str, status: Status) -> list[tuple[RunSummary, str]]:
    """Each with what the operator did with it, or else its outcome."""
    fates = cache(project.journal.fates)
    runs = project.journal.summaries(str(status.night - LOOKING_BACK), str(status.night), work)
    return [(run, fates(run.work).get(run.id) or str(run.outcome)) for run in runs[-RECENT:]]


def standing(loop: dict[str, Any], status: Status) -> dict[str, Any]:
    """A loop is halted if none of its targets can go on until the operator acts."""
    skipped = [skip for skip in status.skipped if owner(skip.work) == loop["id"]]
    planned = any(owner(work) == loop["id"] for work in status.planned)
    running = [run for run in status.running if owner(run.work) == loop["id"]]
    halted = skipped and not planned and not running and all(skip.reason in HALTS for skip in skipped)
    return {
        "planned": planned,
        "running": running,
        "skipped": skipped,
        "halted": skipped[0] if halted else None,
        "resumable": bool(halted) and skipped[0].work == loop["id"] and skipped[0].reason in _OWN_HOLDS,
        "days_to_review": (loop["review_by"] - status.night).days if loop["review_by"] else None,
    }
