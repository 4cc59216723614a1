"""Tasks by phase, and the six roles that the phases belong to."""

from collections import Counter
from collections.abc import Container, Iterable
from contextlib import suppress
from typing import Any

from msgspec import Struct

from automaton import model_assignment
from automaton.errors import BadControl
from automaton.tasks import phases
from automaton.tasks.store import GOAL, Shelf, TaskFolder
from automaton.text import one_line


class Role(Struct):
    id: str
    label: str
    icon: str
    phases: tuple[str, ...]
    active_tasks: int = 0
    status: str = "idle"


ROLES = (
    Role("researcher", "Researcher", "🔬", phases.PLANNING),
    Role("implementer", "Implementer", "⚙️", (phases.IMPLEMENT,)),
    Role("code-reviewer", "Code Reviewer", "🔍", ("code_review",)),
    Role("bug-hunter", "Bug Hunter", "🐛", ("bug_find", "adversarial_bug_find")),
    Role("referee", "Referee", "⚖️", (phases.REFEREE,)),
    Role("orchestrator", "Orchestrator", "🧭", (phases.NEW, phases.COMPLETE, phases.HUMAN)),
)


def view(task: TaskFolder, queue: Container[str]) -> dict[str, Any]:
    found = {"name": task.name, "path": str(task.path), "queued": task.name in queue}
    try:
        return found | {"phase": task.phase(), "track": task.settings().track, "models": task.filled(), "fault": None}
    except BadControl as error:
        return found | {"phase": None, "track": None, "models": {}, "fault": str(error)}


def card(task: TaskFolder, queue: Container[str], multi: bool) -> dict[str, Any]:
    found = view(task, queue)
    found["goal"] = ""
    with suppress(BadControl):
        lines = (line for line in task.text(GOAL).splitlines() if not line.startswith("#"))
        found["goal"] = one_line(" ".join(lines), 140)
    return found | {"conflicts": model_assignment.breaches(found["models"], multi)}


def by_phase(shelf: Shelf) -> dict[str | None, list[TaskFolder]]:
    """None has those whose phase cannot be read."""
    found: dict[str | None, list[TaskFolder]] = {}
    for task in shelf.tasks():
        try:
            phase = task.phase()
        except BadControl:
            phase = None
        found.setdefault(phase, []).append(task)
    return found


def roles(boards: Iterable[dict[str | None, list[TaskFolder]]]) -> list[Role]:
    counts = sum((Counter({phase: len(its) for phase, its in board.items()}) for board in boards), Counter[Any]())
    return [
        Role(role.id, role.label, role.icon, role.phases, count, "active" if count else "idle")
        for role in ROLES
        for count in [sum(counts[phase] for phase in role.phases)]
    ]
