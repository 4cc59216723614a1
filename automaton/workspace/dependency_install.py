"""Building dependencies in a sandbox that reaches only registries: by `setup`, or for a changed manifest."""

import os
from collections.abc import Callable, Collection, Iterable
from typing import TYPE_CHECKING

from automaton import files
from automaton.domain.run_spec import Brief
from automaton.environment import dependency_cache, manifests, package_managers
from automaton.environment.package_managers import Unresolvable
from automaton.errors import Refusal
from automaton.sandbox import dependency_mounts
from automaton.sandbox.base import Cache
from automaton.text import one_line, tail
from automaton.workspace import commands
from automaton.workspace.workspace import Bench

if TYPE_CHECKING:
    from automaton.environment.failure_diagnosis import Cause

Tick = Callable[[], None] | None
SHOWN = 3000


class SetupFailed(Refusal):
    def __init__(self, result: commands.Result, cause: "Cause | None") -> None:
        self.result, self.cause = result, cause
        how = "did not finish" if result.timed_out else f"exited with {result.code}"
        self.what = f"`setup` {how}: {one_line(result.output[-400:]) or 'it printed nothing'}"
        super().__init__(f"{self.what}. {cause or 'Correct `setup` in CHARTER.md.'}")


def is_owed(bench: Bench, brief: Brief, start: str) -> bool:
    return bool(brief.charter.setup) and not bench.supplies.built(brief.charter, start)


def set_up(bench: Bench, brief: Brief, start: str, tick: Tick = None) -> None:
    """Run `setup` on this commit's ground, unless its result is on the shelf. It may change the checkout."""
    charter = brief.charter
    if not charter.setup or not is_owed(bench, brief, start):
        return
    start = bench.supplies.ground(start)
    bench.checkout.reset(start)
    with bench.supplies.shelf(charter).draft(None) as built:
        result, hosts = _run(bench, brief, start, charter.setup, built, tick)
        if result.code or result.timed_out:
            raise SetupFailed(
                result, commands.cause(bench, brief, result.output, result.timed_out, result.refused, hosts)
            )
        dependency_cache.finish(built, bench.supplies.setup_key(charter, start), [])


def unresolved(bench: Bench, brief: Brief, start: str, commit: str) -> list[str]:
    """The manifests that this commit changes, unless there are dependencies for it already."""
    changed = bench.supplies.changed_manifests(start, commit)
    return [] if not changed or bench.supplies.resolved(brief.charter, commit) else changed


def foreign(bench: Bench, brief: Brief, start: str, commit: str, paths: Collection[str]) -> str:
    """What is wrong, if these files now have packages come from where the project's do not."""
    if not (paths := [path for path in paths if manifests.kind(path) or package_managers.SETTINGS.search(path)]):
        return ""
    from automaton.environment import registries

    def origins(of: str, names: Iterable[str]) -> set[str]:
        return {each for name in names for each in registries.origins(name, bench.mirror.git.blob(of, name))}

    if not (new := origins(commit, paths) - origins(start, paths)):
        return ""
    listed = [*bench.supplies.manifests(start)]
    usual = registries.of_project(bench.kit(brief), [*listed, *bench.supplies.manifests(commit)], "").hosts
    hosts = {host.rpartition("//")[2].rstrip("/") for host in (*usual, *brief.charter.setup_hosts)}
    new = {each for each in new - origins(start, listed) if each.partition("/")[0] not in hosts}
    named = one_line(", ".join(sorted(new)), 300)
    return f"It has packages come from {named}, which is neither the project's nor in `setup_hosts`." if new else ""


def resolve(bench: Bench, brief: Brief, start: str, commit: str, tick: Tick, relock: bool = True) -> str:
    """Add what the commit's manifests ask for to a copy of the dependencies of `start`. Raises Unresolvable.

    Returns the commit that they are for, which with `relock` has the updated lock files too.
    """
    charter, checkout, git = brief.charter, bench.checkout, bench.mirror.git
    set_up(bench, brief, start, tick)
    changed, before = bench.supplies.changed_manifests(start, commit), bench.supplies.built(charter, start)

    def wanted(path: str) -> list[str]:
        old, new = (manifests.packages(path, git.blob(each, path)) for each in (start, commit))
        return [how for name, how in new.items() if old.get(name) != how]

    if relock and (why := foreign(bench, brief, start, commit, changed)):
        raise Unresolvable(why)
    checkout.reset(commit)
    if withheld := list(filter(package_managers.is_withheld, git.differing(start, commit))):
        checkout.with_files_of(start, withheld)
        checkout.snapshot(start)  # so that none of them is taken for the package manager's work
    checkout.touch()
    with bench.supplies.shelf(charter).draft(before) as built:
        kinds = {manifests.kind(path) for path in changed}
        own = {
            name: loan for name, loan in bench.supplies.lent(before).items() if dependency_mounts.kind(loan) in kinds
        }
        dependency_cache.copy_in(
            own | (before.loans if before else {}), checkout.path, bench.supplies.seen_at(charter), built
        )
        command = package_managers.resolving(checkout.path, changed, wanted, bool(bench.kit(brief).find("uv")))
        result, _ = _run(bench, brief, start, command, built, tick)
        if result.code or result.timed_out:
            refused = f"\nOnly registries can be reached, not {', '.join(result.refused)}." if result.refused else ""
            raise Unresolvable(f"{command}\n{tail(result.output, SHOWN)}{refused}")
        commit = _with_locks(bench, start, commit) if relock else commit
        dependency_cache.finish(
            built, bench.supplies.resolved_key(charter, commit), dependency_mounts.version(bench.loans.values())
        )
    return commit


def _run(
    bench: Bench, brief: Brief, start: str, command: str, built: dependency_cache.Built, tick: Tick
) -> tuple[commands.Result, list[str]]:
    """Also returns the hosts that it could reach."""
    from automaton.environment import registries

    checkout = bench.checkout
    found = registries.of_project(bench.kit(brief), bench.supplies.manifests(start), command)
    with bench.building(built, command):
        job = commands.sh(command)
        job.hosts, job.files = brief.charter.setup_hosts or found.hosts, {"npmrc": os.fsencode(found.npmrc)}
        job.env = {name: value for name, value in found.env.items() if name not in brief.charter.env}
        job.env["NPM_CONFIG_USERCONFIG"] = str(bench.sandbox(brief, start).given / "npmrc")
        job.cache = Cache(built.downloads().folder)
        result = commands.run(bench, brief, start, job, tick=tick)
    if not result.code and not result.timed_out:
        dependency_cache.take(built, checkout.path, checkout.git.names("ls-files", "-z", "--others", "--directory"))
    return result, job.hosts


def _with_locks(bench: Bench, start: str, commit: str) -> str:
    """Of all that the package manager did to committed files, only its changes to manifests are kept."""
    checkout = bench.checkout
    names = [name for name in bench.supplies.manifests(commit) if not package_managers.is_withheld(name)]
    paths = [checkout.path / name for name in names if not files.through_link(checkout.path, name)]
    paths += [path.with_name("go.sum") for path in paths if path.name == "go.mod"]
    updated = {path: path.read_bytes() for path in paths if path.is_file() and not path.is_symlink()}
    checkout.reset(commit)
    checkout.touch()
    for path, data in updated.items():
        if not path.is_file() or path.read_bytes() != data:
            files.write(path, data)
    return checkout.snapshot(start)
