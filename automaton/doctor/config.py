"""The control files, as the audit sees them; and whether a poll would reach the project and find it free to run."""

import shlex
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from automaton.audit import config, model_conflicts
from automaton.audit.finding import EXPIRING, SANDBOX, Finding
from automaton.config import charter
from automaton.config import models as model_config
from automaton.config.loader import Control, of_home
from automaton.doctor.errors import told
from automaton.doctor.result import Check
from automaton.planning.input_loader import Gatherer
from automaton.project import Project
from automaton.text import counted
from automaton.work.spec_builder import project_hold


def in_force(control: Control) -> bool:
    """Whether the charter and the roster can be believed, so that what they name may be run."""
    return not (control.fatal or control.charter_vanished or {charter.FILE, model_config.FILE} & set(control.untrusted))


def of_machine(home: Path) -> Iterator[Check]:
    yield from _checks(home, config.faults(of_home(home)))


def of_project(project: Project) -> Iterator[Check]:
    control, subject = project.control(), str(project.root)
    found = chain(config.faults(control), config.untrusted(control))
    if not in_force(control):
        yield from _checks(project.root, found)
        return
    sound = True
    for check in _checks(
        project.root, chain(found, model_conflicts.in_control(control), config.entries(project, control))
    ):
        sound = False
        yield check
    if held := project_hold(control, Gatherer(project).terms().hold):
        yield told("control", subject, f"nothing runs, since {held[1]}", "warning", "set paused: no")
    elif sound:
        listed = f"{counted(len(control.book.orders), 'order')} and {counted(len(control.loops), 'loop')}"
        yield Check("control", subject, "ok", f"no faults in the control files, which have {listed}")


def unregistered(root: Path) -> Check:
    fix = f"automaton init --project {shlex.quote(str(root))}"
    return Check("schedule", str(root), "failed", "it is not registered, so no poll reaches it", fix)


def _checks(place: Path, findings: Iterable[Finding]) -> Iterator[Check]:
    for each in findings:
        message = each.message if each.message.startswith(f"{each.subject}:") else f"{each.subject}: {each.message}"
        yield Check(
            "control", str(place), "warning" if each.category in (EXPIRING, SANDBOX) else "failed", message, each.fix
        )
