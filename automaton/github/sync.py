"""One round with GitHub: read what has changed, record it, and send what waits. No failure here stops local work."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property

from msgspec import json

from automaton import clock, error_handler
from automaton.config.entries import owner
from automaton.delivery import upstream
from automaton.domain.run import Run
from automaton.domain.run_spec import Brief
from automaton.domain.work_state import WorkState
from automaton.errors import Refusal
from automaton.git.mirror import Mirror, upstream_ref
from automaton.github import comments, feeds, pull_request_status, target_discovery
from automaton.github.api import Unreachable
from automaton.github.client import Hub
from automaton.github.git_transport import Wire, fetch_upstream
from automaton.github.publish import Publication
from automaton.state import pull_request_transitions
from automaton.storage.github import ISSUES, Case, Pull, Seen

RETRY_SECONDS = 3600
POST_DAYS = 3  # after which a comment is no longer news
Clearance = Callable[[Run], Brief | None]  # the terms on which a run's result may go out now, if it may


class Round:
    def __init__(self, hub: Hub, mirror: Callable[[], Mirror], polled: bool) -> None:
        self.hub, self.link, self.log, self.journal = hub, hub.link, hub.log, hub.journal
        self._mirror, self.polled, self.now = mirror, polled, clock.now().timestamp()
        self.seen = self.log.get(Seen) or Seen()
        self.has_issues = False  # whether this round has read that feed
        self.moved: set[str] = set()  # bases whose upstreams are known to have new commits

    @cached_property
    def wire(self) -> Wire:
        return Wire(self.hub, self._mirror())

    def read(self, loops: Sequence[Brief], frugal: bool) -> None:
        """A `frugal` round reads one feed for each loop. Where more are needed they take turns."""
        wanted = {each.feed for brief in loops for each in target_discovery.of(brief)}
        wanted |= {ISSUES} if any(pull.number for pull in self.log.all(Pull).values()) else set()
        for feed in feeds.READERS.keys() - wanted:
            self.link.problems.pop(feed, None)
        due = sorted(filter(self._is_due, sorted(wanted)), key=lambda feed: self.link.read.get(feed, 0))
        before, failed = json.encode(self.seen), set(self.seen.failed)
        news = (failed, set(self.seen.alerts))
        for feed in due[: max(len(loops), 1) if frugal else None]:
            self.link.read[feed] = max(self.link.read.values(), default=0) + 1
            with self._step(feed):
                if self.seen.repository != (name := str(self.hub.api.repository)):
                    self.seen = Seen(name)
                feeds.READERS[feed](self.hub.api, self.seen)
                self.has_issues |= feed == ISSUES
        if json.encode(self.seen) != before:
            self.log.put(self.seen)
        self.link.version += news != (set(self.seen.failed), set(self.seen.alerts))
        self.moved |= {run.branch for number, run in self.seen.failed.items() if number not in failed}

    def watch(self) -> None:
        busy = {run.work for run in self.journal.open_runs()}
        for work, pull in self.log.all(Pull).items():
            item = self.seen.items.get(pull.number)
            stamp = item.updated if item else -1
            has_news = not pull.stamp or (self.has_issues and (not item or stamp != pull.stamp))
            if pull.number and has_news and work not in busy and self._is_due(f"#{pull.number}"):
                with self._step(f"#{pull.number}"):
                    if pull_request_status.look(self.wire, work, pull, stamp).merged_at:
                        self.moved.add(self.journal.state(work).base)

    def take_in(self, loops: Sequence[Brief]) -> None:
        states = self.journal.states()
        for brief in loops if self.has_issues else ():
            for each in (
                each for each in target_discovery.of(brief) if each.wants and self._is_due(f"{brief.owner} cases")
            ):
                with self._step(f"{brief.owner} cases"):
                    self.link.version += target_discovery.take_in(self.hub, brief, each, self.seen, states)
        watched = {brief.owner for brief in loops}
        for work, case in self.log.all(Case).items():
            is_open = case.is_open(states[work].ledger if work in states else {})
            if case.head and is_open and owner(work) in watched and self._is_due(f"{work} head"):
                with self._step(f"{work} head"):
                    self._fetch_head(work, case)

    def follow_upstreams(self) -> None:
        project = self.hub.project
        if self.moved and (bases := sorted(self.moved & (branches := project.repo.branches()).upstreams.keys())):
            upstream.fetch(project, self.wire.mirror, branches, bases, fetch_upstream)

    def forget(self, loops: Sequence[Brief]) -> None:
        """Refusals of what nothing will ask for again, as after a loop was removed."""
        if not self.link.problems:
            return
        states, watched = self.journal.states(), {brief.owner for brief in loops}
        live = {*feeds.READERS, *(f"{name} cases" for name in watched)}
        live |= {f"{work} head" for work, case in self.log.all(Case).items() if case.head and owner(work) in watched}
        live |= {key for work, pull in self.log.all(Pull).items() for key in (work, f"#{pull.number}")}
        live |= {work for work, state in states.items() if state.proposal}
        live |= {f"run-{number}" for state in states.values() for number in state.unposted}
        for key in self.link.problems.keys() - live:
            del self.link.problems[key]
            self.link.retry_at.pop(key, None)

    def send(self, states: dict[str, WorkState], cleared: Clearance) -> None:
        pulls = self.log.all(Pull)
        for work, state in states.items():
            pull, proposal = pulls.get(work), state.proposal
            dropped = state.dropped if not proposal else None
            if pull and dropped and self._is_due(work):
                with self._step(work):
                    pull_request_status.withdraw(self.wire, work, pull)
            elif proposal and proposal.delivery != "branch" and (not pull or pull.sent != proposal.tip):
                parent = states.get(proposal.after)
                is_early = (parent and (parent.proposal or parent.dropped)) or (not pull and _is_midway(state))
                run = self.journal.run(proposal.runs[-1]) if self._is_due(work) and not is_early else None
                if run and (terms := cleared(run)):
                    self.publish(work, state, terms.lands)
            elif work in self.link.problems:
                del self.link.problems[work]
            for number in state.unposted:
                self._post(number, cleared)

    def publish(self, work: str, state: WorkState, may_land: bool, tip: str | None = None) -> Refusal | None:
        """Returns what stopped it."""
        proposal, repo = state.proposal, self.hub.project.repo
        assert proposal
        if not tip:  # only what was approved goes out unasked, unless the operator has merged others' commits in
            local, pull = repo.branches().tips.get(proposal.branch), self.log.get(Pull, work)
            tip = local if local and pull and pull.shared else proposal.tip
        with self._step(work) as failed:
            publication = Publication(self.wire, work, proposal, tip, may_land)
            publication.carry_out()
            self.moved |= set() if self.journal.state(work).proposal else {proposal.base}
        if failed:
            pull_request_transitions.unpublished(
                self.journal, work, str(failed[0]), counts=not isinstance(failed[0], Unreachable)
            )
        return failed[0] if failed else None

    def _post(self, number: int, cleared: Clearance) -> None:
        run, key = self.journal.run(number), f"run-{number}"
        if not run or not self._is_due(key):
            return
        proposal = self.journal.state(run.work).proposal
        is_old = self.now - datetime.fromisoformat(run.started).timestamp() > POST_DAYS * 86_400
        if is_old:
            pull_request_transitions.posted(
                self.journal, run, f"Nothing was posted for {POST_DAYS} days, so it is dropped."
            )
            self.link.problems.pop(key, None)
        elif cleared(run) and not (proposal and proposal.delivery != "branch" and not proposal.url):
            with self._step(key):
                comments.send(self.hub, run)
                pull_request_transitions.posted(self.journal, run, "")

    def _fetch_head(self, work: str, case: Case) -> None:
        ref = self.hub.project.mirror_path / upstream_ref(case.base_name)
        if case.fork_point and ref.exists():
            return
        case.head = self.wire.fetch(case.branch, case.base_name)
        into = self.wire.fetch(case.into, f"{case.base_name}'s base")
        case.fork_point = next(iter(self.wire.mirror.git.merge_bases(case.head, into)), case.head)
        self.log.put(case, work)
        self.link.version += 1

    def _is_due(self, key: str) -> bool:
        """Only polls wait after a refusal."""
        return not self.polled or key not in self.link.problems or self.link.retry_at.get(key, 0) <= self.now

    @contextmanager
    def _step(self, key: str) -> Iterator[list[Refusal]]:
        failed: list[Refusal] = []
        try:
            yield failed
        except Exception as raised:
            home = self.hub.project.home
            error = raised if isinstance(raised, Refusal) else Refusal(error_handler.told(home, raised))
            failed.append(error)
            self.hub.note(error)
            if not isinstance(error, Unreachable):
                self.link.problems[key], self.link.retry_at[key] = str(error), self.now + RETRY_SECONDS
        else:
            self.hub.note(None)
            self.link.problems.pop(key, None)
            self.link.retry_at.pop(key, None)


def _is_midway(state: WorkState) -> bool:
    """A plan goes out once its last review has passed; other work, once it has got as far as it will tonight."""
    return bool(state.course and not state.retired and (state.course.total or state.course.goes_on))
