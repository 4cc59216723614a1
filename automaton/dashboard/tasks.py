"""Tasks as cards, in a column for each phase."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from flask import Blueprint, render_template, request

from automaton import model_assignment
from automaton.dashboard.request_context import page_number, scope
from automaton.project import Project
from automaton.queries import tasks
from automaton.tasks import phases
from automaton.tasks.store import Shelf, TaskFolder

page = Blueprint("tasks", __name__)
CARDS_OF_MANY, CARDS_OF_ONE = 8, 120
INVALID = "invalid"


@dataclass
class Board:
    by_phase: dict[str | None, list[TaskFolder]]
    card: Callable[[TaskFolder], dict[str, Any]]


def boards() -> dict[str, Board]:
    """By project. The home's own tasks have the empty key."""

    def of(project: Project) -> Board:
        queue, multi = set(project.journal.settings().queue), model_assignment.mode(project.control().roster) == "multi"
        return Board(tasks.by_phase(Shelf(project.folder.path)), partial(tasks.card, queue=queue, multi=multi))

    found = scope().each(of)
    if not scope().chosen:
        found[""] = Board(tasks.by_phase(Shelf(scope().home)), partial(tasks.card, queue=(), multi=False))
    return found


@page.get("/tasks")
def show() -> str:
    found = boards()
    roles = tasks.roles(board.by_phase for board in found.values())
    role = next((each for each in roles if each.id == request.args.get("role")), None)
    order = (None, phases.HUMAN, *phases.TRACKS["full"])  # what waits for a person comes first
    one = [phase for phase in order if (phase or INVALID) == request.args.get("phase")]
    columns, size, number, last = [], CARDS_OF_ONE if one else CARDS_OF_MANY, 1, 1
    for phase in one or [each for each in order if not role or each in role.phases]:
        if its := [(key, task) for key, board in found.items() for task in board.by_phase.get(phase, ())]:
            last = -(-len(its) // size) if one else 1
            number = page_number("page", last)
            cards = [(key, found[key].card(task)) for key, task in its[(number - 1) * size : number * size]]
            columns.append((phase or INVALID, len(its), cards))
    return render_template(
        "tasks.html",
        columns=columns,
        roles=roles,
        role=role,
        one=bool(one),
        total=sum(len(its) for board in found.values() for its in board.by_phase.values()),
        number=number,
        last=last,
    )
