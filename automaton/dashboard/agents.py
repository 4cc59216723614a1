"""The phase roles and the scheduled jobs, as a page and as JSON."""

from typing import Any

import msgspec
from flask import Blueprint, Response, jsonify, render_template

from automaton import status
from automaton.dashboard.request_context import scope
from automaton.dashboard.tasks import boards
from automaton.queries import jobs, tasks
from automaton.schedule import job_status

page = Blueprint("agents", __name__)


@page.get("/agents")
def show() -> str:
    return render_template("agents.html", roles=_roles(), jobs=_jobs())


@page.get("/api/phase-roles")
def phase_roles() -> Response:
    return _json(roles=_roles())


@page.get("/api/scheduled")
def scheduled() -> Response:
    return _json(jobs=[job for its in _jobs().values() for job in its])


def _roles() -> list[tasks.Role]:
    return tasks.roles(board.by_phase for board in boards().values())


def _jobs() -> dict[str, list[dict[str, Any]]]:
    """By project. With none, the home's own have the empty key."""
    found = scope().each(lambda project: jobs.of(status.overview(project)))
    return found or {"": [jobs.view(job) | {"project": None} for job in job_status.of_home(scope().home)]}


def _json(**data: object) -> Response:
    faults = [{"project": root, "message": message} for root, message in scope().faults.items()]
    return jsonify(msgspec.to_builtins(data | {"faults": faults}))
