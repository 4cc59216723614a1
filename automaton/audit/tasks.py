"""Tasks whose files are wrong, or that have stopped moving."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from automaton import clock
from automaton.audit import model_conflicts
from automaton.audit.finding import ARTIFACT, STUCK_TASK, TASK_STATE, Finding, guarded
from automaton.tasks import phases
from automaton.tasks.store import SETTINGS, Shelf, TaskFolder

STUCK = timedelta(days=7)


def of_shelf(shelf: Shelf, multi: bool) -> Iterator[Finding]:
    now = clock.now()
    for task in shelf.tasks():
        for check in (model_conflicts.in_task(task, multi), _artifacts(task), _progress(task, now)):
            yield from guarded(check, task.name, TASK_STATE)


def _artifacts(task: TaskFolder) -> Iterator[Finding]:
    phase, verdict = task.phase(), phases.ARTIFACTS[phases.REFEREE]
    if missing := task.missing(phase):
        message = f"it is in {phase} without {', '.join(missing)}"
        yield Finding(
            ARTIFACT, task.name, message, "restore what is missing, or set .state to the phase that writes it"
        )
    if phase == phases.COMPLETE and verdict not in missing and not phases.passed(task.text(verdict)):
        message = f"it is complete, but {verdict} does not have the one verdict `Verdict: PASS`"
        yield Finding(TASK_STATE, task.name, message, "set .state to referee, and have it judged again")


def _progress(task: TaskFolder, now: datetime) -> Iterator[Finding]:
    phase, settings = task.phase(), task.settings()
    if phase == phases.HUMAN:
        fix = f"read its reviews, then `automaton --transition implement --task {task.name}`"
        yield Finding(STUCK_TASK, task.name, f"it waits for you in {phase}", fix)
    elif phase not in (track := phases.TRACKS[settings.track]):
        message = f"{phase} is not on the {settings.track} track"
        yield Finding(TASK_STATE, task.name, message, f"set .state to one of {', '.join(track)}")
    elif settings.moved and phase not in (phases.NEW, phases.COMPLETE):
        try:
            moved = datetime.fromisoformat(settings.moved).astimezone()
        except (ValueError, OverflowError):
            raise task.fault(SETTINGS, "moved is not a time", "correct it, or remove that key") from None
        if now - moved > STUCK:
            message = f"it has been in {phase} since {moved:%Y-%m-%d}"
            yield Finding(STUCK_TASK, task.name, message, f"`automaton run {task.name}`, or move it on by hand")
