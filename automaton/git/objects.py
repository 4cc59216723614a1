"""A commit's entries and their content, read from git's objects with one process for many."""

import os
import re
from collections.abc import Collection
from functools import lru_cache

from automaton.git.command import Git, lines
from automaton.process import OUTPUT_LIMIT


def read(git: Git, names: Collection[str], limit: int = OUTPUT_LIMIT) -> list[bytes | None]:
    """Each one's content, or None if it is no file. In `COMMIT:PATH`, links within the tree are followed."""
    said = git("cat-file", "--batch", "--follow-symlinks", stdin=lines(names), limit=limit) if names else b""
    found, at = list[bytes | None](), 0
    for _ in names:
        start = said.index(b"\n", at) + 1
        *_, kind, size = said[at:start].split()
        at = start + int(size) + 1 if size.isdigit() else start
        found.append(said[start : at - 1] if kind == b"blob" and size.isdigit() else None)
    return found


def entries(git: Git, commit: str, mode: str = "") -> dict[str, str]:
    """By path, the object of each entry whose mode begins so."""
    found = re.findall(rb"\x00%s\d* \w+ (\w+)\t([^\0]+)" % mode.encode(), _listing(git, commit))
    return {os.fsdecode(path): name.decode() for name, path in found}


def files_named(git: Git, commit: str, name: str) -> dict[str, str]:
    """As `entries`, for the plain files of this name in any folder. Quick in a large tree."""
    listing, found = _listing(git, commit), {}
    for end in re.finditer(rb"%s(?=\0)" % re.escape(name.encode()), listing):
        about, _, path = os.fsdecode(listing[listing.rfind(b"\0", 0, end.start()) + 1 : end.end()]).partition("\t")
        if about.startswith("100") and path.rpartition("/")[2] == name:
            found[path] = about.split()[2]
    return found


@lru_cache(2)  # a night's runs share their base, and a large tree is slow to list
def _listing(git: Git, commit: str) -> bytes:
    """`commit` must be an object's name, since a ref can move."""
    return b"\0" + git("ls-tree", "-r", "-z", commit)
