"""The project's own test command: on the base, and on each candidate."""

import os
import re
from collections.abc import Callable

from automaton import files, secrets
from automaton.domain.run import Evidence, Outcome, Rejection
from automaton.domain.run_spec import Brief
from automaton.execution import check_result, dependencies
from automaton.execution.context import Context, Ending
from automaton.execution.instrument import InstrumentedCheck
from automaton.execution.test_results import Tally
from automaton.gates import runner as gates
from automaton.gates.base_tests import Undoing
from automaton.git.diff import Change
from automaton.project import digest
from automaton.sandbox import dependency_mounts
from automaton.sandbox.base import Job
from automaton.text import tail
from automaton.workspace import commands
from automaton.workspace.workspace import Bench

SHOWN = 6000  # characters of output that prompts and the journal get; the run's folder has more


def baseline(ctx: Context) -> None:
    """Ends the run, before any spend, if the check could not tell a good change from a bad one."""
    brief, run = ctx.brief, ctx.run
    dependencies.ready(ctx)
    if not brief.check:
        run.flag("no-check")
        return
    key = baseline_key(ctx)
    warms = run.start == ctx.head and ctx.bench.is_cold(brief)
    if (passing := ctx.journal.green(key)) is not None and not warms:
        ctx.passing_before = passing
        return
    ctx.enter("baseline")
    found = _twice(ctx, run.start, "baseline")
    if found.passed:
        ctx.passing_before = found.passing
        if not found.flaky:
            ctx.journal.set_green(key, found.passing)
        return
    run.baseline = found
    if brief.must_turn_green:
        ctx.passing_before = found.passing + found.failed
        return
    # A new failure would go unseen behind a second failing command, or in a chain that could not be parsed.
    failed_step_count = len([code for code in found.steps if code])
    hides = failed_step_count > 1 or ("&&" in brief.check and not found.steps)
    if brief.loop or found.timed_out or not found.failing or not found.passing or hides:
        fix = "Repair it, correct `check` in CHARTER.md, or write an order with its own `check`"
        why = commands.cause(ctx.bench, brief, found.output, found.timed_out) or f"{fix}."
        raise Ending(Outcome.BLOCKED, f"The check already fails on {brief.base}, so nothing was spent. {why}")
    run.flag("red-baseline")


def baseline_key(ctx: Context) -> str:
    """A digest of what the baseline depends on."""
    brief, lent = ctx.brief, dependency_mounts.version(ctx.bench.loans.values())
    charter = brief.charter
    conditions = (
        charter.env,
        charter.read_paths,
        charter.sandbox,
        charter.setup,
        charter.services,
        charter.local_ports,
    )
    return digest(repr((ctx.run.start, brief.check, conditions, lent)).encode())


def candidate(
    ctx: Context, snapshot: str, changes: list[Change], gated: gates.Findings | None = None
) -> list[Rejection]:
    if not ctx.brief.check:
        return []
    gated = gated or gates.Findings([], {}, Undoing())
    dependencies.ready(ctx)
    ctx.enter("check")
    found = ctx.run.check = _twice(ctx, snapshot, f"{ctx.run.attempts}-check")
    if acceptable(ctx, found):
        _base_tests(ctx, snapshot, gated.undoing)
        if found.passing < get_required_count(ctx):
            return _fewer(ctx, found, changes, gated)
        if found.passing < ctx.passing_before and not gated.undoing:  # no edit of a test accounts for the drop
            ctx.run.flag("fewer-tests")
        return []
    known = ctx.run.baseline.failing if ctx.run.baseline and not ctx.brief.must_turn_green else []
    names = [name for name in found.failing if name not in known]
    how = "did not finish" if found.timed_out else f"exited with {found.exit_code}"
    listed = (
        f" Failing: {', '.join(names[:10])}{f' and {len(names) - 10} more' if names[10:] else ''}." if names else ""
    )
    note = f": {found.note}" if found.note else ""
    return [Rejection(issue=f"The check `{found.command}` {how}{note}.{listed}")]


def get_required_count(ctx: Context) -> int:
    """Return how many tests must pass. Tests that earlier steps of a plan added do not raise the count."""
    if ctx.plan_base_passing_count is None:
        return ctx.passing_before
    return min(ctx.passing_before, ctx.plan_base_passing_count)


def _fewer(ctx: Context, found: Evidence, changes: list[Change], gated: gates.Findings) -> list[Rejection]:
    # Deleting a file or a doctest takes its tests with it, where they are made for each file or example.
    deletes = any(each.is_deleted or any(">>>" in line for line in each.removed) for each in changes)
    merges = "tests-edited" in gated.flagged and gated.undoing and "fewer-tests" not in ctx.run.flags
    if ctx.brief.entry.may_change_tests or (found.passing and not ctx.run.base_tests and (deletes or merges)):
        ctx.run.flag("fewer-tests")
        return []
    issue = f"The check passes, but with {found.passing} passing tests where the base has {get_required_count(ctx)}."
    return [Rejection(issue=issue, fix="Let them all run, or answer blocked and ask for may_change_tests.")]


