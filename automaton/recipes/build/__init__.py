"""One backlog item to an iteration, until the backlog is empty."""

from automaton.config.backlog import FILE, open_items
from automaton.config.recipe import WorkSource
from automaton.domain.recipe import Overview, Recipe
from automaton.recipes.common import beside
from automaton.text import decode


def fits(repo: Overview) -> str | None:
    text = decode(repo.git.blob(repo.head, FILE) or b"") if FILE in repo.paths else ""
    return f"there is a {FILE} with an open item" if any(open_items(text)) else None


RECIPE = Recipe(
    name="build",
    description="Work through the backlog, from the top.",
    source=WorkSource("backlog"),
    maker_prompt=beside(__file__, "maker.md"),
    checker_prompt=beside(__file__, "checker.md"),
    entry={
        "title": "Build",
        "iteration": "Finish the next open item.",
        "cadence": "every-2nd-night",
        "budget_per_iteration_usd": "5",
        "stop": "backlog empty or review_by",
        "definition_of_done_per_iteration": "The item works, a test shows it, and the check passes.",
        "out_of_scope": "Other items, releases and deployment.",
    },
    fits=fits,
)
