"""Read which paths an agent's git tracked. The agent wrote that index, so the supervisor's git never opens it."""

import os
import stat
from pathlib import Path

from automaton import files

MAX_INDEX_BYTES = 256 << 20
_HEADER_BYTES = 12
_STAT_BYTES = 40
_EXTENDED_FLAG = 0x4000


def read_index(checkout: Path) -> bytes:
    """Return the content of `.git/index` in `checkout`, or no bytes if that is not a regular file."""
    try:
        status = (checkout / ".git/index").lstat()
        is_regular = stat.S_ISREG(status.st_mode) and not files.through_link(checkout, ".git/index")
        return (checkout / ".git/index").read_bytes() if is_regular and status.st_size <= MAX_INDEX_BYTES else b""
    except OSError:
        return b""


def parse_paths(data: bytes, object_format: str) -> set[str] | None:
    """Return the paths in an index of version 2 or 3, or None for any other `data`, such as a split index."""
    if data[:8] not in (b"DIRC\0\0\0\2", b"DIRC\0\0\0\3"):
        return None
    hash_bytes = 32 if object_format == "sha256" else 20
    paths = set()
    entry_start = _HEADER_BYTES
    for _ in range(int.from_bytes(data[8:_HEADER_BYTES])):
        flags_start = entry_start + _STAT_BYTES + hash_bytes
        is_extended = int.from_bytes(data[flags_start : flags_start + 2]) & _EXTENDED_FLAG
        path_start = flags_start + (4 if is_extended else 2)
        if (path_end := data.find(b"\0", path_start)) <= path_start:
            return None
        paths.add(os.fsdecode(data[path_start:path_end]))
        entry_start += (path_end - entry_start + 8) // 8 * 8  # Entries are padded with 1 to 8 zero bytes.
    return None if data.startswith(b"link", entry_start) else paths
