"""The rule of recipes that only add to their own file."""

import re
from collections import Counter
from collections.abc import Callable

from automaton.domain.recipe import Attempt, Revision, Scene
from automaton.domain.run import Rejection
from automaton.text import decode


def faults(revision: Revision, is_own: Callable[[str], object]) -> list[Rejection]:
    """It may change what the proposal added, and nothing that the base has."""
    changed = sorted(revision.git.differing(revision.start, revision.snapshot))
    if others := [path for path in changed if not is_own(path)]:
        return [Rejection(others, "This loop may change only its own file.", "Undo your changes to these.")]
    for path in changed:
        fork, start, now = (
            Counter(filter(None, map(bare, text(revision, commit, path).split("\n"))))
            for commit in (revision.fork, revision.start, revision.snapshot)
        )
        if lost := (fork & start) - now:
            issue = f"An existing line was changed or removed: {next(iter(lost))[:200]}"
            return [Rejection([path], issue, "Change only the lines that this proposal added.")]
    return []


def strays(attempt: Attempt, file: str) -> list[Rejection]:
    others = sorted(attempt.git.differing(attempt.start, attempt.snapshot) - {file})
    return [Rejection(others, f"Only {file} may change.", "Undo your changes to these.")] if others else []


def text(work: Attempt | Revision | Scene, commit: str, path: str) -> str:
    return decode(work.git.blob(commit, path) or b"")


def bare(line: str) -> str:
    """Without the padding that a formatter may change."""
    return " ".join(re.findall(r"\w+", line))
