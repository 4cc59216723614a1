"""The entry that `loop add` writes for a recipe, and the recipes that suit a repository."""

import re
from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from pathlib import Path

from automaton import recipes
from automaton.config import loops, value_parsers
from automaton.config.charter import Charter
from automaton.config.loader import Control
from automaton.domain.recipe import Overview, Recipe
from automaton.git.command import Git

TERM = timedelta(days=60)
ITERATIONS = 10  # that the total budget pays for in full
_USUAL = {
    "iteration": "One pass over what the recipe asks for.",
    "cadence": "nightly",
    "budget_per_iteration_usd": "2",
    "stop": "review_by",
    "definition_of_done_per_iteration": "What the recipe asks for is done in full, and the check passes.",
    "out_of_scope": "Anything that the recipe does not ask for.",
    "if_blocked": "Stop and ask.",
}


def clauses(recipe: Recipe) -> dict[str, str]:
    return {"title": recipe.name, "scope": recipe.description or recipe.name} | _USUAL | recipe.entry


def entry(name: str, recipe: Recipe, charter: Charter, today: date, room: float, given: Mapping[str, str]) -> str:
    """`given` has keys of LOOPS.md and settings of the recipe. `room` is the lowest cap. Raises Unreadable."""
    fields = {"status": "active", "ratified": str(today), "uses": recipe.name, "level": recipe.level} | clauses(recipe)
    fields["budget_per_iteration_usd"] = f"{min(float(fields['budget_per_iteration_usd']), room):g}"
    fields["review_by"] = str(min(today + TERM, charter.revisit or date.max))
    fields |= {key: value for key, value in given.items() if key in loops.PARSERS}
    fields.setdefault(
        "budget_loop_total_usd", f"{ITERATIONS * value_parsers.money(fields['budget_per_iteration_usd']):g}"
    )
    order = ["status", "ratified", "uses", "level", *loops.REQUIRED]
    title, settings = fields.pop("title"), {key: value for key, value in given.items() if key not in loops.PARSERS}
    lines = [f"- {key}: {value_parsers.prose(fields[key])}" for key in dict.fromkeys([*order, *fields])]
    lines += (
        ["- settings:", *(f"  - {key}: {value_parsers.prose(text)}" for key, text in settings.items())]
        if settings
        else []
    )
    return "\n".join([f"## {name} — {title}", *lines, ""])


def next_id(taken: Iterable[str]) -> str:
    """Never one that has a history, which a new loop would inherit."""
    numbers = [int(found[1]) for name in taken if (found := re.match(r"(?i)L-(\d+)", name))]
    return f"L-{max(numbers, default=0) + 1:02}"


def skeleton() -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in sorted(Path(__file__).with_name("skeleton").iterdir())}


def suggestions(git: Git, head: str | None, control: Control, has_check: bool) -> dict[str, str]:
    """Why each built-in recipe that no loop uses would suit the repository."""
    if not head:
        return {}
    repo = Overview(git, head, git.names("ls-tree", "-r", "-z", "--name-only", head), has_check)
    used = {(loop.uses or "").lower() for loop in control.loops}
    found = (recipes.find(name, Control()) for name in recipes.built_in() if name not in used)
    return {recipe.name: why for recipe in found if recipe.fits and (why := recipe.fits(repo))}
