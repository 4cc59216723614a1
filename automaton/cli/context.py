"""What every verb has: --json, --project, and one way to print."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click
import msgspec

from automaton.config import home_directory
from automaton.errors import BadControl, BadInput, Refusal
from automaton.text import visible

if TYPE_CHECKING:
    from automaton.config.loader import Control
    from automaton.domain.run import WorkItem
    from automaton.inbox import Item
    from automaton.project import Project

SECTIONS = {
    "Set up": ("try", "init", "doctor", "models", "trust"),
    "Give work": ("order", "loop", "task", "run", "run-night"),
    "Decide": ("inbox", "dashboard", "accept", "reject", "revise", "undo"),
    "Look": ("status", "report", "log", "show", "metrics", "digest", "audit", "check-gate"),
    "Stop": ("pause", "resume", "kill"),
    "Learn": ("rules", "rule-scan", "rule-review"),
    "Schedule": ("install", "uninstall", "daemon", "cleanup"),
}
VERBS = tuple(name for names in SECTIONS.values() for name in names)
F = TypeVar("F", bound=Callable[..., Any])


class Shell:
    def __init__(self) -> None:
        self.as_json = False
        self.folder: Path | None = None

    @cached_property
    def project(self) -> "Project":
        from automaton.project import Project

        return Project((self.folder or Path()).absolute(), home_directory.locate())

    def current(self) -> "Project | None":
        """Outside a repository there is none, unless --project named one."""
        try:
            return self.project
        except BadInput:
            if self.folder:
                raise
            return None

    def root(self) -> Path | None:
        """Of the current project. Unlike `current`, it needs no sound journal and writes nothing."""
        from automaton.git.user_repository import UserRepo

        try:
            return UserRepo((self.folder or Path()).absolute()).root
        except BadInput:
            if self.folder:
                raise
            return None

    def place(self) -> Path:
        """Where tasks and rules are: the project's folder, or outside a project the home."""
        return project.folder.path if (project := self.current()) else home_directory.locate()

    def control(self) -> "Control":
        """The project's, or outside a project the home's. Raises BadControl."""
        from automaton.config.loader import of_home

        return (project.control() if (project := self.current()) else of_home(home_directory.locate())).sound()

    def every_project(self) -> "tuple[list[Project], list[Item]]":
        from automaton.inbox import every_project

        return every_project(home_directory.locate(), self.current())

    def close(self) -> None:
        """Closing the journal folds its log into the one file that a backup would take."""
        if "project" in vars(self):
            self.project.journal.db.connection.close()

    def emit(self, data: object, text: str | Callable[[], str]) -> None:
        """Text and JSON show the same object. Neither can carry a control code to the terminal."""
        if self.as_json:
            import json

            click.echo(json.dumps(msgspec.to_builtins(data), indent=2))
        elif shown := (text if isinstance(text, str) else text()).rstrip("\n"):
            click.echo(visible(shown))

    def can_ask(self) -> bool:
        return sys.stdin.isatty() and not self.as_json

    def note(self, text: str) -> None:
        click.echo(visible(text), err=True)

    def advise(self) -> None:
        """Say that one model reviews its own work, once in a project's life."""
        from automaton import model_assignment

        journal = self.project.journal
        if advice := model_assignment.advisory(self.project.control().roster, journal.settings().advised):
            self.note(advice)
            with journal.changing_own() as own:
                own.advised = True

    def _here(self) -> Path:
        with suppress(OSError):  # the current folder may be gone
            return (self.folder or Path()).absolute()
        return home_directory.locate()

    def explain(self, error: Exception) -> tuple[dict[str, Any], int]:
        """An error as data, and its exit code."""
        from automaton import error_handler

        message = error_handler.told(home_directory.locate(), error)
        if not isinstance(error, BadInput):
            full = error_handler.full_disk(message, home_directory.locate(), self._here())
            message = f"{message}\n{full}" if full and "is full. Free" not in message else message
        data = {"error": message, "faults": error.faults if isinstance(error, BadControl) else []}
        return data, error.exit_code if isinstance(error, Refusal) else 1

    def fail(self, error: Exception) -> int:
        data, code = self.explain(error)
        self.note(data["error"])
        self.emit(data, "")
        return code

    def warn_of_schedule(self) -> None:
        """A scheduler that has died cannot say so itself."""
        if (home_directory.locate() / "schedule").exists():
            from automaton.schedule import job_status, jobs

            if (night := job_status.of_job(home_directory.locate(), jobs.NIGHT)).problem:
                stands_in = night.scheduler != jobs.DAEMON and jobs.daemon_runs(home_directory.locate())
                cost = "only the daemon polls for the night" if stands_in else "tonight will not run by itself"
                self.note(f"Warning: {cost}: {night.problem}. Fix: {night.fix}")


def audited(project: "Project", work: str, read_only: bool) -> "list[WorkItem]":
    """The audit as a work source, imported only when a loop asks for it."""
    from automaton.audit import runner as audit

    return audit.work_items(project, work, read_only)


def common_options(function: F) -> F:
    def remember(ctx: click.Context, option: click.Parameter, value: object) -> None:
        if value:
            setattr(ctx.obj, option.name or "", value)

    shared: dict[str, Any] = {"expose_value": False, "callback": remember}
    function = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.", **shared)(function)
    folder = click.Path(path_type=Path)
    return click.option(
        "--project",
        "folder",
        type=folder,
        metavar="DIR",
        help="The project, if it is not the one you are in.",
        **shared,
    )(function)


def verb(name: str) -> Callable[[Callable[..., None]], click.Command]:
    return lambda function: click.command(name)(common_options(click.pass_obj(function)))
