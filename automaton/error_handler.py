"""Unexpected errors: a sentence for the operator, and the traceback in a log."""

import sqlite3
from contextlib import suppress
from pathlib import Path

from automaton import secrets
from automaton.errors import Refusal
from automaton.storage.database import damaged

LOG = "errors.log"

LITTLE = 1 << 20  # bytes free
_NO_ROOM = ("No space left on device", "Disk quota exceeded", "Out of diskspace", "disk is full", "not enough space")


def full_disk(error: object, *places: Path) -> str:
    """What to tell the operator, if a full disk is behind this. Git and SQLite often do not say so."""
    import shutil

    advice = "is full. Free some space, then try again."
    for place in places:
        with suppress(OSError):
            room = shutil.disk_usage(next(each for each in (place, *place.parents) if each.exists()))
            if room.free < LITTLE < room.total:
                return f"The disk that holds {place} {advice}"
    return f"A disk {advice}" if any(words in str(error) for words in _NO_ROOM) else ""


def told(home: Path, error: Exception) -> str:
    """Any error, as the operator is to read it."""
    return secrets.mask(str(error) if isinstance(error, Refusal) else explain(home, error))


def explain(home: Path, error: Exception) -> str:
    import traceback

    with suppress(OSError), (home / LOG).open("a", encoding="utf-8", errors="replace") as log:
        log.write(secrets.mask("".join(traceback.format_exception(error))) + "\n")
    if isinstance(error, sqlite3.Error) and full_disk(error, home):
        return f"The journal cannot be written: {error}."
    if isinstance(error, sqlite3.Error):
        return str(damaged(home, error))
    if isinstance(error, OSError):
        return f"The system refused: {error}. Check that path's rights and the free disk space."
    return f"automaton failed with {type(error).__name__}: {error}. The traceback is in {home / LOG}."
