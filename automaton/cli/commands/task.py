import getpass
import os
from collections.abc import Callable
from typing import Any

import click

from automaton.cli.context import Shell, common_options, verb
from automaton.config import value_parsers
from automaton.errors import BadInput, Refusal
from automaton.queries.tasks import view
from automaton.tasks import phases, store
from automaton.tasks import queue as task_queue
from automaton.tasks import transitions as task_transitions
from automaton.tasks.store import Settings, Shelf, TaskFolder
from automaton.text import one_line

_task = click.option("--task", "name", metavar="NAME", required=True, help="The task.")
_model = click.option("--model", metavar="NAME", help="The model that does the phase. Without it, one is assigned.")


@verb("new")
@click.argument("name")
@click.argument("words", metavar="[GOAL]", nargs=-1)
@click.option("--track", type=click.Choice(list(phases.TRACKS), case_sensitive=False), default="full")
@click.option("--budget", metavar="USD", help="What one run of it may spend.")
@click.option("--max-attempts", type=click.IntRange(1), help="Failures after which it waits for you.")
@click.option("--queue", "queued", is_flag=True, help="Let a night run it.")
def new(
    shell: Shell,
    name: str,
    words: tuple[str, ...],
    track: Any,
    budget: str | None,
    max_attempts: int | None,
    queued: bool,
) -> None:
    """Make a task. Its goal goes in TASK.md, where you can edit it."""
    from automaton.cli.commands.order import building_on, goal_of

    project, roster = shell.project if queued else shell.current(), shell.control().roster
    try:
        settings = Settings(track, value_parsers.money(budget) if budget is not None else None, max_attempts)
    except value_parsers.Unreadable as error:
        raise BadInput(f"--budget {error.problem}. Fix: {error.fix}.") from None
    shelf = Shelf(shell.place())
    if project:
        taken = [*(entry.id for entry in project.control().entries), *project.journal.states()]
        if name.lower() in map(str.lower, taken) and not shelf.get(name):
            raise Refusal(
                f"{name} is the id of other work, with a branch and a history of its own. Choose another name."
            )
        settings.base = building_on(shell, project.control())

    def enqueue() -> None:
        if project:  # also if it is not to be, since a task of this name may have been deleted while it was queued
            task_queue.set_queued(project, name, queued)

    task = task_transitions.create(shelf, name, goal_of(words) if words else "", settings, enqueue)
    if warning := task_transitions.shortage(roster, track):
        shell.note(f"Warning: {warning}")
    lines = [f"Made the task {name}, on the {track} track."]
    lines += [] if words else [f"Write its goal in {task.path / store.GOAL}."]
    if project:
        lines.append("It is queued for tonight." if queued else f"To run it tonight: automaton task queue {name}")
        lines.append(f"To run it now: automaton run {name}")
    shell.emit(view(task, [name] if queued else []) | {"warning": warning}, "\n".join(lines))


@verb("list")
def list_(shell: Shell) -> None:
    """Each task with its phase and its models."""
    queue = set(project.journal.settings().queue) if (project := shell.current()) else set()
    found = [view(task, queue) for task in Shelf(shell.place()).tasks()]
    width = max((len(each["name"]) for each in found), default=0)

    def line(shown: dict[str, Any]) -> str:
        said = [f"{role}: {', '.join(names)}" for role, names in shown["models"].items() if role not in phases.PLANNING]
        notes = shown["fault"] or "; ".join(["queued", *said] if shown["queued"] else said)
        return f"{shown['name']:{width}}  {shown['phase'] or 'invalid':20}  {one_line(notes, 2000)}".rstrip()

    shell.emit(
        {"tasks": found}, lambda: "\n".join(map(line, found)) or 'No tasks. Make one: automaton task new NAME "goal"'
    )


