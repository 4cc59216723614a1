"""One duplicate block or oversized function, in the code that changes most."""

from automaton.config import value_parsers
from automaton.domain.recipe import Overview, Recipe
from automaton.recipes.common import beside, later


def fits(repo: Overview) -> str | None:
    from automaton.recipes import file_types

    enough = repo.has_check and sum(map(file_types.is_product, repo.paths)) >= 5
    return "there is code, and a check to show that its behaviour is kept" if enough else None


RECIPE = Recipe(
    name="refactor",
    description="Remove one duplicate block or oversized function, and keep behaviour as it is.",
    detect=later(f"{__name__}.detector", "detect"),
    verify=later(f"{__name__}.detector", "verify"),
    verify_revision=later(f"{__name__}.detector", "verify_revision"),
    maker_prompt=beside(__file__, "maker.md"),
    checker_prompt=beside(__file__, "checker.md"),
    options={
        "max_lines": value_parsers.count(5),
        "max_complexity": value_parsers.count(2),
        "duplicate_lines": value_parsers.count(4),
    },
    entry={
        "title": "Refactor",
        "iteration": "Deal with the one hint that the detector gives.",
        "cadence": "weekly",
        "budget_per_iteration_usd": "3",
        "definition_of_done_per_iteration": "The hint is gone, behaviour is the same, and the check passes.",
        "out_of_scope": "Features, bug fixes, public interfaces, and code that the hint does not name.",
    },
    fits=fits,
)
