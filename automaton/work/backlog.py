"""Finding a project's backlog, for the work source and the stop condition alike."""

from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from automaton import files
from automaton.config import backlog
from automaton.domain.run import WorkItem
from automaton.domain.run_spec import Brief
from automaton.errors import TooLarge
from automaton.project import Project
from automaton.text import decode

SIZE_LIMIT = 4 << 20


class Checklist(Struct):
    path: str
    items: list[WorkItem] | None  # the open ones; None if there is no such file
    lack: str = "is missing or empty"

    def used_up(self, done: Mapping[str, bool]) -> str | None:
        """Why it has nothing to work on, if so."""
        if not self.items:
            return f"{self.path} {self.lack}"
        all_done = all(done.get(item.key) for item in self.items)
        return f"each open item of {self.path} has had its iteration" if all_done else None


def read(project: Project, path: str, commit: str | None) -> Checklist:
    """As committed; or else as it is in .automaton/, or in the work tree."""
    try:
        data = project.history.blob(commit, path, SIZE_LIMIT) if commit else None
        data = data or next((files.read(each, SIZE_LIMIT) for each in _on_disk(project, path)), b"")
    except TooLarge:
        return Checklist(path, None, f"is larger than {SIZE_LIMIT >> 20} MiB; move its ticked items elsewhere")
    if "\0" in (text := decode(data)):
        return Checklist(path, None, "is not UTF-8 text")
    items = [WorkItem(*each) for each in backlog.open_items(text)]
    if text and not items and not any(backlog.items(text)):
        return Checklist(path, [], "has no open item; only a line with a box is one, as in `- [ ] Add a flag`")
    return Checklist(path, items, "has no open item") if text else Checklist(path, None)


def version(project: Project, brief: Brief) -> str:
    source = brief.recipe.source
    paths = _on_disk(project, source.path) if source and source.kind == "backlog" else []
    return "".join(f" {each.stat().st_mtime_ns}" for each in paths)


def _on_disk(project: Project, path: str) -> list[Path]:
    """A link could lead any of the operator's files to a model."""
    names = (f"{project.folder.path.name}/{path}", path)
    there = (name for name in names if (project.root / name).is_file())
    return [project.root / name for name in there if not files.through_link(project.root, name)]
