"""A task's folder: its plain files, read and written."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from automaton import files
from automaton.config import home_directory
from automaton.config import models as model_config
from automaton.config.fields import nearest
from automaton.config.project_directory import Folder, Write, as_text, read_file
from automaton.errors import BadControl, BadInput, Fault, Refusal
from automaton.tasks import phases
from automaton.text import typed

FOLDER, ARCHIVE, ROUNDS = "tasks", "complete", "rounds"
GOAL, STATE, MODELS, IMPLEMENTER, SETTINGS = "TASK.md", ".state", ".state.models", ".state.implementer", ".state.task"
NAME = re.compile(r"[^\W_][\w-]{0,63}")
MOVE = ".state.move"  # the writes of a transition, until all are made
_OWN = re.compile(rf"({ROUNDS}/\d+/)?\.?\w[\w.]*")
LOCK_SECONDS = 30
T = TypeVar("T")


class Settings(Struct, omit_defaults=True, forbid_unknown_fields=True):
    track: Literal["full", "quick"] = "full"
    budget_usd: model_config.Dollars | None = None
    max_attempts: Annotated[int, Meta(ge=1)] | None = None
    base: str | None = None
    named: dict[str, str] = {}  # phase: the model that the operator chose
    made: str = ""  # tells it from an earlier task of the same name
    unused: str = ""  # a model that was assigned to implement, and has not begun
    heard: str = ""  # a digest of what its last implementer was asked
    answered: dict[str, list[str]] = {}  # review: the names under which its model answered
    failures: int = 0  # since a person last looked
    moved: str = ""  # when it entered its phase


class TaskFolder:
    def __init__(self, shelf: "Shelf", place: str) -> None:
        self.place, self.name = place, place.rpartition("/")[2]
        self.path = shelf.folder / place
        self._folder, self._is_staging = Folder(shelf.folder), False

    def text(self, name: str) -> str:
        """Empty if there is no such file. A link could lead any of the operator's files to a model."""
        if write := self._unwritten.get(name):
            return typed(as_text(str(self.path / name), write.data or b""))
        return self._saved(name)

    def _saved(self, name: str) -> str:
        path = f"{self.path}{os.sep}{name}"  # the audit reads a dozen for each task, and a Path takes longer than that
        if os.path.islink(path):
            raise self.fault(name, "this is a symbolic link", "replace it with a plain file")
        return typed(as_text(path, read_file(path))) if os.path.exists(path) else ""

    def write(self, name: str, text: str) -> None:
        if self._is_staging:
            self._stage(name, text.encode(errors="replace"))
        else:
            self._folder.write(f"{self.place}/{name}", text.encode(errors="replace"))

    def rename(self, name: str, to: str) -> None:
        """Only within `together`."""
        self._stage(to, read_file(self.path / name))
        self._stage(name, None)

    @contextmanager
    def together(self) -> Iterator[None]:
        """For the lock's holder. One record makes all these writes count at once; the files then follow it."""
        self._is_staging = True
        try:
            yield
            record = msgspec.json.encode([replace(write, name=name) for name, write in self._unwritten.items()])
        finally:
            self._is_staging = False
            self._forget()
        self._folder.write(f"{self.place}/{MOVE}", record)
        self._catch_up()

    def _stage(self, name: str, data: bytes | None) -> None:
        self._unwritten[name] = self._folder.replacement(f"{self.place}/{name}", data)

    @cached_property
    def _unwritten(self) -> dict[str, Write]:
        if not os.path.lexists(path := self.path / MOVE):
            return {}
        try:
            writes = msgspec.json.decode(b"" if files.is_link(path) else path.read_bytes(), type=list[Write])
        except FileNotFoundError:  # it has just been carried out
            return {}
        except (msgspec.DecodeError, OSError):
            raise self.fault(MOVE, "this is not the record of a transition", "remove it") from None
        own = {each.name: Write(f"{self.place}/{each.name}", each.data, each.before) for each in writes}
        return {name: write for name, write in own.items() if _OWN.fullmatch(name) and self._folder.is_due(write)}

    def _forget(self) -> None:
        vars(self).pop("_unwritten", None)

    def _catch_up(self) -> None:
        self._forget()
        if os.path.lexists(self.path / MOVE):
            for write in self._unwritten.values():
                self._folder.carry_out(write)
            (self.path / MOVE).unlink()
            self._forget()

    def fault(self, name: str, problem: str, fix: str) -> BadControl:
        return BadControl([Fault(str(self.path / name), 1, problem, fix)])

    def phase(self) -> str:
        text = self.text(STATE).strip()
        if phase := phases.named(text) or (not text and f"/{ARCHIVE}/" in self.place and phases.COMPLETE):
            return phase
        wanted = nearest(text[:80].lower(), phases.PHASES) or f"one of {', '.join(phases.PHASES)}"
        raise self.fault(STATE, f"{text[:80]!r} is not a phase" if text else "there is no phase", f"write {wanted}")

    def settings(self) -> Settings:
        return self._json(SETTINGS, Settings, "the settings of a task", "correct it, or remove it for the defaults")

    def set_settings(self, settings: Settings) -> None:
        self.write(SETTINGS, f"{msgspec.json.encode(settings).decode()}\n")

    def filled(self) -> dict[str, list[str]]:
        """Role: each model that has had it."""
        shape, found = dict[str, str | list[str]], dict[str, list[str]]()
        for role, names in self._json(MODELS, shape, "a record of models", 'write {"implement": "its model"}').items():
            if not (known := model_config.role_named(role)):  # or a misspelt one would hide a conflict
                raise self.fault(MODELS, f"unknown role {role!r}", f"write {nearest(role, phases.PHASES) or 'a phase'}")
            found.setdefault(known, []).extend(filter(None, [names] if isinstance(names, str) else names))
        return found

    def set_filled(self, filled: dict[str, list[str]]) -> None:
        record = {role: names if names[1:] else names[0] for role, names in filled.items() if names}
        self.write(MODELS, f"{msgspec.json.format(msgspec.json.encode(record), indent=0).decode()}\n")

    def implementers(self) -> list[str]:
        """Claimants, not models."""
        return [line.strip() for line in self.text(IMPLEMENTER).splitlines() if line.strip()]

    def rounds(self) -> int:
        """How many times reviews were put away in rounds/."""
        return next(number for number in count() if not (self.path / ROUNDS / str(number + 1)).exists())

    def has(self, phase: str) -> bool:
        return phase not in phases.ARTIFACTS or bool(self.text(phases.ARTIFACTS[phase]).strip())

    def missing(self, phase: str) -> list[str]:
        """The artifacts that earlier phases should have left."""
        earlier = phases.before(self.settings().track, phase) if phase != phases.HUMAN else []
        return [phases.ARTIFACTS[each] for each in earlier if not self.has(each)]

    @contextmanager
    def lock(self) -> Iterator[None]:
        """The lock is in the home, so that a refusal leaves the task's folder as it was."""
        import filelock

        path = home_directory.locate() / "locks" / sha256(os.fsencode(self.path.resolve())).hexdigest()[:24]
        lock = filelock.FileLock(path)
        try:
            lock.acquire(timeout=LOCK_SECONDS, poll_interval=0.01)
        except filelock.Timeout:
            raise Refusal(f"Another command is changing the task {self.name}. Try again after it.") from None
        try:
            self._catch_up()
            yield
        finally:
            lock.release()

    def _json(self, name: str, shape: type[T], what: str, fix: str) -> T:
        try:
            return msgspec.json.decode(self.text(name).strip() or "{}", type=shape)
        except msgspec.DecodeError as error:
            raise self.fault(name, f"this is not {what} ({error})", fix) from None


