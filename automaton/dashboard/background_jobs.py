"""Actions, each in a thread of its own, so that one that runs the check holds up no page."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from automaton import error_handler, process
from automaton.errors import Refusal
from automaton.project import Project

KEPT = 50


@dataclass
class Errand:
    number: int
    subject: str  # there is one at a time for each
    doing: str
    words: str  # the operator's, which a failure must not lose
    said: str = ""
    failed: bool = False
    told: bool = False
    ended: threading.Event = field(default_factory=threading.Event)


class Errands:
    def __init__(self, home: Path) -> None:
        self._home, self._all = home, list[Errand]()
        self._numbers, self._lock = count(1), threading.Lock()

    def start(self, root: Path, subject: str, doing: str, words: str, act: Callable[[Project], str]) -> Errand:
        with self._lock:
            if process.interrupted.is_set():
                raise Refusal("The dashboard is stopping, so nothing was done.")
            if running := self.about(subject):
                if (running.doing, running.words) != (doing, words):
                    raise Refusal(f"Nothing was done, because this is still under way: {running.doing}.")
                return running
            errand = Errand(next(self._numbers), subject, doing, words)
            self._all = [each for each in self._all if not each.told or each.number > errand.number - KEPT] + [errand]
            threading.Thread(target=self._run, args=[errand, root, act]).start()
        return errand

    def about(self, subject: str) -> Errand | None:
        return next((each for each in self._all if each.subject == subject and not each.ended.is_set()), None)

    def news(self, asked: int | None) -> list[tuple[Errand, bool]]:
        """Each that runs, that ended unseen or that was asked for, and whether it has ended."""
        found = [(each, each.ended.is_set()) for each in self._all if not each.told or each.number == asked]
        for errand, ended in found:
            errand.told = errand.told or ended
        return found

    def finish(self) -> None:
        """A signal stops a check, but no merge is left half made."""
        with self._lock:
            waiting = self._all
        for errand in waiting:
            errand.ended.wait()

    def _run(self, errand: Errand, root: Path, act: Callable[[Project], str]) -> None:
        try:
            project = Project(root, self._home)
            try:
                errand.said = act(project)
            finally:
                project.journal.db.connection.close()
        except Exception as error:
            errand.said, errand.failed = error_handler.told(self._home, error), True
        finally:
            errand.ended.set()
