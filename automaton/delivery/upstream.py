"""Building on what the team has pushed. Only `fetch` and `still_has` touch the network."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from msgspec import structs

from automaton import clock, secrets
from automaton.domain.upstream import Upstream
from automaton.git import remote
from automaton.git.command import GitError
from automaton.git.mirror import Mirror, upstream_ref
from automaton.git.user_repository import Branches
from automaton.project import Project
from automaton.text import counted

POLL_SECONDS = 3600  # between the fetches that polls make
Fetcher = Callable[[Project, Path, str, str, str], None]  # given the mirror, a remote, its ref and where that goes


def due(project: Project, branches: Branches, bases: Iterable[str], polled: bool) -> list[str]:
    tried = {base: each.tried_at for base, each in project.journal.settings().upstreams.items() if polled}
    now = clock.now().timestamp()
    return [base for base in bases if base in branches.upstreams and abs(now - tried.get(base, 0)) >= POLL_SECONDS]


def fetch(
    project: Project, mirror: Mirror, branches: Branches, bases: Iterable[str], by: Fetcher | None = None
) -> None:
    """A remote that cannot be reached stops nothing, and is waited for only once."""
    now, silent = clock.now().timestamp(), dict[str, str]()
    for base in bases:
        found = known(project, branches).get(base) or Upstream(_name(branches, base))
        where = branches.upstreams[base][0]
        try:
            found.problem = silent.get(where, "")
            if not found.problem:
                tip = _fetch(mirror, branches, base, partial(by, project) if by else None)
                found = Upstream(found.name, tip, fetched_at=now)
        except GitError as error:
            found.problem = secrets.mask(str(error))
            silent |= {where: found.problem} if isinstance(error, remote.Silent) else {}
        with project.journal.changing_own() as own:
            own.upstreams[base] = structs.replace(found, tried_at=now)


def known(project: Project, branches: Branches) -> dict[str, Upstream]:
    """By base, as last fetched. Git is asked how the two stand only once either has moved."""
    recorded = project.journal.settings().upstreams if branches.upstreams else {}
    found = {base: each for base, each in recorded.items() if each.name == _name(branches, base)}
    for base, each in found.items():
        if not (project.mirror_path / upstream_ref(base)).exists():  # cleanup has removed it
            each.tip, each.lacks, each.unpushed = "", 0, 0
        elif each.tip and each.compared != (local := branches.behind.get(base) or branches.tips[base]):
            counts = project.history.attempt("rev-list", "--count", "--left-right", f"{each.tip}...{local}").out
            each.compared, (each.lacks, each.unpushed) = local, map(int, counts.split() or (0, 0))
            with project.journal.changing_own() as own:
                if base in own.upstreams and own.upstreams[base].tried_at == each.tried_at:
                    own.upstreams[base] = each
    return found


def followed(project: Project, branches: Branches) -> Branches:
    """The branches as work sees them: one that is only behind its upstream has that one's tip."""
    ahead = {base: each.tip for base, each in known(project, branches).items() if each.lacks and not each.unpushed}
    return structs.replace(branches, tips=branches.tips | ahead, behind={base: branches.tips[base] for base in ahead})


def as_pushed(project: Project, branches: Branches, base: str) -> Branches:
    """For work that goes to the remote, and so must not take the operator's unpushed commits along."""
    if not (found := known(project, branches).get(base)) or not found.tip or not found.unpushed:
        return branches
    tips, behind = branches.tips | {base: found.tip}, branches.behind | {base: branches.tips[base]}
    return structs.replace(branches, tips=tips, behind=behind)


def unpulled(project: Project, branches: Branches, base: str) -> list[str]:
    """The upstream's tip, if it has commits that the base lacks."""
    found = known(project, branches).get(base)
    return [found.tip] if found and found.lacks else []


def note(project: Project, branches: Branches, base: str, start: str) -> str:
    """What the operator should know about the base of a run, if anything."""
    if not (found := known(project, branches).get(base)):
        return ""
    said, lacks = [], counted(found.lacks, "commit")
    if found.unpushed and base in branches.behind:
        said += [f"{found.name}, without your {counted(found.unpushed, 'unpushed commit')}."]
    elif found.lacks and found.unpushed:
        own = counted(found.unpushed, "commit")
        said += [f"Your {base}, which has diverged from {found.name}: it has {own} of its own, and lacks {lacks}."]
    elif found.lacks and not project.history.is_ancestor(found.tip, start):
        said += [f"Waiting work, which was begun before {found.name} last moved."]
    elif found.lacks:
        said += [f"{found.name}, which is {lacks} ahead of your {base}."]
    if found.problem:
        made = int(project.history.line("log", "-1", "--no-show-signature", "--format=%ct", branches.tips[base], "--"))
        last = f", and it was last fetched {_age(found.fetched_at)} ago" if found.fetched_at else ""
        said += [f"{found.name} could not be fetched ({found.problem}). The base is {_age(made)} old{last}."]
    return " ".join(said)


def still_has(project: Project, mirror: Mirror, branches: Branches, base: str, commit: str) -> bool:
    """Whether the upstream holds a commit now or, offline, did when it was last fetched."""
    if base not in branches.upstreams:
        return False
    mirror.fetch(f"{base} as it was", commit)
    try:
        return mirror.git.is_ancestor(commit, _fetch(mirror, branches, base))
    except remote.Unreachable:
        return any(project.history.is_ancestor(commit, tip) for tip in unpulled(project, branches, base))


def _fetch(mirror: Mirror, branches: Branches, base: str, by: Callable[..., None] | None = None) -> str:
    mirror.fetch(base, branches.tips[base])  # so that only what is new crosses the network
    (by or partial(remote.fetch, mirror.user))(mirror.path, *branches.upstreams[base], upstream_ref(base))
    return mirror.git.line("rev-parse", upstream_ref(base))


def _name(branches: Branches, base: str) -> str:
    return "/".join(part.removeprefix("refs/heads/") for part in branches.upstreams.get(base, ()))


def _age(moment: float) -> str:
    hours = max(int(clock.now().timestamp() - moment) // 3600, 0)
    return counted(hours // 24, "day") if hours >= 48 else counted(hours, "hour") if hours else "under an hour"
