"""A run's dependencies: ready before it spends, and resolved again where its maker may add some."""

from automaton import secrets
from automaton.domain.recipe import Answer
from automaton.domain.run import Outcome, Rejection
from automaton.environment import manifests
from automaton.environment.package_managers import Unresolvable
from automaton.execution.context import Context, Ending
from automaton.text import one_line
from automaton.workspace import dependency_install

ROUNDS = 3  # how often in one attempt a maker is called again
LISTED = 200
RESOLVED, NEW = "resolved-dependencies", "new-dependencies"


def ready(ctx: Context) -> None:
    """Those of the commit that the run builds on. It may change the checkout."""
    bench, brief, run = ctx.bench, ctx.brief, ctx.run
    if brief.charter.local_ports:
        run.flag("local-ports")
    if run.start != ctx.head and (brief.entry.may_add_dependencies or _inherits(ctx)):
        again(ctx, bench.supplies.ground(run.start), run.start)
    if dependency_install.is_owed(bench, brief, run.start):
        ctx.enter("setup")
        dependency_install.set_up(bench, brief, run.start, ctx.show)
    if bench.supplies.resolved(brief.charter, run.start):
        run.flag(RESOLVED)


def _inherits(ctx: Context) -> bool:
    """Whether the waiting work that it builds on has added packages."""
    bench, brief, start = ctx.bench, ctx.brief, ctx.run.start
    if not (brief.after or brief.charter.setup):
        return False
    changed = dependency_install.unresolved(bench, brief, ground := bench.supplies.ground(start), start)
    return bool(manifests.added(bench.mirror.git, ground, start, changed))


def again(ctx: Context, start: str, commit: str) -> None:
    """For approved work, whose dependencies were pruned or whose base has moved."""
    if dependency_install.unresolved(ctx.bench, ctx.brief, start, commit):
        ctx.enter("dependencies")
        try:
            dependency_install.resolve(ctx.bench, ctx.brief, start, commit, ctx.show, relock=False)
        except Unresolvable as error:
            why = one_line(str(error)[-400:])
            raise Ending(Outcome.INCONCLUSIVE, f"The packages that it adds could not be fetched ({why}).") from None


def maker_goes_on(ctx: Context, answer: Answer, rounds: int) -> bool:
    """Resolve the manifests that the maker changed, asked or not. True if it is to be called again, in this attempt."""
    bench, brief, run = ctx.bench, ctx.brief, ctx.run
    ctx.resolution, ctx.unresolved = "", []
    stopped = answer.status in ("blocked", "watch") and not answer.resolve
    if not brief.entry.may_add_dependencies or not run.snapshot or brief.read_only or stopped:
        return False
    said, failed = "All that the manifests ask for is installed, and the lock files are up to date.", False
    if changed := dependency_install.unresolved(bench, brief, run.start, run.snapshot):
        ctx.enter("dependencies")
        try:
            run.snapshot = dependency_install.resolve(bench, brief, run.start, run.snapshot, ctx.show)
        except Unresolvable as error:
            said, failed = f"Resolving failed, so nothing new is installed:\n{error}", True
        ctx.keep(f"{ctx.unused_name(f'{run.attempts}-dependencies')}.log", said)
    if not (failed or answer.resolve):
        return False
    if not bench.supplies.changed_manifests(run.start, run.snapshot):
        said = "You have changed no manifest, so nothing was installed."
    if brief.cast and rounds < ROUNDS:
        ctx.resolution = said
        return True
    issue = f"The dependencies could not be resolved: {one_line(said[-500:], 500)}"
    ctx.unresolved = [Rejection(changed, issue if failed else f"The maker asked over {ROUNDS} times for resolving.")]
    return False


def inspect(ctx: Context) -> list[Rejection]:
    """Name the packages that the candidate adds. Without leave none is fetched, so no check could vouch for it."""
    bench, brief, run = ctx.bench, ctx.brief, ctx.run
    snapshot = run.snapshot or run.start
    added = manifests.added(bench.mirror.git, run.start, snapshot, ctx.changed_paths)
    run.packages = [secrets.mask(one_line(each, 200)) for each in added[:LISTED]]
    run.packages += [f"and {len(added) - LISTED} more"] if added[LISTED:] else []
    run.flags = [flag for flag in run.flags if flag != NEW] + [NEW] * bool(added)
    is_resolved = bool(run.snapshot and bench.supplies.resolved(ctx.brief.charter, run.snapshot))
    if is_resolved:
        run.flag(RESOLVED)
    if not brief.cast:
        return []
    if why := dependency_install.foreign(bench, brief, run.start, snapshot, ctx.changed_paths):
        return [Rejection(issue=secrets.mask(why), fix="Undo that. If the goal needs it, answer blocked and ask.")]
    if added and not brief.entry.may_add_dependencies:
        if is_resolved and not manifests.list_direct_additions(
            bench.mirror.git, run.start, snapshot, ctx.changed_paths
        ):
            return []  # They came with a new version of a package that the project has.
        issue = f"It adds packages, and this work may add none: {one_line(', '.join(run.packages), 400)}."
        return [Rejection(issue=issue, fix="Do without, or answer blocked and ask for may_add_dependencies.")]
    return []
