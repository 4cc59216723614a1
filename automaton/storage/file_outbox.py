"""Files that go with a change to the journal. They are journalled with it, so a crash neither loses nor repeats one."""

from collections.abc import Iterator
from contextlib import contextmanager

from automaton.config.project_directory import Folder, Write
from automaton.errors import Refusal
from automaton.storage.project_store import Journal


class Owed:
    def __init__(self, journal: Journal, folder: Folder) -> None:
        self._journal, self._folder = journal, folder

    @contextmanager
    def together(self) -> Iterator[None]:
        """A transaction, after which its files are written."""
        if self._journal.db.connection.in_transaction:
            yield
            return
        with self._journal.db.transaction(durable=True):
            self._write()
            yield
        self.pay()

    def write(self, name: str, data: bytes) -> None:
        with self.together():
            self._owe(self._folder.replacement(name, data))

    def append(self, name: str, text: str) -> None:
        with self.together():
            self._owe(self._folder.addition(name, text))

    def pay(self) -> None:
        if self._journal.settings().owed:
            with self._journal.db.transaction():
                self._write()

    def _owe(self, write: Write) -> None:
        """One for each file, since each is planned on the file as it is now."""
        with self._journal.changing_own() as own:
            if earlier := next((each for each in own.owed if each.name == write.name), None):
                own.owed.remove(earlier)
                if write.at is not None:
                    write.data = b"\n".join(filter(None, [earlier.data, write.data]))
            own.owed.append(write)

    def _write(self) -> None:
        if not self._journal.settings().owed:
            return
        with self._journal.changing_own() as own:
            for write in own.owed:
                try:
                    self._folder.carry_out(write)
                except OSError as error:
                    kept = "It is in the journal, and the next command writes it once that is put right."
                    raise Refusal(f"{self._folder.path / write.name} cannot be written: {error}. {kept}") from None
            own.owed = []
