"""What toolchains add to a sandbox."""

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from automaton import process
from automaton.errors import Refusal
from automaton.sandbox import program_mounts

ASK_SECONDS = 60


class Kit(Struct):
    root: Path
    programs: list[Path] = []
    readable: list[Path] = []
    path: list[Path] = []  # folders that lead PATH
    env: dict[str, str] = {}
    caches: list[str] = []  # variables that each name a build cache

    def find(self, name: str) -> Path | None:
        """The version that the project asks for, or else the user's."""
        chosen = process.which(name, path=os.pathsep.join(map(str, self.path))) if self.path else None
        return Path(chosen) if chosen else program_mounts.find(name, self.root)

    def lend(self, *paths: Path) -> None:
        self.readable += [path for path in paths if path.exists() and not program_mounts.is_system(path)]

    def has(self, *names: str) -> bool:
        return any((self.root / name).exists() for name in names)


class Downloads(Struct):
    """Where package managers keep what they fetch for `setup` or for new dependencies, in place of the user's home."""

    folder: Path
    filling: bool

    def place(self, name: str) -> Path | None:
        """None if the user's own is to be lent."""
        path = self.folder / name
        return path if self.filling or (path.is_dir() and any(path.iterdir())) else None


def ask(argv: Sequence[Path | str], cwd: Path, **env: str) -> str:
    """What one of the user's own tools says. Empty if it fails."""
    try:
        done = process.run([*map(str, argv)], env={**os.environ, **env}, cwd=cwd, seconds=ASK_SECONDS)
    except (OSError, Refusal):
        return ""
    return "" if done.code else os.fsdecode(done.out).strip()


def folder(variable: str, default: str) -> Path:
    """One that a variable can move from its place in the home."""
    return Path(os.environ.get(variable) or Path.home() / default)
