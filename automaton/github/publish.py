"""Bringing GitHub up to date with a proposal. Each step first looks at what is there, so it can be repeated."""

from contextlib import suppress

from automaton.domain.run import Run
from automaton.domain.work_state import Proposal
from automaton.github import pull_request_body
from automaton.github.api import Refused
from automaton.github.client import Hub
from automaton.github.git_transport import Wire
from automaton.github.schemas import PullRequest
from automaton.state import pull_request_transitions
from automaton.storage.github import LABEL, Pull

_KEPT = 20  # of the commits that were pushed


class Publication:
    def __init__(self, wire: Wire, work: str, proposal: Proposal, tip: str, may_land: bool) -> None:
        self.wire, self.hub, self.work, self.proposal, self.tip = wire, wire.hub, work, proposal, tip
        self.git, self.journal = wire.mirror.git, wire.hub.journal
        self.runs = list(filter(None, map(self.journal.run, proposal.runs)))
        self.last: Run = self.runs[-1]
        self.lands = may_land and self.last.lands and len(self.runs) == 1 and tip == self.last.approved
        self.pull = self.hub.log.get(Pull, work) or Pull()
        self.base = self.last.remote_base or proposal.base
        self.note = ""

    def carry_out(self) -> None:
        self.wire.mirror.fetch(self.proposal.branch, self.tip)
        if not self.pull.number and self._push_to_base():
            pull_request_transitions.pushed(self.journal, self.runs, self.tip)
            self.hub.log.drop(Pull, self.work)
            self.hub.project.repo.delete(self.proposal.branch, self.tip)
            return
        found = self._existing()
        if found and found.state != "open":  # what became of it is recorded first
            self.pull.stamp = 0
            self._save()
            return
        if found and found.auto_merge and found.head.sha != self.tip:  # nobody has agreed to merge what is new
            self.hub.api.mutate("disablePullRequestAutoMerge", pullRequestId=found.node_id)
            self.pull.merges_itself = False
        self._push_branch()
        self._merge_by_itself(self._describe(found))
        self.pull.sent = self.proposal.tip
        with self.journal.db.transaction():
            self._save()
            pull_request_transitions.published(self.journal, self.work, self.runs, self.pull.url, self.note)

    def _save(self) -> None:
        with self.journal.db.transaction(durable=True):
            self.hub.log.put(self.pull, self.work)

    def _push_to_base(self) -> bool:
        """`push` at L3, and `push_head` to a pull request's branch: by fast-forward, or else it is a pull request."""
        to_head, delivery = bool(self.last.on_pull), self.proposal.delivery
        if not (delivery == "push_head" if to_head else delivery == "push" and self.lands):
            return False
        there = self.wire.fetch(self.base, self.proposal.base)
        if self.git.is_ancestor(self.tip, there):
            return True
        shared = (self.hub.repository.default_branch, self.hub.project.control().charter.base)
        if there != self.proposal.start:
            why = f"{self.base} moved while it ran"
        elif not to_head and self.hub.project.repo.signs():
            why = "you sign your commits, and a night cannot"
        elif self.hub.is_protected(self.base) or (to_head and self.base in shared):
            why = f"{self.base} is protected" if not to_head else f"{self.base} is protected or shared"
        elif to_head and self.hub.pull(self.last.on_pull).state != "open":
            raise Refused(f"Pull request #{self.last.on_pull} was closed, so nothing is pushed. Reject this proposal.")
        else:
            try:
                self.wire.push(self.tip, self.base, there)
                return True
            except Refused as error:
                why = str(error).rstrip(".")
        self.note = f"It is a pull request and was not pushed: {why}."
        return False

    def _existing(self) -> PullRequest | None:
        """Also one whose opening was never recorded."""
        if self.pull.number:
            return self.hub.own(self.pull)
        if found := find(self.hub, self.pull):
            self.pull.number, self.pull.url = found.number, found.html_url
        return found

    def _push_branch(self) -> None:
        pull, wire = self.pull, self.wire
        if not self.wire.tip(self.base):
            raise Refused(f"{self.hub.remote} has no branch {self.base} to open a pull request on. Push that branch.")
        base = wire.fetch(self.base, self.proposal.base)
        # The operator's unpushed commits are theirs to publish.
        start, parents = self.proposal.start, self.journal.latest_runs(1, self.proposal.after)
        is_public = start == pull.ground or any(run.pull_request and run.approved == start for run in parents)
        grounds = [] if is_public else [start]
        if local := self.hub.project.repo.branches().tips.get(self.proposal.base):  # it may have been merged in since
            wire.mirror.fetch(self.proposal.base, local)
            grounds += [each for each in self.git.merge_bases(self.tip, local) if not self.git.is_ancestor(each, start)]
        if not all(self.git.is_ancestor(each, base) for each in grounds):
            raise Refused(f"It builds on commits that {self.base} on GitHub does not have. Push {self.proposal.base}.")
        if not pull.branch:
            pull.branch = f"automaton/{self.hub.login}/{self.work}"
            if wire.tip(pull.branch):  # another clone of the operator's has work of this name
                pull.branch += f"-{self.tip[:7]}"
        there = wire.tip(pull.branch)
        if there == self.tip:
            pull.runs = self.proposal.runs
            return
        is_ours = there in pull.pushed and not pull.shared
        if there and not is_ours and not self.git.is_ancestor(there, self.tip):
            fix = f"git fetch {self.hub.remote} {pull.branch}, and merge it into {self.proposal.branch}"
            raise Refused(f"Someone has pushed to {pull.branch}, and their commits are never overwritten. Run {fix}.")
        pull.shared |= bool(there and there not in pull.pushed)
        pull.pushed = [*pull.pushed, self.tip][-_KEPT:]
        pull.runs = pull.runs or self.proposal.runs
        self._save()
        wire.push(self.tip, pull.branch, there)
        pull.runs = self.proposal.runs
        self._save()

    def _describe(self, found: PullRequest | None) -> PullRequest:
        api, text = self.hub.api, pull_request_body.description(self.hub.project, self.runs)
        if not found:
            made = {
                "title": pull_request_body.title(self.runs),
                "head": self.pull.branch,
                "base": self.base,
                "body": text,
            }
            try:
                found = api.send("POST", "pulls", PullRequest, **made)
            except Refused as error:
                if "already exists" not in str(error) or not (found := self._existing()):
                    raise
            self.pull.number, self.pull.url = found.number, found.html_url
            self._save()
        if (whole := pull_request_body.merged_into(found.body, text)) != found.body:
            api.do("PATCH", f"pulls/{found.number}", body=whole)
        if not self.pull.sent:
            api.do("POST", f"issues/{found.number}/labels", labels=[LABEL])
        return found

    def _merge_by_itself(self, found: PullRequest) -> None:
        """Only a protected base has checks for it to wait for."""
        if not self.lands or self.proposal.delivery != "open_pr" or self.last.on_pull:
            return
        self.note = f"It waits for you, since auto-merge needs {self.base} to be protected."
        if self.hub.is_protected(self.base):
            self.pull.merges_itself, self.note = True, "It will merge itself once its checks pass."
            self._save()
            given = {"pullRequestId": found.node_id, "expectedHeadOid": self.tip}
            try:
                method = self.hub.repository.merge_method(squash=False).upper()
                self.hub.api.mutate("enablePullRequestAutoMerge", mergeMethod=method, **given)
            except Refused as error:
                self.pull.merges_itself, self.note = False, f"It waits for you, since auto-merge failed. {error}"


def find(hub: Hub, pull: Pull) -> PullRequest | None:
    if not pull.pushed:
        return None
    head = f"{hub.repository.full_name.partition('/')[0]}:{pull.branch}"
    listed = hub.api.every("pulls", list[PullRequest], head=head, state="all")
    return next((each for each in listed if each.state == "open" or each.head.sha in pull.pushed), None)


def retire(wire: Wire, work: str, pull: Pull, head: str | None) -> None:
    """Its pull request is closed. A branch that holds anyone else's unmerged commits stays."""
    with suppress(Refused):
        if head and wire.tip(pull.branch) == head:
            wire.push(None, pull.branch, head)
    wire.hub.log.drop(Pull, work)
