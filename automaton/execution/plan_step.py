"""One run of an order that has a plan: a step, the last review, or a change that the operator asked for."""

from collections.abc import Callable
from copy import copy
from functools import partial

from msgspec import structs

from automaton.delivery import local
from automaton.domain.plan_progress import Course
from automaton.domain.run import Outcome
from automaton.domain.work_state import Proposal
from automaton.execution import attempt, check, model_fallback, red_step
from automaton.execution.context import Context, Ending
from automaton.execution.prompts import render as prompts
from automaton.git import diff
from automaton.text import one_line


def conduct(ctx: Context) -> None:
    run = ctx.run
    prompts.brief_on_plan(ctx)
    with ctx.journal.changing(run.work, run.identity) as state:
        state.course = structs.replace(state.course or Course(), pending=ctx.brief.pending)
        if not run.stacked:
            state.course.base_passing_count = ctx.passing_before
        base_passing_count = state.course.base_passing_count
    if run.stacked and (proposal := ctx.state.proposal) and not proposal.edited:
        ctx.plan_base_commit = _get_fork_commit(proposal)
        ctx.plan_base_passing_count = base_passing_count
    if run.step and run.step.is_last_review:
        _last_review(ctx)
    else:
        attempt.until_approved(ctx, _build_rejection_handler(ctx))
    local.approve(ctx)
    if run.approved and run.approved != run.start and run.check and run.check.passed and "flaky" not in run.flags:
        following = copy(ctx)  # the next step begins at the very files that have just passed
        following.run = structs.replace(run, start=run.approved)
        ctx.journal.set_green(check.baseline_key(following), run.check.passing)


def _get_fork_commit(proposal: Proposal) -> str:
    return proposal.fork[1] if proposal.fork else proposal.start


def _build_rejection_handler(ctx: Context) -> Callable[[], None] | None:
    """Return what lets this step leave its new tests failing, or None if no later step could make them pass."""
    run = ctx.run
    plan = ctx.brief.plan
    if not plan or not run.step or not set(ctx.brief.pending) - {run.step.key, *run.step.carried}:
        return None
    return partial(
        red_step.defer_if_planned,
        ctx,
        plan_text=plan.text,
        step_text=plan.steps[run.step.number - 1].text,
        initial_commit=run.snapshot if run.step.carried and run.snapshot else run.start,
    )


def _last_review(ctx: Context) -> None:
    """What it rejects goes to a maker, whose mending is then read along with all the rest."""
    run, proposal, cast = ctx.run, ctx.state.proposal if ctx.run.stacked else None, ctx.brief.cast
    ctx.review_from = _get_fork_commit(proposal) if proposal else run.start
    makers = ctx.state.course.makers if ctx.state.course else []
    if cast and model_fallback.checks_itself(cast, makers):
        run.flag("same-model")
    if not run.snapshot and not run.rework:
        before = ctx.journal.run(proposal.runs[-1]) if proposal else None
        run.check = before.check if before and before.approved == run.start else None
        run.snapshot, run.triaged = run.start, True
        if rejections := attempt.review(ctx, attempt.Candidate([], [])):
            run.rejections = rejections
            run.earlier.append(one_line(" ".join(map(str, rejections)), 600))
        elif not proposal:
            run.cursor_moves = True
            raise Ending(Outcome.NO_OP, "The base already has all that the plan asks for.")
    if not run.verdict or run.rejections:
        attempt.until_approved(ctx)
    assert run.snapshot
    run.files = attempt.diffstat(diff.changes(ctx.bench.mirror.git, ctx.review_from, run.snapshot))
