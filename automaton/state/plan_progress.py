"""Keeping count of an order that takes several runs. `finalize` calls this, inside its transaction."""

from collections.abc import Mapping

from automaton.domain.plan_progress import Course, Step
from automaton.domain.run import Outcome, Run
from automaton.domain.work_state import WorkState

MOST_ROUNDS = 25  # in a night, since no budget stops a free model that always answers `progress`


def record(state: WorkState, run: Run, cost: float) -> None:
    forward = run.outcome == Outcome.PROPOSED or bool(run.step and run.cursor_moves)
    partly = run.status == "progress"
    if run.kind != "order" or not (run.plan or state.course or (run.approved and partly)):
        return
    course = state.course = state.course or Course()
    if course.night != run.night or (run.rework and cost):
        course.night, course.spent_that_night, course.rounds = run.night, 0, 0
    course.spent, course.spent_that_night = round(course.spent + cost, 6), round(course.spent_that_night + cost, 6)
    if forward:
        course.runs += 1
        course.rounds = course.rounds + 1 if partly else 0
        course.makers = sorted({*course.makers, *run.answered_as})
    course.carried = []
    if run.step:
        _record_step(state, course, run, run.step, met=forward and not partly)
    if run.plan and forward:
        if not run.refreshes:
            course.finished = bool(run.step and run.step.is_last_review and not partly)
        state.retired = course.finished
    has_advanced = forward or bool(run.step and run.step.is_carried and state.kept)
    course.goes_on = has_advanced and not state.retired and course.rounds < MOST_ROUNDS


def _record_step(state: WorkState, course: Course, run: Run, step: Step, met: bool) -> None:
    if not run.snapshot and step.key != course.open and not step.carried:
        state.kept = None  # they were another step's
    course.open, course.through, course.total = "" if met else step.key, step.behind, step.total
    if met and not step.is_last_review:
        for key in (*step.carried, step.key):
            course.done[key] = state.proposal.runs[-1] if state.proposal else run.id
            course.through += 1
    elif state.kept:
        course.carried = [*step.carried, step.key] if step.is_carried else list(step.carried)
    elif run.outcome == Outcome.PROPOSED:  # a `progress` commit holds the carried edits
        course.done |= dict.fromkeys(step.carried, run.id)
        course.through += len(step.carried)


def reopen(state: WorkState, fates: Mapping[int, str]) -> bool:
    """Let the steps that the operator turned down be done again. Returns whether there were any."""
    if not (course := state.course):
        return False
    lost = course.turned_down(fates)
    course.done = {key: run for key, run in course.done.items() if key not in lost}
    course.through -= len(lost)
    if not state.proposal and (course.finished or (lost and not course.done)):  # it is a new undertaking
        course.spent, course.runs = 0, 0
    if lost or not state.proposal:
        course.finished = False
    return bool(lost)


def unfinished(state: WorkState) -> str:
    """What remains, if anything."""
    if not (course := state.course) or state.retired:
        return ""
    if not course.total:
        return "its maker said that more remains"
    if course.through < course.total:
        return f"{course.through} of {course.total} steps are done"
    return "its steps are done, but the last review has not approved the whole"
