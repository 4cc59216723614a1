"""Recording what has become of a proposal on a forge. Cursors move through `finalize`, as ever."""

from msgspec import structs

from automaton.domain.run import Outcome, Run
from automaton.domain.work_state import Proposal
from automaton.state import transitions
from automaton.storage.project_store import Journal

_UNSENT = "It is not on GitHub yet."


def published(journal: Journal, work: str, runs: list[Run], url: str, note: str) -> None:
    with journal.changing(work) as state:
        state.failures = 0 if runs[-1].reason.startswith(_UNSENT) else state.failures
        if state.proposal:
            state.proposal.url = url
        for run in (each for each in runs if not each.pull_request or each.reason.startswith(_UNSENT)):
            run.pull_request, run.reason = url, note if run is runs[-1] else ""
            journal.save(run)


def unpublished(journal: Journal, work: str, why: str, counts: bool) -> None:
    """Refusals open the breaker, so that work does not pile up behind a delivery that cannot succeed."""
    with journal.changing(work) as state:
        state.failures = min(state.failures + counts, max(state.failures, transitions.BREAKER))
        reason = f"{_UNSENT} {why} A later poll tries again, for free."
        if state.proposal and (run := journal.run(state.proposal.runs[-1])) and run.reason != reason:
            run.reason = reason
            journal.save(run)


def pushed(journal: Journal, runs: list[Run], tip: str) -> None:
    """They are on the branch that they were made for."""
    with journal.db.transaction(durable=True):
        merged(journal, runs[-1].work, [run.id for run in runs], tip, [], "landed", is_edited=False)
        for run in runs:
            run.outcome, run.reason, run.branch = Outcome.LANDED, "", None
            journal.save(run)
        with journal.changing(runs[-1].work) as state:
            state.last_outcome, state.failures = Outcome.LANDED, 0


def merged(
    journal: Journal, work: str, runs: list[int], head: str, landed_as: list[str], kind: str, is_edited: bool
) -> Proposal | None:
    """Returns what is left of the proposal, if those were only its first runs."""
    with journal.changing(work) as state:
        if not (proposal := state.proposal) or not (last := journal.run(runs[-1])):
            return None
        later, rework = [run for run in proposal.runs if run not in runs], state.rework
        cursor = (last.cursor if last.status != "progress" else None) if later else proposal.cursor
        transitions.accept(state, proposal, head, cursor, landed_as)
        since = None if landed_as else proposal.start
        journal.decide(work, kind, runs, commits=landed_as or [head], since=since, edited=is_edited)
        if later and last.approved:
            state.proposal = structs.replace(proposal, start=last.approved, runs=later, url="", seen=[], fork=None)
            state.rework = rework
        return state.proposal


def turned_down(journal: Journal, work: str, patch: str) -> None:
    with journal.changing(work) as state:
        if proposal := state.proposal:
            state.proposal, state.dropped, state.rework, state.kept = None, proposal, None, None
            journal.decide(work, "rejected", proposal.runs, patch=patch, identity=proposal.identity)


def posted(journal: Journal, run: Run, failure: str) -> None:
    assert run.post
    with journal.changing(run.work) as state:
        state.unposted = [number for number in state.unposted if number != run.id]
        run.post.sent, run.reason = not failure, f"{run.reason} {failure}".strip()
        journal.save(run)
