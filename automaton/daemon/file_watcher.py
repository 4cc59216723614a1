"""Noticing edits of control files. An event is only a reason to look; what counts is whether their bytes changed."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

from automaton import process
from automaton.config import home_directory, project_directory, rules
from automaton.config import models as model_config
from automaton.config.loader import read_fallbacks
from automaton.daemon.worker import Worker
from automaton.errors import Refusal

QUIET_SECONDS, LONGEST_WAIT = 0.5, 5
_LOOPS = "loops"
_OF_HOME = (home_directory.CONFIG, model_config.FILE, rules.FILE)
_NAMES = {name.lower() for name in (*project_directory.FILES, *_OF_HOME, project_directory.NAME, _LOOPS)}
_Kinds = list[type[events.FileSystemEvent]]
_FOLDERS: _Kinds = [events.DirCreatedEvent, events.DirDeletedEvent, events.DirMovedEvent]
# Not opening and closing, or a look would wake the next.
_FILES: _Kinds = [events.FileCreatedEvent, events.FileDeletedEvent, events.FileMovedEvent, events.FileModifiedEvent]


class Watcher(Worker, events.FileSystemEventHandler):
    """It is also woken at each poll, for what gives no event: a network disk, a link's target, a new mount."""

    def __init__(self, home: Path, on_edit: Callable[[], None], say: Callable[[str], None]) -> None:
        super().__init__("watching", say)
        self.home, self.on_edit, self.observer = home, on_edit, Observer()
        self.roots: list[Path] = []
        self.watches: dict[tuple[Path, int], ObservedWatch | None] = {}  # by path and inode
        self.replaced: set[Path] = set()  # a new folder may get the old one's inode
        self.seen: int | None = None

    def run(self) -> None:
        self.observer.start()
        try:
            super().run()
        finally:
            self.observer.stop()
            self.observer.join()

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        for path in (Path(str(each)) for each in (event.src_path, event.dest_path) if each):
            if path.name.lower() in _NAMES or (project_directory.NAME, _LOOPS) in zip(
                path.parts, path.parts[1:], strict=False
            ):
                if event.is_directory and path.name in (project_directory.NAME, _LOOPS):
                    self.replaced.add(path)
                self.wake()

    def step(self) -> None:
        deadline = time.monotonic() + LONGEST_WAIT
        while not process.interrupted.is_set() and time.monotonic() < deadline and self.woken.wait(QUIET_SECONDS):
            self.woken.clear()
        with suppress(Refusal):  # until config.toml is mended, its projects are those that it had
            self.roots = [Path(self.home.anchor, root) for root in home_directory.registered(self.home)]
        self._watch()  # before the look, so that no edit falls between the two
        found = hash((_look(lambda: read_fallbacks(self.home / name for name in _OF_HOME)), *map(_of, self.roots)))
        if found != self.seen:
            self.on_edit()
            self.seen = found

    def _watch(self) -> None:
        wanted = {self.home: _FOLDERS + _FILES}
        for root in self.roots:
            control = root / project_directory.NAME
            # The top of the repository, for that folder's coming and going. macOS would report all that is below it.
            wanted |= {} if sys.platform == "darwin" and control.is_dir() else {root: _FOLDERS}
            wanted |= dict.fromkeys((control, control / _LOOPS), _FOLDERS + _FILES)
        there = set()
        for path in wanted:
            with suppress(OSError):
                there.add((path, path.stat().st_ino))
        replaced = {self.replaced.pop() for _ in range(len(self.replaced))}
        for key in [key for key in self.watches if key not in there or {key[0], key[0].parent} & replaced]:
            if watch := self.watches.pop(key):
                self.observer.unschedule(watch)
        for path, inode in there - self.watches.keys():
            self.watches[path, inode] = self._schedule(path, wanted[path])

    def _schedule(self, path: Path, kinds: _Kinds) -> ObservedWatch | None:
        deep = path.parts[-2:] == (project_directory.NAME, _LOOPS)
        try:
            name = f"{path}{os.sep}" if path.is_symlink() else str(path)  # or the link itself would be watched
            return self.observer.schedule(self, name, recursive=deep, event_filter=kinds)
        except FileNotFoundError:
            return None
        except OSError as error:
            self.say(f"{path} cannot be watched ({error}). An edit there is checked at the next poll.")
            return None


def _of(root: Path) -> tuple[Path, int]:
    return root, _look(project_directory.Folder(root / project_directory.NAME).read)


def _look(read: Callable[[], dict[str, bytes]]) -> int:
    try:
        return hash(tuple(read().items()))
    except (Refusal, OSError) as error:
        return hash(str(error))
