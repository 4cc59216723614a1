"""The coming plan, what runs now, and a timeline of each night."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from flask import Blueprint, render_template, request

from automaton import clock, status
from automaton.dashboard.request_context import page_number, scope
from automaton.domain.run import Skip
from automaton.planning.input_loader import tonight
from automaton.project import Project
from automaton.queries import nights
from automaton.work.spec_builder import TICKED

page = Blueprint("nights", __name__)
NIGHTS, ROWS_OF_MANY, ROWS_OF_ONE = 7, 12, 200
HOUR = timedelta(hours=1)


@dataclass
class Sheet:
    """One night of all the projects that are shown."""

    name: str
    runs: list[tuple[str, nights.Line]]
    skipped: list[tuple[str, Skip]]
    missed: list[str]

    def __post_init__(self) -> None:
        self.runs.sort(key=lambda pair: (pair[1].started, pair[1].number))
        lines, now = [line for _, line in self.runs], clock.now()
        self.outcomes = Counter(line.outcome or "running" for line in lines)
        self.cost_usd = sum(line.cost_usd for line in lines)
        self.cost_estimated = any(line.cost_estimated for line in lines)
        self.begins = (lines[0].started if lines else now).replace(minute=0, second=0, microsecond=0)
        for line in lines:
            line.ended = line.ended if line.outcome else min(max(now, line.started), line.started + 24 * HOUR)
        hours = (max((line.ended for line in lines), default=now) - self.begins) // HOUR + 1
        step = -(-hours // 4)
        self.ticks = [(self.begins + HOUR * step * at).astimezone() for at in range(-(-hours // step) + 1)]

    def across(self, moment: datetime) -> float:
        """From 0 to 1."""
        return (moment - self.begins) / (self.ticks[-1] - self.begins)


def latest(count: int, before: str = str(date.max)) -> list[str]:
    def list_begun_nights(project: Project) -> list[str]:
        next_night = tonight(project.control()) + timedelta(days=1)
        return nights.latest(project, count, min(before, str(next_night)))

    found = scope().each(list_begun_nights)
    return sorted({name for names in found.values() for name in names}, reverse=True)[:count]


def sheets(names: list[str]) -> list[Sheet]:
    found = scope().each(lambda project: nights.of(project, names))
    return [
        Sheet(
            name,
            [(key, line) for key, its in found.items() for line in its[name].runs],
            [(key, skip) for key, its in found.items() for skip in its[name].skipped],
            sorted({missed for its in found.values() for missed in its[name].missed}),
        )
        for name in names
    ]


@page.get("/nights")
def show() -> str:
    one, before = (request.args.get(name, type=date.fromisoformat) for name in ("night", "before"))
    names = [str(one)] if one else latest(NIGHTS + 1, str(before or date.max))
    shown, rows = sheets(names[:NIGHTS]), ROWS_OF_ONE if one else ROWS_OF_MANY
    last = max(-(-len(shown[0].runs) // rows), 1) if one else 1
    return render_template(
        "nights.html",
        statuses={} if one or before else scope().each(status.overview),
        sheets=shown,
        one=one,
        before=before,
        older=names[NIGHTS - 1] if names[NIGHTS:] else None,
        rows=rows,
        number=page_number("page", last),
        last=last,
        TICKED=TICKED,
    )
