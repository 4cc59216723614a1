"""A plan's step that adds failing tests for a later step to satisfy.

Such a step gets no commit. Its edits are carried into the following runs until the check passes, so every commit on the
branch is green, and a plan that ends red is never delivered.
"""

import re

from msgspec import structs

from automaton.domain.run import Outcome
from automaton.execution import check
from automaton.execution.context import Context, Ending
from automaton.gates import base_tests, test_changes
from automaton.gates.file_versions import Versions
from automaton.git import diff

_EXPECTS_FAILURE = re.compile(r"(?i)\b(?:fail(?:s|ing)?|red|TDD|tests?[- ]first|test[- ]driven)\b")
_EXPECTS_PASS = re.compile(r"(?i)\b(?:pass(?:es|ing)?|green)\b")


def defer_if_planned(ctx: Context, *, plan_text: str, step_text: str, initial_commit: str) -> None:
    """End the run as deferred, with its edits saved, if the check fails only in tests that the plan lets fail for now.

    `initial_commit` holds the files as they were before this step's first attempt.
    """
    run = ctx.run
    assert run.step
    if not run.check or not run.snapshot or run.check.timed_out or check.acceptable(ctx, run.check):
        return
    git = ctx.bench.mirror.git
    step_paths = git.differing(initial_commit, run.snapshot)
    if step_paths and all(map(test_changes.is_of_suite, step_paths)):
        is_planned = bool(_EXPECTS_FAILURE.search(plan_text) or _EXPECTS_PASS.search(plan_text.replace(step_text, "")))
    else:
        is_planned = bool(run.step.carried or _EXPECTS_FAILURE.search(step_text)) and not _EXPECTS_PASS.search(
            step_text
        )
    if not is_planned:
        return
    changes = diff.changes(git, run.start, run.snapshot)
    undoing = base_tests.undoing(changes, ctx.brief.check or "", Versions(git, run.start, run.snapshot, changes))
    if not undoing:
        return
    ctx.enter("base tests")
    if check.acceptable(ctx, check.once(ctx, run.snapshot, f"{run.attempts}-base-tests", undoing)):
        run.step = structs.replace(run.step, is_carried=True)
        run.rejections = []
        reason = "The check fails only in tests that the plan adds ahead of their code."
        raise Ending(Outcome.DEFERRED, f"{reason} These edits will be committed with the step that makes it pass.")
