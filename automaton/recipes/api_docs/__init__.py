"""API docs that have fallen behind an OpenAPI file."""

import re

from automaton.config import value_parsers
from automaton.domain.recipe import Overview, Recipe
from automaton.recipes.common import DOCS, beside, later


def fits(repo: Overview) -> str | None:
    from automaton.recipes import file_types

    named = (path for path in repo.paths if re.search(r"(?i)(openapi|swagger)[^/]*\.(json|ya?ml)$", path))
    return next(
        (f"there is {path}" for path in named if not file_types.is_foreign(path) and not file_types.is_test(path)), None
    )


RECIPE = Recipe(
    name="api-docs",
    description="Keep the API docs in step with the OpenAPI file.",
    detect=later(f"{__name__}.detector", "detect"),
    maker_prompt=beside(__file__, "maker.md"),
    checker_prompt=beside(__file__, "checker.md"),
    allowlist=DOCS,
    options={"docs": value_parsers.path},
    entry={
        "title": "API docs",
        "iteration": "Carry the changed operations and schemas over to the docs.",
        "cadence": "nightly",
        "budget_per_iteration_usd": "1.50",
        "definition_of_done_per_iteration": "The docs say what the OpenAPI file says about each listed change.",
        "out_of_scope": "The OpenAPI file, code, and operations that did not change.",
    },
    fits=fits,
)
