"""A project's coming nights, played through on a copy of the journal by the real plan and the real bookkeeping.

Nobody reviews, every detector finds work, and every run succeeds.
"""

import re
from datetime import date, timedelta
from statistics import fmean

from msgspec import structs

from automaton import model_assignment
from automaton.config.entries import Entry
from automaton.config.loops import Loop
from automaton.config.models import Model
from automaton.doctor.result import Event, Outlook
from automaton.domain.run import Call, Outcome, Reason, Skip
from automaton.domain.run_spec import Brief
from automaton.domain.work_state import WorkState
from automaton.execution.detector import Footing
from automaton.execution.pipeline import new_run
from automaton.planning import autonomy, night_window
from automaton.planning.input_loader import Gatherer, coming_night, tonight
from automaton.planning.planner import decide
from automaton.project import Project
from automaton.state import transitions
from automaton.state.model_outages import NEEDS_THE_OPERATOR
from automaton.storage.rules import ERRANDS
from automaton.text import some
from automaton.work import ordering
from automaton.work.spec_builder import identity, project_hold, standing

RECENT = timedelta(days=30)
_ROUTINE = (Reason.NOT_DUE, Reason.INACTIVE, Reason.CAPACITY)


def recent_costs(project: Project) -> dict[str, float]:
    """The mean of each work's paid runs, and under "" that of them all. Empty if there are none."""
    night, paid = tonight(project.control()), dict[str, list[float]]()
    for run in project.journal.summaries(str(night - RECENT), str(night)):
        for work in ("", run.work) if run.cost and run.work not in ERRANDS else ():
            paid.setdefault(work, []).append(run.cost)
    return {work: fmean(costs) for work, costs in paid.items()}


