import re
from collections.abc import Mapping
from typing import Any

import click

from automaton import clock, recipes
from automaton.cli.context import Shell, common_options, verb
from automaton.config import charter, loops, markdown, project_directory
from automaton.config.loader import Control
from automaton.config.loops import Loop
from automaton.config.value_parsers import Unreadable
from automaton.domain.recipe import Recipe
from automaton.domain.run import Reason, Skip
from automaton.domain.run_spec import Brief
from automaton.domain.work_state import WorkState
from automaton.errors import BadInput
from automaton.planning.input_loader import Gatherer
from automaton.planning.planner import with_cast
from automaton.project import Project
from automaton.recipes import loop_template
from automaton.status import overview
from automaton.text import counted, extended, usd, visible
from automaton.work import backlog
from automaton.work.spec_builder import Terms, read_settings, standing


@click.group("loop", invoke_without_command=True)
@common_options
@click.pass_context
def command(ctx: click.Context) -> None:
    """Add a standing order from a recipe, or list them."""
    if not ctx.invoked_subcommand:
        ctx.invoke(listing)


@verb("add")
@click.argument("name", metavar="RECIPE")
@click.option("--new", is_flag=True, help="Make the skeleton of a recipe of your own, with this name.")
@click.option("--set", "pairs", metavar="KEY=VALUE", multiple=True, help="A key of LOOPS.md, or a recipe's setting.")
def add(shell: Shell, name: str, new: bool, pairs: tuple[str, ...]) -> None:
    """Add a loop to LOOPS.md, and say what it can cost at most."""
    project, name, given = shell.project, name.lower(), _given(pairs)
    project.control().sound()
    facts = Gatherer(project).facts()
    with project.owed.together():  # so that two commands at once both get their loop in
        control, before = project.control().sound(), project.to_edit(loops.FILE) or b"# Loops\n"
        terms = Gatherer(project).terms()
        try:
            made = _skeleton(name, control) if new else {}
            recipe = Recipe(name=name) if new else recipes.find(name, control)
            lacks = f"edit {project_directory.NAME}/loops/{name}/" if new else _lacks(recipe, given, terms)
            loop, after = _entered(project, before, recipe, given | ({"status": "parked"} if lacks else {}))
            read_settings(loop, recipe)  # which the plan does not read while it is parked
        except Unreadable as error:
            raise BadInput(f"Nothing was added: {error.problem}. Fix: {error.fix}.") from None
        found = standing(loop, terms)
        cast = with_cast(found, WorkState(), facts) if isinstance(found, Brief) else found
        if isinstance(cast, Skip) and cast.reason == Reason.INVALID:
            raise BadInput(f"Nothing was added: {cast.detail.partition(': ')[2]}")
        for file, content in (made | {loops.FILE: after}).items():
            project.owed.write(file, content)
        project.trust(made | ({} if loops.FILE in control.untrusted else {loops.FILE: after}))
    keys = ("id", "uses", "status", "line", "review_by", "budget_per_iteration_usd", "budget_loop_total_usd")
    data = {key: getattr(loop, key) for key in keys}
    if isinstance(found, Brief) and (source := recipe.source) and source.kind == "backlog":
        empty = backlog.read(project, source.path, terms.branches.tips[found.base]).used_up({})
        found = Skip(loop.id, Reason.NO_CHANGES, empty) if empty else found
    held = found if isinstance(found, Skip) else None
    shell.emit(data | {"created": list(made), "held": held}, _said(loop, recipe, found, lacks))


@verb("list")
def listing(shell: Shell) -> None:
    """List the loops, and the recipes that one can use."""
    project = shell.project
    status, control = overview(project), project.control()
    fitting = suggested(project)
    known = [_about(name, control) | {"fits": fitting.get(name)} for name in recipes.names(control)]
    lines = [
        f"- {each['id']} ({each['status']}, {each['level']}, {each['uses'] or 'no recipe'}): {each['title']}. "
        f"{counted(each['iterations'], 'iteration')}, {usd(each['spent_usd'])} spent."
        for each in status.loops
    ]
    offers = [
        f"- {it['name']}: {it['description']}" + (f" It fits: {it['fits']}." if it["fits"] else "") for it in known
    ]
    text = ["Loops", *(lines or ["None."]), "", "Recipes, for `automaton loop add NAME`", *offers]
    shell.emit({"loops": status.loops, "recipes": known}, "\n".join(text))


