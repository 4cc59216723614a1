"""What the control files alone say about one entry: that it may not run, or on what terms. Pure."""

from collections.abc import Callable
from contextlib import suppress
from datetime import date, timedelta
from typing import Any

from msgspec import Struct, structs

from automaton import model_assignment, recipes
from automaton.config import charter as charters
from automaton.config import models as model_config
from automaton.config.entries import Entry, owner
from automaton.config.fields import unknown_key
from automaton.config.loader import Control
from automaton.config.loops import CONTINUOUS, Loop
from automaton.config.orders import Order
from automaton.config.plan_file import Plan
from automaton.config.task import MARK, Task
from automaton.config.value_parsers import Unreadable
from automaton.domain.recipe import Recipe
from automaton.domain.run import Reason, Skip
from automaton.domain.run_spec import Brief
from automaton.domain.work_state import Hold, WorkState
from automaton.errors import Fault
from automaton.git.user_repository import Branches
from automaton.project import digest
from automaton.storage.github import Case
from automaton.text import composed, one_line, usd
from automaton.work import loop_targets, ordering

LONGEST_TERM = timedelta(days=90)
TICKED = "it is ticked"
VANISHED = "CHARTER.md has vanished or is blank; `automaton init` restores it, `automaton trust` does without"


class Terms(Struct, kw_only=True):
    night: date
    control: Control
    branches: Branches
    usual_check: str | None
    hold: Hold | None = None  # on the whole project
    manual: bool = False
    cases: dict[str, Case] = {}
    read_plan: Callable[[str, str], Plan]  # by its name, and the base's tip
    is_known: Callable[[str], bool]  # whether there is such work, though in no control file


def project_hold(control: Control, hold: Hold | None) -> tuple[Reason, str] | None:
    """What stops every run."""
    if control.charter_vanished:
        return Reason.UNTRUSTED, VANISHED
    if names := [name for name in (charters.FILE, model_config.FILE) if name in control.untrusted]:
        return Reason.UNTRUSTED, untrusted(names[0])
    if control.fatal:
        return Reason.INVALID, str(control.fatal[0])
    if control.charter.paused:
        return Reason.PAUSED, "CHARTER.md says paused: yes"
    return (hold.reason, f"{hold.why}; `automaton resume` lifts this") if hold else None


def work_hold(work: str, states: Callable[[str], WorkState | None], now: float) -> tuple[Reason, str] | None:
    """Its loop's, or its own."""
    for name in dict.fromkeys((owner(work), work)):
        if (state := states(name)) and state.hold and (hold := state.hold.at(now)):
            return hold.reason, f"{hold.why}; `automaton resume {name}` lifts this"
    return None


def identity(entry: Entry) -> str:
    if isinstance(entry, Task):
        return MARK + entry.made
    return digest(" ".join(composed(entry.goal).split()).encode())[:16] if isinstance(entry, Order) else ""


def is_finished(entry: Entry, state: WorkState) -> bool:
    """An order that has retired and was not sent back. Its base or its plan may be gone, and that is no fault."""
    state = state.of(identity(entry))
    return bool(state.retired and entry.file and not state.rework)


def standing(entry: Entry, terms: Terms) -> Brief | Skip:
    """The brief has no cast yet."""
    hold = None if terms.hold and {entry.id, owner(entry.id)} & set(terms.hold.spared) else terms.hold
    if held := project_hold(terms.control, hold) or _entry_hold(entry, terms):
        return Skip(entry.id, *held)
    try:
        return _brief(entry, terms)
    except Unreadable as error:
        return invalid(entry, error.problem, error.fix)


def invalid(entry: Entry, problem: str, fix: str) -> Skip:
    detail = str(Fault(entry.file, entry.line, problem, fix)) if entry.file else f"{problem}. Fix: {fix}."
    return Skip(entry.id, Reason.INVALID, detail)


def recipe_of(entry: Entry, control: Control) -> Recipe:
    has_one = isinstance(entry, Loop) and (entry.uses or owner(entry.id).lower() in control.recipes)
    return recipes.find(getattr(entry, "uses", None) or owner(entry.id), control) if has_one else Recipe()


def wants_github(loop: Loop, control: Control) -> bool:
    with suppress(Unreadable):
        return loop.pr_enabled or bool(recipe_of(loop, control).intake)
    return False


