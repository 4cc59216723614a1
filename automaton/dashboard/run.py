"""One run: its evidence, its attempts with their transcripts, and its diff."""

from flask import Blueprint, Response, abort, render_template, request, send_file

from automaton import error_handler
from automaton.dashboard import diffs
from automaton.dashboard.inbox import key_for
from automaton.dashboard.request_context import page_number, scope
from automaton.domain.run import Run
from automaton.errors import Refusal
from automaton.project import Project
from automaton.queries import run_artifacts, transcript
from automaton.reports import run_view

page = Blueprint("run", __name__, url_prefix="/runs/<owner>/<int(max=999999999999):number>")


@page.get("")
def show(owner: str, number: int) -> str:
    project, run = _found(owner, number)
    view, pruned = run_view.of_run(project.journal, run), project.journal.is_pruned(run)
    logs = run_artifacts.logs(project, run, view.calls)
    # A live run is followed to its newest words. One that has ended opens on its first call.
    calls = [each for each in logs if each.prompt and run.outcome]
    usual = next(iter(calls or logs[-1:]), None)
    log = next((each for each in logs if each.name == request.args.get("log")), usual)
    steps, part, parts, of_prompt = [], 1, 1, bool(log and log.prompt and "prompt" in request.args)
    if log:
        path = log.prompt if log.prompt and of_prompt else log.path
        parts = transcript.pages(path)
        part = page_number("part", parts, 1 if run.outcome or of_prompt else parts)
        steps = transcript.page(path, part, events=bool(log.prompt) and not of_prompt)
    try:
        diff, unread = diffs.page("" if pruned else run_artifacts.changes(project, run.start, run)), ""
    except (Refusal, OSError) as error:
        diff, unread = None, error_handler.told(project.home, error)
    return render_template(
        "run.html",
        owner=owner,
        run=view,
        proposal=key_for(str(project.root), "proposal", run.work),
        goal=run.asked,
        budget=run.budget,
        orphaned=not run.outcome and not project.is_locked(),
        pruned=pruned,
        logs=logs,
        log=log,
        of_prompt=of_prompt,
        steps=steps,
        part=part,
        parts=parts,
        diff=diff,
        unread=unread,
    )


@page.get("/raw")
def raw(owner: str, number: int) -> Response:
    project, run = _found(owner, number)
    log = next((each for each in run_artifacts.logs(project, run, []) if each.name == request.args.get("log")), None)
    if not log:
        abort(404, f"{run.name} has no such log.")
    return send_file(log.path, "text/plain", as_attachment=True, download_name=f"{run.name}-{log.path.name}")


def _found(owner: str, number: int) -> tuple[Project, Run]:
    project = scope().one(owner)
    return project, project.journal.run(number) or abort(404, f"This project has no run-{number}.")
