"""A commit's files, read from git's objects, so that a detector needs no checkout."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from automaton.git import objects
from automaton.git.command import Git
from automaton.text import decode

LARGEST = 1 << 20  # a larger file is data
BATCH = 16 << 20
CHURN_COMMITS = 500


class Tree:
    def __init__(self, git: Git, commit: str) -> None:
        self.git = git
        self._blobs: dict[str, tuple[str, int]] = {}
        for row in git.names("ls-tree", "-r", "-l", "-z", commit):
            about, _, path = row.partition("\t")
            mode, _, name, size = about.split()
            if mode.startswith("100") and size.isdigit():  # neither a link nor a submodule
                self._blobs[path] = (name, int(size))

    def __contains__(self, path: str) -> bool:
        return path in self._blobs

    def paths(self, wanted: Callable[[str], object] = bool) -> list[str]:
        return [path for path in self._blobs if wanted(path)]

    def texts(self, paths: Iterable[str], largest: int = LARGEST) -> Iterator[tuple[str, str]]:
        """Those of these that it has as text. Only one batch is in memory at a time."""
        batch, size = list[str](), 0
        for path in paths:
            if path in self._blobs and self._blobs[path][1] <= largest:
                batch.append(path)
                size += self._blobs[path][1]
            if size > BATCH:
                yield from self._read(batch)
                batch, size = [], 0
        yield from self._read(batch) if batch else ()

    def _read(self, paths: list[str]) -> Iterator[tuple[str, str]]:
        for path, data in zip(paths, objects.read(self.git, [self._blobs[path][0] for path in paths]), strict=True):
            if data is not None and b"\0" not in data:
                yield path, decode(data).removeprefix("\ufeff").replace("\r\n", "\n")


def churn(git: Git, head: str) -> Counter[str]:
    """How many of the latest commits changed each file. The root commit changes none."""
    commits = git("rev-list", "--no-merges", f"--max-count={CHURN_COMMITS}", head)
    out = git("diff-tree", "--stdin", "-r", "-z", "--name-only", "--no-commit-id", stdin=commits)
    return Counter(os.fsdecode(out).split("\0")[:-1])
