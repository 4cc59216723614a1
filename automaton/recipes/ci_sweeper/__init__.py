"""A red check on a watched branch: fix it, watch it, or escalate."""

from automaton.config import value_parsers
from automaton.domain.recipe import Detection, Recipe, Scene
from automaton.recipes.common import beside, later
from automaton.storage.github import PULL_REQUEST

# Each finds failures in one place. The first that has some decides the iteration.
SOURCES = [later(f"{__name__}.{name}", "detect") for name in ("github", "local")]


def detect(scene: Scene) -> Detection:
    quiet: list[Detection] = []
    for source in SOURCES[:1] if scene.target.startswith(PULL_REQUEST) else SOURCES:  # a draft may well be red
        found: Detection = source(scene)
        if not found.skip:
            return found
        quiet.append(found)
    settled = {key: value for each in quiet for key, value in each.settled.items()}
    return Detection(skip=True, note="; ".join(each.note for each in quiet if each.note), settled=settled)


RECIPE = Recipe(
    name="ci-sweeper",
    description="When the check fails on a watched branch, find the cause and make one minimal fix.",
    detect=detect,
    repairs=True,
    intake=f"{__name__}.github",
    options={"github": value_parsers.switch},
    needs_check=True,
    maker_prompt=beside(__file__, "maker.md"),
    checker_prompt=beside(__file__, "checker.md"),
    entry={
        "title": "Keep the check green",
        "iteration": "Fix one failure at its cause, or say why it must be watched or needs the owner.",
        "cadence": "nightly",
        "budget_per_iteration_usd": "3",
        "definition_of_done_per_iteration": "The check passes, and no test is weaker than before.",
        "out_of_scope": "Dependency upgrades, coverage thresholds, CI settings and clean-ups.",
    },
    fits=lambda repo: "there is a check, and it costs nothing while that is green" if repo.has_check else None,
)
