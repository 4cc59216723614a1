import sys
from contextlib import suppress

import click
from msgspec import structs

from automaton import recipes, secrets
from automaton.cli.commands.order import building_on, goal_of, in_package
from automaton.cli.commands.run_night import exit_code
from automaton.cli.context import VERBS, Shell, audited, verb
from automaton.cli.terminal.progress import Progress
from automaton.config import entries, orders
from automaton.config.fields import nearest
from automaton.config.loader import Control
from automaton.config.loops import Loop
from automaton.config.value_parsers import Unreadable
from automaton.domain.recipe import Recipe
from automaton.domain.run import Reason
from automaton.errors import BadInput
from automaton.planning.input_loader import tonight, unlisted_order
from automaton.recipes import loop_template
from automaton.reports import run as run_report
from automaton.reports import run_view
from automaton.serialization import get_encoded_fields
from automaton.supervisor.night import Night
from automaton.tasks import queue as task_queue
from automaton.tasks.store import Shelf
from automaton.text import usd
from automaton.work import github_targets, loop_targets, ordering


@verb("run")
@click.argument("words", metavar="TEXT|ID|RECIPE", nargs=-1, required=True)
@click.option("--dry-run", is_flag=True, help="Show the detector's facts and the prompt, and spend nothing.")
def command(shell: Shell, words: tuple[str, ...], dry_run: bool) -> None:
    """Run one goal, order, task, loop or recipe now.

    It ignores capacity, cadence and hours, never money. A goal builds on the current branch's last commit. Ctrl-C stops
    it and keeps the edits, and `run ID` goes on from them.
    """
    project = shell.project
    control = project.control().sound()
    entry = _entry(shell, control, goal_of(words))
    if dry_run:
        _rehearse(shell, entry)
        return
    shell.advise()
    with Progress() as progress:
        result = Night(project, tonight(control), progress, audited).run_now(entry)
    runs = [run_view.of_run(project.journal, run) for run in result.runs]
    skips = [
        f"{skip.work} did not {'go on' if runs else 'run'} ({skip.reason}): {skip.detail}" for skip in result.skipped
    ]
    shell.emit(
        get_encoded_fields(result) | {"runs": runs}, lambda: "\n\n".join([*run_report.render_runs(runs), *skips])
    )
    if code := exit_code(result):
        sys.exit(code)
    sys.exit(max(({Reason.NO_CHANGES: 0, Reason.INVALID: 2}.get(skip.reason, 1) for skip in result.skipped), default=0))


def _rehearse(shell: Shell, entry: entries.Entry) -> None:
    from automaton.execution.prompts.truncation import as_json
    from automaton.supervisor.dry_run import preview

    found, parts = list(preview(shell.project, entry, audited)), list[str]()
    for each in found:
        cost = f"for {usd(each.budget_usd)} at most" if each.prompt else "with no model"
        would = f"would not run ({each.skip.reason}): {each.skip.detail}" if each.skip else f"would run, {cost}."
        parts += [f"{each.work} {would} {each.watch}".strip()]
        parts += [] if each.facts is None else [f"The detector's facts\n{secrets.mask(as_json(each.facts))}"]
        parts += [f"The maker's prompt\n{each.prompt}"] if each.prompt else []
    shell.emit({"dry_run": True, "previews": found}, "\n\n".join(parts))
    if any(each.skip and each.skip.reason == Reason.INVALID for each in found):
        sys.exit(2)


def _by_name(name: str, control: Control) -> Loop:
    """A recipe that is run once, on the terms that `loop add` would give it."""
    said = loop_template.clauses(Recipe(name=name))
    with suppress(Unreadable):  # the plan says what is wrong with it
        said = loop_template.clauses(recipes.find(name, control))
    return Loop(
        id=name,
        title=name,
        uses=name,
        budget_per_iteration_usd=control.charter.order_budget_usd,
        definition_of_done_per_iteration=said["definition_of_done_per_iteration"],
        out_of_scope=said["out_of_scope"],
    )


def _entry(shell: Shell, control: Control, text: str) -> entries.Entry:
    its_targets = (
        loop_targets.expand(control.loops, shell.project.repo.branches(), github_targets.current(shell.project))
        if entries.TARGET_MARK in text
        else []
    )
    if listed := ordering.find(text, [*control.entries, *its_targets]):
        return listed
    if (folder := Shelf(shell.place()).get(text)) and (task := task_queue.named(shell.project, folder.name)):
        return task
    if text.lower() in recipes.names(control):
        return _by_name(text.lower(), control)
    if (earlier := shell.project.journal.state(text)).goal:  # the id of a goal that was run before
        return unlisted_order(text, earlier)
    names = [*(entry.id for entry in control.entries), *recipes.names(control)]
    slip = len(text.split()) == 1 and ("-" in text or nearest(text.lower(), [*names, *VERBS], cutoff=0.8))
    if entries.is_id(text) or slip:
        known = ", ".join(names)
        raise BadInput(
            f"There is no order, task, loop or recipe {text}. Known: {known}. For a new goal, write a sentence."
        )
    text, allowlist, check = in_package(shell, control, text)
    order = structs.replace(orders.from_text(text), allowlist=allowlist, check=check)
    for other in control.entries:
        if other.id.lower() == order.id.lower():
            if getattr(other, "goal", None) == order.goal:
                return other
            raise BadInput(f"{other.id} is already used at {other.file}:{other.line}. Leave the id out of the goal.")
    if Shelf(shell.place()).get(order.id):
        raise BadInput(f"There is a task {order.id}. Run it by that name, or word this goal differently.")
    order.base = building_on(shell, control)
    return order
