"""Submodules' files, exported from the user's own copies so that they can be lent."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path

from automaton import files
from automaton.errors import Refusal
from automaton.git import lfs, objects
from automaton.git.command import Git
from automaton.git.diff import SUBMODULE
from automaton.git.user_repository import UserRepo


def export_all(parent: Git, mirror: Git, commit: str, gitlinks: Mapping[str, str], store: Path) -> dict[str, Path]:
    """Return, by path, a directory with the files of each of the `gitlinks` of `commit` that has any."""
    directories = {}
    for path, submodule_commit in gitlinks.items():
        directory = store / submodule_commit
        if not directory.exists():
            if not _is_available(parent, path, submodule_commit):
                _validate_optional(mirror, commit, path, fix_path=path)
                continue
            temporary_path = store / "draft"
            files.remove(temporary_path)
            _write(parent, path, submodule_commit, temporary_path / "files", temporary_path / "index", fix_path=path)
            (temporary_path / "files").rename(directory)
        directories[path] = directory
    return directories


def _write(parent: Git, path: str, commit: str, directory: Path, index: Path, fix_path: str) -> None:
    git = Git(parent.cwd / path, parent.env)
    directory.mkdir(parents=True, exist_ok=True)
    index.unlink(missing_ok=True)
    own = git.using(GIT_INDEX_FILE=str(index)).configured(_unfiltered(git, index.with_name("lfs")).items())
    own("read-tree", commit)
    own("checkout-index", "--all", f"--prefix={directory}/")
    for inner_path, inner_commit in objects.entries(git, commit, SUBMODULE).items():
        if _is_available(git, inner_path, inner_commit):
            _write(git, inner_path, inner_commit, directory / inner_path, index, fix_path)
        else:
            _validate_optional(git, commit, inner_path, fix_path)


def _is_available(parent: Git, path: str, commit: str) -> bool:
    git = Git(parent.cwd / path, parent.env)
    return (git.cwd / ".git").exists() and bool(git.resolve(f"{commit}^{{commit}}"))


def _validate_optional(git: Git, commit: str, path: str, fix_path: str) -> None:
    """Raise Refusal if `git submodule update` would check out the gitlink at `path` of `commit`.

    Any other gitlink is an empty directory in every clone, so the project builds without it.
    """
    output = git.attempt("config", "-z", f"--blob={commit}:.gitmodules", "--list").out
    settings = dict(entry.partition("\n")[::2] for entry in os.fsdecode(output).split("\0"))
    for key, value in settings.items():
        section, _, variable = key.rpartition(".")
        if variable != "path" or value != path:
            continue
        if settings.get(f"{section}.url") and settings.get(f"{section}.update") != "none":
            # Without a path, the command fails on any gitlink that .gitmodules lacks.
            fix = f"git submodule update --init --recursive -- {shlex.quote(fix_path)}"
            raise Refusal(f"The submodule {path} is not checked out at the commit that the project needs. Run `{fix}`.")


def _unfiltered(git: Git, scratch: Path) -> dict[str, str]:
    """Settings under which files are written as in a checkout: the user's filters would decrypt or download them."""
    keys = os.fsdecode(git.attempt("config", "-z", "--name-only", "--get-regexp", r"^filter\.").out).split("\0")[:-1]
    settings = dict.fromkeys(keys, "") | {"core.splitIndex": "false", "core.autocrlf": "false", "core.eol": "lf"}
    return settings | lfs.as_filter(scratch, UserRepo(git.cwd).lfs_store())
