"""Where the rule files are: in a project's folder, or outside any project in the home."""

import os
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

import msgspec

from automaton import files
from automaton.config.project_directory import Folder
from automaton.errors import Refusal
from automaton.git.command import Git, users_environment
from automaton.git.user_repository import UserRepo
from automaton.project import FRAMEWORK, Project

PROPOSALS, REVIEW = "RULE_PROPOSALS.md", "RULE_REVIEW.md"


def framework(home: Path) -> Project:
    """A call needs a repository to stand in, and a part of the journal to be booked to."""
    root = home / FRAMEWORK
    if not root.exists():
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = home / f"{FRAMEWORK}-{os.urandom(4).hex()}"
        draft.mkdir()
        try:
            git = Git(draft, users_environment())
            git("init", "-q", "--template=", "--initial-branch=main")
            git.using(**UserRepo(draft).identity())("commit", "-q", "--allow-empty", "--no-gpg-sign", "-m", "start")
            with suppress(OSError):  # another command was first
                draft.rename(root)
        finally:
            files.remove(draft)
    return Project(root, home)


def at_rest(home: Path) -> AbstractContextManager[None]:
    """Keep out the rule agents that read the home's tasks."""
    return framework(home).lock() if (home / FRAMEWORK).exists() else nullcontext()


def of(project: Project) -> Path:
    return project.home if project.root == project.home / FRAMEWORK else project.folder.path


def read(project: Project, name: str) -> bytes:
    path = Folder(of(project)).paths().get(name, of(project) / name)
    if files.is_link(path) or (os.path.lexists(path) and not path.is_file()):
        raise Refusal(f"{path} is a link or a folder. Replace it with a plain file.")
    return path.read_bytes() if path.exists() else b""


def write(project: Project, name: str, data: bytes) -> None:
    project.owed.write(str((project.home / name).absolute()) if of(project) == project.home else name, data)


def write_state(project: Project, role: str, **state: object) -> None:
    write(project, f".state.{role}", msgspec.json.format(msgspec.json.encode(state), indent=0) + b"\n")
