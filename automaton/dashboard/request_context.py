"""The projects that one request covers. It has a connection of its own to the journal."""

from collections import Counter
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from flask import abort, g, request

from automaton import error_handler
from automaton.dashboard import memory
from automaton.errors import Refusal
from automaton.project import Project, every

T = TypeVar("T")


class Scope:
    def __init__(self, home: Path, current: Path | None, chosen: str | None) -> None:
        self.home, self.chosen, self._current = home, chosen or None, current
        self.faults: dict[str, str] = {}  # a project's folder: why it is not shown

    @cached_property
    def all(self) -> dict[str, Project]:
        """By id, which unlike a path is safe in any address."""
        try:
            current = Project(self._current, self.home) if self._current else None
        except (Refusal, OSError) as error:
            current, self.faults[str(self._current)] = None, error_handler.told(self.home, error)
        found, broken = every(self.home, current)
        self.faults |= {str(root): message for root, message in broken}
        return {project.journal.project: project for project in found}

    @cached_property
    def names(self) -> dict[str, str]:
        """Its folder's, with more of the path where two would be alike."""
        roots = {key: project.root for key, project in self.all.items()}
        alike = Counter(root.name for root in roots.values())
        names = {key: "/".join(root.parts[-min(alike[root.name], 2) :]) for key, root in roots.items()}
        alike = Counter(names.values())
        return {key: name if alike[name] == 1 else str(roots[key]) for key, name in names.items()}

    @property
    def projects(self) -> dict[str, Project]:
        return {self.chosen: self.one(self.chosen)} if self.chosen else self.all

    def one(self, key: str) -> Project:
        return self.all.get(key) or abort(404, "That project is not registered, or cannot be opened.")

    def each(self, read: Callable[[Project], T]) -> dict[str, T]:
        """One project's fault hides nothing of another's."""
        found = {}
        for key, project in self.projects.items():
            try:
                found[key] = read(project)
            except Exception as error:
                self.faults[str(project.root)] = error_handler.told(self.home, error)
            memory.drop_young()
        return found

    def close(self) -> None:
        for project in vars(self).get("all", {}).values():
            project.journal.db.connection.close()


def scope() -> Scope:
    found: Scope = g.scope
    return found


def page_number(name: str, last: int, usual: int = 1) -> int:
    return min(max(request.args.get(name, usual, int), 1), last)
