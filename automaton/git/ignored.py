"""New files that git ignores: those that belong to a change anyway, and the names of those that do not."""

import os
import posixpath
import re
from collections.abc import Callable, Collection, Iterable

from automaton.git import diff, large_files
from automaton.git.command import Git

MAX_RENAME_CANDIDATES = 2000
_CACHE = re.compile(r"(^|/)(__pycache__|\.(pytest|mypy|ruff)_cache|\.hypothesis)/|\.pyc$")
_OUTPUT_DIRECTORY = re.compile(r"(^|/)(dist|build|out|target|coverage|node_modules|\.next|\.tox|\.?venv)/")


def untrack_files(git: Git, job_paths: Collection[str]) -> set[str]:
    """Unstage and return the ignored files that are not in `job_paths`, as after `git rm --cached`."""
    paths = {path for path in _list_tracked_ignored(git) if path not in job_paths}
    _update_index(git, "--force-remove", paths)
    return paths


def stage_all(
    git: Git, previous_commit: str, is_excluded: Callable[[str], bool], load_job_paths: Callable[[], Collection[str]]
) -> list[str]:
    """Stage the work tree, and return the new files that stay out because git ignores them.

    An ignored file is staged if the agent's git tracks it, if it is a tracked file that was moved, or if its directory
    already tracks ignored files with its suffix. Caches and paths that are `is_excluded` are not staged or returned.
    """
    untracked = git.names("ls-files", "-z", "--others", "--ignored", "--exclude-standard")
    ignored = [path for path in untracked if not _CACHE.search(path) and not is_excluded(path)]
    included = _select_included_files(git, ignored, load_job_paths()) if ignored else set()
    git("add", "--all")
    _update_index(git, "--add", included)
    remaining = [path for path in ignored if path not in included]
    moved = _stage_moved_files(git, previous_commit, remaining) if remaining else set()
    return [path for path in remaining if path not in moved]


def _select_included_files(git: Git, ignored: list[str], job_paths: Collection[str]) -> set[str]:
    patterns = {_get_directory_and_suffix(path) for path in _list_tracked_ignored(git) if posixpath.splitext(path)[1]}
    included = (path for path in ignored if path in job_paths or _get_directory_and_suffix(path) in patterns)
    return {path for path in included if _get_size(git, path) <= large_files.GROWTH}


def _list_tracked_ignored(git: Git) -> list[str]:
    return git.names("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")


def _stage_moved_files(git: Git, previous_commit: str, ignored: list[str]) -> set[str]:
    """Stage and return those of `ignored` that git pairs with a file that would otherwise be deleted."""
    deleted = set(_list_staged(git, previous_commit, "D")[1::2])
    if not deleted:
        return set()
    # A build may have copied a file before it was deleted.
    deletes_output = any(_OUTPUT_DIRECTORY.search(path) for path in deleted)
    candidates = [path for path in ignored if deletes_output or not _OUTPUT_DIRECTORY.search(path)]
    candidates = [path for path in candidates[:MAX_RENAME_CANDIDATES] if _get_size(git, path) <= diff.LIMIT]
    _update_index(git, "--add", candidates)
    fields = _list_staged(git, previous_commit, "R")
    moved = {new_path for old_path, new_path in zip(fields[1::3], fields[2::3], strict=True) if old_path in deleted}
    _update_index(git, "--force-remove", [path for path in candidates if path not in moved])
    return moved


def summarise_paths(paths: Iterable[str]) -> list[str]:
    """Return `paths`, with an output directory in place of the files in it."""
    matches = ((path, _OUTPUT_DIRECTORY.search(path)) for path in paths)
    return list(dict.fromkeys(path[: match.end()] if match else path for path, match in matches))


def _list_staged(git: Git, commit: str, status: str) -> list[str]:
    return git.names("diff-index", "--cached", "-z", "--name-status", "-M", f"--diff-filter={status}", commit)


def _update_index(git: Git, option: str, paths: Collection[str]) -> None:
    if paths:
        git("update-index", option, "--replace", "-z", "--stdin", stdin=b"\0".join(map(os.fsencode, paths)))


def _get_directory_and_suffix(path: str) -> tuple[str, str]:
    return posixpath.dirname(path), posixpath.splitext(path)[1]


def _get_size(git: Git, path: str) -> int:
    return os.lstat(f"{git.cwd}/{path}").st_size
