"""A dated report of mechanical signs of debt. It needs no model, and one may classify it."""

from automaton.config import value_parsers
from automaton.domain.recipe import Overview, Recipe
from automaton.recipes.common import beside, later

FOLDER = "docs/tech-debt"


def fits(repo: Overview) -> str | None:
    from automaton.recipes import file_types

    return "there is code, and its report costs nothing" if sum(map(file_types.is_product, repo.paths)) >= 5 else None


RECIPE = Recipe(
    name="tech-debt",
    description="Report the TODOs, complex functions, hotspots and skipped tests, and what changed since last time.",
    detect=later(f"{__name__}.report", "detect"),
    make=later(f"{__name__}.report", "make"),
    may_use_model=True,
    verify=later(f"{__name__}.report", "verify"),
    verify_revision=later(f"{__name__}.report", "verify_revision"),
    maker_prompt=beside(__file__, "maker.md"),
    checker_prompt=beside(__file__, "checker.md"),
    allowlist=["**/tech-debt/*.md"],
    options={"classify": value_parsers.switch, "folder": value_parsers.path},
    entry={
        "title": "Technical debt",
        "iteration": "Write one dated report.",
        "cadence": "weekly",
        "budget_per_iteration_usd": "1",
        "definition_of_done_per_iteration": "The report is written.",
        "out_of_scope": "Changing code, or an earlier report.",
    },
    fits=fits,
)
