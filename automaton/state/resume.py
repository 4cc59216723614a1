"""Letting held work, or a held project, go on."""

from automaton import clock
from automaton.config.entries import owner
from automaton.domain.run import Reason
from automaton.domain.work_state import WorkState
from automaton.state import plan_progress
from automaton.storage.project_store import Journal

_NAMES = {Reason.PAUSED: "the pause", Reason.STOPPED: "the kill"}


def work(journal: Journal, name: str, spare: bool = True) -> list[str]:
    """Returns what was cleared. Of a pause or a kill, only that. To `spare` it is to free it of the project's kill."""
    was_held = journal.state(name).hold
    cleared = _one(journal, name, spare)
    for target in [each for each in journal.states() if owner(each) == name and each != name]:
        if not cleared or not was_held:
            cleared += [f"{what} ({target})" for what in _one(journal, target, spare)]
        elif was_held.reason == Reason.STOPPED:
            with journal.changing(target) as state:
                state.failures = 0
    return cleared


def afresh(journal: Journal, name: str) -> None:
    """An order that is typed again is wanted, even if it was done before. That lifts no pause and no kill."""
    with journal.changing(name) as state:
        _restart(journal, name, state)


def _one(journal: Journal, name: str, spare: bool) -> list[str]:
    with journal.changing(name) as state, journal.changing_own() as own:
        hold, state.hold = state.hold and state.hold.at(clock.now().timestamp()), None
        cleared = [_NAMES[hold.reason]] if hold else []
        if spare and own.hold and own.hold.reason == Reason.STOPPED and not {name, owner(name)} & set(own.hold.spared):
            own.hold.spared.append(name)
            cleared.append("the project's kill, for this work alone")
        if hold and hold.reason == Reason.STOPPED:
            state.failures = 0
            journal.decide(name, "revived")
        return cleared or _restart(journal, name, state)


def _restart(journal: Journal, name: str, state: WorkState) -> list[str]:
    redone = ["its rejection"] if plan_progress.reopen(state, journal.fates(name)) else []
    if cleared := _holds(state) + redone:
        state.failures = state.idle_nights = 0
        state.question, state.retry_at = "", 0
        state.last_idle_night = state.last_run_night = state.last_night = None
        state.retired = state.retired and bool(state.proposal)
        journal.decide(name, "resumed")
    return cleared


def project(journal: Journal) -> list[str]:
    with journal.changing_own() as own:
        hold = own.hold and own.hold.at(clock.now().timestamp())
        cleared = [_NAMES[hold.reason if hold else Reason.PAUSED]] if hold or own.paused else []
        own.paused, own.hold = "", None
    if cleared:
        return cleared
    outages, plans = journal.outages(), journal.plans()
    journal.forget_outages(list(outages))
    journal.forget_plans()
    return ["what was known of models' limits and outages"] if outages or plans else []


def _holds(state: WorkState) -> list[str]:
    found = {
        "its failures": state.failures,
        "its no-op nights": state.idle_nights,
        "its question": state.question,
        "its deferral": state.retry_at,
        "its retirement": state.retired and not state.proposal,
    }
    return [name for name, held in found.items() if held]
