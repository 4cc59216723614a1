"""Tasks as work for a night: the queue, and a task's files read as an entry."""

from collections.abc import Mapping

from automaton import model_assignment
from automaton.config import project_directory
from automaton.config.task import MARK, Task
from automaton.domain.run import Outcome
from automaton.domain.work_state import WorkState
from automaton.errors import BadControl
from automaton.project import Project
from automaton.tasks import phases, store
from automaton.tasks.store import Shelf, TaskFolder
from automaton.text import one_line, plain

GOAL_LIMIT = 50_000


def set_queued(project: Project, name: str, queued: bool) -> None:
    """The queue is in the journal, so that nobody who can only push can spend a night's money."""
    with project.journal.changing_own() as own:
        own.queue = list(dict.fromkeys([*own.queue, name])) if queued else [each for each in own.queue if each != name]


def live(project: Project, states: Mapping[str, WorkState]) -> list[Task]:
    """The queued tasks, and those whose last run left something open. No other task's files are read."""
    begun = [
        work for work, state in states.items() if state.identity.startswith(MARK) and (is_open(state) or state.kept)
    ]
    found = (named(project, each) for each in dict.fromkeys(project.journal.settings().queue + begun))
    return [task for task in found if task and (task.tonight or not task.complete)]


def named(project: Project, name: str) -> Task | None:
    task = Shelf(project.folder.path).exact(name)
    if not task:
        return None
    entry = Task(id=task.name, title=task.name, goal="", file=f"{task.place}/{store.GOAL}", line=1)
    entry.tracked = is_tracked(project, task)
    try:
        _read(entry, task, project)
    except BadControl as error:
        entry.faults = error.faults
    return entry


def is_tracked(project: Project, task: TaskFolder) -> bool:
    place = f"{project_directory.NAME}/{task.place}/".lower()
    return any(path.startswith(place) or place.startswith(f"{path}/") for path in project.tracked())


def is_open(state: WorkState) -> bool:
    return bool(state.rework or state.question or state.proposal or state.undelivered)


def _read(entry: Task, task: TaskFolder, project: Project) -> None:
    settings, phase = task.settings(), task.phase()
    state = project.journal.state(task.name).of(MARK + settings.made)
    entry.made, entry.filled, entry.named = settings.made, task.filled(), settings.named
    entry.budget_usd, entry.max_attempts, entry.base = settings.budget_usd, settings.max_attempts, settings.base
    entry.orders_worth = 2 if settings.track == "full" else 1
    entry.goal = plain(task.text(store.GOAL)).strip()
    entry.title = one_line(entry.goal.partition("\n")[0].lstrip("# "), 200) or task.name
    entry.complete = phase == phases.COMPLETE and not state.rework
    if phase == phases.HUMAN and (state.question or not (state.rework or state.last_outcome == Outcome.BLOCKED)):
        entry.waits = f"it is in {phase}; `automaton task transition {resumption(task)} --task {task.name}` goes on"
    entry.tonight = bool(entry.waits or is_open(state) or task.name in project.journal.settings().queue)
    entry.roles = phases.roles(settings.track, resumption(task))
    # A review by a model that the matrix now rules out is done again, so that model is not held to have had the role.
    unfit = {clash.role for clash in model_assignment.clashes(entry.filled)}
    entry.filled = {role: names for role, names in entry.filled.items() if role not in unfit}
    if entry.complete or entry.waits:
        return
    if not store.NAME.fullmatch(task.name):
        raise task.fault(store.GOAL, "this folder's name cannot name a branch", "use letters, digits, - and _")
    if any(each.id.lower() == task.name.lower() for each in project.control().entries):
        raise task.fault(store.GOAL, f"an order or a loop has the id {task.name} too", "rename one of them")
    if not 0 < len(entry.goal) <= GOAL_LIMIT:
        raise task.fault(
            store.GOAL, "there is no goal, or too long a one", f"write it, in up to {GOAL_LIMIT:,} characters"
        )
    # A review that lacks its artifact is done again.
    if lacking := task.missing(phases.IMPLEMENT if phase in phases.REVIEWS else resumption(task)):
        raise task.fault(lacking[0], f"this is missing, though the task is in {phase}", "write it")


def resumption(task: TaskFolder) -> str:
    """The phase from which a run goes on."""
    phase = task.phase()
    if phase not in (phases.HUMAN, phases.COMPLETE):
        return phase
    return next(
        (each for each in phases.before(task.settings().track, phases.IMPLEMENT) if not task.has(each)),
        phases.IMPLEMENT,
    )