class Shelf:
    """The tasks of a project's .automaton folder, or of the home."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def tasks(self) -> list[TaskFolder]:
        return [TaskFolder(self, f"{under}/{name}") for under in _PLACES for name in self._names(under)]

    def get(self, name: str) -> TaskFolder | None:
        """Only a name in another letter case costs a look at the other tasks."""
        return self.exact(name) or next((task for task in self.tasks() if task.name.lower() == name.lower()), None)

    def exact(self, name: str) -> TaskFolder | None:
        is_name = name != ARCHIVE and not name.startswith(".") and name == Path(name).name != ""
        for place in (f"{under}/{name}" for under in _PLACES if is_name and len(name) < 256):
            if os.path.isdir(self.folder / place) and not files.through_link(self.folder, place):
                return TaskFolder(self, place)
        return None

    def find(self, name: str) -> TaskFolder:
        if found := self.get(name):
            return found
        near = nearest(name, [task.name for task in self.tasks()])
        hint = f"Did you mean {near}?" if near else "`automaton task list` shows those that there are."
        raise BadInput(f"There is no task {name} in {self.folder / FOLDER}. {hint}")

    def _names(self, under: str) -> list[str]:
        if not (self.folder / under).is_dir() or files.through_link(self.folder, under):
            return []
        found = (entry.name for entry in os.scandir(self.folder / under) if entry.is_dir(follow_symlinks=False))
        return sorted(name for name in found if name != ARCHIVE and not name.startswith("."))


_PLACES = (FOLDER, f"{FOLDER}/{ARCHIVE}")
