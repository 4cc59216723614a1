"""Which repository a folder is in, and which of its work trees holds the project's files."""

import os
import shlex
from pathlib import Path

from msgspec import Struct

from automaton import files
from automaton.errors import BadInput, Refusal
from automaton.git.command import Git
from automaton.text import decode, one_line

ROOT_FILE = "automaton-root"  # in a git directory that does not lie in the project's root
_PATHS = ("--git-common-dir", "--git-dir", "--show-toplevel")


class Place(Struct):
    object_format: str
    git_dir: Path  # what all work trees share
    root: Path
    index: Path  # the root's
    top: Path  # of the work tree that the folder is in


def find(here: Git) -> Place:
    if not (folder := here.cwd).is_dir():
        raise BadInput(f"{folder} is not a folder. Give --project a git repository.")
    done = here.attempt("rev-parse", "--show-object-format", *_PATHS)
    if done.code:
        raise _refusal(folder, decode(done.err))
    object_format, *paths = os.fsdecode(done.out)[:-1].split("\n")
    if len(paths) != len(_PATHS):  # one has a line break in it
        paths = [here.line("rev-parse", each) for each in _PATHS]
    shared, own, top = ((folder / path).resolve() for path in paths)
    # Linked work trees share their branches, so they are one project, whose files are in the main one.
    beside = shared.name == ".git" and (shared.parent == top or (own != shared and (shared / "index").exists()))
    root, own = _remembered(shared) or ((shared.parent, shared) if beside else (top, own))
    return Place(object_format, shared, root, own / "index", top)


def remember(git_dir: Path, root: Path) -> None:
    """A bare repository has no main work tree, and a separate git directory does not know where its own is."""
    path = git_dir / ROOT_FILE
    if git_dir != root / ".git" and not (path.exists() and path.read_bytes() == bytes(root)):
        files.write(path, bytes(root))


def get_root(git_dir: Path) -> Path:
    """Return the root of a project that has been opened before, without starting git."""
    remembered = _remembered(git_dir)
    return remembered[0] if remembered else git_dir.parent


def _remembered(shared: Path) -> tuple[Path, Path] | None:
    """That work tree and its own git directory, if it still belongs to this repository."""
    try:
        root = Path(os.fsdecode((shared / ROOT_FILE).read_bytes()))
        own = (root / os.fsdecode((root / ".git").read_bytes()).removeprefix("gitdir: ").rstrip("\r\n")).resolve()
    except (OSError, ValueError):
        return None
    return (root, own) if shared in (own, own.parent.parent) else None


def _refusal(folder: Path, said: str) -> Refusal:
    if "safe.directory" in said:
        top = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder).resolve()
        fix = f"git config --global --add safe.directory {shlex.quote(top.as_posix())}"
        return Refusal(f"{top} belongs to another user, so git will not use it. If you trust them: {fix}")
    if "not a git repository: " in said or "gitfile does not point" in said:
        fix = "If one of the two was moved, run `git worktree repair` in the main work tree, naming this folder"
        return Refusal(f"{folder} has lost its repository ({one_line(said)}). {fix}.")
    fix = "Go to a work tree of it (`git worktree add` makes one)" if "work tree" in said else "Go to your project"
    return BadInput(
        f"{folder} is not in a git repository with a work tree ({one_line(said)}). {fix}, or pass --project DIR."
    )
