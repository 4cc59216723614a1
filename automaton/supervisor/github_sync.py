"""A night's rounds with GitHub. A project that does not use it pays one query for them."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from automaton import clock
from automaton.config.entries import Entry
from automaton.config.loops import Loop
from automaton.delivery.upstream import Fetcher
from automaton.domain.run import Reason, Run, Skip
from automaton.domain.run_spec import Brief
from automaton.git.mirror import Mirror
from automaton.planning.input_loader import Gatherer
from automaton.project import Busy
from automaton.proposals.reconcile import notice
from automaton.storage.github import ForgeLog
from automaton.supervisor import alerts
from automaton.work.spec_builder import standing, wants_github, work_hold

WAIT_SECONDS = 120


class Rounds:
    def __init__(
        self, gatherer: Gatherer, mirror: Callable[[], Mirror], terms_of: Callable[[Run], Brief | Skip]
    ) -> None:
        self.gatherer, self.project, self._mirror, self._terms_of = gatherer, gatherer.project, mirror, terms_of
        self.also: list[Entry] = []  # what is run by name

    def are_needed(self) -> bool:
        return ForgeLog(self.project.journal).has_business() or bool(watching(self.gatherer, self.also))

    def fetcher(self, briefs: Sequence[Brief]) -> Fetcher | None:
        """Only a project that uses GitHub has its upstreams fetched with gh's login, where git has none."""
        if all(each.delivery == "branch" for each in briefs) and not self.are_needed():
            return None
        from automaton.github.git_transport import fetch_upstream

        return fetch_upstream

    def go(self, polled: bool, frugal: bool = False, only_looks: bool = False) -> bool:
        """Only the holder of the project's lock may call this. Returns whether there was a round."""
        project, loops = self.project, watching(self.gatherer, self.also)
        if not loops and not ForgeLog(project.journal).has_business():
            return False
        from automaton.github.client import Hub
        from automaton.github.sync import Round

        hub = Hub(project)
        with hub.talking(WAIT_SECONDS) as alone:
            if alone:
                now = Round(hub, self._mirror, polled)
                now.send({} if only_looks else notice(project, project.repo.branches()), self._cleared)
                now.read(loops, frugal)
                if not only_looks:
                    now.watch()
                now.take_in(loops)
                now.follow_upstreams()
                now.forget(loops)
        alerts.refusals(project, self.gatherer.night, () if only_looks else hub.link.problems.values())
        return True

    def _cleared(self, run: Run) -> Brief | None:
        """The control files are read again before anything goes out."""
        terms = self._terms_of(run)
        if isinstance(terms, Skip) or (run.listed and run.delivery != "branch" == terms.delivery and not run.post):
            return None
        return terms


def watching(gatherer: Gatherer, also: Sequence[Entry] = ()) -> list[Brief]:
    """The loops that need news from GitHub, and may run."""
    project, control = gatherer.project, gatherer.project.control()
    listed = (each for each in (*also, *control.loops) if isinstance(each, Loop) and not each.parent)
    if not (loops := [loop for loop in listed if wants_github(loop, control)]):
        return []
    from automaton.github import target_discovery

    terms, now = gatherer.terms(), clock.now().timestamp()
    briefs = {each.owner: each for loop in loops if isinstance(each := standing(loop, terms), Brief)}
    return [
        each
        for each in briefs.values()
        if target_discovery.of(each) and not work_hold(each.id, project.journal.state, now)
    ]


def glance(gatherer: Gatherer, also: Entry | None = None) -> None:
    """For a dry run: learn what waits on GitHub, and change nothing there."""
    from automaton.workspace.workspace import Bench

    project = gatherer.project
    rounds = Rounds(
        gatherer, lambda: Bench(project, project.store).mirror, lambda run: Skip(run.work, Reason.PAUSED, "")
    )
    rounds.also = [also] if also else []
    if rounds.are_needed():
        with suppress(Busy), project.lock():
            rounds.go(polled=False, only_looks=True)
