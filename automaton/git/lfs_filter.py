"""Git LFS's filter, with no network and no settings. Git runs this file, so it imports nothing of automaton's.

Its arguments are the stores to read. New content goes to the first.
"""

import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from io import BytesIO
from pathlib import Path
from typing import IO

POINTER_LIMIT = 1024
VERSION = b"version https://git-lfs.github.com/spec/v1\n"
_POINTER = re.compile(re.escape(VERSION) + rb"oid sha256:([0-9a-f]{64})\nsize (\d+)\n")
_PACKET = 65516


def parse(data: bytes) -> tuple[str, int] | None:
    """The object and the size that a pointer names."""
    return (found[1].decode(), int(found[2])) if (found := _POINTER.fullmatch(data)) else None


def path_in(store: Path, name: str) -> Path:
    return store / "objects" / name[:2] / name[2:4] / name


def locate(stores: Sequence[Path], name: str, size: int | None = None) -> Path | None:
    paths = (path_in(store, name) for store in stores)
    return next((path for path in paths if path.is_file() and size in (None, path.stat().st_size)), None)


def _packets() -> Iterator[bytes]:
    while length := int(sys.stdin.buffer.read(4) or b"0", 16):
        yield sys.stdin.buffer.read(length - 4)


def _send(*packets: bytes, content: IO[bytes] | None = None) -> None:
    for packet in iter(lambda: content.read(_PACKET), b"") if content else packets:
        sys.stdout.buffer.write(b"%04x%s" % (len(packet) + 4, packet))
    sys.stdout.buffer.write(b"0000")
    sys.stdout.buffer.flush()


def _converted(stores: Sequence[Path], cleaning: bool, draft: Path) -> IO[bytes]:
    """What is empty, already converted or without its object stays as it is."""
    digest, size = hashlib.sha256(), 0
    with draft.open("wb") as file:
        for packet in _packets():
            digest.update(packet)
            size += file.write(packet)
    pointer = parse(draft.read_bytes()) if size < POINTER_LIMIT else None
    if not cleaning or pointer or not size:
        return ((locate(stores, *pointer) if pointer and not cleaning else None) or draft).open("rb")
    if not locate(stores, name := digest.hexdigest(), size):
        path_in(stores[0], name).parent.mkdir(parents=True, exist_ok=True)
        with draft.open("ab") as file:
            os.fsync(file)
        draft.replace(path_in(stores[0], name))
    return BytesIO(VERSION + f"oid sha256:{name}\nsize {size}\n".encode())


def serve(stores: Sequence[Path]) -> None:
    list(_packets())
    _send(b"git-filter-server\n", b"version=2\n")
    list(_packets())
    _send(b"capability=clean\n", b"capability=smudge\n")
    stores[0].mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=stores[0]) as scratch:
        while request := list(_packets()):
            with _converted(stores, b"command=clean\n" in request, Path(scratch, "draft")) as content:
                _send(b"status=success\n")
                _send(content=content)
                _send()


if __name__ == "__main__":
    serve([*map(Path, sys.argv[1:])])
