"""Resolve the new versions that a change asks for, of packages that the project already has."""

import re

from msgspec import Struct

from automaton import secrets
from automaton.domain.run import Rejection
from automaton.environment import manifests
from automaton.environment.package_managers import Unresolvable
from automaton.execution import dependencies
from automaton.execution.context import Context
from automaton.gates import runner as gates
from automaton.text import one_line, some
from automaton.workspace import dependency_install

UNCHECKED = "unchecked-versions"
# What npm, pnpm, Yarn, uv, pip, cargo and Go print when the registry answered and the request cannot be met.
_UNSATISFIABLE = re.compile(
    r"ETARGET|ERESOLVE|NO_MATCHING_VERSION|Couldn't find any versions|there is no version of|ResolutionImpossible"
    r"|from versions: \d|failed to select a version|unknown revision"
)


class Resolution(Struct):
    rejections: list[Rejection] = []
    flagged: dict[str, str] = {}


def resolve_changed_versions(ctx: Context) -> Resolution:
    """Install the candidate's package versions for the check, and add the updated lock files to `run.snapshot`.

    With `may_add_dependencies`, `dependencies.maker_goes_on` has already done so.
    """
    bench = ctx.bench
    run = ctx.run
    assert run.snapshot
    merge_base = bench.supplies.ground(run.start)
    changed_manifests = list(filter(manifests.kind, ctx.changed_paths))
    if not changed_manifests and merge_base == run.start:
        return Resolution()
    paths = bench.supplies.changed_manifests(merge_base, run.snapshot)
    if uninstallable := manifests.list_uninstallable_requirements(bench.mirror.git, merge_base, run.snapshot, paths):
        reason = "automaton cannot install from setup.py, setup.cfg, Pipfile or Poetry's tables"
        return Resolution(flagged={UNCHECKED: f"{_format_requirements(uninstallable)}: {reason}"})
    if ctx.brief.entry.may_add_dependencies:
        return Resolution()
    if not (requirements := manifests.list_changed_requirements(bench.mirror.git, merge_base, run.snapshot, paths)):
        return Resolution()
    description = _format_requirements(requirements)
    if bench.supplies.resolved(ctx.brief.charter, run.snapshot):
        return Resolution(flagged={dependencies.RESOLVED: description})
    if not changed_manifests:
        return Resolution(flagged={UNCHECKED: f"{description}, from the waiting work that it builds on"})
    try:
        run.snapshot = _resolve(ctx, run.snapshot, changed_manifests)
    except Unresolvable as error:
        ctx.keep(f"{run.attempts}-dependencies.log", str(error))
        bench.checkout.reset(run.snapshot)
        reason = secrets.mask(one_line(str(error)[-400:]))
        if _UNSATISFIABLE.search(str(error)):
            issue = f"The package manager cannot install {description}: {reason}"
            return Resolution([Rejection(changed_manifests, issue, "Ask for versions that exist and are compatible.")])
        return Resolution(flagged={UNCHECKED: f"{description}: {reason}"})
    return Resolution(flagged={dependencies.RESOLVED: description})


def _format_requirements(requirements: list[str]) -> str:
    return secrets.mask(one_line(some(requirements), 300))


def _resolve(ctx: Context, commit: str, changed_manifests: list[str]) -> str:
    """Return `commit` with updated lock files. Raises Unresolvable, before any fetch if it names a new package."""
    bench = ctx.bench
    git = bench.mirror.git
    start_commit = ctx.run.start
    lock_files = list(filter(manifests.is_lock_file, changed_manifests))
    other_files = [path for path in changed_manifests if path not in lock_files]
    if manifests.added(git, start_commit, commit, other_files):
        raise Unresolvable("The change also adds packages.")
    if manifests.added(git, start_commit, commit, lock_files):
        if not manifests.list_changed_requirements(git, start_commit, commit, other_files):
            raise Unresolvable("Its lock file adds packages.")
        # The package manager, and not the maker, decides which packages a new version brings.
        bench.checkout.reset(commit)
        bench.checkout.with_files_of(start_commit, lock_files)
        commit = bench.checkout.snapshot(start_commit)
    ctx.enter("dependencies")
    resolved_commit = dependency_install.resolve(bench, ctx.brief, start_commit, commit, ctx.show)
    if rejections := gates.paths.inspect(ctx.brief, sorted(git.differing(commit, resolved_commit))):
        raise Unresolvable(f"The lock file may not change. {rejections[0]}")
    return resolved_commit