@verb("queue")
@click.argument("name")
@click.option("--off", is_flag=True, help="Take it out of the queue.")
def queue_(shell: Shell, name: str, off: bool) -> None:
    """Let nights run a task, from the phase that it has reached."""
    task = Shelf(shell.project.folder.path).find(name)
    if not off and task.phase() == phases.COMPLETE:
        raise Refusal(f"{task.name} is complete. To send it back: automaton revise {task.name} TEXT")
    task_queue.set_queued(shell.project, task.name, not off)
    said = f"{task.name} is {'out of the queue' if off else 'queued'}."
    if off and shell.project.journal.state(task.name).rework:
        said += f" It was sent back, so a night still runs it. To hold it: automaton pause {task.name}"
    shell.emit({"task": task.name, "queued": not off}, said)


@verb("transition")
@click.argument("phase")
@_task
@_model
def transition(shell: Shell, phase: str, name: str, model: str | None) -> None:
    """Move a task to another phase."""
    if not (to := phases.named(phase)):
        raise BadInput(f"There is no phase {phase!r}. The phases: {', '.join(phases.PHASES)}.")
    place = _by_hand(
        shell,
        name,
        lambda task: task_transitions.transition(
            task, to, shell.control().roster, model, lambda: _moved(shell, task, to)
        ),
    )
    _say(shell, place, f"{place.task} is now in {place.phase}")


@verb("claim")
@_task
@_model
@click.option(
    "--as", "claimant", metavar="NAME", help="Who claims it. Default: $AUTOMATON_CLAIMANT, the model, or you."
)
def claim(shell: Shell, name: str, model: str | None, claimant: str | None) -> None:
    """Take on the phase that a task is in. Whoever implemented cannot claim a review."""
    who = one_line(claimant or os.environ.get("AUTOMATON_CLAIMANT") or model or "") or getpass.getuser()
    place = _by_hand(shell, name, lambda task: task_transitions.claim(task, who, shell.control().roster, model))
    _say(shell, place, f"{who} has the {place.phase} of {place.task}")


def _moved(shell: Shell, task: TaskFolder, to: str) -> None:
    if (project := shell.current()) and project.journal.state(task.name).last_run:
        with project.journal.changing(task.name) as state:  # a person has looked, so its runs start afresh
            state.question = "It was set aside by hand. How should it go on?" if to == phases.HUMAN else ""
            state.failures, state.last_run_night = 0, None
            state.rework = None if to == phases.COMPLETE else state.rework
        if to == phases.COMPLETE and state.kept:
            shell.note(
                f"Its last run's edits are on no branch. To have them: automaton show run-{state.last_run} --patch"
            )
    if project and to == phases.COMPLETE:
        task_queue.set_queued(project, task.name, False)


def _by_hand(shell: Shell, name: str, change: Callable[[TaskFolder], task_transitions.Place]) -> task_transitions.Place:
    task, project = Shelf(shell.place()).find(name), shell.current()
    if project and any(run.work == task.name for run in project.journal.open_runs()) and project.is_locked():
        raise Refusal(f"{task.name} is being run. Wait for it, or stop it with `automaton kill {task.name}`.")
    return change(task)


def _say(shell: Shell, place: task_transitions.Place, what: str) -> None:
    by = f", with {place.model}" if place.model else ""
    shell.emit(place, f"{what}{by}." + (f" It must leave {place.artifact}." if place.artifact else ""))
    if place.phase == phases.IMPLEMENT and (task := Shelf(shell.place()).find(place.task)).rounds():
        shell.note(f"Its last reviews are in {task.path / store.ROUNDS / str(task.rounds())}.")
    if shell.current():
        shell.advise()


@click.group("task", commands=[new, list_, queue_, transition, claim], invoke_without_command=True)
@common_options
@click.pass_context
def command(ctx: click.Context) -> None:
    """Take a change through phases with independent reviews.

    With no command: list.
    """
    if not ctx.invoked_subcommand:
        ctx.invoke(list_)
