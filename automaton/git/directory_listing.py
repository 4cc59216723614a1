"""What changed in a folder, by comparing it with a list made earlier. Python sees no change time on Windows."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from automaton import files


def record(root: Path, path: Path) -> None:
    files.write(path, json.dumps(dict(_walk(root, ""))).encode())


def changed(root: Path, path: Path) -> list[str]:
    """Each entry that is new or differs, a folder before what it holds. A folder differs if its names do."""
    before = json.loads(path.read_bytes()) if path.exists() else {}
    return [name for name, state in _walk(root, "") if before.get(name) != state]


def _walk(folder: Path, prefix: str) -> Iterator[tuple[str, list[int] | list[str]]]:
    for name in os.listdir(folder):
        path = folder / name
        if files.is_link(path) and not path.is_symlink():
            path.unlink()  # git would take a junction for a folder, and commit or clean what it leads to
        elif path.is_dir() and not path.is_symlink():
            yield prefix + name, sorted(os.listdir(path))
            yield from _walk(path, f"{prefix}{name}/") if name != ".git" else ()
        else:
            found = path.lstat()
            yield prefix + name, [found.st_mode, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns]
