"""What the next run of a long order is for, and what it may spend. Pure."""

import re
from collections.abc import Mapping

from msgspec import structs

from automaton.config.fields import nearest
from automaton.config.plan_file import Plan, PlanStep
from automaton.domain.plan_progress import LAST, Course, Step
from automaton.domain.run import Outcome, Reason, Skip
from automaton.domain.run_spec import Brief
from automaton.domain.work_state import WorkState
from automaton.text import usd

SPENT = "its plan has spent "
SHARES = 3  # of what is left, that one step may take, if that is more than order_budget_usd
REWORDED = 0.85


def of_plan(brief: Brief, state: WorkState, fates: Mapping[int, str], room: float) -> Brief | Skip:
    """`room` is what the caps leave. A plan goes as far as they let it, so only a step has to fit."""
    assert brief.plan
    course, steps = state.course or Course(), remaining(brief.plan, state.course)
    if course.turned_down(fates):
        again = f"`automaton revise {brief.id} TEXT` to redo them"
        return Skip(brief.id, Reason.INACTIVE, f"you turned down steps of its plan; tick it, or {again}")
    if not steps and not course.runs and not state.rework:
        return Skip(brief.id, Reason.INACTIVE, f"every step of {brief.plan.file} is done or ticked")
    left, runs_left = round(brief.budget - course.spent, 6), len(steps) + 1
    usual = course.spent / course.runs if course.runs else left / runs_left
    if course.spent and (left <= 0 or (state.last_outcome == Outcome.OVER_BUDGET and left < usual)):
        enough = usd(course.spent + max(usual * runs_left, 0.01) if course.runs else 2 * course.spent)
        fix = f"raise budget_usd in {brief.entry.file}, to about {enough}"
        return Skip(brief.id, Reason.BUDGET, f"{SPENT}{usd(course.spent)} of {usd(brief.budget)}; {fix}")
    most = min(left, max(brief.charter.order_budget_usd, SHARES * left / runs_left))
    budget = round(min(most, max(room, min(usual, *brief.charter.caps.values()))), 6)
    pending = [step.key for _, step in steps]
    return structs.replace(brief, step=_next(brief.plan, steps, state), pending=pending, budget=budget, left=left)


def of_progress(brief: Brief, state: WorkState, night: str) -> Brief | Skip:
    """In one night, all the runs of an order that answers `progress` share its budget."""
    if not (course := state.course) or course.night != night or state.rework or state.retired:
        return brief
    left = round(brief.budget - course.spent_that_night, 6)
    if left < min(course.spent / max(course.runs, 1), course.spent_that_night):
        spent = f"it has spent {usd(course.spent_that_night)} of its {usd(brief.budget)} tonight"
        return Skip(brief.id, Reason.NOT_DUE, f"{spent}, and goes on at the next night")
    return structs.replace(brief, budget=left)


def remaining(plan: Plan, course: Course | None) -> list[tuple[int, PlanStep]]:
    """Numbered. A new one that is worded nearly like a finished step that has left the plan is taken for that."""
    done, pending = (set(course.done), set(course.pending)) if course else (set(), set())
    gone = done - {step.key for step in plan.steps}
    found = []
    for number, step in enumerate(plan.steps, 1):
        if step.key in done:
            continue
        if gone and step.key not in pending and (same := _reworded(step.key, gone)):
            gone.remove(same)
        elif not step.ticked:
            found.append((number, step))
    return found


def _reworded(key: str, gone: set[str]) -> str | None:
    words = key.rpartition(": ")[2]
    figures, by_words = re.findall(r"\d+", words), {each.rpartition(": ")[2]: each for each in sorted(gone)}
    alike = (each for each in by_words if re.findall(r"\d+", each) == figures)
    return by_words.get(words) or by_words.get(nearest(words, alike, REWORDED) or "")


def _next(plan: Plan, steps: list[tuple[int, PlanStep]], state: WorkState) -> Step | None:
    """None for a refresh or a revision. Words about a step that is stuck, or about a new start, go to that step."""
    total, stuck = len(plan.steps), state.course and state.course.open
    if state.rework and ((state.rework.misfit and state.proposal) or (not stuck and (state.proposal or not steps))):
        return None
    if not steps:
        return Step(LAST, "Mend what the last review found", total, total, total)
    carried_keys = state.course.carried if state.course and state.kept else []
    number, step = next((pair for pair in steps if pair[1].key not in carried_keys), steps[-1])
    carried = tuple(other.key for _, other in steps if other.key in carried_keys and other is not step)
    return Step(step.key, step.title, number, total, total - len(steps), carried)
