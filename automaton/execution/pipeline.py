"""One run, from its detector to its record."""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import date

from automaton import clock, error_handler, secrets
from automaton.config.models import CHECKER
from automaton.delivery import local, upstream
from automaton.domain.recipe import Detection, Failed
from automaton.domain.run import Outcome, Run, Skip, Trouble
from automaton.domain.run_spec import Brief
from automaton.domain.work_state import Edits
from automaton.errors import Refusal
from automaton.execution import attempt, check, detector, model_fallback, plan_step, triage
from automaton.execution.context import Context, Ending, Progress
from automaton.git.command import GitError
from automaton.git.merge_detection import fork_of
from automaton.git.user_repository import Branches
from automaton.model_assignment import MAKERS
from automaton.state import seen_findings, transitions
from automaton.supervisor import budget
from automaton.text import plain
from automaton.work import item_source
from automaton.workspace.workspace import Bench

ASKED_LIMIT = 4000


def _usual(ctx: Context) -> None:
    if ctx.brief.plan:
        plan_step.conduct(ctx)
        return
    triage.ask(ctx)
    attempt.until_approved(ctx)
    local.approve(ctx)


def run_one(
    bench: Bench,
    brief: Brief,
    night: date,
    branches: Branches,
    reread: Callable[[], Brief | Skip],
    show: Progress,
    conduct: Callable[[Context], None] = _usual,
) -> Run | Skip:
    """A Skip means that nothing was started, and nothing spent. `conduct` approves a commit, or raises an Ending."""
    project, began = bench.project, time.monotonic()
    state = project.journal.state(brief.id).of(brief.identity)
    if brief.delivery != "branch" or brief.recipe.acts or (state.proposal and state.proposal.url):
        branches = upstream.as_pushed(project, branches, brief.base)
    at = detector.footing(bench, brief, state, branches)
    run = new_run(brief, night, at)
    run.rework = state.rework
    _aim(run, brief, at, branches)
    if run.step and state.course and run.step.key != state.course.open:  # those were another step's
        state.kept = state.kept if run.step.carried else None
        state.rejections = []
    ctx = Context(bench, brief, run, state, reread, show)
    try:
        found = detection(ctx, at)
        if isinstance(found, Skip):
            return found
        brief = ctx.brief
        if skip := budget.open_run(project, brief, run):
            return skip
        ctx.head, ctx.detection = at.head, found
        if found and found.watch:
            raise Ending(Outcome.WATCH, found.watch)
        _prepare(ctx, at, branches)
        conduct(ctx)
        raise local.deliver(bench, run)
    except Exception as error:
        ending = _as_ending(ctx, error)
    run.seconds = round(time.monotonic() - began, 2)
    _close(ctx, ending)
    return run


def _aim(run: Run, brief: Brief, at: detector.Footing, branches: Branches) -> None:
    """What its base is on the remote, and which issue or pull request it is about."""
    run.behind = branches.behind.get(brief.base) if at.start == at.head else None
    run.remote_base = branches.upstreams.get(brief.base, ("", brief.base))[1].removeprefix("refs/heads/")
    if (loop := brief.loop) and loop.number:
        run.remote_base = loop.head_branch or run.remote_base
        run.on_pull, run.closes = (loop.number, 0) if loop.head_branch else (0, loop.number)
        run.title = f"{run.title} (#{loop.number})"


def _close(ctx: Context, ending: Ending) -> None:
    run, project = ctx.run, ctx.project
    # Whatever failed on a full disk, a check included, says nothing about the work. Its own words are no evidence.
    went_wrong = ending.outcome in (*transitions.FAILED, Outcome.BLOCKED) and not run.question
    if went_wrong and (full := error_handler.full_disk("", project.home, project.root)):
        ending = Ending(Outcome.ERROR, f"{full} {ending.reason}")
    if ending.outcome in transitions.CUT_SHORT and run.snapshot and not run.approved:
        with suppress(Refusal):
            attempt.measure(ctx)
    run.crash_was_paid = run.trouble == Trouble.CRASH and ctx.spent > 0
    transitions.close(project.journal, run, ending.outcome, secrets.mask(plain(ending.reason)))


def detection(ctx: Context, at: detector.Footing) -> Detection | Skip | None:
    """What there is to do. A run that turns out to need no model gives up its cast and its budget."""
    run, seen = ctx.run, detector.look(ctx.bench, ctx.brief, ctx.state, at)
    run.if_settled, run.if_tried = seen.settled, seen.tried
    found = item_source.choose(ctx, at, seen.found)
    if isinstance(found, Skip):
        transitions.quiet(ctx.journal, run, seen.quiet)
        return found
    if found:
        run.if_tried = run.if_tried | seen_findings.entry(ctx.brief, ctx.state, found.finding)
    if found and found.until:
        transitions.stop_short(run, found.until)
    if ctx.brief.needs_model(found) and (lack := ctx.brief.lacks_model()):
        return lack
    if not ctx.brief.needs_model(found):
        ctx.brief = ctx.brief.without_model()
        run.budget, run.maker, run.checker, run.flags = 0, None, None, [*ctx.brief.flags, *at.flags]
    return found


