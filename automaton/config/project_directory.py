"""The project's .automaton folder as bytes: reading it, writing to it, and the copy that the home keeps."""

import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from zlib import crc32

from msgspec import Struct

from automaton import files
from automaton.config import charter, loops, orders, rules
from automaton.config import models as model_config
from automaton.errors import BadControl, Fault, Refusal, TooLarge

NAME = ".automaton"
FILES = (charter.FILE, orders.FILE, loops.FILE, model_config.FILE, rules.FILE)
RECIPE = "loop.json"
SIZE_LIMIT = 1 << 20
_AROUND_A_NAME = re.compile(r"^\.|s?(\.(md|markdown|txt|rtf|docx?|json[c5]?|ya?ml|toml))*\s*$")


def refuse_misnamed(folder: Path, proper: Collection[str], read: Collection[str] = ()) -> None:
    """A file that is meant as a control file, such as CHARTER.md.txt, would be passed over with all that it says."""
    meant = {_AROUND_A_NAME.sub("", name.lower()): name for name in proper}
    for entry in sorted(os.listdir(folder)) if folder.is_dir() else []:
        name = meant.get(_AROUND_A_NAME.sub("", entry.lower()))
        if name and entry not in (name, *read) and (folder / entry).is_file():
            fix = f"rename it to {name}, or move it out of the folder"
            raise BadControl([Fault(str(folder / entry), 1, "this file is not read under that name", fix)])


def read_file(path: Path | str) -> bytes:
    try:
        if not os.path.isfile(path):
            raise BadControl([Fault(str(path), 1, "this is not a readable file", "put the file there, or remove it")])
        return files.read(path, SIZE_LIMIT)
    except TooLarge:
        raise BadControl(
            [Fault(str(path), 1, "this file is larger than 1 MiB", "move old entries elsewhere")]
        ) from None
    except OSError as error:
        raise BadControl([Fault(str(path), 1, f"cannot be read ({error.strerror})", "check its rights")]) from None


def as_text(name: str, data: bytes) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadControl([Fault(name, line, "this is not UTF-8 text", "save the file as UTF-8")]) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise BadControl([Fault(name, line, "this is not UTF-8 text (it holds NUL bytes)", "save the file as UTF-8")])
    return text


class Write(Struct, omit_defaults=True):
    """A change to one file, which can be recorded first and made afterwards."""

    name: str
    data: bytes | None  # None removes it
    before: int | None = None  # the checksum of what it replaces
    at: int | None = None  # of an addition: the file's size before it


def _fingerprint(path: Path) -> int | None:
    return crc32(path.read_bytes()) if path.is_file() else None


def _append(path: Path, at: int, data: bytes) -> None:
    """After a blank line. What a crash left of it is made whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        size, whole = file.tell(), b"\n" * bool(at) + data
        file.seek(at)
        there = file.read()
        if size >= at and whole.startswith(there):
            file.write(whole[len(there) :])
        elif data not in there:  # the file has grown or been edited meanwhile
            file.write(b"\n" * bool(size) + data)
        file.flush()
        os.fsync(file.fileno())


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def paths(self) -> dict[str, Path]:
        """Each control file that is there, under its proper name, in whatever letter case it was saved."""
        found: dict[str, Path] = {}
        proper = {name.lower(): name for name in FILES}
        for entry in sorted(os.listdir(self.path)) if self.path.is_dir() else []:
            if name := proper.get(entry.lower()):
                if name in found:
                    raise BadControl([Fault(entry, 1, f"{found[name].name} is there too", "keep one of the two")])
                found[name] = self.path / entry
            elif entry.lower() == "loops":
                for path in sorted((self.path / entry).glob("*/**/*")):
                    if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith("."):
                        found[f"loops/{path.relative_to(self.path / entry).as_posix()}"] = path
        return found

    def read(self) -> dict[str, bytes]:
        paths = self.paths()
        refuse_misnamed(self.path, FILES, [paths[name].name for name in FILES if name in paths])
        recipes = {path.parent for name, path in paths.items() if name.count("/") == 2}
        for recipe in sorted(recipes - {path.parent for path in paths.values() if path.name == RECIPE}):
            refuse_misnamed(recipe, [RECIPE])
        return {name: read_file(path) for name, path in paths.items()}

    def write(self, name: str, data: bytes) -> None:
        files.write(self._own(self._as_saved(name)), data, durable=True)

    def replacement(self, name: str, data: bytes | None) -> Write:
        """A whole path may name a file outside the folder."""
        return Write(name := self._as_saved(name), data, _fingerprint(self._target(name)))

    def addition(self, name: str, text: str) -> Write:
        size = path.stat().st_size if (path := self._own(name)).exists() else 0
        return Write(name, text.encode(), at=size)

    def is_due(self, write: Write) -> bool:
        """Of a replacement: not once it is made, and never over an edit that came after it was planned."""
        return _fingerprint(self.path / write.name) == write.before

    def carry_out(self, write: Write) -> None:
        """Safe to repeat."""
        path = self._target(write.name)
        if write.at is not None and write.data:
            _append(path, write.at, write.data)
        elif self.is_due(write):
            files.remove(path) if write.data is None else files.write(path, write.data, durable=True)

    def mirror(self, contents: Mapping[str, bytes], leave: Collection[str]) -> None:
        """Make this folder a copy of these files, but for those to leave as they are."""
        held = self.read()
        for name in {*held, *contents} - set(leave):
            if name not in contents:
                (self.path / name).unlink(missing_ok=True)
            elif held.get(name) != contents[name]:
                files.write(self.path / name, contents[name])

    def _as_saved(self, name: str) -> str:
        return path.relative_to(self.path).as_posix() if (path := self.paths().get(name)) else name

    def _target(self, name: str) -> Path:
        return Path(name) if os.path.isabs(name) else self._own(name)

    def _own(self, name: str) -> Path:
        # Whoever can push could otherwise aim a report at any of the operator's files.
        if files.through_link(self.path.parent, f"{self.path.name}/{name}"):
            raise Refusal(
                f"{self.path / name} is behind a symbolic link. Replace the link with a plain file or folder."
            )
        if not os.path.lexists(self.path / ".gitignore"):
            files.write(self.path / ".gitignore", b"*\n")
        return self.path / name
