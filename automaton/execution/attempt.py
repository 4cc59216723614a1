"""Attempts: maker, snapshot, gates, check, checker. The first failure ends one, and its reasons go to the next."""

import os
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from automaton import model_assignment, secrets
from automaton.config.models import CHECKER
from automaton.domain.recipe import Answer, Attempt, Revision
from automaton.domain.run import FileStat, Outcome, Rejection
from automaton.execution import (
    agent_call,
    check,
    dependencies,
    package_versions,
    response_parser,
    rule_selection,
    summary,
)
from automaton.execution.context import Context, Ending
from automaton.execution.prompts import render as prompts
from automaton.gates import git_filters
from automaton.gates import runner as gates
from automaton.git import diff
from automaton.git.command import GitError
from automaton.git.merge_detection import fingerprint
from automaton.process import TooMuchOutput
from automaton.text import counted, one_line, tail, visible
from automaton.workspace import commands

_OF_ONE_CANDIDATE = (
    *gates.FLAGS,
    *("base-tests-fail", "fewer-tests", "format-failed", "turned-down-before", package_versions.UNCHECKED),
)
MAX_OMITTED_PATHS = 50


def until_approved(ctx: Context, on_rejection: Callable[[], None] | None = None) -> None:
    """Returns with `run.snapshot` approved. Every other way out is an Ending, which `on_rejection` may raise too."""
    run = ctx.run
    while rejections := _attempt(ctx):
        run.rejections = rejections
        if on_rejection:
            on_rejection()
        why = one_line(" ".join(map(str, rejections)), 600)
        if run.attempts >= ctx.brief.max_attempts or not ctx.brief.cast:  # without a model, a retry would be the same
            raise Ending(Outcome.REJECTED, f"After {counted(run.attempts, 'attempt')}: {why}")
        run.earlier.append(why)
    run.rejections = []


class Candidate(Struct):
    """A change that has passed all but review."""

    changes: list[diff.Change]
    edited_tests: list[str]


def _attempt(ctx: Context) -> list[Rejection]:
    found = examine(ctx, *(_finished_before(ctx) or make(ctx)))
    return review(ctx, found) if isinstance(found, Candidate) else found


def examine(ctx: Context, answer: Answer, refusals: list[str]) -> Candidate | list[Rejection]:
    """The gates and the check, on what the maker left."""
    run = ctx.run
    snapshot = run.snapshot or run.start
    try:
        changes = measure(ctx)
    except TooMuchOutput:
        return [Rejection(issue=f"The diff is larger than {diff.LIMITS}.", fix="Leave out generated files.")]
    if answer.status == "blocked":
        run.question = answer.question or answer.summary or "The maker stopped and did not say why."
        raise Ending(Outcome.BLOCKED, f"The maker asks: {run.question}")
    if answer.status == "watch":
        raise Ending(Outcome.WATCH, answer.summary or "The maker found something to watch, and nothing to change yet.")
    if ctx.brief.read_only:
        if not answer.summary and not answer.observations and not answer.next:
            run.flag("empty-report")
        raise Ending(Outcome.REPORTED, "")
    if not changes:
        return _no_changes(ctx, answer, refusals)
    if ctx.unresolved:
        return ctx.unresolved
    resolution = package_versions.resolve_changed_versions(ctx)
    if resolution.rejections:
        return resolution.rejections
    if run.snapshot and run.snapshot != snapshot:  # It has gained the updated lock files.
        snapshot = run.snapshot
        changes = measure(ctx)
    found = _gates(ctx, changes, snapshot)
    found.flagged |= resolution.flagged
    if rejections := found.rejections or _verified(ctx, snapshot):
        return rejections
    if rejections := check.candidate(ctx, snapshot, changes, found):
        return rejections
    if run.check and package_versions.UNCHECKED in found.flagged:
        run.check.is_inconclusive = True
        run.check.note = "it ran with the old versions of the packages that this change asks for"
    run.flagged = found.flagged
    for flag in found.flagged:
        run.flag(flag)
    turned_down = {each.patch for each in ctx.decisions if each.patch}
    if turned_down and fingerprint(ctx.bench.mirror.git, run.start, snapshot) in turned_down:
        run.flag("turned-down-before")
    return Candidate(changes, found.undoing.edited)


def _gates(ctx: Context, changes: list[diff.Change], snapshot: str) -> gates.Findings:
    bench, run = ctx.bench, ctx.run
    ctx.enter("gates")
    bench.checkout.settle(ctx.changed_paths)
    found = gates.inspect(ctx.brief, changes, bench.mirror.git, run.start, snapshot, ctx.plan_base_commit)
    found.rejections += dependencies.inspect(ctx)
    found.rejections += git_filters.inspect(bench.checkout, changes, run.start, snapshot)
    found.rejections += gates.content.conflict_markers(changes) if run.refreshes else []
    return found


