"""Build caches, kept between runs. Nothing that an agent wrote ever gets to write the one that checks start from."""

from pathlib import Path
from typing import Literal

from automaton import files
from automaton.sandbox.base import Cache

FOLDER = "caches"
LIMIT = 10 << 30  # bytes, for each of the two
User = Literal["maker", "base", "candidate"]


def of(store: Path, user: User) -> Cache:
    """A candidate's tests are an agent's code too, so what their check adds is thrown away."""
    if user == "maker":
        return Cache(store / FOLDER / "maker")
    return Cache(store / FOLDER / "check", store / FOLDER / "base", keep=user == "base")


def is_cold(store: Path) -> bool:
    return not (store / FOLDER / "base").is_dir()


def overgrown(store: Path) -> list[Path]:
    return [path for path in (store / FOLDER).glob("*") if files.size(path) > LIMIT]
