"""Commits in a range, as detectors see them."""

from collections.abc import Collection

from msgspec import Struct

from automaton.config.entries import owner
from automaton.git.command import Git
from automaton.git.user_repository import TRAILER
from automaton.text import decode

FIRST_RANGE = 10


class Commit(Struct):
    sha: str
    message: str

    def made_by(self, work: str) -> bool:
        """Or by one of its targets."""
        return any(owner(line.strip()) == f"{TRAILER}: {work}" for line in self.message.split("\n"))


def first_cursor(git: Git, head: str) -> str:
    """Ten commits back, or the root."""
    return git.line("rev-list", "--first-parent", f"--max-count={FIRST_RANGE + 1}", head).rpartition("\n")[2]


def between(git: Git, since: str, head: str, without: Collection[str] = ()) -> list[Commit]:
    """Oldest first, and no merges."""
    shape = ("--no-merges", "--reverse", "--topo-order", "--encoding=UTF-8", "--format=%x00%B%x00")
    parts = decode(git("rev-list", *shape, head, f"^{since}")).split("\0")
    commits = [Commit(head.split()[-1], text.strip()) for head, text in zip(parts[::2], parts[1::2], strict=False)]
    return [commit for commit in commits if commit.sha not in without]