def _prepare(ctx: Context, at: detector.Footing, branches: Branches) -> None:
    """All that can stop a run for free."""
    bench, brief, run = ctx.bench, ctx.brief, ctx.run
    run.base_note = upstream.note(ctx.project, branches, brief.base, at.start)
    if not brief.read_only:
        local.claim_branch(ctx, at, branches)
    kept = _edits_to_resume(ctx, at)
    for role in (*MAKERS, CHECKER):
        if brief.cast and role in brief.cast.models:
            model_fallback.connect(ctx, role)
    detector.fetch(bench, brief, at)
    if brief.cast or brief.check or brief.charter.format:
        bench.sandbox(brief, run.start)
        if any(name.endswith((".so", ".pyd")) for name in bench.loans):
            run.flag("lent-binaries")
        if bench.mirror.lfs.lacking(bench.mirror.survey(run.start).pointers):
            run.flag("lfs-missing")
    if not brief.read_only:
        check.baseline(ctx)
        _lay_out(ctx, at, kept)


def _edits_to_resume(ctx: Context, at: detector.Footing) -> Edits | None:
    """Those of a run that was cut short. Their authors count as this run's."""
    run, cast, kept = ctx.run, ctx.brief.cast, ctx.state.kept
    if not kept or not cast or ctx.brief.read_only:
        return None
    if kept.onto != (at.onto if run.refreshes else None):  # they would undo what the branch has gained since
        return None
    if cast.checker:
        earlier = ctx.journal.run(kept.unreviewed or ctx.state.last_run or 0)
        run.answered_as = kept.authors or ([earlier.maker] if earlier and earlier.maker else [])
        if cast.divergent and model_fallback.checks_itself(cast, run.answered_as):
            run.answered_as = []
            run.flag("kept-edits-dropped")
            return None
    return kept


def _lay_out(ctx: Context, at: detector.Footing, kept: Edits | None) -> None:
    """What the maker starts from: kept edits, or in a refresh its proposal merged with the base."""
    bench, brief, run = ctx.bench, ctx.brief, ctx.run
    if kept:
        if bench.mirror.has_change(kept.start, kept.snapshot):
            run.snapshot = bench.checkout.replay(kept, run.start)
        run.flag("resumed" if run.snapshot else "kept-edits-conflict")
    if run.refreshes and run.rework and at.onto and brief.cast:
        run.answered_as = sorted({*run.answered_as, *run.rework.authors})
        if not run.snapshot:
            began = ctx.state.proposal.start if ctx.state.proposal else run.start
            ground = fork_of(ctx.project.history, at.onto, run.start, began) or run.start
            run.snapshot, ctx.conflicts = bench.checkout.merge([ground], run.start, at.onto)


def _as_ending(ctx: Context, error: Exception) -> Ending:
    if isinstance(error, Ending):
        return error
    if isinstance(error, Failed):
        return Ending(Outcome.ERROR, str(error))
    if isinstance(error, Refusal):
        blocked = not isinstance(error, GitError) and not ctx.spent
        return Ending(Outcome.BLOCKED if blocked else Outcome.ERROR, str(error))
    return Ending(Outcome.ERROR, error_handler.explain(ctx.project.home, error))


def new_run(brief: Brief, night: date, at: detector.Footing) -> Run:
    cast = brief.cast
    return Run(
        work=brief.id,
        kind=brief.kind,
        identity=brief.identity,
        wording=brief.wording,
        purpose=brief.purpose,
        goal="" if brief.entry.file or brief.loop else brief.goal,
        own_terms=None if brief.entry.file or brief.loop else (brief.entry.allowlist, brief.entry.check),
        title=secrets.mask(brief.entry.title),
        asked=secrets.mask(brief.goal[:ASKED_LIMIT]),
        night=night.isoformat(),
        started=clock.stamp(),
        budget=brief.budget,
        manual=brief.manual,
        listed=bool(brief.entry.file),
        has_detector=bool(brief.recipe.detect),
        flags=[*brief.flags, *at.flags],
        target=brief.loop.target if brief.loop else "",
        maker=cast.maker.name if cast else None,
        checker=cast.checker.name if cast and cast.checker else None,
        plan=brief.plan.file if brief.plan else "",
        step=brief.step,
        after=brief.after,
        base=brief.base,
        start=at.start,
        onto=at.onto,
        stacked=at.stacked,
        since=at.since,
        reworks=at.reworks,
        cursor=at.head if at.since else None,
    )
