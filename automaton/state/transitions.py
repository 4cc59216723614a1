"""The only code that advances a work's state: its cursor, its counters and its proposal."""

from collections.abc import Collection

from automaton import clock
from automaton.domain.run import Outcome, Run, WorkItem
from automaton.domain.work_state import Edits, Proposal, WorkState
from automaton.state import plan_progress, seen_findings
from automaton.storage.project_store import Journal

BREAKER = 3  # failed runs in a row
AFTER_TROUBLE_SECONDS = 4 * 3600
PARKING = 2  # no-op nights in a row
FAILED = {
    *(Outcome.REJECTED, Outcome.INCONCLUSIVE, Outcome.TIMED_OUT),
    *(Outcome.OVER_BUDGET, Outcome.INTERRUPTED, Outcome.ERROR),
}
CUT_SHORT = FAILED - {Outcome.REJECTED} | {Outcome.DEFERRED, Outcome.BLOCKED}
DELIVERED = {Outcome.PROPOSED, Outcome.LANDED, Outcome.REPORTED}
ANSWERED = {Outcome.PROPOSED, Outcome.REPORTED, Outcome.REJECTED, Outcome.NO_OP, Outcome.WATCH}
REPEATED = {Outcome.DEFERRED, Outcome.INTERRUPTED}  # may run again in the same night


def close(journal: Journal, run: Run, outcome: Outcome, reason: str) -> None:
    """Record a run's ending. One whose delivery had to wait is closed again when that is settled."""
    again, lacked_only_a_verdict = run.outcome is not None, run.phase in ("checker", "deliver", "ended")
    run.outcome, run.reason, run.phase = outcome, reason, "ended"
    with journal.changing(run.work, run.identity) as state:
        if not run.id:
            journal.open_run(run)
        journal.save(run)
        _note_last(state, run)
        _update_ledger(state, run)
        if run.item:
            _take(state, run, run.item)
        if not again:
            _count(state, run)
        _count_failure(state, run)
        _keep_edits(state, run, lacked_only_a_verdict)
        if outcome not in FAILED | CUT_SHORT and state.rework == run.rework:  # unless more was asked meanwhile
            state.rework = None
        _advance(journal, state, run)
        if run.plan or run.status == "progress" or state.course:
            plan_progress.record(state, run, 0 if again else sum(call.cost for call in journal.calls(run)))


def quiet(journal: Journal, run: Run, view: str) -> None:
    """A detector found nothing. Its first cursor is pinned, so that later commits cannot push earlier ones past it."""
    if run.since:
        with journal.changing(run.work, run.identity) as state:
            state.base, state.target, state.quiet = run.base, run.target, view
            state.first_cursor = state.first_cursor or run.since
            _remember(state, run.if_settled)
    if run.reworks:  # there is nothing to make anew, so the proposal is the operator's to settle
        with journal.changing(run.work, run.identity) as state:
            state.rework = None


def stop_short(run: Run, commit: str) -> None:
    """Its facts end here, so the rest of the range is the next iteration's."""
    run.cursor = commit


def forget(journal: Journal, work: str, listed: Collection[str]) -> None:
    """An item that has left its source is new if it ever comes back."""
    if journal.state(work).items.keys() - listed:
        with journal.changing(work) as state:
            state.items = {key: done for key, done in state.items.items() if key in listed}


def undone(journal: Journal, work: str, runs: list[Run]) -> None:
    """A revert unticks their items, which the operator does not want done again."""
    if keys := [run.item.key for run in runs if run.item]:
        with journal.changing(work) as state:
            state.items |= dict.fromkeys(keys, True)


def _is_delivered(run: Run) -> bool:
    """With nothing left to do."""
    return run.outcome in DELIVERED and run.status != "progress"


def _note_last(state: WorkState, run: Run) -> None:
    state.base, state.first_cursor = run.base, state.first_cursor or run.since
    state.last_run, state.last_run_at, state.last_outcome = run.id, clock.stamp(), run.outcome
    state.undelivered = run.id if run.approved and not run.branch and run.outcome != Outcome.LANDED else None
    state.target, state.quiet = run.target, ""
    if run.post and run.outcome in ANSWERED and run.id not in state.unposted:
        state.unposted.append(run.id)


def _update_ledger(state: WorkState, run: Run) -> None:
    tried = {key: value for key, value in run.if_tried.items() if key != seen_findings.KEY}
    if _is_delivered(run) or run.cursor_moves:
        _remember(state, tried | run.if_settled)
    elif run.outcome == Outcome.REJECTED:
        _remember(state, tried)
    elif run.outcome in (Outcome.NO_OP, Outcome.WATCH):
        _remember(state, run.if_tried)


def _count_failure(state: WorkState, run: Run) -> None:
    # A paid crash counts, since a cause such as a prompt that is too long would be paid for every night.
    if run.outcome in FAILED and (not run.trouble or run.crash_was_paid):
        state.failures += 1
    elif run.outcome in (*DELIVERED, Outcome.NO_OP):
        state.failures, state.last_reject_reason, state.rejections = 0, "", []
    if run.outcome == Outcome.REJECTED:
        state.last_reject_reason, state.rejections = run.verdict_reason or run.reason, run.rejections


