"""Opening the journal: migrations, transactions and damage."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from automaton.errors import Refusal

FILE = "journal.sqlite"
WAIT_SECONDS = 30
ESTIMATED = """instr(CAST(data AS TEXT), '"estimated":true')"""  # of a call
# Append only. PRAGMA user_version counts the ones applied.
MIGRATIONS = (
    """
    CREATE TABLE projects (id TEXT PRIMARY KEY, data BLOB NOT NULL);
    CREATE TABLE work (project TEXT, work TEXT, data BLOB NOT NULL, PRIMARY KEY (project, work));
    CREATE TABLE runs (
        id INTEGER PRIMARY KEY, project TEXT NOT NULL, work TEXT NOT NULL, night TEXT NOT NULL,
        held REAL,  -- its budget, while it is open
        slot INTEGER NOT NULL DEFAULT 0,  -- whether it uses the night's capacity
        attempts INTEGER NOT NULL DEFAULT 0, reported INTEGER NOT NULL DEFAULT 0, data BLOB NOT NULL
    );
    CREATE INDEX runs_by_night ON runs (project, night, work, slot, attempts);
    CREATE INDEX runs_by_work ON runs (project, work);
    CREATE INDEX runs_open ON runs (project) WHERE held IS NOT NULL;
    CREATE INDEX runs_unreported ON runs (project) WHERE NOT reported;
    CREATE TABLE calls (
        id INTEGER PRIMARY KEY, run INTEGER NOT NULL REFERENCES runs, project TEXT NOT NULL, work TEXT NOT NULL,
        night TEXT NOT NULL, cost REAL NOT NULL CHECK (cost >= 0), tokens INTEGER NOT NULL, data BLOB NOT NULL
    );
    CREATE INDEX calls_by_run ON calls (run, cost);
    CREATE INDEX calls_by_night ON calls (night, project, cost);
    CREATE INDEX calls_by_work ON calls (project, work, night, cost, tokens);
    CREATE TABLE nights (project TEXT, night TEXT, data BLOB NOT NULL, PRIMARY KEY (project, night));
    CREATE TABLE decisions (id INTEGER PRIMARY KEY, project TEXT NOT NULL, work TEXT NOT NULL, data BLOB NOT NULL);
    CREATE INDEX decisions_by_work ON decisions (project, work);
    CREATE TABLE baselines (project TEXT, key TEXT, passing INTEGER NOT NULL, PRIMARY KEY (project, key)) WITHOUT ROWID;
    CREATE TABLE plans (provider TEXT PRIMARY KEY, data BLOB NOT NULL)
    """,
    "CREATE TABLE outages (key TEXT PRIMARY KEY, data BLOB NOT NULL)",
    "CREATE TABLE sent (key TEXT PRIMARY KEY) WITHOUT ROWID",
    """
    CREATE TABLE summaries (  -- of ended runs, without their evidence, so that a year of them is quick to read
        project TEXT, night TEXT, run INTEGER, work TEXT NOT NULL, cost REAL NOT NULL, tokens INTEGER NOT NULL,
        data BLOB NOT NULL, PRIMARY KEY (project, night, run)
    ) WITHOUT ROWID;
    INSERT INTO summaries
    SELECT runs.project, runs.night, runs.id, runs.work, total(cost), total(tokens),
           json_remove(CAST(runs.data AS TEXT), '$.check', '$.baseline', '$.base_tests', '$.summary', '$.files')
    FROM runs LEFT JOIN calls ON run = runs.id WHERE held IS NULL GROUP BY runs.id
    """,
    """
    CREATE TABLE rule_records (
        project TEXT, kind TEXT, number INTEGER, data BLOB NOT NULL, PRIMARY KEY (project, kind, number)
    );
    CREATE TABLE scanned (project TEXT, key TEXT, PRIMARY KEY (project, key)) WITHOUT ROWID;
    CREATE TABLE citations (
        project TEXT, rule TEXT, count INTEGER NOT NULL, last TEXT NOT NULL, PRIMARY KEY (project, rule)
    ) WITHOUT ROWID
    """,
    "CREATE TABLE pruned (run INTEGER PRIMARY KEY)",
    "CREATE TABLE forge (project TEXT, kind TEXT, key TEXT, data BLOB NOT NULL, PRIMARY KEY (project, kind, key))",
    f"CREATE INDEX calls_estimated ON calls (project, work, night) WHERE {ESTIMATED}",
)


def damaged(home: Path, cause: object) -> Refusal:
    return Refusal(
        f"The journal {home / FILE} cannot be used: {cause}. Nothing runs without it, because it holds what was "
        f"spent. Free disk space if it is full, or restore it from a backup; to start afresh, move {home} away."
    )


class Database:
    def __init__(self, home: Path) -> None:
        self.home = home
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        used_before = (home / "projects").exists()
        self.connection = sqlite3.connect(home / FILE, timeout=WAIT_SECONDS, isolation_level=None)
        self.connection.execute("PRAGMA synchronous = NORMAL")
        version = self._version()
        if version == 0 and used_before:
            raise damaged(home, "it is missing or empty, although this home has been used")
        if version > len(MIGRATIONS):
            raise Refusal(f"{home / FILE} was written by a newer automaton. Upgrade this one.")
        if version < len(MIGRATIONS):
            self._migrate()

    def rows(self, query: str, *values: object) -> list[Any]:
        return self.connection.execute(query, values).fetchall()

    def projects(self) -> list[str]:
        return [name for (name,) in self.rows("SELECT id FROM projects")]

    def insert(self, query: str, *values: object) -> int:
        return self.connection.execute(query, values).lastrowid or 0

    @contextmanager
    def transaction(self, *, durable: bool = False) -> Iterator[None]:
        """All or nothing, with no other writer. A durable one, and all before it, also survives a power cut."""
        if self.connection.in_transaction:
            yield
            return
        self.connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        try:
            with self.connection:
                self.connection.execute("BEGIN IMMEDIATE")
                yield
        finally:
            self.connection.execute("PRAGMA synchronous = NORMAL")

    def _version(self) -> int:
        return int(self.rows("PRAGMA user_version")[0][0])

    def _migrate(self) -> None:
        self.home.chmod(0o700)
        deadline = time.monotonic() + WAIT_SECONDS
        while True:  # changing the journal mode does not wait for other first users, as other statements do
            try:
                self.rows("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
        with self.transaction(durable=True):
            for migration in MIGRATIONS[self._version() :]:
                for statement in migration.split(";"):
                    self.rows(statement)
            self.rows(f"PRAGMA user_version = {len(MIGRATIONS)}")