def wish_for(entry: Entry, recipe: Recipe, listed: model_config.Roster) -> model_assignment.Wish:
    """The roles that a run of this entry needs, and the models that are named for them."""
    if isinstance(entry, Task):
        return model_assignment.Wish(
            listed, entry.roles, {role: entry.named[role] for role in entry.roles if role in entry.named}
        )
    own = {model_config.MAKER: entry.maker, model_config.CHECKER: entry.checker}
    named = recipe.models | {role: name for role, name in own.items() if name}
    checked = not (isinstance(entry, Loop) and (entry.level or recipe.level) == "L1")
    wanted = {model_config.MAKER: True, model_config.CHECKER: checked, model_config.TRIAGE: recipe.has_triage}
    roles = tuple(role for role in wanted if wanted[role])
    if recipe.command:  # the recipe's own harness serves every model
        maker = named.get(model_config.MAKER, "default")
        names = [maker, named.get(model_config.CHECKER, maker)]
        every = listed.models or [model_config.Model(name) for name in dict.fromkeys(names)]
        served = [structs.replace(model, provider="command", command=recipe.command) for model in every]
        listed = structs.replace(listed, models=served)
    return model_assignment.Wish(listed, roles, {role: name for role, name in named.items() if role in roles})


def untrusted(name: str) -> str:
    return f"git tracks {name}, and this content is not trusted yet; read it, then run `automaton trust`"


def _entry_hold(entry: Entry, terms: Terms) -> tuple[Reason, str] | None:
    control = terms.control
    own_recipe = f"loops/{(entry.uses or owner(entry.id)).lower()}/" if isinstance(entry, Loop) else "/"
    if names := [name for name in control.untrusted if name == entry.file or name.lower().startswith(own_recipe)]:
        return Reason.UNTRUSTED, untrusted(names[0])
    if isinstance(entry, Task) and entry.tracked:
        return Reason.UNTRUSTED, "git tracks its files, so whoever can push could steer it; `git rm -r --cached` them"
    if isinstance(entry, Task) and not (entry.tonight or terms.manual):
        return Reason.INACTIVE, f"it is not queued; `automaton run {entry.id}` goes on with it"
    if isinstance(entry, Order) and (entry.ticked or not (entry.tonight or terms.manual)):
        return Reason.INACTIVE, TICKED if entry.ticked else "it is not under Tonight"
    if isinstance(entry, Loop):
        if entry.status != "active":
            return Reason.INACTIVE, f"its status is {entry.status}"
        if entry.review_by and terms.night > entry.review_by:
            return Reason.EXPIRED, f"its review_by was {entry.review_by}; give it a new date, or set status: done"
        if control.book.loops_off_at and entry.file:
            return Reason.LOOPS_OFF, f"ORDERS.md:{control.book.loops_off_at} says loops: off"
    return (Reason.INVALID, " ".join(map(str, entry.faults))) if entry.faults else None


