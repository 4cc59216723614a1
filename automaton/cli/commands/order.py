import os
import sys
from codecs import BOM_UTF8
from collections.abc import Mapping
from pathlib import Path

import click

from automaton import secrets
from automaton.cli import budget_warning
from automaton.cli.context import Shell, verb
from automaton.cli.id_arguments import work_named
from automaton.config import monorepo, orders, project_directory
from automaton.config.loader import Control
from automaton.config.plan_file import Plan
from automaton.config.value_parsers import Unreadable
from automaton.domain.run import Skip
from automaton.domain.work_state import WorkState
from automaton.errors import BadControl, BadInput, Refusal
from automaton.planning import step_budget
from automaton.planning.input_loader import Gatherer
from automaton.planning.planner import with_cast
from automaton.project import Project
from automaton.state import resume
from automaton.text import is_utf8, one_line, some, typed, visible
from automaton.work import plan_loader
from automaton.work.spec_builder import identity, standing, work_hold


@verb("order")
@click.argument("words", metavar="[TEXT|-]", nargs=-1)
@click.option("--budget", metavar="USD", help="Its budget, instead of order_budget_usd.")
@click.option("--plan", "file", metavar="FILE", help="A Markdown plan, to be done step by step within that one budget.")
@click.option("--after", "parent", metavar="ID", help="Build on that work's branch.")
def command(shell: Shell, words: tuple[str, ...], budget: str | None, file: str | None, parent: str | None) -> None:
    """Add an order for tonight.

    It goes under Tonight in ORDERS.md, and builds on the current branch. You are told if it cannot run, or if a cap
    would cut it short. With - for TEXT, the goal is read from standard input.
    """
    project = shell.project
    plan = None if file is None else _plan(project, file)
    goal = goal_of(words or ((f"Carry out the plan: {plan.title or Path(plan.file).stem}",) if plan else ()))
    if plan:
        _refuse_finished_plan(project, plan, goal)
    own: dict[str, str | None] = {}
    if not plan and not parent:
        goal, allowlist, check = in_package(shell, project.control(), goal)
        own = {"allowlist": "".join(f"`{each}`" for each in allowlist), "check": check and f"`{check}`"}
    settings = own | {"base": None if parent else building_on(shell, project.control(), plan), "budget_usd": budget}
    settings |= {"plan": f"`{plan.file}`" if plan else None, "after": parent and work_named(project, parent)}
    order, held = add(project, goal, settings)
    notes = [] if held else list(budget_warning.of(project, order))
    if plan and plan.context_box_lines:
        line_numbers = some([str(number) for number in plan.context_box_lines])
        notes.append(f"The open boxes on these lines of {plan.file} are context, not steps: {line_numbers}.")
    data = {"id": order.id, "goal": order.goal, "base": order.base, "line": order.line, "held": held}
    shell.emit(
        data | {"plan": order.plan, "after": order.after, "notes": notes}, "\n".join([said(order, held), *notes])
    )


def _plan(project: Project, file: str) -> Plan:
    """The path is as the shell means it, and is written down as the project does."""
    path = Path(os.path.abspath(os.path.expanduser(file)))
    path = path.resolve() if path.exists() else project.root / file
    name = (path.relative_to(project.root) if path.is_relative_to(project.root) else path).as_posix()
    try:
        if "`" in name or name != one_line(name, 4096):
            raise Unreadable("its plan has a name that ORDERS.md cannot hold", "rename the file")
        plan = plan_loader.read(project, name, "HEAD")
        if all(step.ticked for step in plan.steps):
            raise Unreadable(f"every step of its plan {name} is ticked or marked done", "untick what is still to do")
        return plan
    except Unreadable as error:
        raise BadInput(f"Nothing was added to ORDERS.md, because {error.problem}. Fix: {error.fix}.") from None


def _refuse_finished_plan(project: Project, plan: Plan, goal: str) -> None:
    """Raise BadInput if an earlier order with the same `goal` has done each open step of `plan`."""
    order = orders.from_text(goal)
    course = project.journal.state(order.id).of(identity(order)).course
    if not course or not course.finished or step_budget.remaining(plan, course):
        return
    if not course.turned_down(Gatherer(project).facts().fates(order.id)):
        raise BadInput(
            f"Nothing was added to ORDERS.md, because {order.id} has already done every step of {plan.file}. "
            "Fix: add steps to the plan, or give the order another goal to do them again."
        )


