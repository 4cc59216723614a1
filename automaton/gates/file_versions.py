"""The files of the base and of the candidate, each read once."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from automaton.git import objects
from automaton.git.command import Git
from automaton.git.diff import LIMIT, Change
from automaton.process import TooMuchOutput
from automaton.text import decode

AT_ONCE = 400  # words in one pattern; git needs memory by the square of their number
BATCH, BATCH_BYTES = 100, 8 << 20


class _Side:
    """One commit's files as text. A file that is not there is empty."""

    def __init__(self, git: Git, commit: str, changed: dict[str, str]) -> None:
        self._git, self._commit, self._texts = git, commit, dict[str, str]()
        self._unread = defaultdict[str, dict[str, str]](dict)
        for path, name in changed.items():
            self._unread[path.rpartition(".")[2]][path] = name

    def __call__(self, path: str) -> str:
        if path in (alike := self._unread[path.rpartition(".")[2]]):
            # A gate that reads one changed file goes on to the others of its kind.
            batch = {each: alike.pop(each) for each in dict.fromkeys([path, *islice(alike, BATCH)])}
            with suppress(TooMuchOutput):
                found = objects.read(self._git, batch.values(), BATCH_BYTES)
                self._texts |= zip(batch, map(_text, found), strict=True)
        if path not in self._texts:
            self._texts[path] = _text(self._git.blob(self._commit, path))
        return self._texts[path]


def _text(data: bytes | None) -> str:
    return decode(data or b"").removeprefix("\ufeff").replace("\r\n", "\n")


class Versions:
    def __init__(self, git: Git, start: str, snapshot: str, changes: list[Change]) -> None:
        self.git, self.start, self.snapshot = git, start, snapshot
        self.old = _Side(git, start, {each.old_path: each.old_object for each in changes})
        self.new = _Side(git, snapshot, {each.path: each.object for each in changes})

    def search(self, commit: str, words: Collection[str], within: Sequence[str] = ()) -> Iterator[tuple[str, str]]:
        """Each path and line that has one of these words. A line that has several may come more than once."""
        escaped = [re.sub(r"[][\\.*+?(){}|^$]", r"\\\g<0>", word) for word in sorted(words)]
        for at in range(0, len(escaped), AT_ONCE):
            # One pattern for many, since git would try a list of them one by one.
            pattern = "|".join(escaped[at : at + AT_ONCE]).encode()
            with suppress(TooMuchOutput):
                done = self.git.attempt("grep", "-IEwz", "-f", "-", commit, "--", *within, stdin=pattern, limit=LIMIT)
                yield from re.findall(r"(?m)^[^:\n]*:([^\0\n]*)\0(.*)", decode(done.out))
