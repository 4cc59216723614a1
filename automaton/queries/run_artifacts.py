"""What a run left behind: its diff, and the logs of its calls and checks."""

import re
from collections import Counter
from pathlib import Path

from msgspec import Struct

from automaton import secrets
from automaton.domain.run import Call, Run
from automaton.git import diff
from automaton.git.mirror import Mirror
from automaton.process import TooMuchOutput
from automaton.project import Project


class Log(Struct):
    name: str  # of its file, without the ending
    path: Path
    attempt: int  # 0 for what came before the first
    title: str
    prompt: Path | None  # only an agent's has one
    call: Call | None


def changes(project: Project, start: str, run: Run, whole: bool = False) -> str:
    """`whole` keeps every byte, so that git can apply it."""
    if not (end := run.approved or run.snapshot):
        return ""
    git = (mirror := Mirror(project.mirror_path, project.repo)).git
    try:
        if whole:
            return secrets.mask(git("diff-tree", "-p", "-M", "--binary", start, end).decode(errors="surrogateescape"))
        mirror.reveal_lfs(found := diff.changes(git, start, end))
        return secrets.mask(diff.readable(found))
    except TooMuchOutput:
        if whole:
            raise
        return f"The diff is too large to show. `automaton show {run.name} --patch` prints it."


def logs(project: Project, run: Run, calls: list[Call]) -> list[Log]:
    """In the order in which they were written."""
    named, seen = {}, Counter[str]()
    for call in calls:
        seen[name := f"{call.attempt}-{call.role}{'-repair' * call.repair}"] += 1
        named[name if seen[name] == 1 else f"{name}-{seen[name]}"] = call
    found = []
    for path in sorted((project.store / "runs" / str(run.id)).glob("*.log"), key=_written):
        numbered, prompt = re.match(r"(\d+)-", path.stem), path.with_suffix(".prompt.md")
        attempt, title = (int(numbered[1]), path.stem[numbered.end() :]) if numbered else (0, path.stem)
        title = re.sub("[-_]", " ", title)
        found.append(Log(path.stem, path, attempt, title, prompt if prompt.exists() else None, named.get(path.stem)))
    return found


def _written(path: Path) -> tuple[int, str]:
    return path.stat().st_mtime_ns, path.name
