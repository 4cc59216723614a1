"""What went wrong: completed tasks' reports, checkers' rejections, and the operator's reasons."""

import os
from collections.abc import Collection, Iterator
from functools import cached_property

from automaton import files, secrets
from automaton.errors import Refusal
from automaton.project import Project
from automaton.rules import paths
from automaton.storage.rules import RuleLog
from automaton.tasks import phases
from automaton.tasks.store import ROUNDS, Shelf, TaskFolder
from automaton.text import fenced, plain

REPORTS = tuple(phases.ARTIFACTS[phase] for phase in ("bug_find", "adversarial_bug_find", phases.REFEREE))
SOURCE_LIMIT, CASE_LIMIT, CALL_LIMIT = 20_000, 50_000, 60_000  # characters


class Case:
    """One task, rejection or reason. It is scanned whole, and once."""

    def __init__(
        self, key: str, name: str, filled: dict[str, list[str]], text: str = "", task: TaskFolder | None = None
    ) -> None:
        self.key, self.name, self.filled, self.task, self._text = key, name, filled, task, text

    @cached_property
    def sources(self) -> dict[str, str]:
        """As a model is shown them. Raises Refusal if a file cannot be read."""
        found, room = {}, CASE_LIMIT
        for source, text in _reports(self.task) if self.task else [(self.name, self._text)]:
            if shown := _shortened(secrets.mask(plain(text)).strip(), min(SOURCE_LIMIT, room)):
                found[plain(source)] = shown
                if (room := room - len(shown)) < SOURCE_LIMIT // 20:
                    break
        return found

    @property
    def size(self) -> int:
        return sum(len(source) + len(text) for source, text in self.sources.items())


def cases(project: Project, without: Collection[str] = ()) -> Iterator[Case]:
    """A task whose state cannot be read is left for later; the audit names it."""
    log = RuleLog(project.journal)
    for number, work, decision in log.reasons():
        if (key := f"reason {number}") not in without:
            runs = [*filter(None, map(project.journal.run, decision.runs))] or project.journal.latest_runs(1, work)
            authors = sorted({name for run in runs for name in (*run.answered_as, run.maker) if name})
            yield Case(key, f"{work}/operator-{number}", {phases.IMPLEMENT: authors}, decision.why)
    for number, failure in log.failures().items():
        if (key := f"rejection {number}") not in without:
            yield Case(key, failure.source, {phases.IMPLEMENT: failure.authors}, failure.text)
    for task in Shelf(paths.of(project)).tasks():
        try:
            if task.phase() != phases.COMPLETE:
                continue
            # One that was sent back and completed again has new reports.
            if (key := f"task {task.name!a} {task.settings().made} {task.rounds()}") not in without:
                yield Case(key, f"tasks/{plain(task.name)}", task.filled(), task=task)
        except Refusal:
            continue


def unscanned(project: Project) -> Iterator[Case]:
    return cases(project, RuleLog(project.journal).scanned())


def sources_of(found: list[Case]) -> dict[str, str]:
    return {source: text for case in found for source, text in case.sources.items()}


def shown(sources: dict[str, str]) -> str:
    return "\n\n".join(f"Source: {source}\n{fenced(text)}" for source, text in sources.items())


def quotes(text: str, passage: str) -> bool:
    return bool(passage.strip()) and " ".join(passage.split()) in " ".join(text.split())


def _reports(task: TaskFolder) -> Iterator[tuple[str, str]]:
    """What a review sent back is in an earlier round, since the last one passed."""
    rounds = task.path / ROUNDS
    numbers = os.listdir(rounds) if rounds.is_dir() and not files.is_link(rounds) else []
    names = [
        f"{ROUNDS}/{number}/{phases.ARTIFACTS[phase]}"
        for number in sorted(filter(str.isdecimal, numbers), key=int)
        if not files.is_link(rounds / number)
        for phase in phases.REVIEWS
    ]
    return ((f"tasks/{task.name}/{name}", task.text(name)) for name in (*REPORTS, *names))


def _shortened(text: str, limit: int) -> str:
    """A report's findings may be at either end."""
    return text if len(text) <= limit else f"{text[: limit // 2]}\n[…]\n{text[-limit // 2 :]}"