def _verified(ctx: Context, snapshot: str) -> list[Rejection]:
    recipe, run, git = ctx.brief.recipe, ctx.run, ctx.bench.mirror.git
    if recipe.verify and ctx.detection:
        return recipe.verify(Attempt(git, run.start, snapshot, ctx.detection))
    if recipe.verify_revision and run.reworks and run.onto:
        fork = next(iter(git.merge_bases(ctx.head, run.start)), run.start)
        return recipe.verify_revision(Revision(git, fork, run.start, run.onto, snapshot, ctx.brief.settings))
    return []


def measure(ctx: Context) -> list[diff.Change]:
    run = ctx.run
    changes = _changes(ctx, run.start, run.snapshot) if run.snapshot else []
    run.files, ctx.changed_paths = diffstat(changes), gates.paths.of(changes)
    for file in run.files:  # A later attempt may have brought it in.
        run.omitted.pop(file.path, None)
    return changes


def _changes(ctx: Context, old: str, new: str) -> list[diff.Change]:
    changes = diff.changes((mirror := ctx.bench.mirror).git, old, new)
    if mirror.reveal_lfs(changes):
        ctx.run.flag("binary-files")
    return changes


def diffstat(changes: list[diff.Change]) -> list[FileStat]:
    return [FileStat(secrets.mask(visible(each.path)), len(each.added), len(each.removed)) for each in changes]


def _finished_before(ctx: Context) -> tuple[Answer, list[str]] | None:
    """Kept edits that lacked only a verdict go to the checker without paying the maker again."""
    run, kept = ctx.run, ctx.state.kept
    earlier = (
        ctx.journal.run(kept.unreviewed) if kept and kept.unreviewed and run.snapshot and not run.attempts else None
    )
    if not earlier or (earlier.wording, earlier.cursor, earlier.rework) != (run.wording, run.cursor, run.rework):
        return None
    assert run.snapshot
    ctx.bench.checkout.reset(run.snapshot)
    run.attempts, run.maker, run.subject = 1, earlier.maker, earlier.subject
    run.status, run.summary, run.next = earlier.status, earlier.summary, earlier.next
    run.post, run.observations = earlier.post, earlier.observations
    return Answer("progress" if run.status == "progress" else "done", run.summary), []


def make(ctx: Context) -> tuple[Answer, list[str]]:
    made, rounds = _make(ctx), 0
    while dependencies.maker_goes_on(ctx, made[0], rounds):
        made, rounds = _make(ctx, same_attempt=True), rounds + 1
    return made


def _make(ctx: Context, same_attempt: bool = False) -> tuple[Answer, list[str]]:
    ctx.refresh()
    if not ctx.brief.read_only:
        dependencies.ready(ctx)
    brief, run, checkout = ctx.brief, ctx.run, ctx.bench.checkout
    checkout.reset(run.snapshot or run.start)
    ctx.reviewers = {}
    run.attempts += not same_attempt
    refusals: list[str] = []
    earlier_work = summary.find_earlier_work(ctx)
    try:
        ctx.enter("maker")
        if brief.cast:
            if brief.recipe.make and ctx.detection and not run.snapshot and not brief.read_only:
                checkout.touch()
                brief.recipe.make(checkout.path, ctx.detection)
            role, prompt = brief.cast.maker_role, prompts.for_maker(ctx, earlier_work.summary if earlier_work else "")
            schema = response_parser.maker_schema(brief.entry.may_add_dependencies, bool(brief.recipe.acts))
            reply = agent_call.make(ctx, agent_call.Question(role, prompt, schema, response_parser.has_status))
            answer, refusals = response_parser.of_maker(reply, brief.read_only), reply.refusals
        else:
            assert brief.recipe.make and ctx.detection
            checkout.touch()
            answer = brief.recipe.make(checkout.path, ctx.detection)
        run.status, run.summary, run.next, run.subject = answer.status, answer.summary, answer.next, answer.subject
        found = ctx.detection.observations if ctx.detection else []
        run.observations = list(dict.fromkeys([*found, *run.observations, *answer.observations]))
        run.post = brief.recipe.acts(ctx.detection, answer) if brief.recipe.acts and ctx.detection else None
    except Ending:
        if brief.cast and all(each.attempt < run.attempts for each in ctx.journal.calls(run)):
            run.attempts -= 1  # it never reached the model
        raise
    finally:  # however the call ended, its edits are kept
        if not brief.read_only:
            _snapshot(ctx)
    if earlier_work:
        summary.merge_summaries(ctx, earlier_work)
    # What was found about the last candidate does not describe this one.
    run.check = run.base_tests = run.verdict = None
    run.verdict_reason, run.flagged = "", {}
    run.flags = [flag for flag in run.flags if flag not in _OF_ONE_CANDIDATE]
    _format(ctx)
    return answer, refusals


def _snapshot(ctx: Context) -> None:
    try:
        ctx.run.snapshot = ctx.bench.checkout.snapshot(ctx.run.start)
        _record_omitted(ctx, ctx.bench.checkout.omitted_paths, "git ignores it or cannot store it")
        _keep_plan(ctx)
        ctx.run.phase = "snapshot"
    except (GitError, OSError, RecursionError) as error:
        raise Ending(Outcome.ERROR, f"The maker left files that git cannot store: {one_line(str(error))}") from None


