"""The commits that a changelog may lack, for a model to judge."""

import os
import re

from automaton.domain.recipe import Scene
from automaton.git.history import Commit
from automaton.recipes import file_types
from automaton.recipes.changelog.entries import SHORT

_HOUSEKEEPING = re.compile(r"(^|/)\.[^/]+(/|$)|\.lock$|-lock\.\w+$|(^|/)go\.sum$")
_SETTINGS = re.compile(r"\.(toml|json|ya?ml|cfg|ini|cff|mod|png|svg|jpe?g)$|(^|/)(Makefile|LICENSE|requirements[^/]*)$")
_FRAGMENTS = ("changelog.d", ".changeset", "*newsfragments/*", "news", "releasenotes")  # entries that a tool gathers
_ROUTINE = re.compile(r"(?i)(bump|merge|release|version|prepare) |v?\d+\.\d+\S*$")


def among(scene: Scene, commits: list[Commit], name: str, text: str) -> list[tuple[Commit, bool]]:
    """Without those that the file cites or that came with an entry, and those that touch nothing that users get.

    With each, whether it is worth a call by itself, as a change of settings alone is not.
    """
    cited = {each[:SHORT] for each in re.findall(r"\b[0-9a-f]{7,64}\b", text)}
    numbers, described = set(re.findall(r"(?:#|pull/|:pr:`)(\d+)", text)), _with_entry(scene, name)
    found, touched = [], _paths(scene, commits)
    for commit in commits:
        subject, paths = commit.message.partition("\n")[0], touched[commit.sha]
        said = commit.sha in described or commit.sha[:SHORT] in cited or numbers & set(re.findall(r"#(\d+)", subject))
        shipped = list(filter(_ships, paths))
        if not said and not _ROUTINE.match(subject) and (shipped or not paths):
            found.append((commit, not paths or not all(map(_SETTINGS.search, shipped))))
    return found


def _paths(scene: Scene, commits: list[Commit]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {commit.sha: [] for commit in commits}
    asked, paths = "".join(f"{sha}\n" for sha in found).encode(), list[str]()
    for field in os.fsdecode(scene.git("diff-tree", "--stdin", "-r", "-z", "--name-only", stdin=asked)).split("\0")[
        :-1
    ]:
        if field in found:
            paths = found[field]
        else:
            paths.append(field)
    return found


def _with_entry(scene: Scene, name: str) -> set[str]:
    """The commits that came in by a merge which changed the changelog, or left an entry for it."""
    span = (scene.head, f"^{scene.since}")
    changing = set(scene.git.line("rev-list", "--first-parent", *span, "--", name, *_FRAGMENTS).split())
    rows = [row.split() for row in scene.git.line("rev-list", "--parents", "--topo-order", *span).split("\n") if row]
    parents, line, at = {row[0]: row[1:] for row in rows}, list[str](), scene.head
    while at in parents:
        line.append(at)
        at = next(iter(parents[at]), "")
    found = set[str]()
    for merge in reversed(line):  # oldest first, so each commit is met under the merge that brought it
        waiting = [merge]
        while waiting:
            if (commit := waiting.pop()) in parents:
                waiting += parents.pop(commit)
                found |= {commit} if merge in changing else set()
    return found


def _ships(path: str) -> bool:
    return not (
        file_types.is_doc(path) or file_types.is_test(path) or file_types.is_aside(path) or _HOUSEKEEPING.search(path)
    )
