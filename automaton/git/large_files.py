"""Files that are too large to review. Git would need many times their size in memory to compare them."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path

from automaton.git.command import Git
from automaton.git.diff import LIMIT, MOST_LINES

NOTE = "[automaton took this file's content out, because it was too large]"
GROWTH = 1 << 20  # a file of the base may be of any size, and grow by this much


def take_out(git: Git, start: str, touched: Iterable[str]) -> None:
    """Leave only a note in each, which a gate rejects for as long as it is there."""
    found = {name: os.lstat(f"{git.cwd}/{name}") for name in touched}
    large = {name: it.st_size for name, it in found.items() if stat.S_ISREG(it.st_mode) and it.st_size > GROWTH}
    if not large:
        return
    unignored = set(git.names("ls-files", "-z", "--cached", "--others", "--exclude-standard"))
    for name in large.keys() & unignored:
        path = git.cwd / name
        if not _is_past_a_limit(path, large[name]) or large[name] <= _size_in(git, start, name) + GROWTH:
            continue
        if git.names("check-attr", "-z", "filter", "--", name)[-1] != "lfs":  # which commits only a pointer
            path.unlink()
            path.write_bytes(f"{NOTE}\n".encode())


def _is_past_a_limit(path: Path, size: int) -> bool:
    return size > LIMIT or path.read_bytes().count(b"\n") > MOST_LINES


def _size_in(git: Git, commit: str, name: str) -> int:
    return int(git.attempt("cat-file", "-s", f"{commit}:{name}").out or 0)
