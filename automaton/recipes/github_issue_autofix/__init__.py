"""A fix for an issue that someone with write access has labelled, as a pull request that closes it."""

from automaton.domain.recipe import Detection, Recipe, Scene
from automaton.github import target_context
from automaton.recipes.common import beside
from automaton.storage.github import LABEL, ForgeLog, Pull, Seen

EDITED_KEY = "edited_after_label"  # In a case's subject, in place of the title and the body.


def detect(scene: Scene) -> Detection:
    """A teammate may run this loop too. A stranger can copy a description, but not a label."""
    if not (found := target_context.detect(scene)).skip and scene.project:
        log, issue = ForgeLog(scene.project.journal), found.result["number"]
        if EDITED_KEY in found.result:
            note = f"issue #{issue} was edited after it was labelled; read it, then remove the label and set it again"
            return Detection(skip=True, note=note)
        own = (log.get(Pull, scene.work) or Pull()).number
        for item in (log.get(Seen) or Seen()).items.values():
            if item.is_pull and item.closes == issue and LABEL in item.labels and item.number != own:
                return Detection(skip=True, note=f"pull request #{item.number} is a loop's fix for it already")
    return found


RECIPE = Recipe(
    name="github-issue-autofix",
    description="Fix the issue on GitHub that a maintainer has handed over.",
    intake=f"{__name__}.trigger",
    detect=detect,
    looks_outside=True,
    maker_prompt=f"{beside(__file__, 'maker.md')}\n{target_context.MATERIAL}",
    checker_prompt=beside(__file__, "checker.md"),
    delivery="open_pr",
    entry={
        "title": "Fix issues",
        "scope": "Open issues that a maintainer has labelled autofix or triage:ready.",
        "iteration": "Fix one issue.",
        "cadence": "nightly",
        "max_runs_per_day": "3",
        "budget_per_iteration_usd": "4",
        "definition_of_done_per_iteration": "The issue's cause is fixed, and a test fails without the fix.",
        "out_of_scope": "Anything that the issue does not need.",
    },
)
