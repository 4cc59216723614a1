"""What `order` says at once about work that the caps would cut short."""

from collections.abc import Iterator
from math import ceil

from automaton.config import charter, home_directory
from automaton.config.orders import Order
from automaton.domain.run import Reason
from automaton.domain.run_spec import Brief
from automaton.planning import step_budget
from automaton.planning.input_loader import Gatherer, coming_night
from automaton.planning.planner import plan
from automaton.project import Project
from automaton.text import counted, one_line, usd
from automaton.work.spec_builder import standing


def of(project: Project, order: Order) -> Iterator[str]:
    control = project.control()
    facts = Gatherer(project, coming_night(control)).facts()
    if not isinstance(brief := standing(order, facts.terms), Brief):
        return
    if brief.plan:
        state = facts.states.get(order.id)
        course = state.of(brief.identity).course if state else None
        if steps := step_budget.remaining(brief.plan, course):
            first, last = (one_line(steps[at][1].title, 60) for at in (0, -1))
            to_do = f'{counted(len(steps), "step")} to do, from "{first}" to "{last}"'
            each = usd(brief.budget / len(steps))
            yield f"Its plan has {to_do}. Its budget of {usd(brief.budget)} is {each} for each."
    planned = plan([each for each in facts.entries if each.id != order.id and not getattr(each, "status", "")], facts)
    before = sum(max(each.budget, each.left) for each in planned.runs)
    spend, effect = facts.spend, "stop there and go on at a later night" if brief.plan else "wait for a later night"
    for period, key in charter.CAP_KEYS.items():
        limits = [(brief.charter.caps[period], spend.project[period], charter.FILE, f"- {key}: ")]
        if period in control.machine_caps or spend.machine[period] > spend.project[period]:
            limits.append(
                (
                    spend.machine_caps[period],
                    spend.machine[period],
                    str(project.home / home_directory.CONFIG),
                    f"{key} = ",
                )
            )
        for cap, spent, file, line in limits:
            if (room := round(cap - spent - before, 6)) < brief.budget:
                share = " if the work before it spends its whole budgets" if before else ""
                leaves = f"{key} ({usd(cap)}) leaves {usd(max(room, 0))} of its {usd(brief.budget)}{share}"
                enough = ceil(spent + before + brief.budget)
                yield f"{leaves}, so it would {effect}. To raise it, write `{line}{enough}` in {file}."
    for skip in plan(facts.entries, facts).skipped:
        if skip.work == order.id and skip.reason == Reason.CAPACITY:
            yield f"{skip.detail} by the work before it. To run it tonight too, raise that in {charter.FILE}."
