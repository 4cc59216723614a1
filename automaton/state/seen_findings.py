"""Findings that a paid run has left as they were. Such a run is no failure, so no breaker would stop its repeats."""

from automaton.domain.run_spec import Brief
from automaton.domain.work_state import WorkState
from automaton.project import digest

KEY = "#fruitless"  # in the ledger
KEPT = 200


def is_known(brief: Brief, state: WorkState, finding: str) -> bool:
    return bool(finding) and not (brief.manual or state.rework) and _mark(brief, finding) in _marks(state)


def entry(brief: Brief, state: WorkState, finding: str) -> dict[str, str]:
    return {KEY: " ".join([*_marks(state), _mark(brief, finding)][-KEPT:])} if finding else {}


def _marks(state: WorkState) -> list[str]:
    return state.ledger.get(KEY, "").split()


def _mark(brief: Brief, finding: str) -> str:
    """A loop that is worded anew may make something else of it."""
    return digest(repr((brief.wording, finding)).encode())[:10]
