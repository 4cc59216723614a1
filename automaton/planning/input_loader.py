"""Gathering what the plan is a function of."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, timedelta
from functools import cache, cached_property, partial
from math import inf

from msgspec import structs

from automaton import clock
from automaton.config import backlog, default_check, orders
from automaton.config.entries import Entry, owner
from automaton.config.loader import Control
from automaton.config.loops import Loop, Stop
from automaton.config.plan_file import Plan
from automaton.config.value_parsers import Unreadable
from automaton.delivery import upstream
from automaton.domain import review_statistics
from automaton.domain.run import Reason, Skip
from automaton.domain.run_spec import Brief
from automaton.domain.work_state import Hold, WorkState
from automaton.git.user_repository import Branches
from automaton.planning import autonomy, night_window
from automaton.planning.planner import Facts
from automaton.project import Project
from automaton.proposals.reconcile import notice
from automaton.state import suspension, transitions
from automaton.storage.github import ForgeLog
from automaton.tasks import queue as task_queue
from automaton.work import backlog as checklist
from automaton.work import github_targets, loop_targets, ordering
from automaton.work.spec_builder import Terms, recipe_of

LOOKING_BACK = timedelta(days=120)  # far enough for five runs of a slowed weekly loop


def tonight(control: Control) -> date:
    return clock.night_of(clock.now(), control.charter.night_starts)


def coming_night(control: Control) -> date:
    """Tonight while its hours last, and after them the next."""
    night = tonight(control)
    return night + night_window.DAY if night_window.is_over(night, control.charter, clock.now()) else night


def unlisted_order(work: str, state: WorkState) -> Entry:
    """A goal that was given to `run`, and is in no file."""
    allowlist, check = state.own_terms or ([], None)
    return structs.replace(orders.from_text(state.goal), id=work, base=state.base, allowlist=allowlist, check=check)


def _latest(state: WorkState) -> int:
    return state.last_run or 0


class Gatherer:
    def __init__(self, project: Project, night: date | None = None, manual: bool = False) -> None:
        self.project, self.night, self.manual = project, night or tonight(project.control()), manual
        self.settled: dict[str, Skip] = {}

    @cached_property
    def usual_check(self) -> str | None:
        return default_check.tests(self.project.root)

    def terms(self, branches: Branches | None = None) -> Terms:
        control, own = self.project.control(), self.project.journal.settings()
        by_hand = own.hold and own.hold.at(clock.now().timestamp())
        return Terms(
            night=self.night,
            control=control,
            branches=github_targets.with_heads(
                branches or self.project.repo.branches(), current := github_targets.current(self.project)
            ),
            cases=current,
            usual_check=None if control.charter.check else self.usual_check,
            hold=by_hand or (Hold(Reason.PAUSED, own.paused, automatic=True) if own.paused else None),
            manual=self.manual,
            read_plan=self._read_plan,
            is_known=self._is_known,
        )

    def facts(self, extra: Sequence[Entry] = ()) -> Facts:
        project = self.project
        states = notice(project, branches := project.repo.branches())
        terms = self.terms(upstream.followed(project, branches))
        listed_loops = loop_targets.expand(terms.control.loops, terms.branches, terms.cases)
        loops = [each for each in (*listed_loops, *extra) if isinstance(each, Loop)]
        spend = project.spend(self.night, {owner(loop.id) for loop in loops})
        for work in {owner(loop.id) for loop in loops if loop.status == "active"}:
            suspension.enforce(project.journal, work, states, self.night, spend.loops[work].total > 0)
        listed = {entry.id for entry in terms.control.entries}
        sent_back = [work for work, state in states.items() if state.rework and state.goal and work not in listed]
        return Facts(
            terms=terms,
            entries=ordering.parents_first(
                [
                    *(unlisted_order(work, states[work]) for work in sent_back),
                    *terms.control.book.orders,
                    *task_queue.live(project, states),
                    *listed_loops,
                ]
            ),
            fates=cache(project.journal.fates),
            reviews=(reviews := cache(self.reviews)),
            short_of_l3=partial(self.short_of_l3, reviews=reviews),
            now=clock.now().timestamp(),
            states=states,
            spend=spend,
            slots=project.journal.slots(self.night.isoformat()),
            ran=project.journal.worked_on(self.night.isoformat()),
            reached={
                loop.id: met
                for loop in loops
                for stop in (loop.stop if loop.status == "active" else ())
                if (met := self._met(stop, loop, states.get(loop.id, WorkState()), terms))
            },
            settled=self.settled,
            alerts=project.alerts,
            on_disk=self._outside,
            readiness=cache(project.readiness),
        )

    def _outside(self, brief: Brief) -> str:
        news = f" {ForgeLog(self.project.journal).link().version}" if brief.recipe.intake else ""
        return checklist.version(self.project, brief) + news

    def reviews(self, work: str) -> list[review_statistics.Review]:
        return review_statistics.reviews(self.project.journal.decisions(owner(work), with_targets=True))

    def short_of_l3(
        self, brief: Brief, reviews: Callable[[str], list[review_statistics.Review]] | None = None
    ) -> list[str]:
        journal = self.project.journal
        whole = brief.loop and (brief.loop.parent or brief.loop.branches)
        states = journal.states() if whole else {brief.id: journal.state(brief.id)}
        state = max(
            (its for work, its in states.items() if owner(work) == brief.owner), key=_latest, default=WorkState()
        )
        first = state.purpose_since if state.purpose in ("", brief.purpose) else inf
        runs = journal.summaries(str(self.night - LOOKING_BACK), str(self.night), brief.owner)
        settled = [each for each in (reviews or self.reviews)(brief.id) if each.runs[0] >= first]
        return autonomy.short_of_l3(brief, [run for run in runs if run.id >= first], settled, self.night)

    def _read_plan(self, name: str, commit: str) -> Plan:
        from automaton.work import plan_loader

        return plan_loader.read(self.project, name, commit)

    def _is_known(self, work: str) -> bool:
        return work.lower() in map(str.lower, self.project.journal.every_work()) or bool(
            task_queue.named(self.project, work)
        )

    def _met(self, stop: Stop, loop: Loop, state: WorkState, terms: Terms) -> str | None:
        git, root = self.project.history, self.project.root
        base = terms.branches.tips.get(terms.branches.base(loop.base or terms.control.charter.base))
        commits = list(filter(None, [state.proposal.tip if state.proposal else None, base]))
        if stop.kind == "exists":
            there = (root / stop.value).exists() or any(git.resolve(f"{each}:{stop.value}") for each in commits)
            return f"exists {stop.value}" if there else None
        if stop.kind == "backlog":
            source = None
            with suppress(Unreadable):
                source = recipe_of(loop, terms.control).source
            if source and source.kind == "backlog":
                found = checklist.read(self.project, source.path, base)
                if found.items is not None:  # a stopped loop does not get as far as to do this
                    transitions.forget(self.project.journal, loop.id, {item.key for item in found.items})
                return found.used_up(state.items)
            return checklist.read(self.project, backlog.FILE, next(iter(commits), None)).used_up({})
        return None
