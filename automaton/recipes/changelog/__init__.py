"""The commits since the cursor, in the changelog. Conventional ones need no model."""

from automaton.domain.recipe import Overview, Recipe
from automaton.recipes.common import beside, later

_SPELLINGS = ("CHANGELOG.md", "Changelog.md", "ChangeLog.md", "changelog.md", "CHANGES.md", "HISTORY.md", "History.md")
_NOTES = ("NEWS.md", "release-notes.md", "RELEASE_NOTES.md", "RELEASES.md", "release-notes.rst")
_OTHER_FORMS = (*_NOTES, "CHANGELOG.rst", "changelog.rst", "CHANGES.rst", "HISTORY.rst", "NEWS.rst", "CHANGES.txt")
_BARE = ("CHANGELOG", "CHANGES", "NEWS")
NAMES = [folder + name for names in (_SPELLINGS, _OTHER_FORMS) for folder in ("", "docs/") for name in names] + [*_BARE]


def fits(repo: Overview) -> str | None:
    return next((f"there is {name}" for name in NAMES if name in repo.paths), None)


RECIPE = Recipe(
    name="changelog",
    description="Add the user-facing commits since the last accepted update to the changelog.",
    detect=later(f"{__name__}.update", "detect"),
    make=later(f"{__name__}.update", "make"),
    may_use_model=True,
    verify=later(f"{__name__}.update", "verify"),
    verify_revision=later(f"{__name__}.update", "verify_revision"),
    maker_prompt=beside(__file__, "maker.md"),
    checker_prompt=beside(__file__, "checker.md"),
    allowlist=[f"/{name}" for name in NAMES],
    entry={
        "title": "Changelog",
        "iteration": "Add the commits since the last accepted update.",
        "cadence": "weekly",
        "budget_per_iteration_usd": "1",
        "definition_of_done_per_iteration": "Each user-facing change has one entry, in the file's own style.",
        "out_of_scope": "Released sections.",
    },
    fits=fits,
)
