"""What runs tonight, in what order, and why the rest does not. Pure."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta

from msgspec import Struct, structs

from automaton import model_assignment
from automaton.config.entries import Entry, owner
from automaton.config.loops import CONTINUOUS, Loop
from automaton.config.models import TRIAGE, Model
from automaton.config.orders import Order
from automaton.config.task import MARK, Task
from automaton.domain.review_statistics import Review
from automaton.domain.run import Outcome, Reason, Skip, Trouble
from automaton.domain.run_spec import Brief
from automaton.domain.work_state import Outage, WorkState
from automaton.planning import autonomy, step_budget
from automaton.state.transitions import BREAKER, PARKING, REPEATED
from automaton.storage.spend import LoopSpend, Spend
from automaton.text import counted, one_line, usd
from automaton.work import ordering
from automaton.work.spec_builder import Terms, identity, invalid, is_finished, standing, wish_for, work_hold

WAITING = "it waits for a later poll, because "
Held = tuple[Reason, str] | None


class Facts(Struct, kw_only=True):
    terms: Terms
    entries: list[Entry]  # those of the control files, after any goal that is in none and was sent back
    reviews: Callable[[str], list[Review]]
    fates: Callable[[str], dict[int, str]]
    short_of_l3: Callable[[Brief], list[str]]
    now: float
    states: dict[str, WorkState]
    spend: Spend
    slots: set[str]  # the work that has used tonight's capacity
    ran: set[str]  # the work that has had a run in this night
    reached: dict[str, str]  # loop: a stop condition that the repository meets
    settled: dict[str, Skip]  # work that was tried, and that its detector or stop command called off
    readiness: Callable[[Model], model_assignment.Readiness]
    alerts: Callable[[], list[Outage]]  # about models that fail until the operator acts
    free: set[str] = set()  # work that a rehearsal has found to need no model
    on_disk: Callable[[Brief], str] = lambda _: ""  # changes with a backlog that git does not hold
    known: Callable[[Brief], Skip | None] = lambda _: None  # what an earlier poll of this night has settled


class Plan(Struct):
    runs: list[Brief] = []
    skipped: list[Skip] = []


def plan(entries: Iterable[Entry], facts: Facts) -> Plan:
    steps = list(decide(entries, facts))
    return Plan([step for step in steps if isinstance(step, Brief)], [step for step in steps if isinstance(step, Skip)])


def decide(entries: Iterable[Entry], facts: Facts) -> Iterator[Brief | Skip]:
    """Earlier runs are taken to spend their whole budgets. A night decides again after each, from what was booked."""
    slots, promised, coming = set(map(owner, facts.slots)), 0.0, set[str]()
    by_loop = dict[str, float]()
    for entry in entries:
        state = facts.states.get(entry.id, WorkState()).of(identity(entry))
        found = _wanted(entry, state, facts)
        if isinstance(found, Brief):
            found = _turn(found, state, facts, promised, coming)
        if isinstance(found, Brief):
            found = with_cast(found, state, facts)
        if isinstance(found, Brief):
            found = (
                facts.known(found) or _by_capacity(found, slots, facts) or _paid_for(found, promised, by_loop, facts)
            )
        if isinstance(found, Brief):
            found = at_its_level(found.without_model() if entry.id in facts.free else found, facts.short_of_l3)
            slots.add(found.owner)
            coming.add(entry.id)
            promised += max(found.budget, found.left)
            by_loop[found.owner] = by_loop.get(found.owner, 0) + found.budget
        yield found


def _wanted(entry: Entry, state: WorkState, facts: Facts) -> Brief | Skip:
    """Whatever else runs tonight."""
    found = standing(entry, facts.terms)
    if is_finished(entry, state) and isinstance(found, Brief) and _has_new_text(found, state):
        fix = f"start new work with - [ ], or run `automaton revise {entry.id} TEXT`; tick this order if it is done"
        return invalid(entry, "this order is finished, so text that was added to it since does not run", fix)
    if is_finished(entry, state) and (isinstance(found, Brief) or found.reason == Reason.INVALID):
        return _retired(entry.id, state, facts)
    if isinstance(found, Skip):
        return found
    held = work_hold(entry.id, facts.states.get, facts.now)
    held = held or _by_history(found, state, facts) or _by_calendar(found, state, facts)
    return Skip(entry.id, *held) if held else facts.settled.get(entry.id, found)


def _has_new_text(brief: Brief, state: WorkState) -> bool:
    """Return whether the order of `brief` has text below its list item, and differs from what its last run was given.

    A nested bullet, such as "merged on Tuesday", is a note on the finished order and cannot be a new goal.
    """
    entry = brief.entry
    has_body = isinstance(entry, Order) and not isinstance(entry, Task) and bool(entry.full_text)
    return has_body and state.wording not in ("", brief.wording)


def at_its_level(brief: Brief, short_of_l3: Callable[[Brief], list[str]]) -> Brief:
    if not brief.loop or brief.loop.level != "L3":
        return brief
    lacks = short_of_l3(brief)
    return structs.replace(brief, lands=not lacks, flags=[*brief.flags, *(["runs-as-L2"] if lacks else [])])


def _turn(brief: Brief, state: WorkState, facts: Facts, promised: float, coming: set[str]) -> Brief | Skip:
    """What this run is for, where an order comes after other work or takes several."""
    if name := ordering.named_by(brief.entry):
        parent = ordering.find(name, facts.entries)
        name = parent.id if parent else next((each for each in facts.states if each.lower() == name.lower()), name)
        theirs = facts.states.get(name, WorkState())
        theirs = theirs.of(identity(parent)) if parent else theirs
        found = ordering.footing(brief.id, brief.base, name, parent, theirs, facts.fates(name), coming)
        if isinstance(found, Skip):
            return found
        brief = structs.replace(brief, after=found)
    if not brief.plan:
        return step_budget.of_progress(brief, state, facts.terms.night.isoformat())
    room = facts.spend.room(brief.charter.caps, brief.id, None)[0]
    return step_budget.of_plan(brief, state, facts.fates(brief.id), room - promised)


def _retired(work: str, state: WorkState, facts: Facts) -> Skip:
    if state.proposal:
        return Skip(work, Reason.AWAITING_REVIEW, f"{state.proposal.branch} waits for you")
    fates = facts.fates(work)
    fate = "rejected" if state.dropped else "merged"
    if fates and fates[max(fates)] == "undone":
        fate = "undone"
    tick = "" if state.identity.startswith(MARK) else "tick it, or "
    return Skip(work, Reason.INACTIVE, f"its proposal was {fate}; {tick}`automaton revise {work} TEXT` to redo it")


def _by_history(brief: Brief, state: WorkState, facts: Facts) -> Held:
    loop, resume = brief.loop, f"`automaton resume {brief.id}`"
    if isinstance(task := brief.entry, Task) and task.complete and not state.undelivered:
        return Reason.INACTIVE, f"it is complete; `automaton revise {brief.id} TEXT` sends it back"
    if isinstance(task, Task) and task.waits and not (state.question and state.wording == brief.wording):
        return Reason.PARKED, task.waits
    if loop and not (state.rework and state.proposal) and (stop := _stop_reached(loop, facts)):
        return Reason.STOPPED, f"its stop condition is met: {stop}"
    if state.failures >= BREAKER:
        return Reason.CIRCUIT_BREAKER, f"{state.failures} runs in a row failed; {resume} closes the breaker"
    if state.question and state.wording == brief.wording:
        return Reason.PARKED, f"it asks: {one_line(state.question)} To answer: `automaton revise {brief.id} TEXT`"
    if state.idle_nights >= PARKING:
        return Reason.PARKED, f"it changed nothing on {state.idle_nights} nights in a row; {resume} starts it again"
    spent = facts.spend.loops.get(brief.owner, LoopSpend()).total
    if brief.loop_total is not None and round(spent + brief.budget, 6) > brief.loop_total:
        used = f"it has spent {usd(spent)} of budget_loop_total_usd ({usd(brief.loop_total)})"
        return Reason.BUDGET, f"{used}, which leaves too little for an iteration; raise it, or set status: done"
    if loop and loop.number and not (state.proposal or brief.read_only):
        waiting = sum(bool(its.proposal) for work, its in facts.states.items() if owner(work) == brief.owner)
        if waiting >= brief.charter.max_unreviewed:
            return Reason.AWAITING_REVIEW, f"max_unreviewed ({waiting}) of {brief.owner}'s proposals wait for you"
    return _by_review(brief, state, facts.terms.night)


def _by_review(brief: Brief, state: WorkState, night: date) -> Held:
    if state.undelivered:
        return Reason.AWAITING_REVIEW, f"run-{state.undelivered} is approved and waits to be delivered"
    if not (proposal := state.proposal) or brief.read_only:
        return None
    if (state.retired and not state.rework) or proposal.identity != brief.identity or proposal.base != brief.base:
        return Reason.AWAITING_REVIEW, f"{proposal.branch} waits for you"
    if state.rework or brief.plan or (state.course and state.course.night == night.isoformat()):
        return None
    if brief.loop and not state.accepted:
        return Reason.AWAITING_REVIEW, f"{proposal.branch} waits; until you have merged one iteration, only one may"
    if len(proposal.runs) >= brief.charter.max_unreviewed:
        return Reason.AWAITING_REVIEW, f"{proposal.branch} holds max_unreviewed ({len(proposal.runs)}) runs"
    return None


def iterations(loop: str, facts: Facts) -> int:
    return sum(state.iterations for work, state in facts.states.items() if owner(work) == loop)


def _stop_reached(loop: Loop, facts: Facts) -> str | None:
    for stop in loop.stop:
        if stop.kind == "date" and facts.terms.night > date.fromisoformat(stop.value):
            return stop.value
        if stop.kind == "iterations" and iterations(owner(loop.id), facts) >= int(stop.value):
            return counted(int(stop.value), "iteration")
    return facts.reached.get(loop.id)


def _by_calendar(brief: Brief, state: WorkState, facts: Facts) -> Held:
    night, loop = facts.terms.night, brief.loop
    used = facts.spend.loops.get(brief.owner, LoopSpend())
    if loop and loop.max_tokens_per_day is not None and used.tokens_tonight >= loop.max_tokens_per_day:
        return Reason.BUDGET, f"it has used {used.tokens_tonight} tokens of max_tokens_per_day"
    if loop and loop.max_runs_per_day is not None and used.runs_tonight >= loop.max_runs_per_day:
        return Reason.BUDGET, f"it has had max_runs_per_day ({loop.max_runs_per_day})"
    if brief.manual:
        return None
    ran_with_future_date = (state.last_run_night or "") > str(night + timedelta(days=1))
    if state.retry_at > facts.now and not ran_with_future_date:
        return Reason.NOT_DUE, f"it is deferred until {datetime.fromtimestamp(state.retry_at):%Y-%m-%d %H:%M}"
    repeats = state.last_outcome in REPEATED or (brief.continuous and state.last_outcome != Outcome.BLOCKED)
    repeats &= state.dismissed != facts.terms.branches.tips[brief.base]
    repeats |= bool(state.question)  # which has been answered
    repeats |= bool(state.course and state.course.goes_on)
    # A journey to the west can bring back a night that was over.
    has_run = state.last_run_night == night.isoformat() or (state.last_run_night and brief.id in facts.ran)
    if has_run and not repeats:
        return Reason.NOT_DUE, f"it has run tonight ({state.last_outcome})"
    if not loop or not state.last_night or state.question or state.rework:
        return None
    slowed = autonomy.slowed(brief, facts.spend, facts.reviews(brief.owner), night)
    period = max(2 * loop.cadence, 1) if slowed else loop.cadence
    if abs((night - date.fromisoformat(state.last_night)).days) < period:
        why = f", since {slowed}" if slowed else ""
        return Reason.NOT_DUE, f"it ran on {state.last_night}, and runs once in {counted(period, 'night')}{why}"
    return None


def with_cast(brief: Brief, state: WorkState, facts: Facts) -> Brief | Skip:
    if brief.recipe.make and not brief.recipe.may_use_model:
        return brief
    found = _with_models(brief, state, facts)
    if isinstance(found, Skip) and brief.recipe.make and not brief.budget:
        found = Skip(brief.id, Reason.NO_MODEL, "its budget is $0.00, which pays for none")
    return _or_free(brief, found, state)


def _or_free(brief: Brief, found: Brief | Skip, state: WorkState | None) -> Brief | Skip:
    """A recipe that can do without a model is asked all the same. It is held up only if it turns out to need one."""
    revised = state and state.rework and (state.rework.note or state.rework.authors)
    return brief.without_model(found) if isinstance(found, Skip) and brief.recipe.make and not revised else found


def _with_models(brief: Brief, state: WorkState, facts: Facts) -> Brief | Skip:
    entry, wish = brief.entry, wish_for(brief.entry, brief.recipe, facts.terms.control.roster)
    try:
        cast = model_assignment.cast(wish, brief.filled, facts.readiness)
    except model_assignment.Conflict as error:
        return invalid(entry, str(error), "name another model, or none")
    except model_assignment.NoneUsable as error:
        return Skip(entry.id, Reason.NO_MODEL, str(error))
    authors = [*(state.kept.authors if state.kept else ()), *(state.rework.authors if state.rework else ())]
    authors += state.course.makers if state.course and brief.step and brief.step.is_last_review else []
    if authors:  # whoever made those edits cannot check them; where no other can, the run starts afresh
        with suppress(model_assignment.Conflict, model_assignment.NoneUsable):
            makers = {cast.maker_role: [*brief.filled.get(cast.maker_role, ()), *authors]}
            cast = model_assignment.cast(wish, brief.filled | makers, facts.readiness)
    needed = [facts.readiness(model) for role, model in cast.models.items() if role != TRIAGE]
    # Work that waits for a limit is run and deferred, so that it has a time to be tried again.
    if down := [each.outage for each in needed if each.outage and each.outage.trouble != Trouble.LIMIT]:
        return Skip(entry.id, Reason.NO_MODEL, f"{WAITING}{down[0].message}")
    if not brief.budget and not all(each.is_free for each in needed):
        return invalid(entry, "its budget is $0.00, so it could never start", "give it a budget")
    # A recipe's command that is not told the model runs the same one for every name.
    untold = bool(brief.recipe.command) and "{model}" not in " ".join(brief.recipe.command)
    alone = cast.checker and (untold or model_assignment.same(cast.maker.name, cast.checker.name))
    flags = [*brief.flags, *(["same-model"] if alone else []), *(["stand-in"] if cast.stand_in else [])]
    return structs.replace(brief, cast=cast, flags=flags)


def _by_capacity(brief: Brief, slots: set[str], facts: Facts) -> Skip | None:
    capacity = brief.charter.night_orders_per_night
    continuous = {loop.id for loop in facts.terms.control.loops if loop.cadence == CONTINUOUS}
    if brief.manual or brief.owner in continuous or len(slots - continuous - {brief.owner}) < capacity:
        return None
    return Skip(brief.id, Reason.CAPACITY, f"night_orders_per_night ({capacity}) is used up")


def _paid_for(brief: Brief, promised: float, by_loop: dict[str, float], facts: Facts) -> Brief | Skip:
    return _or_free(
        brief, _by_money(brief, promised, by_loop.get(brief.owner, 0), facts) or brief, facts.states.get(brief.id)
    )


def _by_money(brief: Brief, promised: float, to_its_loop: float, facts: Facts) -> Skip | None:
    room, cap = facts.spend.room(brief.charter.caps, brief.id, None)
    if skip := brief.shortfall(room, cap):
        return skip
    skip = brief.shortfall(max(round(room - promised, 6), 0), cap)
    if not skip and to_its_loop and brief.loop_total is not None:  # its other targets
        skip = brief.shortfall(*facts.spend.room(brief.charter.caps, brief.owner, brief.loop_total - to_its_loop))
    return skip and structs.replace(skip, detail=f"{skip.detail} if the runs before it spend their whole budgets")
