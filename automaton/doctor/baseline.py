"""Whether the check passes on the base, by the step that begins each run, on a bench that no night uses."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress

from automaton.audit.config import unheld_terms
from automaton.audit.finding import DAMAGE
from automaton.config.orders import Order
from automaton.doctor.errors import guarded, told
from automaton.doctor.result import Check
from automaton.domain.run import Evidence, Skip
from automaton.domain.run_spec import Brief
from automaton.domain.work_state import WorkState
from automaton.errors import Refusal
from automaton.execution import check, detector
from automaton.execution.context import Ending
from automaton.project import Project, digest
from automaton.sandbox.base import NoSandbox
from automaton.storage.database import FILE, Database
from automaton.storage.project_store import Journal
from automaton.supervisor.dry_run import unrecorded
from automaton.text import counted, duration, one_line
from automaton.work.spec_builder import Terms, is_finished, standing
from automaton.workspace import commands
from automaton.workspace.dependency_install import SetupFailed
from automaton.workspace.workspace import Bench, temporary

Note = Callable[[str], None]
_ONLY_HERE = "It gets only committed files, no network and none of your variables; `env` and `read_paths` give it more"


def of_project(replica: Project, note: Note) -> Iterator[Check]:
    """Each base and check that work would start from. An order's own check is meant to fail until it is done."""
    control, subject = replica.control(), str(replica.root)
    terms = unheld_terms(replica, control)
    usual = standing(Order(id="doctor", title="", goal="", budget_usd=0), terms)
    if isinstance(usual, Skip):
        yield told("check", subject, usual.detail)
    to_do = (entry for entry in control.entries if not is_finished(entry, replica.journal.state(entry.id)))
    listed = (standing(entry, terms) for entry in to_do if entry.file not in control.untrusted)
    briefs = [
        each for each in (*listed, usual) if isinstance(each, Brief) and not (each.read_only or each.must_turn_green)
    ]
    with temporary(replica) as bench:
        for brief in {(each.base, each.check): each for each in briefs}.values():
            yield from guarded("check", subject, _one(bench, brief, terms, note))


def _one(bench: Bench, brief: Brief, terms: Terms, note: Note) -> Iterator[Check]:
    journal, subject = bench.project.journal, str(bench.project.root)
    ctx, at = unrecorded(bench, brief, terms, WorkState())
    # A pass here must not stand in for a night's baseline, nor for one under the scheduler: their PATH may differ.
    own_key = digest(repr((key := check.baseline_key(ctx), os.environ.get("PATH"))).encode())
    passes = f"`{one_line(brief.check or '', 100)}` passes on {brief.base}"
    passes += " in the sandbox" if brief.charter.sandbox else ""
    if any(journal.green(each) is not None for each in (key, own_key)):
        yield Check("check", subject, "ok", f"{passes}, as was seen earlier on this commit")
        return
    if brief.check:
        note(f"Running `{one_line(brief.check, 100)}` on {brief.base} of {subject}")
    began = time.monotonic()
    try:
        detector.fetch(bench, brief, at)
        bench.sandbox(brief, at.start)
    except NoSandbox:
        yield Check("check", subject, "warning", "it was not run, for lack of a sandbox", "mend the sandbox first")
        return
    try:
        with suppress(Ending):
            check.baseline(ctx)
    except SetupFailed as error:
        fix = error.cause.remedy if error.cause else "correct `setup` in CHARTER.md"
        yield Check(
            "check", subject, "failed", error.what + (f". Likely cause: {error.cause.why}" if error.cause else ""), fix
        )
        return
    if not brief.check:
        yield Check(
            "check", subject, "warning", "there is none, so no test holds work back", "set `check` in CHARTER.md"
        )
    elif red := ctx.run.baseline:
        yield _failure(bench, subject, brief, red)
    elif "flaky" in ctx.run.flags:
        yield Check("check", subject, "warning", f"{passes}, but only at the second try", "mend the flaky test")
    else:
        _remember(bench.project, own_key, ctx.passing_before)
        tests = f"{counted(ctx.passing_before, 'test')}, " if ctx.passing_before else ""
        yield Check("check", subject, "ok", f"{passes} ({tests}{duration(time.monotonic() - began)})")


def _failure(bench: Bench, subject: str, brief: Brief, red: Evidence) -> Check:
    said = ", ".join(red.failing[:10]) or " ".join(red.output.splitlines()[-5:])[-400:]
    how, fix = f"exits with {red.exit_code}", "repair it, or correct `check` in CHARTER.md"
    if red.timed_out:
        how = "does not finish"
    if cause := commands.cause(bench, brief, red.output, red.timed_out):
        said, fix = f"{said.rstrip('. ')}. Likely cause: {cause.why}".lstrip(". "), cause.remedy
    elif red.exit_code in (126, 127):
        fix = "install what it names and put that on PATH, or correct `check` in CHARTER.md"
    elif brief.charter.sandbox:
        fix += f". {_ONLY_HERE}"
    message = f"`{one_line(red.command, 100)}` {how} on {brief.base}" + (
        f": {one_line(said, 1000)}" if said.strip() else ""
    )
    return Check("check", subject, "failed", message, fix)


def _remember(replica: Project, key: str, passing: int) -> None:
    """In the real journal, if that knows the project."""
    if (replica.home / FILE).exists():
        with suppress(Refusal, *DAMAGE), closing((database := Database(replica.home)).connection):
            if (journal := Journal(database, replica.journal.project)).own():
                journal.set_green(key, passing)
