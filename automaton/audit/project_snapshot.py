"""A project whose records are throwaway copies, so that looking at it as a night would changes nothing."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from automaton.audit.finding import DAMAGE, JOURNAL, Finding, damage
from automaton.config.project_directory import Folder
from automaton.errors import Refusal
from automaton.project import Project
from automaton.storage.database import FILE, MIGRATIONS, WAIT_SECONDS, Database

_RECORDS = ("projects", "work", "runs", "calls", "nights", "decisions", "summaries", "plans", "outages")


class Replica(Project):
    def __init__(self, path: Path, home: Path, database: Database) -> None:
        super().__init__(path, home, database)
        kept, self.store = self.copy.path, database.home / "stores" / self.journal.project
        self.copy = Folder(self.store / "control")
        with suppress(OSError):
            shutil.copytree(kept, self.copy.path)

    def _finish(self) -> None:
        """That is for the next command that may write."""

    def _mark(self, name: str) -> None:
        """A repository that has never been used stays so."""

    def _moved_from(self, old: Path) -> None:
        """config.toml stays as it is."""

    def _settle(self) -> None:
        """Nor is it told where its root is."""


@contextmanager
def journal_copy(home: Path) -> Iterator[tuple[Database, Finding | None]]:
    """In place of a journal that is damaged: an empty one, and the finding."""
    with TemporaryDirectory(prefix="automaton-audit-") as scratch:
        try:
            database, harm = _copy(home, Path(scratch)), None
        except (*DAMAGE, OSError, Refusal) as error:
            database, harm = Database(Path(scratch, "empty")), damage(error)
            if isinstance(error, Refusal):
                harm = Finding(JOURNAL, FILE, "it was written by a newer automaton", "upgrade this one")
        with closing(database.connection):
            yield database, harm


def _copy(home: Path, scratch: Path) -> Database:
    with closing(sqlite3.connect(scratch / FILE)) as copy:
        if (home / FILE).exists():
            with closing(sqlite3.connect(home / FILE, timeout=WAIT_SECONDS)) as source:
                source.backup(copy)
        version = copy.execute("PRAGMA user_version").fetchone()[0]
        if not version and (home / "projects").exists():
            raise sqlite3.DatabaseError("it is missing or empty, although this home has been used")
        if (verdict := copy.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise sqlite3.DatabaseError(verdict)
        for table in _RECORDS if version == len(MIGRATIONS) else ():
            if copy.execute(f"SELECT 1 FROM {table} WHERE NOT json_valid(CAST(data AS TEXT))").fetchone():
                raise sqlite3.DatabaseError(f"a record in its table {table} is unreadable")
    return Database(scratch)