def _base_tests(ctx: Context, snapshot: str, undoing: Undoing) -> None:
    """Run the base's own suite on the candidate. Whether a failure is intended is the checker's call."""
    if not undoing:
        return
    ctx.enter("base tests")
    found = once(ctx, snapshot, f"{ctx.run.attempts}-base-tests", undoing)
    # Without the new tests, an order's own check may have none to run, and any check too little coverage.
    needs_new_ones = ctx.brief.must_turn_green or re.search(r"(?i)\bcoverage\b", found.output)
    if acceptable(ctx, found):
        if found.passing < ctx.passing_before:  # new tests must not make up for old ones that no longer run
            ctx.run.flag("fewer-tests")
    elif undoing.edited or undoing.texts or found.failing or found.failed or not needs_new_ones:
        ctx.run.base_tests = found
        ctx.run.flag("base-tests-fail")


def acceptable(ctx: Context, found: Evidence) -> bool:
    """Green; or, on a red base, no worse than the base."""
    before = ctx.run.baseline
    if found.passed or not before or ctx.brief.must_turn_green or found.timed_out:
        return found.passed
    no_new_failure = bool(found.failing) and set(found.failing) <= set(before.failing)
    same_ending = (found.exit_code, found.steps) == (before.exit_code, before.steps)
    return no_new_failure and found.passing >= before.passing and same_ending


def _twice(ctx: Context, commit: str, name: str) -> Evidence:
    first = once(ctx, commit, name)
    if acceptable(ctx, first) or first.timed_out:
        return first
    second = once(ctx, commit, f"{name}-again")
    if acceptable(ctx, second):
        second.flaky = True
        ctx.run.flag("flaky")
    return second


def once(ctx: Context, commit: str, name: str, undoing: Undoing | None = None) -> Evidence:
    ctx.bench.checkout.reset(commit)
    if undoing:
        _undo(ctx, undoing)
    on_red = (name == "baseline-again" or ctx.run.baseline) and not ctx.brief.must_turn_green
    found, log = execute(ctx.bench, ctx.brief, ctx.run.start, commit, ctx.show, ctx.head, continues=bool(on_red))
    ctx.keep(f"{name}.log", log)
    if found.passed and found.ignored_failures and commit != ctx.run.start:
        _compare_ignored_failures(ctx, found)
    return found


def _compare_ignored_failures(ctx: Context, evidence: Evidence) -> None:
    """Fail `evidence` if a command whose status the shell discards fails on the candidate and not on the base."""
    start_commit = ctx.run.start
    ctx.bench.checkout.reset(start_commit)
    base_evidence, _ = execute(ctx.bench, ctx.brief, start_commit, start_commit, ctx.show, ctx.head)
    for command, status in evidence.ignored_failures.items():
        if command not in base_evidence.ignored_failures:
            evidence.exit_code = status
            evidence.note = check_result.describe_discarded_status(command, status)
            return


def _undo(ctx: Context, undoing: Undoing) -> None:
    checkout = ctx.bench.checkout
    checkout.touch()
    for name in undoing.added:  # before the others, which may need its place
        (checkout.path / name).unlink(missing_ok=True)
    for name, text in undoing.texts.items():
        if not files.through_link(checkout.path, name):
            (checkout.path / name).write_bytes(text.encode())
    if undoing.edited:
        checkout.with_files_of(ctx.run.start, undoing.edited)


def execute(
    bench: Bench,
    brief: Brief,
    start: str,
    commit: str,
    tick: Callable[[], None] | None = None,
    base: str | None = None,
    continues: bool = False,
) -> tuple[Evidence, str]:
    """Run the check on the checkout as it is, and return its evidence and its longer output.

    Only a check of `base` itself fills the build cache. With `continues`, the commands after a failing one run too.
    """
    command = brief.check or ""
    files_directory = bench.sandbox(brief, start).given
    instrumented = InstrumentedCheck(
        command, bench.checkout.path, files_directory, lambda: bench.supplies.manifests(commit), continues
    )
    reader = check_result.ResultReader(instrumented, continues)
    tally = Tally()
    job = Job(argv=instrumented.argv, files=instrumented.files, colour=True)
    if "PYTEST_ADDOPTS" not in brief.charter.env:  # a project's own -r would leave the failing tests unnamed
        job.env = {"PYTEST_ADDOPTS": "-rfE"}
    bench.equip(brief, job, "base" if commit == base else "candidate")
    if job.cache and not job.cache.keep:
        _freshen(bench, base or start, commit)
    result = commands.run(bench, brief, start, job, tally.read, tick, head=commit, is_output=reader.read_line)
    failing = [secrets.mask(each) for each in tally.failing]
    output = tail(result.output, SHOWN)
    found = Evidence(command, result.code, result.seconds, output, result.timed_out, failing, tally.passing)
    found.failed = tally.failed
    reader.apply_to(found)
    if result.violation:
        found.note = f"it went past {result.violation}"
    return found, result.output


def _freshen(bench: Bench, base: str, commit: str) -> None:
    """Builds go by file times, which a maker can set. A changed file must look newer than all that is cached."""
    checkout = bench.checkout
    checkout.touch()
    for name in checkout.git.differing(base, commit):
        if not files.through_link(checkout.path, name) and (checkout.path / name).is_file():
            os.utime(checkout.path / name)