def add(project: Project, goal: str, settings: Mapping[str, str | None]) -> tuple[orders.Order, Skip | None]:
    """Returns the order, and why it cannot run, if so."""
    with project.owed.together():  # so that two commands at once both get their order in
        control = project.control()
        before = project.to_edit(orders.FILE) or b"# Orders\n"
        mark, text = BOM_UTF8 if before.startswith(BOM_UTF8) else b"", project_directory.as_text(orders.FILE, before)
        after = orders.with_order(text, goal, {key: value for key, value in settings.items() if value})
        if len(mark + after.encode()) > project_directory.SIZE_LIMIT:
            raise BadInput(
                f"Nothing was added: ORDERS.md would be over {project_directory.SIZE_LIMIT >> 20} MiB. Shorten it."
            )
        order = _added(control, text, after, goal)
        if (base := settings.get("base")) and order.base != base:
            raise BadInput(f"ORDERS.md cannot hold the name of the branch {base}. Rename it: git branch -m NAME")
        project.owed.write(orders.FILE, mark + after.encode())
        if orders.FILE not in control.untrusted:
            project.trust({orders.FILE: mark + after.encode()})
    facts = Gatherer(project).facts()
    resume.afresh(project.journal, order.id)
    if held := work_hold(order.id, facts.states.get, facts.now):
        return order, Skip(order.id, *held)
    found = standing(order, facts.terms)
    if not isinstance(found, Skip):
        found = with_cast(found, facts.states.get(order.id, WorkState()), facts)
    return order, found if isinstance(found, Skip) else None


def said(order: orders.Order, held: Skip | None) -> str:
    if held:
        return f"{order.id} is added, but cannot run yet ({held.reason}): {held.detail}"
    return f"{order.id} is ordered for tonight. To run it now: automaton run {order.id}"


def goal_of(words: tuple[str, ...]) -> str:
    text = _read_stdin() if words == ("-",) else " ".join(words)
    goal = visible(text.replace("\r\n", "\n")).strip()
    if not goal:
        raise BadInput('The goal is empty. Say what you want, as in "Make parse_duration accept 1h30m".')
    if kinds := set(secrets.find(goal).values()):
        raise BadInput(
            f"The goal holds {' and '.join(sorted(kinds))}, which would end up in a branch's name. Leave it out."
        )
    return goal


def _read_stdin() -> str:
    data = sys.stdin.buffer.read(project_directory.SIZE_LIMIT + 1)
    if len(data) > project_directory.SIZE_LIMIT:
        raise BadInput(f"The goal on standard input is over {project_directory.SIZE_LIMIT >> 20} MiB. Shorten it.")
    try:
        return typed(project_directory.as_text("stdin", data))
    except BadControl:
        raise BadInput("The goal on standard input is not UTF-8 text. Convert it to UTF-8.") from None


def in_package(shell: Shell, control: Control, goal: str) -> tuple[str, list[str], str | None]:
    """The goal, allowlist and check of work that may have been asked for in one package of a monorepo."""
    repo = shell.project.repo
    if not (found := monorepo.around(repo.here.cwd, repo.top, repo.ignores)):
        return goal, [], None
    allowlist, check = found.terms(control.charter, repo.top)
    terms = ", and may change nothing else" if allowlist else ""
    terms += f". Its check is: {check}" if check else ""
    shell.note(f"It is for {found.name}{terms}. For the whole project, ask from {repo.top}.")
    return found.goal(goal), allowlist, check


def building_on(shell: Shell, control: Control, plan: Plan | None = None) -> str | None:
    """The current branch, if work would not build on it anyway."""
    branches = shell.project.repo.branches()
    usual = branches.base(control.charter.base)
    if not is_utf8(branches.current or ""):
        raise Refusal(f"The name of the branch {branches.current} is not UTF-8. Rename it: git branch -m NAME")
    if shell.project.repo.has_uncommitted_changes():
        but = ", but for the plan," if plan else ""
        shell.note(
            f"Your uncommitted changes{but} are left out: it builds on the last commit of {branches.current or usual}."
        )
    if usual and not branches.current:
        shell.note(f"No branch is checked out, so it builds on {usual}.")
    return branches.current if branches.current != usual else None


def _added(control: Control, before: str, after: str, goal: str) -> orders.Order:
    """The new order, once the file is seen to read back as it was meant."""
    old_book, _ = orders.parse(before)
    new_book, faults = orders.parse(after)
    name = orders.from_text(typed(goal)).id
    if any(entry.id.lower() == name.lower() for entry in control.entries if not getattr(entry, "ticked", False)):
        raise BadInput(f"There is already an entry {name}. Edit it, or word this one differently.")
    added = [order for order in new_book.orders if order.tonight and not order.ticked and order.id == name]
    problems = [*faults, *(fault for order in added for fault in order.faults)]
    if problems:
        cause = f"{problems[0].message}; {problems[0].fix}"
    elif len(new_book.orders) != len(old_book.orders) + 1 or not added or not orders.has_goal(added[0], goal):
        cause = "Markdown would read it as something else"
    else:
        return added[0]
    raise BadInput(f"Nothing was added to ORDERS.md: {cause}. Reword it, or edit the file yourself.")
