"""One call that is no night's work. It is a read-only run, and so has the sandbox, the caps and the journal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from msgspec import structs

from automaton import clock, model_assignment, process
from automaton.config.orders import Order
from automaton.domain.run import Run, Skip
from automaton.domain.run_spec import Brief
from automaton.execution import agent_call
from automaton.execution.context import Context, Progress
from automaton.execution.pipeline import run_one
from automaton.harness.base import Reply
from automaton.planning.input_loader import Gatherer
from automaton.project import Project
from automaton.schedule import power
from automaton.state import model_outages
from automaton.supervisor import recovery
from automaton.work.spec_builder import standing, work_hold
from automaton.workspace.workspace import Bench


class Errands:
    def __init__(self, project: Project, show: Progress) -> None:
        self.project, self.show, self._bench = project, show, Bench(project, project.store)
        self._gatherer = Gatherer(project, manual=True)

    @contextmanager
    def working(self, polled: bool = False) -> Iterator[None]:
        journal = self.project.journal
        with self.project.lock(), process.catching_signals(), power.working() if polled else power.awake():
            if not polled:
                model_outages.try_again(journal)
            recovery.close_crashed(self._bench)
            yield

    def run(
        self,
        entry: Order,
        cast: model_assignment.Cast,
        filled: dict[str, list[str]],
        conduct: Callable[[Context], None],
    ) -> Run | Skip:
        journal, branches = self.project.journal, self.project.repo.branches()

        def terms() -> Brief | Skip:
            if held := work_hold(entry.id, journal.state, clock.now().timestamp()):
                return Skip(entry.id, *held)
            found = standing(entry, self._gatherer.terms(branches))
            if isinstance(found, Skip):
                return found
            return structs.replace(found, cast=cast, filled=filled, read_only=True)

        if isinstance(brief := terms(), Skip):
            return brief
        ended = run_one(self._bench, brief, self._gatherer.night, branches, terms, self.show, conduct)
        if isinstance(ended, Run):
            journal.mark_reported([ended])
            with journal.changing(entry.id) as state:
                state.failures = 0  # it has no breaker
        return ended


def one_call(ctx: Context, question: agent_call.Question) -> Reply:
    ctx.refresh()
    ctx.bench.checkout.reset(ctx.run.start)
    ctx.run.attempts = 1
    ctx.enter(question.role)
    return agent_call.make(ctx, question)
