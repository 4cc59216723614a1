"""What has become of a pull request: merged, closed, or added to by someone else."""

from contextlib import suppress

from automaton.domain.work_state import Proposal
from automaton.git.merge_detection import fingerprint, landed_as
from automaton.github import publish
from automaton.github.api import Refused
from automaton.github.git_transport import Wire
from automaton.github.schemas import PullRequest
from automaton.state import pull_request_transitions
from automaton.storage.github import Pull


def look(wire: Wire, work: str, pull: Pull, stamp: float) -> PullRequest:
    hub = wire.hub
    found, proposal = hub.own(pull), hub.journal.state(work).proposal
    ours = proposal if proposal and pull.runs and pull.runs[0] in proposal.runs else None
    if found.merged_at:
        _merged(wire, work, pull, found, ours)
    elif found.state != "open":
        _closed(wire, work, pull, found, ours)
    else:
        if ours and found.head.sha not in pull.pushed:
            _follow(wire, pull, ours)
        pull.stamp = stamp
        hub.log.put(pull, work)
    return found


def withdraw(wire: Wire, work: str, pull: Pull) -> None:
    """The operator has rejected its proposal."""
    if not pull.number:  # its opening may not have been recorded
        pull.number = found.number if (found := publish.find(wire.hub, pull)) else 0
    try:
        if pull.number and wire.hub.own(pull).state == "open":
            wire.hub.api.do("PATCH", f"pulls/{pull.number}", state="closed")
    except Refused as error:
        if error.status != 404 or not wire.hub.repository:  # else there is none to close
            raise
    publish.retire(wire, work, pull, None if pull.shared else next(reversed(pull.pushed), None))


def _merged(wire: Wire, work: str, pull: Pull, found: PullRequest, proposal: Proposal | None) -> None:
    hub, head = wire.hub, found.head.sha
    rest = None
    if proposal:
        # A run whose push was not recorded is in it too, if its commit is the head.
        runs = proposal.runs if head == proposal.tip else pull.runs
        is_edited = head not in pull.pushed or proposal.edited
        kind = "landed" if pull.merges_itself and not is_edited else "accepted"
        rest = pull_request_transitions.merged(
            hub.journal, work, runs, head, _landed_as(wire, work, found, proposal), kind, is_edited
        )
    if not hub.journal.state(work).proposal:
        _drop_local(wire, work, [head, pull.followed, *pull.pushed])
    publish.retire(wire, work, pull, head)
    if rest:  # a later run was not in it, and gets a pull request of its own
        hub.log.put(Pull(ground=rest.start), work)


def _landed_as(wire: Wire, work: str, found: PullRequest, proposal: Proposal) -> list[str]:
    """The commits that a squash or a rebase made of it, for an undo; none where its own commits went in."""
    git = wire.mirror.git
    wire.mirror.fetch(proposal.branch, proposal.tip)
    with suppress(Refused):  # the base may have gone since
        if git.is_ancestor(found.head.sha, base := wire.fetch(found.base.ref, proposal.base)):
            return []
        if copies := landed_as(git, proposal.start, found.head.sha, base, work):
            return copies
    return [found.merge_commit_sha] if found.merge_commit_sha else []


def _closed(wire: Wire, work: str, pull: Pull, found: PullRequest, proposal: Proposal | None) -> None:
    if proposal:
        patch = fingerprint(wire.hub.project.history, proposal.start, proposal.tip)
        pull_request_transitions.turned_down(wire.hub.journal, work, patch)
        _drop_local(wire, work, [proposal.tip, pull.followed])
    publish.retire(wire, work, pull, found.head.sha if found.head.sha in pull.pushed and not pull.shared else None)


def _drop_local(wire: Wire, work: str, known: list[str]) -> None:
    """Unless the operator is on it, or has commits there that GitHub never had."""
    repo, branch = wire.hub.project.repo, f"automaton/{work}"
    branches = repo.branches()
    if (tip := branches.tips.get(branch)) and tip in known and branch not in branches.checked_out:
        repo.delete(branch, tip)


def _follow(wire: Wire, pull: Pull, proposal: Proposal) -> None:
    """Others' commits join the local branch, so that the next iteration builds on them."""
    repo = wire.hub.project.repo
    branches = repo.branches()
    if not (tip := branches.tips.get(proposal.branch)):
        return
    wire.mirror.fetch(proposal.branch, tip)
    there = wire.fetch(pull.branch, proposal.branch)
    if there in pull.pushed:  # GitHub's record of it lags behind a push
        return
    was_sent = tip in (*pull.pushed, pull.followed)
    pull.shared = True
    if proposal.branch not in branches.checked_out and (was_sent or wire.mirror.git.is_ancestor(tip, there)):
        repo.receive(wire.mirror.pack(there, tip))
        repo.move(proposal.branch, there, tip)
        pull.followed = there
