"""A recipe's `orchestrate` role: a cheap, read-only look that can end a run before the maker starts."""

from automaton.config.models import TRIAGE
from automaton.domain.run import Outcome
from automaton.execution import agent_call, response_parser
from automaton.execution.context import Context, Ending
from automaton.execution.prompts import render as prompts


def ask(ctx: Context) -> None:
    """Only a clear answer ends the run. A triage that fails must not keep the work from being done."""
    run = ctx.run
    if not ctx.brief.cast or TRIAGE not in ctx.brief.cast.models or run.snapshot or run.rework:
        return
    ctx.refresh()
    ctx.bench.checkout.reset(run.start)
    run.triaged = True
    ctx.enter("triage")
    try:
        reply = agent_call.make(
            ctx,
            agent_call.Question(
                TRIAGE, prompts.for_triage(ctx), response_parser.MAKER_SCHEMA, response_parser.has_status
            ),
        )
        answer = response_parser.of_maker(reply, is_report=False)
    except Ending as ending:
        if ending.outcome == Outcome.INTERRUPTED:
            raise
        run.trouble, run.retry_at = None, 0
        run.flag("triage-failed")
        return
    ctx.triage_note = answer.summary
    if answer.status in ("done", "progress") and not (reply.answers and reply.answers[-1].get("skip") is True):
        return
    run.status, run.summary, run.observations = answer.status, answer.summary, answer.observations
    if answer.status == "blocked":
        run.question = answer.question or answer.summary or "Triage stopped and did not say why."
        raise Ending(Outcome.BLOCKED, f"Triage asks: {run.question}")
    if answer.status == "watch":
        raise Ending(Outcome.WATCH, "Triage found something to watch, and nothing to change yet.")
    raise Ending(Outcome.NO_OP, "Triage found nothing to do, so no maker was called.")