def _brief(entry: Entry, terms: Terms) -> Brief:
    charter, recipe = terms.control.charter, recipe_of(entry, terms.control)
    if isinstance(entry, Loop):
        entry = _settled(entry, recipe, terms)
        lines = [entry.title, f"Scope: {entry.scope}", f"This run is one iteration: {entry.iteration}"]
        goal = "\n- ".join(lines if entry.file else [recipe.description or entry.title])
        free = recipe.make and not recipe.may_use_model
        done_when, budget = entry.definition_of_done_per_iteration, 0 if free else entry.budget_per_iteration_usd
        _sound_loop(entry, recipe, budget, terms)
    else:
        assert isinstance(entry, Order)
        goal, done_when = entry.full_text or entry.goal, entry.definition_of_done
        budget = charter.order_budget_usd if entry.budget_usd is None else entry.budget_usd
        if isinstance(entry, Task) and entry.budget_usd is None:
            caps = [*charter.caps.values(), *terms.control.machine_caps.values()]
            budget = max(budget, min(budget * entry.orders_worth, *caps))
    for period, key in charters.CAP_KEYS.items():
        cap = min(charter.caps[period], terms.control.machine_caps.get(period, budget))
        if budget > cap and not (cap and getattr(entry, "plan", None)):
            problem = f"its budget of {usd(budget)} is above {key} ({usd(cap)}), so it could never start"
            raise Unreadable(
                problem,
                f"lower its budget, or raise {key} in {'CHARTER.md' if cap == charter.caps[period] else 'config.toml'}",
            )
    line = ordering.line_of(entry, terms.control.entries, terms.is_known) if ordering.named_by(entry) else [entry]
    base = terms.branches.base(next((each.base for each in line if each.base), charter.base))
    if not base or base not in terms.branches.tips:
        problem = f"there is no local branch {base}" if base else "the repository has no branch with a commit"
        raise Unreadable(problem, "commit something, or set base to a branch that exists")
    check = entry.check or charter.check or terms.usual_check
    if recipe.needs_check and check in (None, charters.NO_CHECK):
        raise Unreadable(f"{recipe.name} needs a check", "set check in CHARTER.md, or in this loop")
    notes = [] if isinstance(entry, Order) and entry.full_text else entry.notes  # `full_text` has them
    return Brief(
        settings=_settings(entry, recipe) if isinstance(entry, Loop) else {},
        entry=entry,
        charter=charter,
        recipe=recipe,
        identity=identity(entry),
        goal="\n- ".join([goal, *notes, *([f"The owner's answer: {entry.answer}"] if entry.answer else [])]),
        done_when=done_when,
        base=base,
        check=None if check == charters.NO_CHECK else check,
        budget=budget,
        cast=None,
        filled=entry.filled if isinstance(entry, Task) else {},
        read_only=isinstance(entry, Loop) and entry.level == "L1",
        manual=terms.manual,
        plan=terms.read_plan(entry.plan, terms.branches.tips[base])
        if isinstance(entry, Order) and entry.plan
        else None,
        flags=[] if charter.sandbox else ["no-sandbox"],
    )


def _settled(loop: Loop, recipe: Recipe, terms: Terms) -> Loop:
    """With its level. A loop that stands for all of its targets is judged by the first."""
    bases = [loop.base] if loop.parent or not loop.branches else loop_targets.matching(loop.branches, terms.branches)
    if not bases:
        raise Unreadable(f"no local branch matches {', '.join(loop.branches)}", "correct branches, or make one")
    return structs.replace(loop, level=loop.level or recipe.level, base=bases[0])


def read_settings(loop: Loop, recipe: Recipe) -> dict[str, Any]:
    found = {}
    for key, text in (recipe.settings | loop.settings).items():
        if key not in recipe.options:
            fix = unknown_key("", 0, key, recipe.options).fix if recipe.options else "remove it"
            raise Unreadable(f"{recipe.name or 'a loop with no recipe'} has no setting {key!r}", fix)
        try:
            found[key] = recipe.options[key](text)
        except Unreadable as error:
            raise Unreadable(f"the setting {key}: {one_line(text, 60)!r} {error.problem}", error.fix) from None
    return found


def _settings(loop: Loop, recipe: Recipe) -> dict[str, Any]:
    found = read_settings(loop, recipe)
    if missing := [key for key in recipe.required if not found.get(key)]:
        raise Unreadable(f"{recipe.name} needs the setting {missing[0]}", f"add - settings: {missing[0]}: VALUE")
    return found


def _sound_loop(loop: Loop, recipe: Recipe, budget: float, terms: Terms) -> None:
    revisit = terms.control.charter.revisit
    latest = revisit or terms.night + LONGEST_TERM + timedelta(days=1)  # a night runs into the next day
    if loop.review_by and loop.review_by > latest:
        limit = f"the charter's revisit ({revisit})" if revisit else f"{LONGEST_TERM.days} days from now"
        raise Unreadable(f"review_by {loop.review_by} is later than {limit}", "choose an earlier date")
    if recipe.only_reports and loop.level != "L1":
        raise Unreadable(f"{recipe.name} only reports, so it has no level {loop.level}", "write level: L1")
    if loop.cadence == CONTINUOUS and not recipe.detect:
        raise Unreadable("a continuous loop needs a detector", "use a recipe that has one, or write cadence: nightly")
    if loop.budget_loop_total_usd is not None and budget > loop.budget_loop_total_usd:
        raise Unreadable("one iteration's budget is above budget_loop_total_usd", "raise the total")
