"""Symbolic links and submodules: none may lead out of the tree, or give a protected path another name."""

import os
from collections.abc import Iterator
from functools import lru_cache

from automaton.domain.run import Rejection
from automaton.domain.run_spec import Brief
from automaton.gates import paths
from automaton.gates.file_versions import Versions
from automaton.git import objects
from automaton.git.command import Git
from automaton.git.diff import LINK, SUBMODULE, Change

HOP_LIMIT = 40


def inspect(brief: Brief, changes: list[Change], versions: Versions) -> list[Rejection]:
    found = []
    if gitlinks := [change.path for change in changes if SUBMODULE in (change.mode, change.old_mode)]:
        found.append(Rejection(gitlinks, "Submodules cannot be added, moved or removed here.", "Undo that."))
    relinks = any(LINK in (change.mode, change.old_mode) for change in changes)
    if not (targets := _targets(versions.git, versions.snapshot if relinks else versions.start)):
        return found
    ends = {link: _end(link, targets) for link in targets}
    new = {change.path for change in changes if change.mode == LINK}
    if relinks:  # one link can bend another
        before = _targets(versions.git, versions.start)
        new |= {link for link in ends if link in before and ends[link] != _end(link, before)}
    if leaving := sorted(link for link in new if ends[link] is None):
        found.append(Rejection(leaving, "This link leads out of the project's files.", "Remove it."))
    names: dict[str, list[str]] = {}
    for link, end in ends.items():
        names.setdefault(end or "/", []).append(link)
    denied = [link for link in sorted(new) if paths.is_denied(brief, ends[link] or "") or paths.leads_to(brief, link)]
    for path in paths.of(changes):
        if not paths.is_denied(brief, path) and any(paths.is_denied(brief, each) for each in _aliases(path, names)):
            denied.append(path)
    fix = "A link makes them another name of a protected path. Undo your changes to them."
    return found + [Rejection(denied, paths.ON_DENYLIST, fix)] * bool(denied)


def _aliases(path: str, names: dict[str, list[str]]) -> Iterator[str]:
    parts = path.split("/")
    for depth in range(1, len(parts) + 1):
        yield from ("/".join([link, *parts[depth:]]) for link in names.get("/".join(parts[:depth]), []))


@lru_cache(2)  # a night's runs share their base
def _targets(git: Git, commit: str) -> dict[str, str]:
    links = objects.entries(git, commit, LINK)
    return {path: os.fsdecode(to or b"") for path, to in zip(links, objects.read(git, links.values()), strict=True)}


def _end(path: str, targets: dict[str, str]) -> str | None:
    """Follow the link as the system would, through the tree's other links. None if it leaves the project's files."""
    here: list[str] = []
    ahead, hops = path.split("/"), 0
    while ahead:
        part = ahead.pop(0)
        if part.lower() in (".git", ".automaton") or (part == ".." and not here):
            return None
        if part == "..":
            here.pop()
        elif part not in ("", ".") and (target := targets.get("/".join([*here, part]))) is not None:
            if target.startswith("/") or (hops := hops + 1) > HOP_LIMIT:
                return None
            ahead[:0] = target.split("/")
        elif part not in ("", "."):
            here.append(part)
    return "/".join(here)