class Simulation:
    def __init__(self, replica: Project, outlook: Outlook, costs: dict[str, float]) -> None:
        """Work that is not in `costs` spends its whole budget."""
        self.project, self.journal, self.outlook, self.costs = replica, replica.journal, outlook, costs
        self.first = coming_night(replica.control())
        self._gatherer = Gatherer(replica, self.first)
        self._facts = self._gatherer.facts()
        self._known, self._facts.readiness = self._facts.readiness, self._readiness
        self._open = list(self._facts.entries)  # without the orders that are over
        self._events: dict[object, Event] = {}
        self._paused: set[str | None] = set()
        self._last_run: date | None = None
        self._last_order: tuple[date, str] | None = None
        self._unreached: list[str] = []
        self._ran: set[str] = set()

    def play(self, night: date) -> None:
        facts, control = self._facts, self._facts.terms.control
        # A pause that ends in a night's hours lets that night run.
        facts.now = (night_window.end_of(night, control.charter) - timedelta(seconds=1)).timestamp()
        self._gatherer.night = facts.terms.night = night
        facts.terms.hold = facts.terms.hold and facts.terms.hold.at(facts.now)
        held = project_hold(control, facts.terms.hold)
        self._pause(None, bool(held))
        if held:
            self._note(None, held[0], f"nothing runs: {held[1]}")
            if not (facts.terms.hold and facts.terms.hold.spared):
                return
        self._reckon()
        self._unreached = []
        for entry in list(self._open):
            while isinstance(step := next(decide([entry], facts)), Brief):
                self._run(step)
                if not step.plan or entry not in self._open:
                    break
            if isinstance(step, Skip) and not held:
                self._skip(entry, step)
            self._pause(entry.id, isinstance(step, Skip) and step.reason == Reason.PAUSED and not held)

    def finish(self, last: date) -> None:
        if self._unreached:
            message = f"night_orders_per_night still leaves no turn for {some(self._unreached, 3)}"
            self._note(None, Reason.CAPACITY, message)
        if self._last_order and all(isinstance(entry, Loop) for entry in self._open):
            night, work = self._last_order
            self.outlook.events.append(Event(night=night, kind="orders-done", message=f"the last order runs ({work})"))
        idle = self._last_run + night_window.DAY if self._last_run else self.first
        if idle <= last:
            message = f"nothing runs from this night to that of {last}"
            self.outlook.events.append(Event(night=idle, kind="idle", message=message, nights=(last - idle).days + 1))

    def _readiness(self, model: Model) -> model_assignment.Readiness:
        """A limit or an overload passes by itself."""
        found = self._known(model)
        lasts = found.outage and found.outage.trouble in NEEDS_THE_OPERATOR
        return found if lasts else structs.replace(found, outage=None)

    def _reckon(self) -> None:
        facts, night = self._facts, self._facts.terms.night
        facts.spend, facts.slots = self.project.spend(night, facts.spend.loops), self.journal.slots(str(night))
        facts.ran = self.journal.worked_on(str(night))

    def _run(self, brief: Brief) -> None:
        facts, night = self._facts, self._facts.terms.night
        state, head = self.journal.state(brief.id).of(brief.identity), facts.terms.branches.tips[brief.base]
        waits = bool(state.proposal)
        run = new_run(brief, night, Footing(head, head, None, waits, None, waits and bool(state.rework)))
        run.attempts, run.rework = 1, state.rework
        outcome = Outcome.REPORTED if brief.read_only else Outcome.LANDED if brief.lands else Outcome.PROPOSED
        if not brief.read_only:
            run.approved, run.branch = head, brief.branch
        free = not brief.cast or all(facts.readiness(model).is_free for model in brief.cast.models.values())
        step = brief.step
        whole = brief.left / (step.total - step.behind + 1) if step else brief.budget
        cost = 0 if free else min(self.costs.get(brief.id, self.costs.get("", whole)), brief.budget)
        self.journal.open_run(run)
        self.journal.book(run, Call(role="maker", attempt=1, model="", reserved=cost, cost=cost))
        transitions.close(self.journal, run, outcome, "")
        facts.states[brief.id] = self.journal.state(brief.id)
        self._reckon()
        self.outlook.runs, self.outlook.cost_usd = self.outlook.runs + 1, round(self.outlook.cost_usd + cost, 6)
        self._last_run = night
        self._ran.add(brief.id)
        if not brief.loop and (not brief.plan or facts.states[brief.id].retired):
            self._open.remove(brief.entry)
            self._last_order = (night, brief.id)

    def _skip(self, entry: Entry, skip: Skip) -> None:
        facts = self._facts
        state = facts.states.get(entry.id, WorkState())
        proposed = skip.reason == Reason.AWAITING_REVIEW and state.of(identity(entry)).retired
        if skip.reason == Reason.INACTIVE or proposed:
            self._open.remove(entry)
        elif skip.reason not in _ROUTINE or skip.detail.startswith(ordering.BEHIND):
            self._note(entry.id, skip.reason, skip.detail)
        elif skip.reason == Reason.CAPACITY:
            self._unreached += [] if entry.id in self._ran else [entry.id]
        elif isinstance(brief := standing(entry, facts.terms), Brief) and brief.loop:
            why = autonomy.slowed(brief, facts.spend, facts.reviews(entry.id), facts.terms.night)
            if why:
                self._note(entry.id, "slowed", f"it runs half as often, since {why}")

    def _pause(self, work: str | None, paused: bool) -> None:
        if work in self._paused and not paused:
            self._note(work, "resumes", "its pause ends")
        self._paused = self._paused | {work} if paused else self._paused - {work}

    def _note(self, work: str | None, kind: str, message: str) -> None:
        """Once, with the first night's figures."""
        key = (work, kind, re.sub(r"\$[\d.]+", "", message))
        if key in self._events:
            self._events[key].nights += 1
        else:
            self._events[key] = Event(night=self._facts.terms.night, work=work, kind=str(kind), message=message)
            self.outlook.events.append(self._events[key])
