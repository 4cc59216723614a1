"""A year of runs and decisions in the journal."""

from datetime import date, timedelta
from pathlib import Path

from msgspec import json, structs
from rig import Case

from automaton.domain.run import Outcome, Reason, Skip
from automaton.domain.work_state import Decision, WorkState
from automaton.storage.database import Database
from automaton.storage.project_store import Journal, NightState

NIGHTS, TODAY = 365, date(2027, 3, 1)
LOOP = """## L-01 Keep notes
- status: active
- ratified: 2027-03-01
- scope: The notes.
- iteration: Add a line.
- cadence: nightly
- level: L3
- allowlist: d0/**, src/**
- budget_per_iteration_usd: 1
- budget_loop_total_usd: 100000
- stop: review_by
- review_by: 2027-04-15
- definition_of_done_per_iteration: There is a new line.
- out_of_scope: Other files.
- if_blocked: Ask.
"""


def age(case: Case, root: Path, count: int) -> None:
    """The project gets one real run of its loop, which still waits, and copies of it over the nights before."""
    (root / ".automaton/LOOPS.md").write_text(LOOP)
    case.time("automaton", "run", "L-01", "--project", str(root))
    journal = Journal(Database(case.folder / ".automaton"), (root / ".git/automaton-id").read_text().strip())
    (model,) = journal.latest_runs(1)
    calls = journal.calls(model)
    with journal.db.transaction():
        for number in range(count):
            night = str(TODAY - timedelta(days=NIGHTS - number * NIGHTS // count))
            work, kind = ("L-01", "loop") if number % 2 else (f"N-{number}", "order")
            outcome = Outcome.REJECTED if number % 7 == 0 else Outcome.PROPOSED
            run = structs.replace(model, work=work, kind=kind, night=night, outcome=outcome)
            run.observations = [f"Tidy part {number} of the code"] if number % 5 == 0 else []
            journal.open_run(run)
            for call in calls:
                journal.book(run, structs.replace(call, id=0))
            journal.save(run)
            journal.set_night(night, NightState([Skip("L-02", Reason.NO_CHANGES, "nothing to do")]))
            fate = "rejected" if number % 11 == 0 else "accepted"
            if outcome == Outcome.PROPOSED:
                decision = Decision(f"{night}T23:30", fate, [run.id], night, commits=[run.approved or ""])
                insert = "INSERT INTO decisions VALUES (NULL, ?, ?, ?)"
                journal.db.rows(insert, journal.project, work, json.encode(decision))
            if kind == "order":
                state = WorkState(f"{number:016}", True, last_run=run.id, last_run_at=night, base="main")
                state.dropped = journal.state("L-01").proposal if fate == "rejected" else None
                journal.db.rows("INSERT INTO work VALUES (?, ?, ?)", journal.project, work, json.encode(state))
    journal.mark_reported(journal.unreported_runs())
    journal.db.connection.close()
