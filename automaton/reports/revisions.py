"""What became of the revisions and refreshes that left a waiting proposal unchanged."""

from automaton.domain.run import Outcome
from automaton.domain.work_state import WorkState
from automaton.storage.project_store import Journal
from automaton.text import cost, counted, one_line

MAX_RUN_COUNT = 50


def describe_failed_revisions(journal: Journal, work: str, state: WorkState) -> str | None:
    """Return why the latest one failed and what all of them cost, or None if there was none."""
    if not state.proposal or (state.last_run or 0) <= state.proposal.runs[-1]:
        return None
    runs = [
        run
        for run in journal.latest_runs(MAX_RUN_COUNT, work)
        if run.id > state.proposal.runs[-1] and run.reworks and not run.approved
        if run.outcome not in (None, Outcome.DEFERRED)
    ]
    if not runs:
        return None
    latest = max(runs, key=lambda run: run.id)
    calls = [call for run in runs for call in journal.calls(run)]
    total_cost = cost(sum(call.cost for call in calls), any(call.estimated for call in calls))
    operation = "refresh" if latest.refreshes else "revision"
    run_count = counted(len(runs), "run")
    return (
        f"The {operation} failed ({latest.name}, {latest.outcome}) and cost {total_cost} in {run_count}, "
        f"so the branch is unchanged. {one_line(latest.reason)}"
    )
