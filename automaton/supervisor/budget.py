"""Reserving money. Each check and its reservation are one transaction, so two projects cannot both take the rest."""

from datetime import date

from automaton.domain.run import Call, Outcome, Run, Skip
from automaton.domain.run_spec import Brief
from automaton.execution.context import Context, Ending
from automaton.project import Project
from automaton.text import usd

CHECKER_SHARE = TRIAGE_SHARE = 0.2
REPAIR_SHARE = 0.05


def open_run(project: Project, brief: Brief, run: Run) -> Skip | None:
    """Journal the run and hold its whole budget, if that fits under every cap."""
    with project.journal.db.transaction():
        if not (skip := brief.shortfall(*_room(project, brief, run))):
            project.journal.open_run(run)
        return skip


def reserve(ctx: Context, call: Call, live_usage: bool, price: float | None) -> float:
    """Book the call at its reservation, and return the amount at which it must be stopped."""
    brief, run = ctx.brief, ctx.run
    with ctx.journal.db.transaction(durable=True):
        room, cap = _room(ctx.project, brief, run)
        budget = min(run.budget, brief.budget)
        left, limited_by = min((round(budget - ctx.spent, 6), f"its budget of {usd(budget)}"), (room, cap))
        makes = call.role in ("maker", "implement")
        checker_follows = makes and not brief.read_only
        limit = left - (CHECKER_SHARE * (budget if live_usage else left) if checker_follows else 0)
        limit = min(limit, TRIAGE_SHARE * budget) if call.role == "triage" else limit
        if limit <= 0 if price is None else price > max(left, 0):
            spent = f"after {usd(ctx.spent)}, {limited_by} leaves too little for the {call.role}"
            raise Ending(Outcome.OVER_BUDGET, f"Out of money: {spent}.")
        # A call of unknown cost is booked at this figure, so each attempt still to come keeps an equal part.
        share = limit if makes else CHECKER_SHARE * budget
        attempts = 1 if brief.read_only else brief.max_attempts - (run.attempts - 1) * makes
        reserved = limit if live_usage else min(limit, share / max(attempts, 1))
        call.reserved = max(min(reserved, REPAIR_SHARE * budget) if call.repair else reserved, 0)
        call.cost = call.reserved if price != 0 else 0
        ctx.journal.save(run)
        ctx.journal.book(run, call)
    return max(limit, 0)


def _room(project: Project, brief: Brief, run: Run) -> tuple[float, str]:
    spend = project.spend(date.fromisoformat(run.night), [brief.owner] if brief.loop else [], running=run.id)
    return spend.room(brief.charter.caps, brief.owner, brief.loop_total)
