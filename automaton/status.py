"""A project's state as plain data. `python -m automaton.status` is another name for the command."""

from datetime import date
from functools import partial
from typing import Any

from msgspec import Struct, structs

from automaton import model_assignment
from automaton.config.charter import NO_CHECK
from automaton.config.entries import Entry, owner
from automaton.config.loops import Loop
from automaton.domain.run import Skip
from automaton.domain.work_state import WorkState
from automaton.errors import Fault
from automaton.planning import autonomy as levels
from automaton.planning.input_loader import Gatherer, coming_night
from automaton.planning.planner import Facts, plan
from automaton.project import Project
from automaton.reports import action_items, run_view
from automaton.reports.action_items import Need
from automaton.reports.run_view import RunView
from automaton.rules import model_conflicts
from automaton.schedule.job_status import JobStatus
from automaton.state.plan_progress import unfinished
from automaton.storage.project_store import NightState
from automaton.storage.spend import LoopSpend
from automaton.supervisor import schedule_status
from automaton.supervisor.night import Poll, known
from automaton.work.spec_builder import identity, standing


class Status(Struct, kw_only=True):
    project: str
    night: date
    paused: bool
    sandbox: bool
    check: str | None
    mode: str
    models: list[str]
    spend_usd: dict[str, float]
    caps_usd: dict[str, float]
    running: list[RunView]
    needs_you: list[Need]
    planned_for: date  # outside the night's hours, the coming one
    planned: list[str]
    skipped: list[Skip]
    orders: list[dict[str, Any]]
    loops: list[dict[str, Any]]
    faults: list[Fault]
    jobs: list[JobStatus]
    missed: list[str]  # nights


def overview(project: Project) -> Status:
    control = project.control()
    facts = Gatherer(project).facts()
    running = [run_view.of_run(project.journal, run) for run in project.journal.open_runs()]
    if running and not project.is_locked():
        for run in running:
            run.phase = "its supervisor died; the next run recovers it"
    night, next_night = facts.terms.night, coming_night(control)
    after_hours = next_night != night
    facts.known = partial(known, facts, project.journal.night(str(night)) or NightState(), Poll(None, False))
    coming = Gatherer(project, next_night).facts() if after_hours else facts
    planned = plan([entry for entry in coming.entries if all(run.work != entry.id for run in running)], coming)
    check = control.charter.check or facts.terms.usual_check
    jobs = schedule_status.of(project, has_work=bool(planned.runs) and not after_hours)
    return Status(
        project=str(project.root),
        night=facts.terms.night,
        paused=control.charter.paused or bool(facts.terms.hold),
        sandbox=control.charter.sandbox,
        check=None if check == NO_CHECK else check,
        mode=model_assignment.mode(control.roster),
        models=[model.name for model in control.roster.models],
        spend_usd=facts.spend.project,
        caps_usd=control.charter.caps,
        running=running,
        needs_you=[
            *schedule_status.needs(jobs),
            *action_items.of(project.journal, facts),
            *model_conflicts.needs(project),
        ],
        planned_for=coming.terms.night,
        planned=[brief.id for brief in planned.runs],
        skipped=planned.skipped,
        orders=[_work(order, facts) for order in control.book.orders],
        loops=[_work(loop, facts) for loop in [*control.loops, *_unlisted_loops(facts)]],
        faults=control.faults,
        jobs=jobs,
        missed=schedule_status.missed(project),
    )


def _unlisted_loops(facts: Facts) -> list[Loop]:
    """Recipes that were run by name have a cursor too."""
    listed = {loop.id for loop in facts.terms.control.loops}
    found = [work for work, state in facts.states.items() if state.last_run and not state.identity]
    return [
        Loop(id=work, title=work, status="unlisted") for work in dict.fromkeys(map(owner, found)) if work not in listed
    ]


def _target(work: str, state: WorkState) -> dict[str, Any]:
    proposal = state.proposal
    return {
        "work": work,
        "last_sha": state.cursor,
        "last_run": state.last_run_at,
        "outcome": state.last_outcome,
        "consecutive_failures": state.failures,
        "last_reject_reason": state.last_reject_reason or None,
        "open_rejections": state.rejections,
        "pending": proposal and {"sha": proposal.cursor, "branch": proposal.branch, "commit": proposal.tip},
    }


def _work(entry: Entry, facts: Facts) -> dict[str, Any]:
    state = facts.states.get(entry.id, WorkState()).of(identity(entry))
    targets = {f"integration:{state.base}": _target(entry.id, state)} if state.base else {}
    found = {"id": entry.id, "title": entry.title, "file": entry.file, "line": entry.line, "targets": targets}
    found["hold"] = state.hold and state.hold.at(facts.now)
    if not isinstance(entry, Loop):
        return found | {"retired": state.retired, "unfinished": unfinished(state)}
    states = {work: its for work, its in facts.states.items() if owner(work) == entry.id}
    keys = {each.id: each.target for each in facts.entries if isinstance(each, Loop) and each.parent == entry.id}
    keys |= {work: its.target for work, its in states.items() if its.target and (its.proposal or its.undelivered)}
    if entry.status != "active" or entry.faults:
        keys |= {work: its.target for work, its in states.items() if its.target}
    targets |= {key: _target(work, states.get(work, WorkState())) for work, key in keys.items()}
    counts = {name: sum(getattr(its, name) for its in states.values()) for name in ("iterations", "accepted")}
    settings = ("status", "branches", "uses", "review_by", "budget_per_iteration_usd", "budget_loop_total_usd")
    return (
        found
        | {name: getattr(entry, name) for name in settings}
        | {"cadence_nights": entry.cadence}
        | counts
        | {"spent_usd": facts.spend.loops.get(entry.id, LoopSpend()).total}
        | autonomy(entry, facts)
    )


def autonomy(loop: Loop, facts: Facts) -> dict[str, Any]:
    """The level at which a loop runs, what it lacks for L3, and why it is slowed down."""
    brief = standing(loop, structs.replace(facts.terms, hold=None))
    if isinstance(brief, Skip):
        return {"level": loop.level or "L2", "runs_as": None, "l3_lacks": None, "slowed": None}
    lacks = facts.short_of_l3(brief)
    slowed = levels.slowed(brief, facts.spend, facts.reviews(loop.id), facts.terms.night)
    level = loop.level or brief.recipe.level
    return {"level": level, "runs_as": "L2" if lacks and level == "L3" else level, "l3_lacks": lacks, "slowed": slowed}


if __name__ == "__main__":
    from automaton.cli.main import main

    main()
