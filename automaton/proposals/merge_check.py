"""Where the operator's merges and reverts are built and checked, apart from their files and from a running night."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date

from automaton.config import charter, default_check
from automaton.config.entries import owner
from automaton.config.orders import Order
from automaton.domain.recipe import Recipe
from automaton.domain.run import Evidence, Outcome, Run
from automaton.domain.run_spec import Brief
from automaton.domain.work_state import WorkState
from automaton.errors import Refusal
from automaton.execution import check, dependencies
from automaton.execution.context import Context, Ending, Progress
from automaton.process import orphans
from automaton.project import Project
from automaton.workspace.workspace import Bench

WAIT_SECONDS = 600


@contextmanager
def desk(project: Project) -> Iterator[Bench]:
    """It is kept, so that only the first use of a large repository is slow. One command has it at a time."""
    store = project.store / "desk"
    with orphans.lock(store / "lock", WAIT_SECONDS) as free:
        if not free:
            raise Refusal("Another accept or undo is still under way in this project. Try again after it.")
        yield Bench(project, store)


def checked(bench: Bench, of: Run, base: str, merged: str, show: Progress) -> tuple[Evidence | None, bool]:
    """The check on a merged result, and whether it is no worse than on the base alone."""
    project, control = bench.project, bench.project.control().sound()
    if control.charter_vanished or charter.FILE in control.untrusted:
        raise Refusal("CHARTER.md is not trusted or has vanished, so nothing can be checked. See `automaton status`.")
    own = [each.check for each in control.entries if each.id == owner(of.work) and each.file not in control.untrusted]
    command = next(filter(None, own), None) or control.charter.check or default_check.tests(project.root)
    if not (command := command or (of.check.command if of.check else None)) or command == charter.NO_CHECK:
        return None, True
    entry = Order(id=of.work, title=of.title, goal="", may_change_tests=True)
    brief = Brief(
        entry=entry,
        charter=control.charter,
        recipe=Recipe(),
        identity="",
        goal="",
        done_when="",
        base=of.base,
        check=command,
        budget=0,
        cast=None,
    )
    run = Run(work=of.work, kind=of.kind, identity="", title="", night=str(date.min), started="", budget=0, start=base)
    ctx = Context(bench, brief, run, WorkState(), lambda: brief, show)
    ctx.folder, ctx.killable = bench.store / "logs", False
    try:
        if dependencies.RESOLVED in of.flags:
            dependencies.again(ctx, base, merged)
        if not check.candidate(ctx, merged, []):
            return run.check, True
        check.baseline(ctx)
    except Ending as ending:
        cause = f"The check fails on {of.base} itself" if ending.outcome == Outcome.BLOCKED else ending.reason[:-1]
        raise Refusal(f"{cause}, so the merged result cannot be judged. To merge it anyway, add --no-check.") from None
    if run.baseline:  # so that the steps of a chain are compared as a run compares them
        return run.check, not check.candidate(ctx, merged, [])
    return run.check, False
