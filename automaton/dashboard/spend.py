"""Spend against the caps, by night, loop and model."""

from collections import defaultdict
from datetime import date, timedelta
from math import ceil, floor, log10

from flask import Blueprint, render_template, request

from automaton import clock
from automaton.dashboard.request_context import scope
from automaton.planning.input_loader import tonight
from automaton.queries import spend
from automaton.queries.spend import Amount

page = Blueprint("spend", __name__)
SPANS = (7, 30, 90)


@page.get("/spend")
def show() -> str:
    span = next((each for each in SPANS if str(each) == request.args.get("nights")), SPANS[1])
    current = scope().each(lambda project: tonight(project.control()))
    last = max(current.values(), default=clock.now().date())
    nights: dict[date, Amount] = {last - timedelta(days=days): Amount() for days in reversed(range(span))}
    found = scope().each(lambda project: spend.booked(project, min(nights), tonight(project.control())))
    models = defaultdict[str, Amount](Amount)
    for booked in found.values():
        for night in nights:
            nights[night] += booked.nights.get(str(night), Amount())
        for model, amount in booked.models.items():
            models[model] += amount
    first = next(iter(found.values()), None)
    cap = (first.now.machine_caps if len(found) > 1 else first.caps)["night"] if first else 0
    return render_template(
        "spend.html",
        span=span,
        spans=SPANS,
        found=found,
        first=first,
        inexact={name for booked in found.values() for name in booked.inexact},
        nights=nights,
        total=sum(nights.values(), Amount()),
        other=sum((booked.other for booked in found.values()), Amount()),
        models=sorted(models.items(), key=lambda pair: -pair[1].total),
        cap=cap,
        ticks=_ticks(max(cap, *(amount.total for amount in nights.values()))),
    )


def _ticks(highest: float) -> list[float]:
    """Round amounts, from nothing to the highest or just above."""
    highest = max(highest, 0.04)
    unit = 10.0 ** floor(log10(highest / 4))
    step = next(unit * factor for factor in (1, 2, 5, 10) if highest <= 4 * unit * factor)
    return [step * at for at in range(ceil(round(highest / step, 6)) + 1)]
