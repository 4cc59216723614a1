"""Labels from an allowed set, and one comment, for each issue that nobody has sorted."""

from automaton.config import value_parsers
from automaton.config.value_parsers import Unreadable
from automaton.domain.recipe import Answer, Detection, Recipe
from automaton.domain.run import Post
from automaton.github import target_context
from automaton.recipes.common import beside

NEEDS_TRIAGE, NEEDS_INFO, FAILED = "needs-triage", "triage:needs-info", "triage:failed"
HAND_OVER = ("autofix", "triage:ready")
USUAL = ["bug", "feature", "question", "documentation"]


def _labels(text: str) -> list[str]:
    found = value_parsers.listing(text)
    if starting := [name for name in found if name.lower() in (NEEDS_TRIAGE, *HAND_OVER)]:
        raise Unreadable(f"has {starting[0]}, which starts a loop", "leave that label to people")
    return found


def _acts(found: Detection, answer: Answer) -> Post:
    _, issue, settings = found.private
    post = target_context.vetted(found, answer, [*settings.get("labels", USUAL), NEEDS_INFO])
    if post.add or post.comment:
        post.remove = [name for name in (NEEDS_TRIAGE, NEEDS_INFO) if name in issue["labels"] and name not in post.add]
    return post


RECIPE = Recipe(
    name="github-issue-triage",
    description="Sort a new issue on GitHub: label it, and say what the code shows or what is missing.",
    intake=f"{__name__}.trigger",
    detect=target_context.detect,
    looks_outside=True,
    acts=_acts,
    maker_prompt=f"{beside(__file__, 'maker.md')}\n{target_context.MATERIAL}",
    level="L1",
    only_reports=True,
    options={"labels": _labels},
    entry={
        "title": "Triage new issues",
        "scope": "Open issues that have no label, or needs-triage.",
        "iteration": "Label one issue, and comment on it once.",
        "cadence": "continuous",
        "max_runs_per_day": "10",
        "budget_per_iteration_usd": "0.50",
        "definition_of_done_per_iteration": "The issue has its labels, and a comment that saves a maintainer time.",
        "out_of_scope": "Fixing it, closing it, or promising anything.",
    },
)
