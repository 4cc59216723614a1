"""The operator's verification pass. It changes nothing."""

from automaton.domain.recipe import Recipe
from automaton.recipes.common import beside

RECIPE = Recipe(
    name="night-watch",
    description="Check that what the README, the docs and the project's lists claim is still true of the repository.",
    level="L1",
    maker_prompt=beside(__file__, "maker.md"),
    checker_prompt=beside(__file__, "checker.md"),
    entry={
        "title": "Night watch",
        "iteration": "One pass over claims that earlier passes did not cover.",
        "cadence": "every-3rd-night",
        "budget_per_iteration_usd": "1",
        "definition_of_done_per_iteration": "Each claim that was checked is confirmed or refuted, with a path.",
        "out_of_scope": "Editing anything, and matters of taste.",
        "if_blocked": "Name what could not be checked, and go on.",
    },
)
