"""One comment on a pull request that has gone quiet, or a suggestion to its operator to close it."""

from automaton.config import value_parsers
from automaton.domain.recipe import Recipe
from automaton.github import target_context
from automaton.recipes.common import beside

RECIPE = Recipe(
    name="stale-pr",
    description="Say what a pull request that has gone quiet is waiting for, or suggest closing it.",
    intake=f"{__name__}.trigger",
    detect=target_context.detect,
    looks_outside=True,
    acts=target_context.vetted,
    maker_prompt=f"{beside(__file__, 'maker.md')}\n{target_context.MATERIAL}",
    level="L1",
    only_reports=True,
    options={"days": value_parsers.count(1)},
    entry={
        "title": "Nudge stale pull requests",
        "scope": "Open pull requests with no activity for 30 days.",
        "iteration": "Find out what one of them is waiting for.",
        "cadence": "nightly",
        "max_runs_per_day": "3",
        "budget_per_iteration_usd": "0.50",
        "definition_of_done_per_iteration": "It has a comment that names the next step, or a suggestion to close it.",
        "out_of_scope": "Closing, merging or changing it.",
    },
)
