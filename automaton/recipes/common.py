"""What a built-in recipe is put together from."""

from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from msgspec import structs

from automaton.domain.recipe import Detection, Scene

DOCS = ["*.md", "*.mdx", "*.markdown", "*.rst", "*.adoc", "README", "**/doc/**/*.txt", "**/docs/**/*.txt"]
DOCS += ["!AGENTS.md", "!CLAUDE.md", "!GEMINI.md"]  # these brief the next maker and its checker
QUIET = "quiet"  # in the ledger: a commit


def later(module: str, function: str) -> Callable[..., Any]:
    """A function that is imported when it is called. Every `status` and poll loads the recipes that loops name."""
    return lambda *arguments: getattr(import_module(module), function)(*arguments)


def beside(file: str, name: str) -> str:
    return Path(file).with_name(name).read_text("utf-8")


def capped(name: str, ranked: Sequence[object], limit: int) -> dict[str, Any]:
    """The first of some facts, and a word on the rest."""
    rest = len(ranked) - limit
    return {name: list(ranked[:limit])} | ({f"{name}_left_out": f"{rest} more, ranked lower"} if rest > 0 else {})


def from_last_quiet(detect: Callable[[Scene], Detection]) -> Callable[[Scene], Detection]:
    """For a detector that compares the two ends of a range.

    A skip moves no cursor, so by itself it would never see what came after the cursor and has gone again.
    """

    def look(scene: Scene) -> Detection:
        git, quiet = scene.git, scene.ledger.get(QUIET, "")
        is_between = quiet and git.is_ancestor(scene.since, quiet) and git.is_ancestor(quiet, scene.head)
        found = detect(structs.replace(scene, since=quiet) if is_between else scene)
        if found.skip and is_between and scene.again:
            found = detect(scene)
        # Docs that are right only in a waiting proposal are wrong again if that is rejected.
        return (
            structs.replace(found, settled={QUIET: scene.head}) if found.skip and scene.start == scene.head else found
        )

    return look
