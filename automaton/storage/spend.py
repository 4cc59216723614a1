"""What has been spent or is held by live runs, by period, for a project and for the machine."""

from collections.abc import Callable, Iterable, Mapping
from datetime import date, timedelta

from msgspec import Struct, json

from automaton.config.charter import CAP_KEYS
from automaton.config.entries import owner
from automaton.domain.work_state import ProjectState
from automaton.storage.database import ESTIMATED
from automaton.storage.project_store import WITH_TARGETS, Journal


class LoopSpend(Struct):
    total: float = 0
    tokens_tonight: int = 0
    runs_tonight: int = 0


class Spend(Struct):
    project: dict[str, float]  # by period: night, week, month
    machine: dict[str, float]
    machine_caps: dict[str, float]
    last_night: float = 0
    loops: dict[str, LoopSpend] = {}  # each with all its targets

    def room(self, caps: Mapping[str, float], work: str, loop_total: float | None) -> tuple[float, str]:
        """What the tightest cap still allows, and that cap's name."""
        left = [(caps[period] - self.project[period], key) for period, key in CAP_KEYS.items()]
        left += [(self.machine_caps[p] - self.machine[p], f"the machine's {key}") for p, key in CAP_KEYS.items()]
        if loop_total is not None:
            left.insert(0, (loop_total - self.loops.get(work, LoopSpend()).total, "budget_loop_total_usd"))
        amount, cap = min(left, key=lambda pair: round(pair[0], 6))
        return max(round(amount, 6), 0), cap


def spend(
    journal: Journal,
    night: date,
    caps: Mapping[str, float],
    machine_caps: Mapping[str, float],
    is_live: Callable[[str, ProjectState, bool], bool],
    loops: Iterable[str] = (),
    running: int = 0,
) -> Spend:
    """Booked calls count, and so does what live runs may still spend, except the run numbered `running`.

    Another project's caps count towards the machine's if `is_live(id, state, has_spent)`.
    """
    db, tonight, firsts = journal.db, night.isoformat(), first_nights(night)
    rows = db.rows(
        """SELECT night, project, sum(cost) FROM calls WHERE night >= ?1 GROUP BY night, project UNION ALL
           SELECT night, project, max(0, held - (SELECT total(cost) FROM calls WHERE run = runs.id))
           FROM runs INDEXED BY runs_open WHERE held IS NOT NULL AND id != ?2""",
        min(firsts.values()),
        running,
    )
    mine = [row for row in rows if row[1] == journal.project]

    def by_period(booked: list[tuple[str, str, float]]) -> dict[str, float]:
        return {
            # Tomorrow may have begun for a project with other hours. Nights further ahead were rehearsals.
            period: round(sum(cost for on, project, cost in booked if first <= on <= last(project)), 6)
            for period, first in firsts.items()
        }

    def last(project: str) -> str:
        return tonight if project == journal.project else str(night + timedelta(days=1))

    spending_projects = {project for _, project, cost in rows if cost}
    every = [caps]
    for project_id, data in db.rows("SELECT id, data FROM projects WHERE id != ?", journal.project):
        state = json.decode(data, type=ProjectState)
        if state.caps and is_live(project_id, state, project_id in spending_projects):
            every.append(state.caps)
    largest = {period: max(each.get(period, 0) for each in every) for period in firsts}
    yesterday = str(night - timedelta(days=1))
    return Spend(
        by_period(mine),
        by_period(rows),
        largest | dict(machine_caps),
        round(sum(cost for on, _, cost in mine if on == yesterday), 6),
        {work: _loop(journal, work, tonight) for work in loops},
    )


def first_nights(night: date) -> dict[str, str]:
    return {"night": str(night), "week": str(night - timedelta(days=6)), "month": str(night.replace(day=1))}


def estimates(journal: Journal) -> dict[str, str]:
    """For each order or loop that has had one, the last night on which a call's cost was only estimated."""
    query = f"SELECT work, max(night) FROM calls WHERE project = ? AND {ESTIMATED} GROUP BY work ORDER BY 2"
    return {owner(work): night for work, night in journal.db.rows(query, journal.project)}


def _loop(journal: Journal, work: str, night: str) -> LoopSpend:
    query = f"""SELECT total(cost), total(tokens * (night = ?3)),
               (SELECT count(*) FROM runs WHERE project = ?1 AND {WITH_TARGETS} AND night = ?3 AND attempts)
               FROM calls WHERE project = ?1 AND {WITH_TARGETS}"""
    total, tokens, runs = journal.db.rows(query, journal.project, work, night)[0]
    return LoopSpend(round(total, 6), int(tokens), runs)
