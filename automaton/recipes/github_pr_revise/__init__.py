"""A revision of a pull request, asked for with @loop by someone with write access."""

from msgspec import structs

from automaton.domain.recipe import Recipe
from automaton.github import target_context
from automaton.recipes.common import beside

RECIPE = Recipe(
    name="github-pr-revise",
    description="Revise a pull request as a maintainer's comment asks.",
    intake=f"{__name__}.trigger",
    detect=target_context.detect,
    looks_outside=True,
    repairs=True,  # a pull request is often revised because its check fails
    acts=lambda found, answer: structs.replace(target_context.vetted(found, answer), tells_outcome=True),
    maker_prompt=f"{beside(__file__, 'maker.md')}\n{target_context.MATERIAL}",
    checker_prompt=beside(__file__, "checker.md"),
    delivery="push_head",
    entry={
        "title": "Revise pull requests",
        "scope": "Open pull requests on which a maintainer has written @loop.",
        "iteration": "Make the change that the comment describes.",
        "cadence": "continuous",
        "max_runs_per_day": "5",
        "budget_per_iteration_usd": "3",
        "definition_of_done_per_iteration": "Each request is met, and the rest of the pull request is as it was.",
        "out_of_scope": "Changes that no comment asked for.",
    },
)
