"""Proposals whose base has been rewritten under them."""

from automaton.delivery import upstream
from automaton.domain.run import Rework
from automaton.domain.work_state import Proposal
from automaton.git.user_repository import PREFIX, TRAILER, Branches
from automaton.project import Project


def queue_refresh_if_rewritten(project: Project, branches: Branches, work: str) -> bool:
    """Queue a refresh of the first proposal in the `after` chain of `work` that holds a commit which its base has lost.

    A run that continued on that branch would give an agent whatever the rewrite purged. Return whether one was queued.
    """
    chain: list[str] = []
    while work and work not in chain:
        chain.append(work)
        proposal = project.journal.state(work).proposal
        work = proposal.after if proposal else ""
    return any(_queue_refresh(project, branches, name) for name in reversed(chain))


def _queue_refresh(project: Project, branches: Branches, work: str) -> bool:
    journal = project.journal
    state = journal.state(work)
    proposal = state.proposal
    if not proposal or proposal.base not in branches.tips or (state.rework and state.rework.misfit):
        return False
    if not _has_lost_commit(project, branches, proposal):
        return False
    runs = list(filter(None, map(journal.run, proposal.runs)))
    authors = sorted({name for run in runs for name in run.answered_as})
    if not authors:  # Its recipe calls no model, and would discard the operator's commits to make it anew.
        return False
    reason = f"{proposal.base} was rewritten, and no longer has the commit that this was built on."
    with journal.changing(work) as state:
        state.rework = Rework(state.rework.note if state.rework else "", reason, authors)
        state.kept = None
        state.last_run_night = None
    return True


def _has_lost_commit(project: Project, branches: Branches, proposal: Proposal) -> bool:
    merge_base = proposal.fork[1] if proposal.fork else proposal.start
    tip_commits = [branches.tips[proposal.base], *upstream.unpulled(project, branches, proposal.base)]
    if proposal.after and project.journal.state(proposal.after).proposal:
        tip_commits += filter(None, [branches.tips.get(PREFIX + proposal.after)])
    if merge_base in tip_commits or any(project.history.is_ancestor(merge_base, tip) for tip in tip_commits):
        return False
    if not proposal.after:
        return True
    # A squash or a refresh of the earlier work replaces its runs' commits, and that purges nothing.
    options = ("--max-count=1", "--invert-grep", f"--grep=^{TRAILER}: ", "--ignore-missing")
    return bool(project.history("rev-list", *options, merge_base, *(f"^{tip}" for tip in tip_commits)))
