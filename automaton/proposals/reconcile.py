"""Recording what has become of proposals, whether plain git or one of our commands did it."""

from datetime import timedelta
from functools import cache

from msgspec import Struct

from automaton import clock
from automaton.delivery import upstream
from automaton.domain.work_state import Proposal, Undoing, WorkState
from automaton.git.command import Git
from automaton.git.merge_detection import fingerprint, fork_of, landed_as, made_by, touched_since
from automaton.git.user_repository import Branches
from automaton.project import Project
from automaton.state import transitions

WATCHED = timedelta(days=30)  # for how long a deleted proposal is looked for in the base
PARTS = 10  # how many of a stack's first runs are looked for as one squash


class _Merge(Struct):
    tip: str
    runs: list[int]
    cursor: str | None
    landed_as: list[str] = []
    commits: list[str] = []  # what an undo would revert
    since: str | None = None  # if known, an undo reverts all from here to the last of those
    edited: bool = False


class _Seen(Struct):
    tips: list[str | None]
    gone: bool
    merge: _Merge | None
    fork: tuple[str, str] | None = None
    edited: bool = False
    fits: bool = False  # the branch holds all of its base
    patch: str = ""


def notice(project: Project, branches: Branches) -> dict[str, WorkState]:
    """Every work's state, once those proposals are settled."""
    states, lately = project.journal.states(), (clock.now() - WATCHED).isoformat()
    touched = cache(lambda *ends: touched_since(project.history, *ends))
    for work, state in states.items():
        if state.undoing:
            states[work] = state = _undone(project, work, state.undoing)
        if not (proposal := state.proposal or (state.dropped if (state.last_run_at or "") > lately else None)):
            continue
        # A target's change may well be the same as the default branch's own.
        names = dict.fromkeys((proposal.base, "" if state.target else branches.default or ""))
        bases = [branches.tips[name] for name in names if name in branches.tips]
        bases += upstream.unpulled(project, branches, proposal.base)
        tip = branches.tips.get(proposal.branch) if state.proposal else None
        if proposal.seen == [*bases, tip] or (tip and tip != proposal.tip and _is_arriving(project, state, tip)):
            continue
        news = None if state.proposal or not proposal.seen else touched(tuple(bases), tuple(_before(proposal)))
        if news is not None and _is_apart(project.history, proposal, news):
            seen = _Seen([*bases, tip], True, None)
        else:
            seen = _look(project, work, proposal, bases, tip, waiting=bool(state.proposal))
        with project.journal.changing(work) as now:
            states[work] = now
            if (now.proposal or now.dropped) == proposal:  # unless a run or another command got there first
                _record(project, work, now, seen)
    return states


def _is_arriving(project: Project, state: WorkState, tip: str) -> bool:
    """A run has moved the branch, and has not recorded that yet. It is no edit of the operator's."""
    runs = [*project.journal.open_runs(), project.journal.run(state.undelivered or 0)]
    return any(run and run.approved == tip for run in runs)


def _undone(project: Project, work: str, undoing: Undoing) -> WorkState:
    """The base is read afresh: the caller may have looked before the revert was made."""
    journal, git, made = project.journal, project.repo.git, undoing.decision
    if (tip := git.resolve(f"refs/heads/{undoing.base}")) == undoing.head != undoing.commit:  # it may be about to move
        return journal.state(work)
    is_in = tip and git.is_ancestor(undoing.commit, tip)
    with journal.db.transaction():
        if journal.state(work).undoing == undoing:
            with journal.changing(work) as state:
                state.undoing = None
            if is_in:
                more = {name: getattr(made, name) for name in ("why", "identity", "commits", "patch")}
                journal.decide(work, made.kind, made.runs, **more)
                transitions.undone(journal, work, list(filter(None, map(journal.run, made.runs))))
    return journal.state(work)


def _is_apart(git: Git, proposal: Proposal, paths: set[str]) -> bool:
    """Then commits that touch only those cannot hold it. Finding that out properly takes a dozen processes."""
    own = touched_since(git, [proposal.tip], [proposal.start])
    return bool(own and own.isdisjoint(paths))


def _look(project: Project, work: str, proposal: Proposal, bases: list[str], tip: str | None, waiting: bool) -> _Seen:
    git, moved = project.history, [base for base in bases if base != proposal.start]
    # A branch that was reset onto the base, or whose commits a rebase skipped, is as good as deleted.
    in_base = bool(tip and tip != proposal.tip and any(git.is_ancestor(tip, base) for base in bases))
    own = None if not tip or (in_base and not made_by(git, work, tip, _before(proposal))) else tip
    seen = _Seen([*bases, tip], not own, _merge(project, work, proposal, moved, own))
    if seen.merge:
        _trace(git, work, proposal, seen.merge)
    elif own and bases and (moved or own != proposal.tip) and (fork := _fork(git, proposal, own, bases)):
        seen.fork, seen.fits = (own, fork), own != proposal.tip and git.is_ancestor(bases[0], own)
        seen.edited = own != proposal.tip and fingerprint(git, fork, own) != _as_proposed(git, proposal)
    elif waiting and not own:
        seen.patch = _as_proposed(git, proposal)
    if not own and proposal.runs != (seen.merge.runs if seen.merge else []) and len(proposal.runs) > 1:
        seen.merge = _add_picked_runs(project, work, proposal, moved, seen.merge)
    return seen


