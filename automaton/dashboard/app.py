"""The pages, put together behind the guard."""

from pathlib import Path

from flask import Flask, g, jsonify, render_template, request
from flask.typing import ResponseReturnValue
from jinja2 import StrictUndefined
from werkzeug.exceptions import HTTPException

from automaton import error_handler
from automaton.dashboard import actions, agents, filters, inbox, loops, nights, run, spend, tasks
from automaton.dashboard.auth import Guard, harden
from automaton.dashboard.background_jobs import Errands
from automaton.dashboard.request_context import Scope, scope
from automaton.errors import Refusal


def create(home: Path, current: Path | None, guard: Guard, errands: Errands) -> Flask:
    app = Flask(__name__)
    app.jinja_options = {"finalize": filters.harmless, "undefined": StrictUndefined}
    app.jinja_options |= {"trim_blocks": True, "lstrip_blocks": True}
    app.jinja_env.filters |= filters.FILTERS
    app.jinja_env.globals |= filters.GLOBALS | {"errands": errands}
    for page in (inbox, nights, run, loops, spend, tasks, agents, actions):
        app.register_blueprint(page.page)
    app.before_request(guard.check)
    app.after_request(harden)

    @app.before_request
    def begin() -> None:
        g.scope, g.errands = Scope(home, current, request.args.get("project")), errands

    @app.teardown_request
    def end(_: BaseException | None) -> None:
        if "scope" in g:
            scope().close()

    @app.errorhandler(Exception)
    def failed(error: Exception) -> ResponseReturnValue:
        if isinstance(error, HTTPException):
            code, message = error.code or 500, error.description or ""
        else:
            code, message = 409 if isinstance(error, Refusal) else 500, error_handler.told(home, error)
        if request.path.startswith("/api/"):
            return jsonify(error=message), code
        return render_template("error.html", message=message, code=code), code

    return app