def _record_omitted(ctx: Context, paths: list[str], reason: str) -> None:
    """Name in the run the `paths` whose edits its snapshot does not hold."""
    omitted = ctx.run.omitted
    for index, path in enumerate(paths):
        if len(omitted) >= MAX_OMITTED_PATHS:
            omitted["further files"] = f"{len(paths) - index} more; {reason}"
            return
        omitted[secrets.mask(visible(path))] = reason


def _keep_plan(ctx: Context) -> None:
    """Drop a maker's edits inside the plan file. Moving or deleting the file is kept.

    Once accepted, a maker's ticks would pass for the operator's, and those steps would never be done.
    """
    run, checkout = ctx.run, ctx.bench.checkout
    if not run.plan or not run.snapshot or run.refreshes:
        return
    root = ctx.project.root
    plan = Path(os.path.normpath(root / os.path.expanduser(run.plan)))
    changed = checkout.git.differing(run.start, run.snapshot)
    if paths := [path for path in changed if root / path == plan and os.path.lexists(checkout.path / path)]:
        _record_omitted(ctx, paths, "only the operator edits the plan")
        checkout.with_files_of(run.start, paths)
        run.snapshot = checkout.snapshot(run.start)


def _format(ctx: Context) -> None:
    """Only the files that the maker changed are kept as formatted, so an unformatted base adds nothing to the diff."""
    brief, run, checkout = ctx.brief, ctx.run, ctx.bench.checkout
    if not brief.charter.format or not run.snapshot or brief.read_only:
        return
    if not (touched := checkout.git.differing(run.start, run.snapshot)):
        return
    ctx.enter("format")
    before = run.snapshot
    result = commands.run(ctx.bench, brief, run.start, commands.sh(brief.charter.format), tick=ctx.show)
    ctx.keep(f"{run.attempts}-format.log", tail(result.output, check.SHOWN))
    if result.code or result.timed_out:
        run.flag("format-failed")
        return
    formatted = checkout.snapshot(run.start)
    if others := checkout.git.differing(before, formatted) - touched:
        checkout.with_files_of(before, others)
        formatted = checkout.snapshot(run.start)
    run.snapshot = formatted


def _no_changes(ctx: Context, answer: Answer, refusals: list[str]) -> list[Rejection]:
    run = ctx.run
    if refusals:
        listed = "; ".join(one_line(each, 120) for each in refusals[:10])
        raise Ending(Outcome.BLOCKED, f"Nothing changed, and the maker's tool calls were refused: {listed}")
    if (answer.status == "nothing" and ctx.detection) or (
        run.step and not run.step.is_last_review and answer.status != "progress"
    ):
        if rejections := review(ctx, Candidate([], [])):
            return rejections
        run.cursor_moves = True
    if run.rejections and not run.cursor_moves:
        raise Ending(Outcome.REJECTED, f"The maker gave up its change after: {run.earlier[-1]}")
    if run.step and run.cursor_moves:
        raise Ending(Outcome.NO_OP, "This step needed no change, and the checker agrees.")
    claim = "found nothing to do" if answer.status == "nothing" else f"said {answer.status}, and changed nothing"
    raise Ending(Outcome.NO_OP, f"The maker {claim}.")


def review(ctx: Context, candidate: Candidate, role: str = CHECKER) -> list[Rejection]:
    if not ctx.brief.cast:
        return []
    ctx.refresh()
    run, cast = ctx.run, ctx.brief.cast
    assert cast and cast.checker and run.snapshot
    _refuse_twin(ctx, role, {cast.models[role].name})
    ctx.bench.checkout.reset(run.snapshot)
    ctx.enter(model_assignment.TITLES.get(role, role))
    changes = _changes(ctx, ctx.review_from, run.snapshot) if ctx.review_from else candidate.changes
    prompt, files = prompts.for_checker(ctx, changes, candidate.edited_tests)
    reply = agent_call.make(
        ctx, agent_call.Question(role, prompt, response_parser.CHECKER_SCHEMA, response_parser.has_verdict, files)
    )
    _refuse_twin(ctx, role, reply.models)
    verdict = response_parser.of_checker(reply)
    rule_selection.note(ctx, verdict)
    run.verdict, run.verdict_reason = verdict.verdict, verdict.reason
    run.checker = (ctx.brief.cast or cast).models[role].name  # A task has a model for each review.
    return verdict.rejections


def _refuse_twin(ctx: Context, role: str, names: set[str]) -> None:
    """Names in models.json can differ and still be answered by one model."""
    cast = ctx.brief.cast
    assert cast
    ctx.reviewers[role] = sorted(names)
    found = model_assignment.clashes({cast.maker_role: ctx.run.answered_as, **ctx.reviewers})
    if found and not cast.divergent:
        ctx.run.flag("same-model")
    elif found:
        both = " and ".join(cast.models[each].name for each in (found[0].other, found[0].role))
        cause = f"{both} both turned out to be {found[0].model}, which cannot check its own work"
        raise Ending(Outcome.INCONCLUSIVE, f"{cause}. List another model in models.json.")
