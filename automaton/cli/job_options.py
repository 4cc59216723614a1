"""What the four jobs share: --if-due, --all, and going on after one project's fault."""

import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import click
import msgspec
from msgspec import Struct

from automaton import clock, process
from automaton.cli.context import F, Shell
from automaton.config import home_directory
from automaton.errors import Refusal
from automaton.project import Project, every
from automaton.schedule import intervals, jobs, power
from automaton.schedule.jobs import Job


class Said(Struct):
    """What came of a job in one project."""

    data: dict[str, Any]
    text: str
    code: int = 0
    errors: list[str] = []


Step = Callable[[Project], Said]
HomeStep = Callable[[], Said | None]


def options(function: F) -> F:
    function = click.option("--all", "everywhere", is_flag=True, help="In every registered project.")(function)
    return click.option("--if-due", is_flag=True, help="Only if it is due. For schedulers.")(function)


def idle(reason: str, **more: object) -> Said:
    return Said({**more, "due": False, "detail": reason}, f"Nothing started: {reason}.")


def periodic(job: Job, if_due: bool, step: Step) -> Step:
    def in_its_turn(project: Project) -> Said:
        try:
            with intervals.turn(project, job, if_due) as turn:
                said = step(project)
                turn.result, turn.failed = " ".join(said.errors) or said.text.partition("\n")[0], bool(said.errors)
        except intervals.NotDue as reason:
            return idle(str(reason))
        said.data["due"] = True
        return said

    return in_its_turn


def finish(shell: Shell, said: Said) -> None:
    shell.emit(said.data, said.text)
    for error in said.errors:
        shell.note(error)
    if said.code:
        sys.exit(said.code)


def sweep(shell: Shell, job: Job, if_due: bool, step: Step, of_home: HomeStep = lambda: None) -> None:
    """One project at a time. With --if-due this is a scheduler's poll, of which one runs at a time."""
    results, code = [], 0
    # Awake between projects too: a machine that has long been idle sleeps as soon as nothing holds it.
    with jobs.polling(home_directory.locate(), job) if if_due else nullcontext(True) as alone, power.awake():
        for root, said in _each(shell, job, if_due, step, of_home) if alone else ():
            results.append(msgspec.to_builtins(said.data) | {"project": str(root)})
            code = max(code, said.code)
            if said.data.get("due", True) and not shell.as_json:  # at once, so that a log has it whatever follows
                shell.emit(None, "\n".join([f"== {root}, {clock.now():%Y-%m-%d %H:%M}", said.text, *said.errors]))
    quiet = [each["detail"] for each in results if not each.get("due", True)]
    why = quiet[0] if len({*quiet}) == 1 else "nothing is due"
    text = f"Nothing started: {why}." if len(quiet) == len(results) else ""
    if not results:
        text = "No project is registered. Run `automaton init` in one." if alone else "Another poll is under way."
    data: dict[str, Any] = {"projects": results}
    if job == jobs.NIGHT:
        data["night"] = max((each["night"] for each in results if "night" in each), default=None)
        for key in ("runs", "skipped"):
            data[key] = [item | {"project": each["project"]} for each in results for item in each.get(key, ())]
    finish(shell, Said(data, f"{clock.now():%Y-%m-%d %H:%M} {text}" if text and if_due else text, code))


def _each(shell: Shell, job: Job, if_due: bool, step: Step, of_home: HomeStep) -> Iterator[tuple[Path, Said]]:
    projects, broken = every(home_directory.locate(), shell.current())
    for root, message in broken:
        yield root, _failed(shell, job, if_due, root, Refusal(message))
    # The machine's caps are shared, so no project is always the last in line.
    first = clock.now().toordinal() % max(len(projects), 1)
    steps: list[tuple[Path, HomeStep]] = [(each.root, partial(step, each)) for each in projects]
    for root, take in [*steps[first:], *steps[:first], (home_directory.locate(), of_home)]:
        try:
            if not process.interrupted.is_set() and (said := take()):
                yield root, said
        except Exception as error:
            yield root, _failed(shell, job, if_due, root, error)


def _failed(shell: Shell, job: Job, if_due: bool, root: Path, error: Exception) -> Said:
    data, code = shell.explain(error)
    if if_due and job == jobs.NIGHT and not data["faults"]:  # the night itself tells of a bad control file
        from automaton.supervisor import alerts

        alerts.unreachable(home_directory.locate(), root, data["error"])
    return Said(data, data["error"], code)
