"""Running a night, or one piece of work now."""

from collections.abc import Callable
from datetime import date
from functools import cached_property, partial
from typing import TYPE_CHECKING

from msgspec import Struct, structs

from automaton import clock, process
from automaton.config.entries import Entry, owner
from automaton.config.orders import Order
from automaton.config.task import MARK
from automaton.delivery import upstream
from automaton.domain.run import Outcome, Reason, Run, Skip
from automaton.domain.run_spec import Audit, Brief
from automaton.git.user_repository import Branches
from automaton.planning.input_loader import Gatherer
from automaton.planning.planner import Facts, at_its_level, decide, plan
from automaton.project import Project
from automaton.reports import night as night_report
from automaton.schedule import power
from automaton.state import model_outages
from automaton.state.transitions import REPEATED
from automaton.storage.project_store import NightState
from automaton.supervisor import alerts
from automaton.supervisor.github_sync import Rounds
from automaton.tasks import queue as task_queue
from automaton.work import loop_targets
from automaton.work.spec_builder import identity, project_hold, standing, work_hold

if TYPE_CHECKING:
    from automaton.workspace.workspace import Bench

_DETECTED = (Reason.NO_CHANGES, Reason.STOPPED, Reason.AWAITING_REVIEW)


class Result(Struct):
    night: date
    runs: list[Run] = []
    skipped: list[Skip] = []
    missed: list[str] = []


class Poll(Struct):
    closed: str | None  # why only continuous loops may start
    catching_up: bool
    has_closed: Callable[[], str | None] = lambda: None  # by now, since a plan can outlast the night


