"""One cleanup's account of itself, and the only way in which it removes a path."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path

from msgspec import Struct

from automaton import clock, files
from automaton.errors import Refusal

KEPT_FOR = timedelta(days=30)


class Cleaned(Struct):
    place: str  # the project, or the home
    dry_run: bool
    archived: list[str] = []  # tasks
    pruned: list[str] = []  # runs
    closed: list[str] = []  # work
    checkouts: list[str] = []
    leftovers: list[str] = []  # old logs and scratch folders
    freed_bytes: int = 0  # a dry run cannot tell what a mirror would give back
    errors: list[str] = []


class Sweep:
    def __init__(self, home: Path, place: Path, dry_run: bool) -> None:
        self.home, self.cleaned = home, Cleaned(str(place), dry_run)
        self.before = clock.now() - KEPT_FOR

    def is_old(self, stamp: str) -> bool:
        return datetime.fromisoformat(stamp).astimezone() < self.before

    def reaches(self, path: Path) -> bool:
        return not files.through_link(self.home, str(path.relative_to(self.home)))

    def remove(self, path: Path) -> bool:
        """Whether there was anything. A link is itself removed; what lies behind one is left alone."""
        if not os.path.lexists(path) or not self.reaches(path.parent):
            return False
        freed = files.size(path)
        if not self.cleaned.dry_run:
            files.remove(path)
        self.cleaned.freed_bytes += freed
        return True

    @contextmanager
    def trying(self, path: Path) -> Iterator[None]:
        """What cannot be cleaned holds up nothing else."""
        try:
            yield
        except (Refusal, OSError, RecursionError) as error:
            self.cleaned.errors.append(f"{path} was not cleaned up: {error}")
