"""What added lines may not hold, and what would keep a reviewer from seeing them."""

import re
from collections.abc import Iterator

from automaton import secrets
from automaton.domain.run import Rejection
from automaton.gates import paths
from automaton.git import large_files
from automaton.git.diff import LIMITS, Change

_HIDES = re.compile(r"\s(-diff|binary|diff=\S+|filter=\S+|linguist-(generated|vendored)(=true)?)(\s|$)")
_REORDERS = re.compile("[\u202d\u202e\u2066-\u2068]")


def secrets_in(changes: list[Change]) -> list[Rejection]:
    """One that was only moved, or whose line was edited, is not new."""
    added = [(change, secrets.uncover("\n".join([*change.added, change.path]))) for change in changes]
    if not any(found for _, found in added):
        return []
    old = secrets.uncover("\n".join(line for change in changes for line in [*change.removed, *_old_name(change)]))
    kinds = [(change, sorted({kind for value, kind in found.items() if value not in old})) for change, found in added]
    fix = "Remove it; read secrets from the environment, and make test values that look like no real key."
    return [Rejection([change.path], f"An added line holds {' and '.join(new)}.", fix) for change, new in kinds if new]


def _old_name(change: Change) -> list[str]:
    return [] if change.is_new else [change.old_path]


def hidden(changes: list[Change]) -> Iterator[str]:
    """Changed text that `git diff` or a forge would fold away, or show in another order."""
    texts = [change for change in changes if "\0" not in change.patch]
    for change in texts:
        folder, _, name = change.path.rpartition("/")
        if name == ".gitattributes":
            patterns = tuple(
                line.split()[0] for line in change.added if _HIDES.search(line) and line.lstrip()[0] not in "#!"
            )
            inside = (each.path for each in texts if f"/{each.path}".startswith(f"/{folder}"))
            yield from (path for path in inside if paths.matches(patterns, path[len(folder) :].lstrip("/")))
        if any(map(_REORDERS.search, change.added)):
            yield change.path


def conflict_markers(changes: list[Change]) -> list[Rejection]:
    marked = [
        change.path for change in changes if any(line.startswith(("<<<<<<< ", ">>>>>>> ")) for line in change.added)
    ]
    return [Rejection(marked, "Git's conflict markers are still there.", "Resolve each conflict.")] if marked else []


def too_large(changes: list[Change]) -> list[Rejection]:
    emptied = [change.path for change in changes if large_files.NOTE in change.added]
    issue = f"It was larger than {LIMITS}, so its content was taken out."
    return [Rejection(emptied, issue, "Remove it, or make it smaller.")] if emptied else []
