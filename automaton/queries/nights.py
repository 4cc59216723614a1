"""Past nights: a line for each run, and what was skipped."""

from datetime import datetime, timedelta
from functools import cache

from msgspec import Struct

from automaton.domain.plan_progress import Step
from automaton.domain.run import Outcome, Skip
from automaton.project import Project
from automaton.work.spec_builder import TICKED


class Line(Struct, kw_only=True):
    number: int
    work: str
    title: str
    step: Step | None
    started: datetime
    ended: datetime
    outcome: Outcome | None
    phase: str
    reason: str
    decision: str | None
    cost_usd: float
    cost_estimated: bool


class Night(Struct):
    runs: list[Line]
    skipped: list[Skip]
    missed: list[str]  # the nights before it on which nothing polled


def latest(project: Project, count: int, before: str) -> list[str]:
    """The nights on which anything ran or was planned, newest first."""
    each = "SELECT * FROM (SELECT DISTINCT night FROM {} WHERE project = ?1 AND night < ?2 ORDER BY 1 DESC LIMIT ?3)"
    query = f"{each.format('runs')} UNION {each.format('nights')} ORDER BY 1 DESC LIMIT ?3"
    return [night for (night,) in project.journal.db.rows(query, project.journal.project, before, count)]


def of(project: Project, names: list[str]) -> dict[str, Night]:
    journal, fates, found = project.journal, cache(project.journal.fates), {}
    for name in names:
        lines, state = [], journal.night(name)
        for run in journal.runs_of_night(name):
            calls, started = journal.calls(run), datetime.fromisoformat(run.started).astimezone()
            line = Line(
                number=run.id,
                work=run.work,
                title=run.title,
                step=run.step,
                started=started,
                ended=started + timedelta(seconds=run.seconds),
                outcome=run.outcome,
                phase=run.phase,
                reason=run.reason,
                decision=fates(run.work).get(run.id) if run.approved else None,
                cost_usd=sum(call.cost for call in calls),
                cost_estimated=any(call.estimated for call in calls),
            )
            lines.append(line)
        ran = {line.work for line in lines}
        skipped = [skip for skip in state.skipped if skip.work not in ran and skip.detail != TICKED] if state else []
        found[name] = Night(lines, skipped, state.missed if state else [])
    return found
