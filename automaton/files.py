"""Writing and removing files safely."""

import os
import re
import shutil
import stat
import sys
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from automaton.errors import TooLarge

WINDOWS = sys.platform == "win32"


def read(path: Path | str, limit: int) -> bytes:
    with open(path, "rb", buffering=0) as file:
        if os.fstat(file.fileno()).st_size > limit:
            raise TooLarge(f"{path} is larger than {limit >> 20} MiB.")
        return file.read()


def write(path: Path, data: bytes, durable: bool = False) -> None:
    """Replace a file by rename, so that a reader or a crash sees the old content or the new.

    A durable one is on the disk before it has its name, so that a power cut cannot leave it empty.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove_drafts(path)
    draft = path.with_name(f".{path.name}.{os.getpid()}-{threading.get_native_id()}")
    try:
        with draft.open("wb") as file:
            if path.exists():  # first, since the data may be keys
                shutil.copymode(path, draft)
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    except OSError:
        with suppress(OSError):
            draft.unlink()
        raise


def _remove_drafts(path: Path) -> None:
    """Those of killed processes."""
    start = f".{path.name}."
    for name in os.listdir(path.parent):
        if name.startswith(start) and (found := re.fullmatch(r"([0-9]{1,9})-[0-9]+", name.removeprefix(start))):
            import psutil

            if not psutil.pid_exists(int(found[1])):
                path.with_name(name).unlink(missing_ok=True)


def keep_end(path: Path, limit: int) -> None:
    """Cut a log down to its last whole lines."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - limit, 0))
        end = file.read()
    write(path, end.partition(b"\n")[2] if len(end) >= limit else end)


@contextmanager
def lock(path: Path, wait: float = 0.2) -> Iterator[bool]:
    """Yields whether it was free. The system frees it when this process dies. The short wait outlasts a mere look."""
    import filelock

    path.parent.mkdir(parents=True, exist_ok=True)
    held = filelock.FileLock(path, timeout=wait)
    try:
        held.acquire()
    except filelock.Timeout:
        yield False
        return
    try:
        yield True
    finally:
        held.release()


def is_link(path: Path) -> bool:
    """A symbolic link, or a junction, which Python takes for a plain folder."""
    if sys.platform == "win32" and os.path.lexists(path):
        return path.lstat().st_reparse_tag in (stat.IO_REPARSE_TAG_SYMLINK, stat.IO_REPARSE_TAG_MOUNT_POINT)
    return path.is_symlink()


def link_folder(path: Path, to: Path) -> None:
    if sys.platform == "win32":  # a symbolic link takes a privilege there, and a junction does not
        import _winapi

        _winapi.CreateJunction(str(to), str(path))
    else:
        path.symlink_to(to)


def through_link(root: Path, relative: str) -> bool:
    """Whether reaching this path from the root would follow a symbolic link."""
    parts = Path(relative).parts
    return any(is_link(root.joinpath(*parts[: depth + 1])) for depth in range(len(parts)))


def unlock(folder: Path) -> None:
    folder.chmod(stat.S_IRWXU)
    for entry in os.scandir(folder):
        if is_link(path := Path(entry)):
            continue
        if entry.is_dir():
            unlock(path)
        elif WINDOWS:  # which does not remove a read-only file, such as one of git's objects
            path.chmod(stat.S_IWRITE)


def remove(path: Path) -> None:
    if is_link(path) or not path.is_dir():
        if WINDOWS and not is_link(path) and path.exists():
            path.chmod(stat.S_IWRITE)
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        unlock(path)
        shutil.rmtree(path)


def empty(folder: Path, keep: Collection[str] = ()) -> None:
    """Leave a real folder here that holds only the folders to keep, themselves empty. Removing a folder is slow."""
    if is_link(folder) or not folder.is_dir():
        remove(folder)
        folder.mkdir(parents=True)
    folder.chmod(stat.S_IRWXU)
    inner = {name.partition("/")[0] for name in keep}
    for name in {*os.listdir(folder)} - inner:
        remove(folder / name)
    for name in inner:
        empty(folder / name, [path.partition("/")[2] for path in keep if path.startswith(f"{name}/")])


def size(path: Path) -> int:
    total, left = 0, [path]
    while left:
        with suppress(OSError):
            if is_link(each := left.pop()) or not each.is_dir():
                total += each.lstat().st_size
            else:
                left += each.iterdir()
    return total
