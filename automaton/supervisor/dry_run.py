"""Dry runs: what a night would do and what a run would be told, with nothing spent or recorded."""

from collections.abc import Iterator
from datetime import date
from functools import partial
from typing import Any

from msgspec import Struct, structs

from automaton import secrets
from automaton.config.entries import Entry
from automaton.domain.recipe import Detection, Failed
from automaton.domain.run import Skip
from automaton.domain.run_spec import Audit, Brief
from automaton.domain.work_state import WorkState
from automaton.errors import Refusal
from automaton.execution import detector
from automaton.execution.context import Context
from automaton.execution.pipeline import new_run
from automaton.execution.prompts import render as prompts
from automaton.planning.input_loader import Gatherer
from automaton.planning.planner import Facts, Plan, decide, plan
from automaton.project import Project
from automaton.storage.project_store import NightState
from automaton.supervisor.github_sync import glance
from automaton.supervisor.night import Poll, known
from automaton.work import item_source, loop_targets
from automaton.work.spec_builder import Terms, standing
from automaton.workspace.workspace import Bench, temporary


class Preview(Struct, kw_only=True):
    work: str
    skip: Skip | None = None  # why it would not run. Work that only lacks a model or money still shows its facts
    budget_usd: float = 0
    facts: Any = None
    verifier_context: str | None = None
    watch: str = ""
    prompt: str | None = None  # the maker's; None where no model would be called


def preview(project: Project, entry: Entry, audit: Audit) -> Iterator[Preview]:
    gatherer = Gatherer(project, manual=True)
    glance(gatherer, entry)
    terms = gatherer.terms()
    with temporary(project) as bench:
        for target in loop_targets.expand([entry], terms.branches, terms.cases):
            facts = gatherer.facts([target])
            brief, planned = standing(target, facts.terms), next(decide([target], facts))
            if isinstance(brief, Skip):
                yield Preview(work=target.id, skip=brief)
                continue
            held = planned if isinstance(planned, Skip) else None
            try:
                yield _of(
                    bench, structs.replace(brief if isinstance(planned, Skip) else planned, audit=audit), held, facts
                )
            except Failed as error:
                raise Refusal(f"{target.id}: {error}") from None


def unrecorded(bench: Bench, brief: Brief, terms: Terms, state: WorkState) -> tuple[Context, detector.Footing]:
    """A run that the journal does not know, and so nothing can kill."""
    at = detector.footing(bench, brief, state, terms.branches)
    ctx = Context(bench, brief, new_run(brief, terms.night, at), state, lambda: brief, lambda *_: None)
    ctx.killable = False
    return ctx, at


def ask(bench: Bench, brief: Brief, facts: Facts) -> tuple[Context, detector.Footing, Detection | Skip | None]:
    """What its detector and its work source give it."""
    state = facts.states.get(brief.id, WorkState()).of(brief.identity)
    ctx, at = unrecorded(bench, brief, facts.terms, state)
    ctx.run.attempts, ctx.run.rework = 1, state.rework
    return ctx, at, item_source.choose(ctx, at, detector.look(bench, brief, state, at).found, forget=False)


def _of(bench: Bench, brief: Brief, held: Skip | None, facts: Facts) -> Preview:
    ctx, at, found = ask(bench, brief, facts)
    if isinstance(found, Skip):
        return Preview(work=brief.id, skip=found)
    shown = Preview(work=brief.id, skip=held)
    if found:
        shown.facts, shown.verifier_context, shown.watch = found.result, found.verifier_context, found.watch
    if brief.needs_model(found):
        detector.fetch(bench, brief, at)
        ctx.head, ctx.detection = at.head, found
        shown.skip, shown.budget_usd = held or brief.no_model, brief.budget
        shown.prompt = secrets.mask(prompts.for_maker(ctx))
    return shown


def rehearse(project: Project, night: date, closed: str | None, audit: Audit) -> tuple[Plan, dict[str, str]]:
    """The plan, with detectors asked. Also returns, by work, why its detector or stop command could not be run."""
    facts, asked, warnings = Gatherer(project, night).facts(), set[str](), {}
    facts.known = partial(known, facts, NightState(), Poll(closed, catching_up=False))
    with temporary(project) as bench:
        while True:
            planned = plan(facts.entries, facts)
            pending = [b for b in planned.runs if b.id not in asked]
            for brief in pending:
                asked.add(brief.id)
                try:
                    found = ask(bench, structs.replace(brief, audit=audit), facts)[2]
                    if isinstance(found, Skip):
                        facts.settled[brief.id] = found
                    elif not brief.needs_model(found):
                        facts.free.add(brief.id)
                    elif lack := brief.lacks_model():
                        facts.settled[brief.id] = lack
                except (Failed, Refusal) as error:
                    warnings[brief.id] = str(error)
            if not pending:
                return planned, warnings
