"""Pausing and killing, by the operator or by a work's own record. A live run reads these as it goes."""

from datetime import date, datetime

from automaton.config.entries import owner
from automaton.domain import review_statistics
from automaton.domain.run import Reason
from automaton.domain.work_state import Hold, WorkState
from automaton.errors import Refusal
from automaton.storage.project_store import Journal


def pause(journal: Journal, work: str | None, until: datetime | None) -> None:
    if (held := (journal.state(work) if work else journal.settings()).hold) and held.reason == Reason.STOPPED:
        raise Refusal(
            f"It is killed, which no pause replaces. `automaton resume{f' {work}' if work else ''}` lifts that."
        )
    ends = f" until {until:%Y-%m-%d %H:%M}" if until else ""
    _hold(journal, work, Hold(Reason.PAUSED, f"you paused it{ends}", until.timestamp() if until else None))


def kill(journal: Journal, work: str | None) -> list[int]:
    """Returns the runs that are being ended."""
    with journal.db.transaction(durable=True):
        live = [run for run in journal.open_runs() if work in (None, run.work, owner(run.work))]
        _hold(journal, work, Hold(Reason.STOPPED, "you killed it"))
    return [run.id for run in live]


def enforce(journal: Journal, work: str, states: dict[str, WorkState], night: date, has_spent: bool) -> Hold | None:
    """Kill a loop whose record, over all its targets, says so; and bring `states` up to date. Returns its hold."""
    hold, its = states.get(work, WorkState()).hold, [state for name, state in states.items() if owner(name) == work]
    if (hold and hold.reason == Reason.STOPPED) or not any(state.last_run for state in its):
        return hold
    waits = any(state.proposal for state in its)
    if why := review_statistics.kill(
        journal.decisions(work, with_targets=True), night, all_rejected=has_spent and not waits
    ):
        _hold(journal, work, Hold(Reason.STOPPED, f"it was killed, because {why}", automatic=True))
        states[work] = journal.state(work)
        return states[work].hold
    return hold


def _hold(journal: Journal, work: str | None, hold: Hold) -> None:
    with journal.changing(work) if work else journal.changing_own() as state:
        state.hold = hold
