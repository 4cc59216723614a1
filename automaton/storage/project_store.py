"""One project's part of the journal."""

from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from msgspec import Struct, convert, json

from automaton import clock
from automaton.domain.run import Call, Outcome, Run, RunRemains, RunSummary, Skip, Tokens
from automaton.domain.work_state import Decision, Outage, PlanUse, ProjectState, WorkState
from automaton.storage.database import Database

_SUMMARY, _STATE = json.Decoder(RunSummary), json.Decoder(WorkState)
# The work ?2 and its targets, as one range of an index. "A" follows the mark "@".
WITH_TARGETS = "work >= ?2 AND work < ?2 || 'A' AND (work = ?2 OR work > ?2 || '@')"


class NightState(Struct):
    skipped: list[Skip] = []
    quiet: dict[str, str] = {}  # work: what its detector or stop command had before it when it called the work off
    missed: list[str] = []  # the nights before this one on which nothing polled
    caught_up: bool = False  # a poll after the night's hours has run all that was left
    control: str = ""  # the digest of the control files


class Journal:
    def __init__(self, database: Database, project: str) -> None:
        self.db, self.project = database, project

    def own(self) -> ProjectState | None:
        rows = self.db.rows("SELECT data FROM projects WHERE id = ?", self.project)
        return json.decode(rows[0][0], type=ProjectState) if rows else None

    def settings(self) -> ProjectState:
        state = self.own()
        assert state
        return state

    def set_own(self, state: ProjectState) -> None:
        self.db.rows("REPLACE INTO projects VALUES (?, ?)", self.project, json.encode(state))

    @contextmanager
    def changing_own(self) -> Iterator[ProjectState]:
        with self.db.transaction():
            state = self.settings()
            yield state
            self.set_own(state)

    def states(self) -> dict[str, WorkState]:
        rows = self.db.connection.execute("SELECT work, data FROM work WHERE project = ?", (self.project,))
        return {work: _STATE.decode(data) for work, data in rows}

    def state(self, work: str) -> WorkState:
        rows = self.db.rows("SELECT data FROM work WHERE project = ? AND work = ?", self.project, work)
        return json.decode(rows[0][0], type=WorkState) if rows else WorkState()

    @contextmanager
    def changing(self, work: str, identity: str | None = None) -> Iterator[WorkState]:
        with self.db.transaction():
            state = self.state(work)
            state = state if identity is None else state.of(identity)
            yield state
            self.db.rows("REPLACE INTO work VALUES (?, ?, ?)", self.project, work, json.encode(state))

    def replace_state(self, work: str, seen: WorkState, new: WorkState | None) -> None:
        """Unless it has changed since it was seen. With no new one, the work is forgotten."""
        with self.db.transaction():
            if self.state(work) != seen:
                return
            self.db.rows("DELETE FROM work WHERE project = ? AND work = ?", self.project, work)
            if new:
                self.db.rows("INSERT INTO work VALUES (?, ?, ?)", self.project, work, json.encode(new))

    def open_run(self, run: Run) -> None:
        query = "INSERT INTO runs (project, work, night, held, data) VALUES (?, ?, ?, ?, ?)"
        with self.db.transaction():
            run.id = self.db.insert(query, self.project, run.work, run.night, run.budget, b"")
            self.save(run)

    def save(self, run: Run) -> None:
        slot = run.worked and not run.manual and (run.outcome != Outcome.DEFERRED or bool(run.approved))
        query = "UPDATE runs SET held = ?, slot = ?, attempts = ?, reported = 0, data = ? WHERE id = ?"
        attempts = max(run.attempts, run.triaged)
        self.db.rows(query, None if run.outcome else run.budget, slot, attempts, json.encode(run), run.id)
        if run.outcome:
            query = "REPLACE INTO summaries SELECT ?, ?, ?3, ?, total(cost), total(tokens), ? FROM calls WHERE run = ?3"
            summary = json.encode(convert(run, RunSummary, from_attributes=True))
            self.db.rows(query, self.project, run.night, run.id, run.work, summary)

    def _runs(self, clause: str, *values: object) -> list[Run]:
        rows = self.db.rows(f"SELECT data FROM runs WHERE project = ? {clause}", self.project, *values)
        return [json.decode(data, type=Run) for (data,) in rows]

    def run(self, number: int) -> Run | None:
        return next(iter(self._runs("AND id = ?", number)), None)

    def open_runs(self) -> list[Run]:
        return self._runs("AND held IS NOT NULL")

    def unreported_runs(self) -> list[Run]:
        return self._runs("AND NOT reported AND held IS NULL ORDER BY id")

    def mark_reported(self, runs: list[Run]) -> None:
        with self.db.transaction():
            for run in runs:
                self.db.rows("UPDATE runs SET reported = 1 WHERE id = ?", run.id)

    def unpruned_runs(self) -> list[RunRemains]:
        query = "SELECT data FROM runs WHERE project = ? AND id NOT IN (SELECT run FROM pruned) ORDER BY id"
        return [json.decode(data, type=RunRemains) for (data,) in self.db.connection.execute(query, (self.project,))]

    def pruned_runs(self) -> list[int]:
        query = "SELECT id FROM runs WHERE project = ? AND id IN (SELECT run FROM pruned)"
        return [number for (number,) in self.db.rows(query, self.project)]

    def is_pruned(self, run: Run) -> bool:
        return bool(self.db.rows("SELECT 1 FROM pruned WHERE run = ?", run.id))

    def mark_pruned(self, runs: Iterable[int]) -> None:
        with self.db.transaction(durable=True):
            for run in runs:
                self.db.rows("INSERT OR IGNORE INTO pruned VALUES (?)", run)

    def every_work(self) -> list[str]:
        """That ever ran."""
        return [work for (work,) in self.db.rows("SELECT DISTINCT work FROM runs WHERE project = ?", self.project)]

    def runs_of_night(self, night: str) -> list[Run]:
        return self._runs("AND night = ? ORDER BY id", night)

    def latest_runs(self, limit: int, work: str | None = None) -> list[Run]:
        if work is None:
            return self._runs("ORDER BY night DESC, id DESC LIMIT ?", limit)
        return self._runs("AND work = ? ORDER BY id DESC LIMIT ?", work, limit)

    def summaries(self, first: str, last: str, work: str | None = None) -> list[RunSummary]:
        """The ended runs of those nights, oldest first. A loop's include its targets'."""
        query = f"""SELECT data, cost, tokens FROM summaries
                    WHERE project = ?1 AND night BETWEEN ?3 AND ?4 AND (?2 = '' OR {WITH_TARGETS})
                    ORDER BY night, run"""
        found = []
        for data, cost, tokens in self.db.connection.execute(query, (self.project, work or "", first, last)):
            found.append(run := _SUMMARY.decode(data))
            run.cost, run.tokens = cost, tokens
        return found

    def latest_night_with_runs(self, before: str) -> str | None:
        query = "SELECT max(night) FROM runs WHERE project = ? AND night < ?"
        night: str | None = self.db.rows(query, self.project, before)[0][0]
        return night

    def slots(self, night: str) -> set[str]:
        query = "SELECT work FROM runs WHERE project = ? AND night = ? AND slot"
        return {work for (work,) in self.db.rows(query, self.project, night)}

    def worked_on(self, night: str) -> set[str]:
        query = "SELECT work FROM runs WHERE project = ? AND night = ?"
        return {work for (work,) in self.db.rows(query, self.project, night)}

    def latest_planned_night(self, until: str) -> str | None:
        """Return the latest planned night up to `until`. Manual runs and rule jobs do not count."""
        query = "SELECT max(night) FROM nights WHERE project = ? AND night <= ?"
        night: str | None = self.db.rows(query, self.project, until)[0][0]
        return night

    def latest_night(self, until: str) -> str | None:
        query = """SELECT max(night) FROM (SELECT max(night) AS night FROM runs WHERE project = ?1 AND night <= ?2
                   UNION SELECT max(night) FROM nights WHERE project = ?1 AND night <= ?2)"""
        night: str | None = self.db.rows(query, self.project, until)[0][0]
        return night

    def list_nights_after(self, night: str) -> list[str]:
        query = "SELECT night FROM nights WHERE project = ? AND night > ? ORDER BY night"
        return [name for (name,) in self.db.rows(query, self.project, night)]

    def delete_night(self, night: str) -> None:
        self.db.rows("DELETE FROM nights WHERE project = ? AND night = ?", self.project, night)

    def book(self, run: Run, call: Call) -> None:
        """Record a call, or bring its record up to date."""
        with self.db.transaction():
            if not call.id:
                query = "INSERT INTO calls VALUES (NULL, ?, ?, ?, ?, 0, 0, '')"
                call.id = self.db.insert(query, run.id, self.project, run.work, run.night)
            tokens = sum(call.tokens.values(), Tokens()).total
            query = "UPDATE calls SET cost = ?, tokens = ?, data = ? WHERE id = ?"
            self.db.rows(query, call.cost, tokens, json.encode(call), call.id)

    def calls(self, run: Run) -> list[Call]:
        rows = self.db.rows("SELECT data FROM calls WHERE run = ? ORDER BY id", run.id)
        return [json.decode(data, type=Call) for (data,) in rows]

    def night(self, night: str) -> NightState | None:
        rows = self.db.rows("SELECT data FROM nights WHERE project = ? AND night = ?", self.project, night)
        return json.decode(rows[0][0], type=NightState) if rows else None

    def set_night(self, night: str, state: NightState) -> None:
        self.db.rows("REPLACE INTO nights VALUES (?, ?, ?)", self.project, night, json.encode(state))

    def nights(self, first: str, last: str) -> list[NightState]:
        query = "SELECT data FROM nights WHERE project = ? AND night BETWEEN ? AND ?"
        return [json.decode(data, type=NightState) for (data,) in self.db.rows(query, self.project, first, last)]

    def decide(self, work: str, kind: str, runs: Sequence[int] = (), **more: Any) -> None:
        night = self.db.rows("SELECT night FROM runs WHERE id = ?", runs[0])[0][0] if runs else ""
        decision = Decision(clock.stamp(), kind, list(runs), night, **more)
        self.db.rows("INSERT INTO decisions VALUES (NULL, ?, ?, ?)", self.project, work, json.encode(decision))

    def all_decisions(self) -> dict[str, list[Decision]]:
        found: dict[str, list[Decision]] = {}
        for work, data in self.db.rows("SELECT work, data FROM decisions WHERE project = ? ORDER BY id", self.project):
            found.setdefault(work, []).append(json.decode(data, type=Decision))
        return found

    def decisions(self, work: str, with_targets: bool = False) -> list[Decision]:
        which = WITH_TARGETS if with_targets else "work = ?2"
        rows = self.db.rows(
            f"SELECT data FROM decisions WHERE project = ?1 AND {which} ORDER BY id", self.project, work
        )
        return [json.decode(data, type=Decision) for (data,) in rows]

    def fates(self, work: str) -> dict[int, str]:
        """What the operator did with each proposed run."""
        settling = (each for each in self.decisions(work) if each.kind in ("accepted", "rejected", "undone"))
        return {run: decision.kind for decision in settling for run in decision.runs}

    def green(self, key: str) -> int | None:
        """How many tests passed, if this baseline is known to be green."""
        rows = self.db.rows("SELECT passing FROM baselines WHERE project = ? AND key = ?", self.project, key)
        return rows[0][0] if rows else None

    def set_green(self, key: str, passing: int) -> None:
        self.db.rows("REPLACE INTO baselines VALUES (?, ?, ?)", self.project, key, passing)

    def plans(self) -> dict[str, PlanUse]:
        return {name: json.decode(data, type=PlanUse) for name, data in self.db.rows("SELECT * FROM plans")}

    def set_plan(self, provider: str, use: PlanUse) -> None:
        self.db.rows("REPLACE INTO plans VALUES (?, ?)", provider, json.encode(use))

    def outages(self) -> dict[str, Outage]:
        return {key: json.decode(data, type=Outage) for key, data in self.db.rows("SELECT * FROM outages")}

    def set_outage(self, key: str, outage: Outage) -> None:
        self.db.rows("REPLACE INTO outages VALUES (?, ?)", key, json.encode(outage))

    def forget_outages(self, keys: Sequence[str]) -> None:
        for key in keys:
            self.db.rows("DELETE FROM outages WHERE key = ?", key)

    def forget_plans(self) -> None:
        self.db.rows("DELETE FROM plans")

    def was_sent(self, key: str) -> bool:
        return bool(self.db.rows("SELECT 1 FROM sent WHERE key = ?", key))

    def mark_sent(self, key: str) -> bool:
        """Whether this is the first time."""
        return self.db.connection.execute("INSERT OR IGNORE INTO sent VALUES (?)", (key,)).rowcount == 1

    def forget_sent(self, prefix: str, but: Container[str]) -> None:
        for (key,) in self.db.rows("SELECT key FROM sent WHERE key GLOB ?", f"{prefix}*"):
            if key not in but:
                self.db.rows("DELETE FROM sent WHERE key = ?", key)
