"""Control files that are faulty or not in force, and loops that cannot run or soon will not."""

from collections.abc import Iterator

from msgspec import structs

from automaton import model_assignment
from automaton.audit.finding import CONTROL, EXPIRING, LOOP, SANDBOX, Finding, of_fault
from automaton.config import charter, loops
from automaton.config.loader import Control
from automaton.config.loops import Loop
from automaton.domain.run import Reason, Skip
from automaton.domain.run_spec import Brief
from automaton.planning.input_loader import Gatherer, tonight
from automaton.project import Project
from automaton.reports import action_items
from automaton.state.transitions import BREAKER
from automaton.work import backlog, loop_targets
from automaton.work.spec_builder import Terms, is_finished, standing, wish_for


def faults(control: Control) -> Iterator[Finding]:
    owners = {fault: entry.id for entry in control.entries for fault in entry.faults}
    for fault in control.faults:
        of_loop = fault.file == loops.FILE or fault.file.startswith("loops/")
        yield of_fault(LOOP if of_loop else CONTROL, owners.get(fault, fault.file), fault)
    if control.charter_vanished:
        fix = "`automaton init` restores it; `automaton trust` does without"
        yield Finding(CONTROL, charter.FILE, "it has vanished, so nothing runs", fix)
    if not control.charter.sandbox:
        message = "it says sandbox: off, so agents run with all your rights"
        yield Finding(SANDBOX, charter.FILE, message, "remove that line")


def untrusted(control: Control) -> Iterator[Finding]:
    for name in control.untrusted:
        yield Finding(CONTROL, name, "git tracks it, and its content is not trusted", "read it, then `automaton trust`")


def unheld_terms(project: Project, control: Control) -> Terms:
    """As if nothing held the project, since a pause mends nothing."""
    unheld = structs.replace(control, fatal=[], untrusted=[], charter_vanished=False)
    unheld.charter = structs.replace(control.charter, paused=False)
    unheld.book = structs.replace(control.book, loops_off_at=0)
    terms = Gatherer(project).terms()
    return structs.replace(terms, control=unheld, hold=None)


def entries(project: Project, control: Control) -> Iterator[Finding]:
    night, terms = tonight(control), unheld_terms(project, control)
    for entry in loop_targets.expand(control.entries, terms.branches, terms.cases):
        if is_finished(entry, project.journal.state(entry.id)):
            continue
        found = standing(entry, terms)
        if isinstance(found, Skip) and found.reason == Reason.INVALID and not entry.faults:
            message, _, fix = found.detail.rpartition(". Fix: ")
            yield Finding(LOOP if isinstance(entry, Loop) else CONTROL, entry.id, message, fix.removesuffix("."))
        elif isinstance(found, Brief) and found.loop:
            yield from _stalled(project, found, terms.branches.tips[found.base])
    for loop in control.loops:
        if loop.status == "active" and loop.review_by and loop.review_by <= night + action_items.EXPIRING:
            message = f"its review_by {'was' if loop.review_by < night else 'is'} {loop.review_by}"
            yield Finding(EXPIRING, loop.id, message, f"give it a new date in {loop.file}, or set status: done")


def _stalled(project: Project, brief: Brief, head: str) -> Iterator[Finding]:
    """A sound loop that night after night does nothing."""
    if (failures := project.journal.state(brief.id).failures) >= BREAKER:
        fix = f"see why with `automaton show {brief.id}`, then `automaton resume {brief.id}`"
        yield Finding(LOOP, brief.id, f"its breaker is open after {failures} failed runs", fix)
    source = brief.recipe.source
    if source and source.kind == "backlog" and (read := backlog.read(project, source.path, head)).items is None:
        yield Finding(
            LOOP, brief.id, f"its backlog {source.path} {read.lack}", "write it in UTF-8, or correct its path"
        )
    if not brief.recipe.make:
        try:
            model_assignment.cast(wish_for(brief.entry, brief.recipe, project.control().roster), {}, project.readiness)
        except model_assignment.NoneUsable as error:
            yield Finding(LOOP, brief.id, str(error), "`automaton models` shows what each one lacks")
        except model_assignment.Conflict:  # which is a finding of its own
            return
