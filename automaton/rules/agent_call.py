"""One call by a rule agent, by a model that the matrix allows."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache, partial

from msgspec import Struct

from automaton import clock, model_assignment
from automaton.config.charter import NO_CHECK
from automaton.config.orders import Order
from automaton.domain.run import Outcome, Skip
from automaton.errors import Refusal
from automaton.execution import agent_call
from automaton.execution.context import Context, Ending, Progress
from automaton.harness.base import Json, Reply
from automaton.project import Project
from automaton.rules import model_conflicts
from automaton.storage.rules import WORK, RuleJob, RuleLog
from automaton.supervisor.single_call import Errands, one_call

Take = Callable[[Json, RuleJob], str]  # it stores an answer, and says what came of it


class Ask(Struct):
    cast: model_assignment.Cast
    opposed: dict[str, list[str]]
    prompt: str
    schema: Json


class Agents:
    def __init__(self, project: Project, role: str, model: str | None, show: Progress, polled: bool) -> None:
        self.project, self.role, self.polled = project, role, polled
        self.control = project.control().sound()
        self.wish = model_conflicts.wish(self.control.roster, role, model)
        self.cost = 0.0
        self._errands, self._readiness = Errands(project, show), cache(project.readiness)

    def working(self) -> AbstractContextManager[None]:
        return self._errands.working(self.polled)

    def cast(self, opposed: dict[str, list[str]]) -> model_assignment.Cast:
        try:
            return model_assignment.cast(self.wish, opposed, self._readiness)
        except (model_assignment.Conflict, model_assignment.NoneUsable) as error:
            raise Refusal(f"{self.role} did not run: {error}.") from None

    def ask(self, ask: Ask, take: Take) -> None:
        """Raises Refusal if there was no answer to take."""
        entry = Order(id=WORK[self.role], title=self.role, goal="", check=NO_CHECK)
        ended = self._errands.run(entry, ask.cast, ask.opposed, partial(self._call, ask, take))
        if isinstance(ended, Skip):
            raise Refusal(f"{self.role} did not run ({ended.reason}): {ended.detail}")
        self.cost = round(self.cost + sum(each.cost for each in self.project.journal.calls(ended)), 6)
        if ended.outcome != Outcome.REPORTED:
            again = f"Its input is kept for the next one; `automaton show {ended.name}` has more."
            raise Refusal(f"{self.role} failed ({ended.outcome}): {ended.reason} {again}")

    def _call(self, ask: Ask, take: Take, ctx: Context) -> None:
        def answer(reply: Reply) -> Json | None:
            lists = ask.schema["properties"]
            return next((it for it in reversed(reply.answers) if any(type(it.get(k)) is list for k in lists)), None)

        reply = one_call(ctx, agent_call.Question(self.role, ask.prompt, ask.schema, lambda it: bool(answer(it))))
        if reply.failure:
            raise Ending(Outcome.ERROR, f"The model {reply.failure}.")
        if not (given := answer(reply)):
            raise Ending(Outcome.INCONCLUSIVE, "The model gave no answer in the form that was asked for.")
        assert ctx.brief.cast
        names = list(dict.fromkeys([ctx.brief.cast.maker.name, *sorted(reply.models)]))
        twins = [
            each
            for each in model_assignment.clashes(ask.opposed | {self.role: names})
            if self.role in (each.role, each.other)
        ]
        if twins and ask.cast.divergent:
            raise Ending(Outcome.INCONCLUSIVE, f"It turned out that {twins[0]}. List another model in models.json.")
        job = RuleJob(self.role, clock.stamp(), ctx.run.id, names, ask.opposed)
        with ctx.project.owed.together():
            said = take(given, job)
            RuleLog(ctx.journal).add(job)
        raise Ending(Outcome.REPORTED, said)
