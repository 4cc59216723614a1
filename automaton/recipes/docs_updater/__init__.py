"""Docs that still mention what the code has changed or lost."""

from automaton.domain.recipe import Overview, Recipe
from automaton.recipes.common import DOCS, beside, later


def fits(repo: Overview) -> str | None:
    from automaton.recipes import file_types

    both = any(map(file_types.is_manual, repo.paths)) and any(map(file_types.is_product, repo.paths))
    return "there are docs, and code that they can fall behind" if both else None


RECIPE = Recipe(
    name="docs-updater",
    description="Correct the docs where they mention files, symbols, flags or settings that have changed or gone.",
    detect=later(f"{__name__}.detector", "detect"),
    maker_prompt=beside(__file__, "maker.md"),
    checker_prompt=beside(__file__, "checker.md"),
    allowlist=DOCS,
    entry={
        "title": "Docs",
        "iteration": "Correct the mentions that the detector lists.",
        "cadence": "nightly",
        "budget_per_iteration_usd": "1.50",
        "definition_of_done_per_iteration": "Each listed mention is true of the code, or was so already.",
        "out_of_scope": "Code, changelogs, new pages and rewording.",
    },
    fits=fits,
)
