"""Finding an order's plan."""

import os
from functools import lru_cache
from pathlib import Path

from automaton import files
from automaton.config import plan_file
from automaton.config.cache import load_cached
from automaton.config.plan_file import Plan
from automaton.config.project_directory import as_text
from automaton.config.value_parsers import Unreadable
from automaton.errors import BadControl, TooLarge
from automaton.project import Project, digest

SIZE_LIMIT = 256 << 10  # each call is given the whole of it


def read(project: Project, name: str, commit: str | None) -> Plan:
    """As it is on disk, which is what the operator sees; or else as committed. Raises Unreadable."""
    path = project.root / os.path.expanduser(name)
    inside = path.relative_to(project.root).as_posix() if path.is_relative_to(project.root) else None
    if inside and files.through_link(project.root, inside):  # whoever can push could lead any file to a model
        raise Unreadable(f"its plan {name} is behind a symbolic link", "name the file itself")
    try:
        if path.is_file():
            data: bytes | None = files.read(path, SIZE_LIMIT)
        else:
            data = project.history.blob(commit, inside, SIZE_LIMIT) if commit and inside else None
    except OSError as error:
        raise Unreadable(f"its plan {name} cannot be read ({error.strerror})", "check its rights") from None
    except TooLarge:
        fix = "split it into orders joined by `after`"
        raise Unreadable(f"its plan {name} is over {SIZE_LIMIT >> 10} KiB", fix) from None
    if data is None:
        raise Unreadable(f"its plan {name} is not there", "put the file there, or correct its path")
    plan = _load_plan(project.store / "plans" / f"{digest(os.fsencode(name))[:16]}.json", name, data)
    for fault in plan.faults:
        raise Unreadable(f"its plan {name} is ambiguous at line {fault.line}: {fault.message}", fault.fix)
    if not plan.steps:
        raise Unreadable(
            f"its plan {name} has no steps", "write them as `- [ ] ...` items or `## Task 1: ...` headings"
        )
    return plan


@lru_cache(16)
def _load_plan(cache_path: Path, name: str, data: bytes) -> Plan:
    try:
        text = as_text(name, data)
    except BadControl:
        raise Unreadable(f"its plan {name} is not UTF-8 text", "save it as UTF-8") from None
    return load_cached(cache_path, digest(data), lambda: plan_file.parse(name, text), Plan)