class Night:
    """The engine is imported only once there is work for it, since most polls find none."""

    def __init__(
        self, project: Project, night: date, show: Callable[[Run, float, str], None], audit: Audit | None = None
    ) -> None:
        self.project, self.journal, self.show, self.audit = project, project.journal, show, audit
        self.result, self.gatherer = Result(night), Gatherer(project, night)
        self.rounds = Rounds(self.gatherer, lambda: self._bench.mirror, self._terms_of)
        self._done: set[str] = set()
        self._quiet: dict[str, str] = {}
        self._waits: str | None = None  # why work that is due was left for a later poll

    def run(self, poll: Poll | None = None) -> Result:
        with self.project.lock(), process.catching_signals(), power.working():
            before = self._before()
            if not poll:
                model_outages.try_again(self.journal)
            self._recover()
            if not poll or self.result.runs:
                self.rounds.go(polled=bool(poll))
            self._fetch(None, polled=bool(poll))
            while True:
                brief, facts = self._next(before, poll)
                if not brief:
                    break
                self._run_one(brief, facts)
            self._report(before, facts, poll)
            self._announce(facts, poll)
        return self.result

    def is_idle(self, poll: Poll) -> bool:
        """Whether a poll has nothing to recover, run or report, and so needs no lock."""
        before = self._before()
        brief, facts = self._next(before, poll)
        waiting = any(state.undelivered for state in facts.states.values())
        if brief or waiting or self.journal.open_runs() or self.journal.unreported_runs():
            return False
        recorded = before and before.control == facts.terms.control.digest and before.caught_up >= poll.catching_up
        return bool(poll.closed or (before and recorded and not self._news(before)))

    def run_now(self, entry: Entry) -> Result:
        """In the foreground: capacity, cadence and hours do not apply."""
        self.gatherer.manual = True
        with self.project.lock(), process.catching_signals(), power.awake():
            model_outages.try_again(self.journal)
            self._recover()
            self.rounds.also = [entry]
            self.rounds.go(polled=False)
            self._fetch(entry, polled=False)
            terms = self.gatherer.terms()
            for target in loop_targets.expand([entry], terms.branches, terms.cases):
                while not process.interrupted.is_set() and target.id not in {*self._done, *self.gatherer.settled}:
                    facts = self.gatherer.facts([target])
                    planned = plan([target], facts)
                    self.result.skipped += planned.skipped
                    if not planned.runs:
                        break
                    self._run_one(planned.runs[0], facts)
            self.result.skipped += self.gatherer.settled.values()
            if self.journal.unreported_runs():
                night_report.append(self.project, self.result.night, self.gatherer.facts(), [], [])
        return self.result

    @cached_property
    def _bench(self) -> "Bench":
        from automaton.workspace.workspace import Bench

        return Bench(self.project, self.project.store)

    def _before(self) -> NightState | None:
        return self.journal.night(self.result.night.isoformat())

    def _recover(self) -> None:
        if self.journal.open_runs() or any(state.undelivered for state in self.journal.states().values()):
            from automaton.supervisor.recovery import recover
            from automaton.tasks.pipeline import complete_approved

            complete_approved(self.project)
            self.result.runs += recover(self._bench, self._terms_of)

    def _fetch(self, only: Entry | None, polled: bool) -> None:
        """The upstreams of the bases that work could run on."""
        branches = self.project.repo.branches()
        if not upstream.due(self.project, branches, branches.upstreams, polled):
            return
        facts = self.gatherer.facts()
        found = (
            standing(entry, facts.terms) for entry in (loop_targets.expand([only], branches) if only else facts.entries)
        )
        briefs = [each for each in found if isinstance(each, Brief)]
        if bases := upstream.due(self.project, branches, sorted({each.base for each in briefs}), polled):
            upstream.fetch(self.project, self._bench.mirror, branches, bases, self.rounds.fetcher(briefs))

    def _terms_of(self, run: Run) -> Brief | Skip:
        unlisted = None if run.listed else Order(id=run.work, title="", goal="", base=run.base, budget_usd=0)
        return self._reread(run.work, run.identity, unlisted, self.project.repo.branches(), run.manual)

    def _next(self, before: NightState | None, poll: Poll | None) -> tuple[Brief | None, Facts]:
        """The first work of a fresh plan. Once there is none, the result has every skip."""
        facts, self.result.skipped = self.gatherer.facts(), []
        if poll:
            facts.known = partial(known, facts, before or NightState(), poll)
        entries = [entry for entry in facts.entries if entry.id not in self._done or entry.faults]
        for step in decide(entries, facts):
            if isinstance(step, Brief):
                cut_short = "the night was interrupted" if process.interrupted.is_set() else None
                cut_short = cut_short or (poll.has_closed() if poll and self.result.runs and step.plan else None)
                self._waits = cut_short or power.low_battery(step.charter.battery_floor_percent)
                if not self._waits:
                    return step, facts
                step = Skip(step.id, Reason.NOT_DUE, self._waits)
            self.result.skipped.append(step)
        return None, facts

    def _run_one(self, brief: Brief, facts: Facts) -> None:
        from automaton.execution.pipeline import run_one
        from automaton.proposals.rewritten_base import queue_refresh_if_rewritten
        from automaton.tasks.pipeline import conduct

        branches, night = facts.terms.branches, self.result.night
        built_on = filter(None, [brief.id, brief.after])
        if any(queue_refresh_if_rewritten(self.project, branches, work) for work in built_on):
            return  # The next plan has the refresh in its place.
        reread = partial(self._reread, brief.id, brief.identity, None if brief.entry.file else brief.entry, branches)
        run = partial(
            run_one, self._bench, structs.replace(brief, audit=self.audit), night, branches, reread, self.show
        )
        found = run(conduct) if brief.kind == "task" else run()
        if isinstance(found, Skip):
            self.gatherer.settled[brief.id] = found
            self._quiet |= {} if found.reason == Reason.BUDGET else {brief.id: _view(brief, facts)}
            return
        course = self.journal.state(brief.id).course
        if not (course and course.goes_on) and not self._must_be_rebuilt(found):
            self._done |= {brief.id, brief.owner} if brief.loop and brief.loop.number else {brief.id}
        self.result.runs.append(found)
        if self.rounds.go(polled=True):  # which may have sent it on
            self.result.runs = [self.journal.run(each.id) or each for each in self.result.runs]
        spend, cap = self.project.spend(night), brief.charter.cost_cap_per_night_usd
        if min(spend.project["night"], spend.last_night) > cap and self.journal.calls(found):
            with self.journal.changing_own() as own:
                own.paused = "two nights in a row went over cost_cap_per_night_usd"

    def _must_be_rebuilt(self, run: Run) -> bool:
        """Return whether `run` was approved on a commit that its base has lost, and so goes again at once."""
        from automaton.delivery.local import is_start_lost

        if run.outcome != Outcome.DEFERRED or run.approved or run.verdict != "APPROVE":
            return False
        return is_start_lost(self.project, run, self.project.repo.branches().tips.get(run.base))

    def _reread(
        self, work: str, its_identity: str, unlisted: Entry | None, branches: Branches, manual: bool = False
    ) -> Brief | Skip:
        terms = self.gatherer.terms(branches)
        terms.manual |= manual
        task = task_queue.named(self.project, work) if its_identity.startswith(MARK) else None
        entries = [
            each
            for each in ([task] if task else loop_targets.expand(terms.control.entries, branches, terms.cases))
            if (each.id == work or (each.id == owner(work) and each.faults)) and identity(each) == its_identity
        ]
        found = [standing(each, terms) for each in ([unlisted] if unlisted else entries)]
        gone = project_hold(terms.control, terms.hold) or (Reason.INACTIVE, "its entry was removed or rewritten")
        best = min(found, key=lambda each: isinstance(each, Skip), default=Skip(work, *gone))
        if isinstance(best, Skip):
            return best
        held = work_hold(work, self.journal.state, clock.now().timestamp())
        return Skip(work, *held) if held else at_its_level(best, self.gatherer.short_of_l3)

    def _announce(self, facts: Facts, poll: Poll | None) -> None:
        """The night is done by now, and must not fail for what is said about it."""
        from automaton import error_handler
        from automaton.reports import digest

        final = not poll or poll.catching_up or bool(poll.closed)
        for step in (
            partial(alerts.missed, self.project, self.result.missed),
            partial(alerts.alerts, self.project, facts),
            partial(alerts.summary, self.project, self.result.night, final),
            partial(digest.write_if_due, self.project, facts),
        ):
            try:
                step()
            except Exception as error:
                error_handler.explain(self.project.home, error)

    def _news(self, before: NightState) -> bool:
        """Whether something is skipped for a reason that the night's report does not have yet."""
        known = {(skip.work, skip.reason) for skip in before.skipped}
        ran = self.journal.worked_on(self.result.night.isoformat())
        return any((skip.work, skip.reason) not in known for skip in self.result.skipped if skip.work not in ran)

    def _report(self, before: NightState | None, facts: Facts, poll: Poll | None) -> None:
        result, earlier, control = self.result, before or NightState(), facts.terms.control
        closed = bool(poll and poll.closed)  # then it ran only continuous loops, and the night's skips stand
        caught_up = earlier.caught_up or bool(
            poll and poll.catching_up and not (self._waits or process.interrupted.is_set())
        )
        skipped, missed = earlier.skipped if closed else result.skipped, earlier.missed or result.missed
        missed = [each for each in missed if closed or each != str(result.night)]  # or it was caught up after all
        state = NightState(skipped, earlier.quiet | self._quiet, missed, caught_up, control.digest)
        with self.project.owed.together():
            self.journal.set_night(result.night.isoformat(), state)
            news = not closed and (self._news(earlier) or (control.fatal and earlier.control != control.digest))
            if news or result.missed or self.journal.unreported_runs():
                night_report.append(self.project, result.night, facts, [] if closed else skipped, result.missed)


def known(facts: Facts, earlier: NightState, poll: Poll, brief: Brief) -> Skip | None:
    """Why a poll leaves planned work alone, without asking its detector."""
    if brief.continuous:
        return None
    if poll.closed:
        return Skip(brief.id, Reason.NOT_DUE, poll.closed)
    state = facts.states.get(brief.id)
    if earlier.quiet.get(brief.id) == _view(brief, facts) and not (state and state.rework):
        found = (skip for skip in earlier.skipped if skip.work == brief.id and skip.reason in _DETECTED)
        return next(found, None)
    if poll.catching_up and earlier.caught_up and not (state and state.last_outcome in REPEATED):
        return Skip(brief.id, Reason.NOT_DUE, "the night is over; it waits for the next")
    return None


def _view(brief: Brief, facts: Facts) -> str:
    """All that a detector's answer depends on."""
    tips = facts.terms.branches.tips
    return f"{tips[brief.base]} {tips.get(brief.branch)} {facts.terms.control.digest}{facts.on_disk(brief)}"
