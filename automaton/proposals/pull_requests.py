"""The operator's decisions about a proposal that is, or is to be, a pull request."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from msgspec import Struct

from automaton.errors import Refusal
from automaton.execution.context import Progress
from automaton.github import pull_request_status
from automaton.github.client import Hub
from automaton.github.sync import Round
from automaton.project import Project
from automaton.proposals import decisions, merge
from automaton.proposals.decisions import Done
from automaton.proposals.merge_check import desk
from automaton.proposals.reconcile import notice
from automaton.storage.github import Pull
from automaton.workspace.workspace import Bench

WAIT_SECONDS = 120


class _Merge(Struct):
    sha: str


@contextmanager
def _round(project: Project) -> Iterator[tuple[Round, Bench]]:
    hub = Hub(project)
    with desk(project) as bench, hub.talking(WAIT_SECONDS) as alone:
        if not alone:
            raise Refusal("A night is sending something to GitHub. Try again in a minute.")
        yield Round(hub, lambda: bench.mirror, polled=False), bench


def refresh(project: Project) -> None:
    """Learn of merges and closings, so that nothing is shown as waiting that is not."""
    with _round(project) as (now, _):
        now.read([], frugal=True)
        now.watch()


def send(project: Project, work: str, expected: str | None) -> Done:
    """As a pull request. If that fails, the proposal stays local, unless part of it has gone out."""
    with _round(project) as (now, _):
        proposal, tip, _ = decisions.waiting(project, work, expected)
        if proposal.after:
            merge.refuse_orphan(project, proposal)
        with project.journal.changing(work) as state:
            assert state.proposal
            state.proposal.delivery = "open_pr"
        if failure := now.publish(work, state, may_land=False, tip=tip):
            if now.log.get(Pull, work) or proposal.delivery != "branch":
                raise Refusal(f"{failure} The next poll tries again.")
            with project.journal.changing(work) as state:
                state.proposal, state.failures = proposal if state.proposal else None, 0
            now.link.problems.pop(work, None)
            raise Refusal(f"Nothing was sent. {failure}")
        pull = now.log.get(Pull, work) or Pull()
    return Done(work, "sent", proposal.base, tip, pull_request=pull.url)


def accept(project: Project, work: str, squash: bool, check: bool, expected: str | None, show: Progress) -> Done:
    with _round(project) as (now, bench):
        proposal, tip, runs = decisions.waiting(project, work, expected)
        pull = now.log.get(Pull, work)
        assert pull
        done, found = (
            Done(work, "accepted", proposal.base, pull_request=pull.url),
            pull_request_status.look(now.wire, work, pull, 0),
        )
        if found.merged_at:
            done.commit, done.notes = found.merge_commit_sha, ["It had been merged there already."]
            return done
        if found.state != "open":
            raise Refusal(
                f"{pull.url} has been closed, so it counts as rejected. To merge it, restore its branch there."
            )
        if project.repo.branches().tips.get(proposal.branch) != tip:
            raise Refusal(f"Someone has pushed to {pull.url}. Look at it again: automaton show {work}")
        if found.head.sha != tip and (failure := now.publish(work, project.journal.state(work), False, tip)):
            raise failure
        bench.mirror.fetch(proposal.branch, tip)
        head = now.wire.fetch(found.base.ref, proposal.base)
        merged, conflicts = bench.checkout.merge(bench.mirror.git.merge_bases(head, tip), head, tip)
        if conflicts:
            raise decisions.conflict(project, proposal, runs, found.base.ref, conflicts)
        if check:
            done.check = decisions.rechecked(bench, proposal, runs, head, merged, show)
        method = now.hub.repository.merge_method(squash)
        done.commit = now.hub.api.send("PUT", f"pulls/{pull.number}/merge", _Merge, sha=tip, merge_method=method).sha
        pull = now.log.get(Pull, work) or pull
        pull.stamp, pull.merges_itself = 0, False
        now.log.put(pull, work)
        now.watch()
    return done


def reject(project: Project, work: str, reason: str, expected: str | None) -> Done:
    """If GitHub is out of reach, a poll closes it."""
    with _round(project) as (now, _):
        if (pull := now.log.get(Pull, work)) and pull.number:
            with suppress(Refusal):  # it may have been merged
                if now.hub.own(pull).merged_at:
                    pull_request_status.look(now.wire, work, pull, 0)
        done = decisions.reject(project, work, reason, expected)
        if pull := now.log.get(Pull, done.work):
            now.send({done.work: notice(project, project.repo.branches())[done.work]}, lambda _: None)
            done.pull_request, is_open = pull.url, now.log.get(Pull, done.work)
            why = now.link.problems.get(done.work) or now.link.offline
            done.notes += [
                f"{pull.url} is still open, and a poll will close it. {why}" if is_open else f"{pull.url} is closed."
            ]
    return done
