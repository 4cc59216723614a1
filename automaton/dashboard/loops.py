"""A card for each loop."""

from flask import Blueprint, render_template

from automaton import status
from automaton.dashboard.request_context import scope
from automaton.queries import loops

page = Blueprint("loops", __name__)


@page.get("/loops")
def show() -> str:
    found = scope().each(lambda project: loops.of(project, status.overview(project)))
    return render_template("loops.html", loops=[(key, loop) for key, its in found.items() for loop in its])
