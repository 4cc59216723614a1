"""`--live`: the smallest real call to each model."""

from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from automaton import model_assignment, process
from automaton.config.charter import NO_CHECK
from automaton.config.models import Model, Roster
from automaton.config.orders import Order
from automaton.doctor import agents, config
from automaton.doctor.errors import AGAIN, told
from automaton.doctor.result import Check
from automaton.domain.run import Outcome, Reason, Skip
from automaton.execution.agent_call import Question
from automaton.execution.context import Context, Ending, Progress
from automaton.harness.base import Unusable
from automaton.project import Project
from automaton.rules.paths import framework
from automaton.storage.rules import LIVE_CALL
from automaton.supervisor.single_call import Errands, one_call
from automaton.text import cost, duration

ROLE = "doctor"
BUDGET = 0.5  # a CLI's own instructions are most of what such a call costs
PROMPT = 'This is a test of the connection. Read nothing and run nothing. Answer with this JSON alone: {"ready": true}'
SCHEMA = {"type": "object", "properties": {"ready": {"type": "boolean"}}, "required": ["ready"]}


class Calls:
    def __init__(self, home: Path, show: Progress) -> None:
        self.home, self.show = home, show
        self._answered: set[tuple[Model, str]] = set()

    def of(self, root: Path | None) -> Iterator[Check]:
        """A model that has answered for one project is not paid for again on the same account."""
        project = Project(root, self.home) if root else framework(self.home)
        with closing(project.journal.db.connection):
            if not config.in_force(project.control()):
                return
            errands = Errands(project, self.show)
            with errands.working():
                for model in agents.serving(project):
                    with suppress(Unusable):  # which its login's check says
                        if (key := (model, project.agent(model).account)) not in self._answered:
                            yield (found := _call(errands, model))
                            self._answered |= {key} if found.status == "ok" else set()
                    if process.interrupted.is_set():
                        raise KeyboardInterrupt


def _call(errands: Errands, model: Model) -> Check:
    budget = model.cost_per_call_usd or min(BUDGET, errands.project.control().charter.order_budget_usd)
    entry = Order(id=LIVE_CALL, title=f"A test call to {model.name}", goal="", check=NO_CHECK, budget_usd=budget)
    alone = model_assignment.Cast(
        model_assignment.Wish(Roster(models=[model]), (ROLE,)), {ROLE: model}
    )  # so that none stands in
    run = errands.run(entry, alone, {}, _ask)
    if isinstance(run, Skip):
        fix = "raise that cap, or try on another night" if run.reason == Reason.BUDGET else AGAIN
        return Check("live", model.name, "failed", f"it was not called ({run.reason}): {run.detail}", fix)
    if run.outcome != Outcome.REPORTED:
        why = run.reason.removeprefix(f"The {ROLE} cannot work: ")
        return told("live", model.name, why, otherwise=f"read `automaton show {run.name}`")
    calls = errands.project.journal.calls(run)
    spent = cost(sum(call.cost for call in calls), any(call.estimated for call in calls))
    names = ", ".join(calls[-1].answered_as) or "it"
    return Check("live", model.name, "ok", f"{names} answered in {duration(calls[-1].seconds)}, for {spent}")


def _ask(ctx: Context) -> None:
    reply = one_call(ctx, Question(ROLE, PROMPT, SCHEMA, lambda _: True))
    if reply.failure:
        raise Ending(Outcome.ERROR, f"It {reply.failure}.")
    if not (reply.answers or reply.text.strip() or any(map(str.strip, reply.said))):
        raise Ending(Outcome.INCONCLUSIVE, "It ended without a word.")
    raise Ending(Outcome.REPORTED, "It answered.")
