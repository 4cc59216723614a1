"""Finishing what a crash, or a delivery that had to wait, left undone. Only the lock's holder may call this."""

from collections.abc import Callable
from contextlib import suppress

from automaton.delivery import local
from automaton.domain.run import Outcome, Run, Skip
from automaton.domain.run_spec import Brief
from automaton.errors import Refusal
from automaton.execution import attempt
from automaton.execution.context import Ending
from automaton.git import diff
from automaton.git.user_repository import PREFIX
from automaton.harness.base import Unusable
from automaton.state import transitions
from automaton.workspace.workspace import Bench


def recover(bench: Bench, terms_of: Callable[[Run], Brief | Skip]) -> list[Run]:
    """`terms_of` reads the control files. Returns the runs whose ending it recorded or changed."""
    journal, ended = bench.project.journal, {run.id: run for run in close_crashed(bench)}
    for state in journal.states().values():
        if state.undelivered and (waiting := journal.run(state.undelivered)):
            ending = _deliver(bench, waiting, terms_of(waiting))
            if ending.outcome != Outcome.DEFERRED or ending.reason != waiting.reason:
                transitions.close(journal, waiting, ending.outcome, ending.reason)
                ended[waiting.id] = waiting
    return list(ended.values())


def close_crashed(bench: Bench) -> list[Run]:
    """Before anything else uses the checkout, which may hold the only copy of a maker's edits."""
    journal = bench.project.journal
    for run in (found := journal.open_runs()):
        if run.approved:
            transitions.close(journal, run, Outcome.DEFERRED, "Approved. The supervisor died before it was delivered.")
        else:
            _save_edits(bench, run)
            reason = f"The supervisor died during this run (phase: {run.phase}). What it had spent is booked."
            transitions.close(journal, run, Outcome.INTERRUPTED, reason)
    return found


def _deliver(bench: Bench, run: Run, terms: Brief | Skip) -> Ending:
    assert run.approved
    tips = bench.project.repo.branches().tips
    delivered = tips.get(PREFIX + run.work) == run.approved or local.has_landed(bench, run, tips.get(run.base))
    if not delivered:  # as it may have been, just before a crash
        if not bench.mirror.has_change(run.start, run.approved):
            reason = f"The approved commit {run.approved[:12]} is missing from the mirror, so the work is done again."
            run.snapshot = None
            return local.discard_approval(bench, run, reason)
        if refused := local.refusal(run, terms, sorted(bench.mirror.git.differing(run.start, run.approved))):
            run.approved = None
            return refused
        if isinstance(terms, Skip):
            return local.waiting(terms)
        run.lands &= terms.lands
    return local.deliver(bench, run)


def _save_edits(bench: Bench, run: Run) -> None:
    for model in bench.project.control().roster.possible:
        with suppress(Unusable):  # to learn which credentials to mask
            bench.project.agent(model)
    with suppress(Refusal, OSError, RecursionError):
        if run.phase == "maker" and bench.checkout.index.exists():
            run.snapshot = bench.checkout.snapshot(run.start)
        if run.snapshot:
            run.files = attempt.diffstat(diff.changes(bench.mirror.git, run.start, run.snapshot))
