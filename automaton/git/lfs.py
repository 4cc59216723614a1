"""Git LFS objects: the user's, which are only read until a delivery, and those that makers add, in the mirror."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from automaton import files, secrets
from automaton.errors import Refusal
from automaton.git import lfs_filter, objects
from automaton.git.command import Git
from automaton.git.diff import MOST_LINES, Change
from automaton.text import decode, one_line

Pointer = tuple[str, int]  # an object, and its size
FOLDER = "lfs"
READ_LIMIT = 8 << 20  # of the content in one diff
CHUNK, OVERLAP = 8 << 20, 16 << 10  # no secret is longer
_SMALL = re.compile(rb"\x00100\d+ blob (\w+) +1\d\d\t([^\0]+)")  # a pointer has 126 bytes, and a few more digits
_POINTER_LINE = re.compile(r"version https://git-lfs\.github\.com/spec/v1|oid sha256:([0-9a-f]{64})|size \d+")


def pointers(git: Git, commit: str) -> dict[str, Pointer]:
    """By path."""
    small = _SMALL.findall(b"\0" + git("ls-tree", "-r", "-l", "-z", commit))
    texts = objects.read(git, [blob.decode() for blob, _ in small])
    parsed = zip(small, (lfs_filter.parse(text or b"") for text in texts), strict=True)
    return {os.fsdecode(path): pointer for (_, path), pointer in parsed if pointer}


def prune(git: Git, commits: Iterable[str]) -> None:
    """Leave in a mirror only the objects of these commits."""
    if held := list(git.cwd.glob(f"{FOLDER}/objects/*/*/*")):
        wanted = {name for commit in commits for name, _ in pointers(git, commit).values()}
        for path in [*git.cwd.glob(f"{FOLDER}/tmp*"), *(path for path in held if path.name not in wanted)]:
            files.remove(path)


def as_filter(own: Path, users: Path) -> dict[str, str]:
    """Git's settings. The real git-lfs would read the checkout's `.lfsconfig`, and download from where it says."""
    python, *paths = (Path(each).as_posix() for each in (sys.executable, lfs_filter.__file__, own, users))
    return {"filter.lfs.process": shlex.join([python, "-IS", *paths]), "filter.lfs.required": "true"}


class Stores:
    def __init__(self, git: Git, users: Path) -> None:
        self.git, self.own, self.users = git, git.cwd / FOLDER, users
        self.both = (self.own, users)

    def lacking(self, named: dict[str, Pointer]) -> list[str]:
        return [path for path, pointer in named.items() if not lfs_filter.locate(self.both, *pointer)]

    def hand_over(self, commit: str) -> None:
        """Give the user the objects that makers have added to this commit."""
        for name, size in pointers(self.git, commit).values() if (self.own / "objects").is_dir() else ():
            if not lfs_filter.locate([self.users], name, size) and (source := lfs_filter.locate([self.own], name)):
                _copy(source, self.users / "tmp" / f"automaton-{name}", lfs_filter.path_in(self.users, name))

    def secrets_in(self, pointer: Pointer) -> dict[str, str]:
        """As `secrets.find`, in content of any size."""
        found, text = dict[str, str](), ""
        if path := lfs_filter.locate(self.both, *pointer):
            with path.open("rb") as file:
                while chunk := file.read(CHUNK):
                    text = text[-OVERLAP:] + chunk.decode("latin-1")
                    found |= secrets.find(text)
        return found

    def reveal(self, changes: list[Change]) -> list[str]:
        """Add to each changed pointer how its content differs. Returns the files that still cannot be read."""
        unread, bytes_left, lines_left = [], READ_LIMIT, MOST_LINES
        for change in changes:
            old, new = _object(change.removed), _object(change.added)
            if not new:
                continue
            before, after = (lfs_filter.locate(self.both, name) if name else None for name in (old, new))
            both = [path for path in (before, after) if path]
            size = sum(path.stat().st_size for path in both)
            count = sum(path.read_bytes().count(b"\n") for path in both) if size <= bytes_left else 0
            if not after or size > bytes_left or count > lines_left:
                unread.append(change.path)
                continue
            bytes_left, lines_left = bytes_left - size, lines_left - count
            if not self._compare(change, before, after):
                unread.append(change.path)
        return unread

    def _compare(self, change: Change, before: Path | None, after: Path) -> bool:
        """Returns whether it is text, which the patch then shows."""
        done = self.git.attempt("diff", "--no-index", "--text", "--", str(before or "/dev/null"), str(after))
        if done.code > 1:
            raise Refusal(f"The content of {change.path} could not be compared: {one_line(decode(done.err))}")
        hunks = decode(done.out).partition("\n@@")[2]
        for lines, sign in ((change.added, "+"), (change.removed, "-")):
            lines[:] = [line for line in lines if not _POINTER_LINE.fullmatch(line)]
            lines += [line[1:] for line in hunks.split("\n") if line.startswith(sign)]
        if is_text := "\0" not in hunks:
            change.patch += f"@@{hunks}"
        return is_text


def _copy(source: Path, draft: Path, place: Path) -> None:
    for path in (draft, place):
        path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with source.open("rb") as content, draft.open("wb") as file:
            shutil.copyfileobj(content, file)
            file.flush()
            os.fsync(file)
        draft.replace(place)
    finally:
        draft.unlink(missing_ok=True)


def _object(lines: list[str]) -> str | None:
    """The one that a pointer's changed lines name."""
    found = (_POINTER_LINE.fullmatch(line) for line in (lines if len(lines) <= 3 else ()))
    return next((each[1] for each in found if each and each[1]), None)
