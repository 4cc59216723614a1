"""What was booked over some nights, by night, loop and model, with the estimates kept apart."""

from collections import defaultdict
from datetime import date

from msgspec import Struct

from automaton.config.entries import owner
from automaton.project import Project
from automaton.storage.spend import Spend, estimates, first_nights


class Amount(Struct):
    measured: float = 0
    estimated: float = 0

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(self.measured + other.measured, self.estimated + other.estimated)

    @property
    def total(self) -> float:
        return self.measured + self.estimated


class OfLoop(Struct):
    id: str
    title: str
    amount: Amount
    lifetime: float
    cap: float | None


class Booked(Struct):
    now: Spend  # as the caps count it, with what live runs hold
    caps: dict[str, float]
    nights: dict[str, Amount]
    models: dict[str, Amount]
    loops: list[OfLoop]
    other: Amount  # orders, tasks, rule jobs, and loops that are no longer listed
    inexact: set[str]  # the periods and the loops whose totals hold an estimate


def booked(project: Project, first: date, tonight: date) -> Booked:
    control = project.control()
    now = project.spend(tonight, [loop.id for loop in control.loops])
    query = """SELECT night, work, json_extract(CAST(data AS TEXT), '$.model'),
                      json_extract(CAST(data AS TEXT), '$.estimated'), total(cost)
               FROM calls INDEXED BY calls_by_night WHERE night BETWEEN ? AND ? AND project = ? GROUP BY 1, 2, 3, 4"""
    nights, works, models = (defaultdict[str, Amount](Amount) for _ in range(3))
    rows = project.journal.db.rows(query, str(first), str(tonight), project.journal.project)
    for night, work, model, estimated, cost in rows:
        amount = Amount(0, cost) if estimated else Amount(cost, 0)
        nights[night] += amount
        works[owner(work)] += amount
        models[model] += amount
    loops = [
        OfLoop(loop.id, loop.title, works.pop(loop.id, Amount()), now.loops[loop.id].total, loop.budget_loop_total_usd)
        for loop in control.loops
    ]
    guessed = estimates(project.journal)
    periods = {period for period, since in first_nights(tonight).items() if max(guessed.values(), default="") >= since}
    other = sum(works.values(), Amount())
    return Booked(now, control.charter.caps, dict(nights), dict(models), loops, other, {*periods, *guessed})