command.add_command(add)
command.add_command(listing)


def suggested(project: Project) -> dict[str, str]:
    control = project.control()
    terms = Gatherer(project).terms()
    head = terms.branches.tips.get(terms.branches.base(control.charter.base))
    return loop_template.suggestions(project.history, head, control, _has_check(terms, {}))


def _about(name: str, control: Control) -> dict[str, Any]:
    try:
        description = recipes.find(name, control).description
    except Unreadable as error:
        description = f"Not usable: {error.problem}."
    return {"name": name, "description": description, "own": name in control.recipes}


def _given(pairs: tuple[str, ...]) -> dict[str, str]:
    found: dict[str, str] = {}
    for pair in pairs:
        key, _, value = visible(pair).partition("=")
        if not (key := markdown.key_of(key)) or not value.strip() or key in ("uses", "settings"):
            raise BadInput(f"--set {pair} is not a setting. Write one such as --set cadence=weekly.")
        found[key] = f"{found[key]}, {value}" if key in found else value
    return found


def _skeleton(name: str, control: Control) -> dict[str, bytes]:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,47}", name):
        raise Unreadable(f"{name!r} cannot name a recipe", "use letters, digits and dashes")
    if name in recipes.names(control):
        raise Unreadable(f"there is a recipe {name} already", "leave out --new to use it, or choose another name")
    return {f"loops/{name}/{file}": data for file, data in loop_template.skeleton().items()}


def _has_check(terms: Terms, given: Mapping[str, str]) -> bool:
    return (given.get("check") or terms.control.charter.check or terms.usual_check) not in (None, charter.NO_CHECK)


def _lacks(recipe: Recipe, given: Mapping[str, str], terms: Terms) -> str:
    """What only the operator can supply."""
    if missing := [key for key in recipe.required if key not in given and key not in recipe.settings]:
        return f"add the line `- settings: {missing[0]}: ...` to it"
    return "set `check` in CHARTER.md" if recipe.needs_check and not _has_check(terms, given) else ""


def _entered(project: Project, before: bytes, recipe: Recipe, given: dict[str, str]) -> tuple[Loop, bytes]:
    """The new loop and the new file, once that is seen to read back as it was meant."""
    control = project.control()
    twins = (each for each in control.loops if (each.uses or "").lower() == recipe.name and each.status != "done")
    if (twin := next(twins, None)) and not given.keys() - {"status"}:
        raise Unreadable(
            f"{twin.id} uses {recipe.name} already", "edit it, or give this one terms of its own with --set"
        )
    name = loop_template.next_id(
        [*(each.id for each in control.entries), *project.journal.states(), *project.journal.every_work()]
    )
    room = min([*control.charter.caps.values(), *control.machine_caps.values()])
    section = loop_template.entry(name, recipe, control.charter, clock.now().date(), room, given)
    after = extended(before, section)
    read, faults = loops.parse(project_directory.as_text(loops.FILE, after))
    if not read or read[-1].id != name:
        raise Unreadable(f"{loops.FILE} ends inside a fence or a comment", "close that")
    for fault in (*faults, *read[-1].faults):
        raise Unreadable(fault.message, fault.fix)
    return read[-1], after


def _said(loop: Loop, recipe: Recipe, found: Brief | Skip, lacks: str) -> str:
    pace = {loops.CONTINUOUS: "at every poll", 1: "nightly"}.get(loop.cadence, f"once in {loop.cadence} nights")
    each, total = usd(loop.budget_per_iteration_usd), usd(loop.budget_loop_total_usd or 0)
    location = f"{project_directory.NAME}/{loops.FILE}:{loop.line}"
    lines = [f"{loop.id} ({recipe.name}) is added at {location}: {pace}, until {loop.review_by}."]
    lines += [f"It can cost at most {each} an iteration, and {total} in all, plus the reply that crosses a limit."]
    lines += ["Each branch that matches has iterations of its own, out of that one total."] if loop.branches else []
    lines += ["A night on which it finds nothing to do costs nothing."] if recipe.detect or recipe.source else []
    lines += ["So does an iteration that needs no model."] if recipe.make else []
    if lacks:
        return "\n".join([*lines, f"It is parked: {lacks}, then set its status to active."])
    lines += [f"It cannot run yet ({found.reason}): {found.detail}"] if isinstance(found, Skip) else []
    return "\n".join([*lines, f"To see what it would do, for free: automaton run {loop.id} --dry-run"])
