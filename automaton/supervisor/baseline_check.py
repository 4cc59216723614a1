"""Seeing a command work in the sandbox, on the base branch as it is, with nothing recorded."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from automaton.config.orders import Order
from automaton.domain.run import Evidence, Skip
from automaton.domain.work_state import WorkState
from automaton.environment.failure_diagnosis import Cause
from automaton.errors import Refusal
from automaton.execution import check, dependencies, detector
from automaton.planning.input_loader import Gatherer
from automaton.project import Project
from automaton.supervisor.dry_run import unrecorded
from automaton.text import tail
from automaton.work.spec_builder import standing
from automaton.workspace import commands
from automaton.workspace.dependency_install import SetupFailed
from automaton.workspace.workspace import temporary


class Proof(Struct):
    status: Literal["passed", "failed", "not-run"]
    evidence: Evidence | None = None  # of the command, or of a `setup` that failed before it
    cause: Cause | None = None
    hindrance: str = ""  # why it was not run


def prove(project: Project, command: str, note: Callable[[str], None] = lambda _: None) -> Proof:
    terms = Gatherer(project).terms()
    brief = standing(Order(id="init", title="", goal="", check=command, budget_usd=0), terms)
    if isinstance(brief, Skip):
        return Proof("not-run", hindrance=brief.detail)
    with temporary(project) as bench:
        ctx, at = unrecorded(bench, brief, terms, WorkState())
        ctx.folder = bench.store / "logs"
        try:
            detector.fetch(bench, brief, at)
            bench.sandbox(brief, at.start)
            note(brief.base)
            dependencies.ready(ctx)
            found = check.once(ctx, at.start, "baseline")
        except SetupFailed as error:
            ran, output = error.result, tail(error.result.output, check.SHOWN)
            return Proof(
                "failed", Evidence(brief.charter.setup or "", ran.code, ran.seconds, output, ran.timed_out), error.cause
            )
        except Refusal as error:
            return Proof("not-run", hindrance=str(error))
        if found.passed:
            return Proof("passed", found)
        return Proof("failed", found, commands.cause(bench, brief, found.output, found.timed_out))
