"""The buttons. Each calls what the command of the same name calls."""

import re
from collections.abc import Callable

from flask import Blueprint, abort, g, redirect, request
from werkzeug import Response

from automaton import inbox
from automaton.actions import inbox_actions
from automaton.cli.commands.kill import killed
from automaton.cli.commands.pause import paused
from automaton.cli.commands.resume import resumed
from automaton.cli.id_arguments import work_named
from automaton.dashboard.inbox import key_of
from automaton.dashboard.request_context import scope
from automaton.errors import BadInput, Refusal
from automaton.project import Project

page = Blueprint("actions", __name__, url_prefix="/do/<owner>")
PATIENCE_SECONDS = 2  # after which the page goes on, and says later how it ended


@page.post("/item/<key>/<choice>")
def item(owner: str, key: str, choice: str) -> Response:
    commit, words = request.form.get("commit", ""), request.form.get("words", "").strip()

    def act(project: Project) -> str:
        found = next((each for each in inbox.items([project], None) if key_of(each) == key), None)
        if not found or not (chosen := next((each for each in inbox_actions.of(found) if each.name == choice), None)):
            raise Refusal("That has been settled or has changed since you saw it, so nothing was done.")
        if found.commit:
            if not re.fullmatch("[0-9a-f]{40,64}", commit):
                raise BadInput("Nothing was done, because the page named no commit. Load it again.")
            found.commit = commit  # the one on the screen, so that no later one is taken unseen
        if chosen.asks and not words:
            raise BadInput(f"Nothing was done, because {choice} needs your words.")
        return chosen.do(project, found, words)

    return _started(owner, key, f"{choice} {request.args.get('work', '')}", words, act)


@page.post("/<any(pause, resume):verb>")
def hold(owner: str, verb: str) -> Response:
    name = request.args.get("work")

    def act(project: Project) -> str:
        work = work_named(project, name) if name else None
        return paused(project, work) if verb == "pause" else resumed(project, work)[1]

    return _started(owner, f"{owner} {name}", f"{verb} {name or 'the project'}", "", act)


@page.post("/kill/<int(max=999999999999):number>")
def kill(owner: str, number: int) -> Response:
    def act(project: Project) -> str:
        if not (run := project.journal.run(number)) or run.outcome:
            raise Refusal(f"run-{number} is not running, so nothing was killed.")
        return killed(project, run.work)[1]

    return _started(owner, f"{owner} {number}", f"kill run-{number}", "", act)


def _started(owner: str, subject: str, doing: str, words: str, act: Callable[[Project], str]) -> Response:
    back = request.form.get("back", "/")
    then = request.form.get("then", back)
    if not all(re.fullmatch(r"/(?![/\\])[!-~]*", each) for each in (back, then)):
        abort(400, "That form leads away from the dashboard, so nothing was done.")
    errand = g.errands.start(scope().one(owner).root, subject, doing.strip(), words, act)
    errand.ended.wait(PATIENCE_SECONDS)
    where = back if errand.failed else then
    return redirect(f"{where}{'&' if '?' in where else '?'}did={errand.number}", 303)
