"""Where a model would review, or has reviewed, its own work."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from automaton import model_assignment
from automaton.audit.finding import DIVERGENCE, Finding, InCode
from automaton.config import models as model_config
from automaton.config.entries import Entry
from automaton.config.loader import Control
from automaton.config.value_parsers import Unreadable
from automaton.domain.recipe import Recipe
from automaton.domain.run import Run
from automaton.errors import BadControl
from automaton.tasks.store import Shelf, TaskFolder
from automaton.work.spec_builder import recipe_of, wish_for


def gate(control: Control, shelf: Shelf, task: str | None) -> list[Finding]:
    """With `task`, only in that task. Unlike the audit, it refuses at the first file that it cannot read."""
    tasks = shelf.tasks() if task is None else [shelf.find(task)]
    unread = [fault for own in control.recipes.values() for fault in own.faults if not own.settings.roles.models]
    if unread and task is None:  # what those files name is not known
        raise BadControl(unread)
    found = list(in_control(control)) if task is None else []
    if model_assignment.mode(control.roster) == "multi":
        found += [finding for each in tasks for finding in in_task(each, multi=True)]
    return found


def in_control(control: Control) -> Iterator[Finding]:
    for subject, wish in _wishes(control):
        try:
            model_assignment.assign(wish, {}, lambda *_: "")
        except model_assignment.Conflict as error:
            yield Finding(DIVERGENCE, subject, str(error), "name another model, or none")
        except model_assignment.NoneUsable as error:
            yield Finding(DIVERGENCE, subject, str(error), "list a model that is not one of these under another name")


def in_task(task: TaskFolder, multi: bool) -> Iterator[Finding]:
    for clash in model_assignment.breaches(task.filled(), multi):
        yield InCode(DIVERGENCE, task.name, str(clash), f"have another model do {clash.role} again")


def in_runs(runs: Iterable[Run], control: Control) -> Iterator[Finding]:
    for run in runs if model_assignment.mode(control.roster) == "multi" else ():
        if not (run.approved and run.maker and run.checker) or run.kind == "task":  # a task has its own record
            continue
        filled = {model_config.MAKER: [run.maker, *run.answered_as], model_config.CHECKER: [run.checker]}
        if "same-model" in run.flags or model_assignment.clashes(filled):
            message = f"{run.name} was approved by {run.checker}, the model that made it"
            yield InCode(DIVERGENCE, run.work, message, f"review it yourself: `automaton show {run.name}`")


def _wishes(control: Control) -> Iterator[tuple[str, model_assignment.Wish]]:
    """Those of models.json first, and of the rest only such as name a model themselves."""
    listed, anything = control.roster, Entry(id="", title="")
    yield model_config.FILE, wish_for(anything, Recipe(), listed)
    bound = [
        role
        for role in (*model_config.TASK_ROLES, *model_config.RULE_ROLES)
        if role in listed.roles or role == "implement"
    ]
    yield model_config.FILE, model_assignment.Wish(listed, tuple(bound))
    for own in control.recipes.values():
        if named := own.settings.roles.models:
            recipe = Recipe(models=named, has_triage=True, command=tuple(own.settings.harness.command))
            yield own.file, wish_for(anything, recipe, listed)
    for entry in control.entries:
        if (entry.maker or entry.checker) and not getattr(entry, "ticked", False):
            recipe = Recipe()
            with suppress(Unreadable):
                recipe = recipe_of(entry, control)
            yield entry.id, wish_for(entry, recipe, listed)