def _keep_edits(state: WorkState, run: Run, lacked_only_a_verdict: bool) -> None:
    if not run.snapshot or run.outcome == Outcome.WATCH:
        return
    state.kept = None
    if run.outcome in CUT_SHORT and run.files and not run.approved and (state.proposal or not run.reworks):
        unreviewed, holding = run.id if lacked_only_a_verdict else None, run.onto if run.refreshes else None
        state.kept = Edits(run.start, run.snapshot, unreviewed, run.answered_as, holding)


def _advance(journal: Journal, state: WorkState, run: Run) -> None:
    """The proposal and the cursor."""
    if run.outcome == Outcome.LANDED:
        journal.decide(run.work, "landed", [run.id], commits=[run.approved])
        state.cursor = run.cursor if run.cursor and run.status != "progress" else state.cursor
    elif run.outcome == Outcome.PROPOSED:
        # Delivery found it merged before anything else did.
        if (merged := state.proposal) and not (run.stacked or run.refreshes):
            accept(state, merged, merged.tip, merged.cursor, [])
            journal.decide(run.work, "accepted", merged.runs)
        _propose(state, run)
    elif run.cursor and (run.outcome == Outcome.REPORTED or run.cursor_moves):
        # While a proposal waits, the range behind this one is not settled yet.
        if state.proposal:
            state.proposal.cursor = run.cursor
        else:
            state.cursor, state.dropped = run.cursor, None


def _remember(state: WorkState, entries: dict[str, str]) -> None:
    state.ledger = {key: value for key, value in (state.ledger | entries).items() if value}


def _take(state: WorkState, run: Run, item: WorkItem) -> None:
    if state.item != item.key:
        state.item, state.kept, state.rejections = item.key, None, []
    ended = item.once and run.worked and run.outcome not in CUT_SHORT
    if _is_delivered(run) or ended or run.cursor_moves:
        state.items[item.key] = True
    elif run.outcome in (Outcome.WATCH, Outcome.NO_OP):
        state.items.pop(item.key, None)
        state.items[item.key] = False
    elif run.worked:
        state.items.pop(item.key, None)


def accept(state: WorkState, proposal: Proposal, tip: str, cursor: str | None, landed_as: list[str]) -> None:
    """The operator merged a proposal as far as `tip`."""
    state.proposal = state.dropped = state.rework = None
    state.settled_tip, state.own_commits = tip, landed_as
    if proposal.identity == state.identity:
        state.accepted += 1
        state.cursor = cursor or state.cursor


def _count(state: WorkState, run: Run) -> None:
    state.last_run_night, state.question, state.retry_at = run.night, run.question, run.retry_at
    if run.trouble and run.outcome in FAILED:  # with no breaker to stop it, a continuous loop would fail at each poll
        state.retry_at = clock.now().timestamp() + AFTER_TROUBLE_SECONDS * run.has_detector
    state.dismissed = run.cursor if run.triaged and not run.attempts and not run.trouble else None
    if state.purpose and run.purpose not in ("", state.purpose):
        state.purpose_since = run.id
    state.purpose = run.purpose or state.purpose
    state.wording, state.goal = run.wording, run.goal
    state.own_terms = run.own_terms
    if run.worked and not run.reworks and (run.approved or run.outcome not in REPEATED):
        state.iterations += not run.trouble
        state.last_night = run.night
    settled = bool(run.item and state.items.get(run.item.key)) or bool(run.step and run.cursor_moves)
    if run.outcome == Outcome.NO_OP and not (run.has_detector or run.reworks or settled):
        state.idle_nights += state.last_idle_night != run.night
        state.last_idle_night = run.night
    elif run.worked and run.outcome not in (Outcome.WATCH, *REPEATED):
        state.idle_nights, state.last_idle_night = 0, None


def _propose(state: WorkState, run: Run) -> None:
    assert run.branch and run.approved
    earlier = state.proposal if run.stacked or run.refreshes else None
    start, runs = earlier.start if earlier and run.stacked else run.start, earlier.runs if earlier else []
    cursor = run.cursor
    if run.status == "progress" or not cursor:  # part of the range is still to do, or no detector was asked
        cursor = earlier.cursor if earlier else None
    state.proposal = Proposal(
        run.branch, run.base, start, run.approved, [*runs, run.id], run.identity, run.title, cursor
    )
    state.proposal.delivery = earlier.delivery if earlier and earlier.url else run.delivery
    state.proposal.url = earlier.url if earlier else ""
    state.proposal.edited = bool(earlier and earlier.edited)
    state.proposal.after = earlier.after if earlier and run.stacked else run.after
    if earlier and earlier.fork and earlier.fork[0] == run.start:  # the operator may have rebased what it stands on
        state.proposal.start = earlier.fork[1]
    state.proposal.fork = (run.approved, state.proposal.start)
    state.dropped = None
    state.retired = run.kind != "loop" and run.status != "progress"