def _add_picked_runs(
    project: Project, work: str, proposal: Proposal, bases: list[str], merge: _Merge | None
) -> _Merge | None:
    """Return `merge` with each further run of a deleted stack that was cherry-picked into one of `bases`.

    The cursor does not move past a run that was left out.
    """
    if merge and merge.since:  # An undo reverts one range, which must not grow over the operator's commits.
        return merge
    for run in filter(None, map(project.journal.run, proposal.runs)):
        if not run.approved or (merge and run.id in merge.runs):
            continue
        copies = (landed_as(project.history, run.start, run.approved, base, work) for base in bases)
        if commits := next(filter(None, copies), None):
            merge = merge or _Merge(run.approved, [], None)
            merge.runs = [*merge.runs, run.id]
            merge.commits = list(dict.fromkeys([*merge.commits, *commits]))
            merge.landed_as = list(dict.fromkeys([*merge.landed_as, *commits]))
    return merge


def _fork(git: Git, proposal: Proposal, tip: str, bases: list[str]) -> str | None:
    """Its start may be ahead of the base: on an upstream, or on another proposal."""
    return fork_of(git, tip, bases[0], proposal.start, *(each for each in bases[1:] if not git.is_ancestor(tip, each)))


def _record(project: Project, work: str, state: WorkState, seen: _Seen) -> None:
    journal, proposal, merge = project.journal, state.proposal or state.dropped, seen.merge
    assert proposal
    proposal.seen, proposal.fork = seen.tips, seen.fork or proposal.fork
    if seen.edited and not proposal.edited:
        proposal.edited = True
        journal.decide(work, "overridden", proposal.runs, edited=True)
    if seen.fits and state.rework and state.rework.misfit:  # the operator has brought it up to date
        state.rework.misfit = ""
        state.rework = state.rework if state.rework.note else None
    if state.rework and (merge or (seen.gone and state.proposal)):
        state.rework = state.kept = None
    if state.proposal and seen.gone:
        state.proposal, state.dropped = None, proposal
        if turned_down := [run for run in proposal.runs if not merge or run not in merge.runs]:
            journal.decide(work, "rejected", turned_down, patch=seen.patch, identity=proposal.identity)
    if merge:
        transitions.accept(state, proposal, merge.tip, merge.cursor, merge.landed_as)
        journal.decide(work, "accepted", merge.runs, commits=merge.commits, since=merge.since, edited=merge.edited)


def _merge(project: Project, work: str, proposal: Proposal, bases: list[str], tip: str | None) -> _Merge | None:
    if not bases:
        return None
    git = project.history
    options = [_Merge(proposal.tip, proposal.runs, proposal.cursor)]
    if proposal.copies and any(git.is_ancestor(proposal.copies[-1], base) for base in bases):
        return _Merge(tip or proposal.tip, proposal.runs, proposal.cursor, proposal.copies)
    # The operator may have amended or added to the branch; or taken its first runs, and deleted the rest.
    if tip and tip != proposal.tip and not git.is_ancestor(tip, proposal.tip):
        options.insert(0, _Merge(tip, proposal.runs, proposal.cursor))
    had = {fork_of(git, proposal.tip, base) for base in bases} if not tip and proposal.runs[PARTS:] else set()
    for count in range(len(proposal.runs) - 1, 0, -1) if not tip else ():
        if (
            (run := project.journal.run(proposal.runs[count - 1]))
            and run.approved
            and (count <= PARTS or run.approved in had)
        ):
            options.append(_Merge(run.approved, proposal.runs[:count], run.cursor))
    for option in options:
        for base in bases:
            if (landed := landed_as(git, proposal.start, option.tip, base, work)) is not None:
                option.landed_as = landed
                return option
    return None


def _trace(git: Git, work: str, proposal: Proposal, merge: _Merge) -> None:
    """Find what came into the base. Where that cannot be told from the operator's own work, it is only the runs'."""
    whole, known = (
        merge.runs == proposal.runs,
        proposal.fork if proposal.fork and proposal.fork[0] == merge.tip else None,
    )
    if merge.landed_as:
        merge.commits = merge.landed_as
        merge.edited = whole and _sum_of(git, merge.commits) not in ("", _as_proposed(git, proposal))
    elif known:
        merge.commits, merge.since = [merge.tip], known[1]
    else:
        merge.commits = made_by(
            git, work, merge.tip, _before(proposal) if merge.tip != proposal.tip else [proposal.start]
        )
        added_to = bool(git.line("rev-list", "--no-merges", "--no-walk", merge.tip)) and merge.tip not in merge.commits
        changed = added_to or _sum_of(git, merge.commits) not in ("", _as_proposed(git, proposal))
        merge.edited = whole and merge.tip != proposal.tip and changed


def _before(proposal: Proposal) -> list[str]:
    """Commits that the base is known to have had while the proposal waited."""
    return [proposal.start, *filter(None, proposal.seen[:-1])]


def _as_proposed(git: Git, proposal: Proposal) -> str:
    return fingerprint(git, proposal.start, proposal.tip)


def _sum_of(git: Git, commits: list[str]) -> str:
    """Empty unless they follow each other."""
    in_a_row = commits and git.resolve(f"{commits[-1]}~{len(commits) - 1}") == commits[0]
    return fingerprint(git, f"{commits[0]}^", commits[-1]) if in_a_row else ""
