"""Building the commit that a base moves to when a proposal is accepted."""

from msgspec import Struct

from automaton.delivery import upstream
from automaton.delivery.commit_message import format_message, models_line, subject_of
from automaton.domain.review_statistics import turned_down
from automaton.domain.run import Run
from automaton.domain.work_state import Proposal
from automaton.errors import Refusal
from automaton.git import rewrite
from automaton.git.merge_detection import fork_of
from automaton.git.user_repository import PREFIX, SQUASHED, TRAILER, Branches
from automaton.project import Project
from automaton.text import counted
from automaton.workspace.workspace import Bench


class Misfit(Exception):
    def __init__(self, paths: list[str]) -> None:
        self.paths = paths


class Fitting(Struct):
    head: str  # the base's tip
    tip: str  # the proposal's
    ground: str  # where the proposal's own commits begin
    floor: str  # what they go on: `head`, or the upstream's commits that the operator has not pulled
    commit: str = ""
    own: list[str] = []  # copies of the proposal's commits, if it is those that go in
    notes: list[str] = []


def survey(bench: Bench, branches: Branches, proposal: Proposal, tip: str) -> Fitting:
    project, base = bench.project, proposal.base
    git, head = project.history, branches.tips[base]
    ground = fork_of(git, tip, head, proposal.start, *upstream.unpulled(project, branches, base)) or head
    found = Fitting(head, tip, ground, head)
    if proposal.after and not git.is_ancestor(proposal.start, head):
        refuse_orphan(project, proposal)
    behind = ground != head and git.is_ancestor(head, ground)
    if behind and upstream.still_has(project, bench.mirror, branches, base, ground):
        pulled = counted(int(git.line("rev-list", "--count", ground, f"^{head}")), "commit")
        found.floor, found.notes = ground, [f"{base} also gains the {pulled} of its upstream that it was built on."]
    return found


def build(bench: Bench, proposal: Proposal, runs: list[Run], at: Fitting, squash: bool) -> None:
    """Raises Misfit. What the proposal was built on comes along only if the base or its upstream has it."""
    git, mirror, tip = bench.project.repo.git, bench.mirror, at.tip
    if not squash and at.ground == at.floor and git.is_ancestor(at.floor, tip):
        at.commit = tip
        return
    mirror.fetch(proposal.base, at.head)
    mirror.fetch(proposal.branch, tip)
    adrift = not git.is_ancestor(at.ground, at.floor)
    if adrift:
        at.notes.append(f"It was built on commits that {proposal.base} does not have, so only its own were taken.")
    if adrift and not squash:
        at.own = _moved(bench, at)
        at.commit = at.own[-1] if at.own else at.floor
        return
    tree = _merged(bench, [at.ground] if adrift else mirror.git.merge_bases(at.floor, tip), at.floor, tip)
    if not squash:
        at.commit = mirror.commit(tree, [at.floor, tip], f"Merge branch '{proposal.branch}'\n")
        return
    trailers = filter(None, [f"{TRAILER}: {runs[-1].work}", models_line(runs), f"{SQUASHED}: {tip}"])
    subject = mirror.style(at.head).subject(subject_of(runs[0]), "", [each.path for run in runs for each in run.files])
    at.commit = mirror.commit(tree, [at.floor], format_message(subject, [run.summary for run in runs], trailers))


def sign(bench: Bench, at: Fitting) -> None:
    """Replace each commit that the base is about to gain, but for its upstream's, by a signed copy."""
    repo = bench.project.repo
    links = rewrite.chain(repo.git, at.commit, at.floor)
    merges = at.commit != at.tip and links and at.tip in links[-1].parents
    own = rewrite.chain(repo.git, at.tip, at.floor) if merges else links
    made = rewrite.signed(repo, [*own, *links] if merges else links)
    at.commit, at.own = made.get(at.commit, at.commit), [made[link.commit] for link in own]


def refuse_orphan(project: Project, proposal: Proposal) -> None:
    """Accepting it would take the other work unseen, or leave out what it needs."""
    work, parent = proposal.branch.removeprefix(PREFIX), proposal.after
    waiting, fates = project.journal.state(parent).proposal, project.journal.fates(parent)
    if waiting and waiting.runs[0] < proposal.runs[-1]:
        raise Refusal(f"{work} builds on {parent}, which waits too. Settle that first: automaton show {parent}")
    asked = any(order.id == work and order.after for order in project.control().book.orders)
    redone = "accepted" in (fate for run, fate in fates.items() if run > proposal.runs[-1])
    if asked and not redone and turned_down({run: fate for run, fate in fates.items() if run < proposal.runs[-1]}):
        raise Refusal(
            f"{work} builds on a change of {parent} that you turned down. Have that redone and accept it first; or "
            f"take `after` out of {work}, and only its own change is accepted."
        )


def _moved(bench: Bench, at: Fitting) -> list[str]:
    git, made = bench.mirror.git.using(**bench.project.repo.identity()), [at.floor]
    for link in rewrite.chain(git, at.tip, at.ground):
        tree = _merged(bench, link.parents[:1], made[-1], link.commit)
        made.append(rewrite.copy(git, link.commit, tree, made[-1:]))
    return made[1:]


def _merged(bench: Bench, bases: list[str], ours: str, theirs: str) -> str:
    merged, conflicts = bench.checkout.merge(bases, ours, theirs)
    if conflicts:
        raise Misfit(conflicts)
    return f"{merged}^{{tree}}"
