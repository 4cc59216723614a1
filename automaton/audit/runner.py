"""What is wrong with a project as it stands, or outside one with the home's tasks. Nothing is changed."""

import re
from collections.abc import Iterator
from pathlib import Path

from automaton import model_assignment
from automaton.audit import config, history, model_conflicts, schedule, tasks
from automaton.audit.finding import DAMAGE, Finding, InCode, damage, guarded
from automaton.audit.project_snapshot import Replica, journal_copy
from automaton.config import models as model_config
from automaton.config.loader import Control, of_home
from automaton.domain.run import WorkItem
from automaton.errors import BadControl
from automaton.project import Project, digest
from automaton.rules import model_conflicts as conflicts
from automaton.storage.database import Database
from automaton.tasks.store import FOLDER, Shelf


def findings(root: Path | None, home: Path) -> list[Finding]:
    """Grouped by category. `root` is a repository, or None for the home."""
    with journal_copy(home) as (database, harm):
        try:
            found = _look(root, home, database, has_history=not harm)
        except DAMAGE as error:  # in the project's own record, without which it cannot be opened
            harm, empty = damage(error), Database(database.home / "blank")
            found = _look(root, home, empty, has_history=False)
            empty.connection.close()
    return sorted(dict.fromkeys([*filter(None, [harm]), *found]), key=lambda each: each.category)


def work_items(project: Project, work: str, read_only: bool) -> list[WorkItem]:
    """For a loop that works from the audit. A key leaves out figures, which change from night to night."""
    return [
        WorkItem(_key(each), f"{each.category}: {each}", True)
        for each in findings(project.root, project.home)
        if each.subject != work and (read_only or isinstance(each, InCode))
    ]


def _key(finding: Finding) -> str:
    return digest(repr((finding.category, finding.subject, re.sub(r"[\d.,]+", "", finding.message))).encode())[:16]


def _look(root: Path | None, home: Path, database: Database, has_history: bool) -> list[Finding]:
    project = Replica(root, home, database) if root else None
    try:
        control = project.control() if project else of_home(home)
    except BadControl as error:
        control = Control(fatal=error.faults)
    checks = [*_checks(project.folder.path if project else home, control, project, has_history)]
    checks.append(("schedule", schedule.jobs(home)))
    return [finding for subject, check in checks for finding in guarded(check, subject)]


def _checks(
    place: Path, control: Control, project: Project | None, has_history: bool
) -> Iterator[tuple[str, Iterator[Finding]]]:
    """Each check is a generator, with a name for what it looks at in case it cannot."""
    yield "control files", config.faults(control)
    yield FOLDER, tasks.of_shelf(Shelf(place), model_assignment.mode(control.roster) == "multi")
    if not any(fault.file.endswith(model_config.FILE) for fault in control.fatal):
        yield model_config.FILE, model_conflicts.in_control(control)
    if project and control.entries:
        yield "loops", config.entries(project, control)
    if project and has_history:
        yield "control files", config.untrusted(control)
        yield "proposals", history.proposals(project, control)
        yield "rules", _rules(project)
        yield "runs", history.runs(project, control)
        if control.digest:  # the control files could be read, so the caps are known
            yield "spend", history.spend(project, control)
            yield "schedule", schedule.nights(project)


def _rules(project: Project) -> Iterator[Finding]:
    yield from (Finding(*each) for each in conflicts.problems(project))
