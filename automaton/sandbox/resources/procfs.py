"""Reads the resource usage of Linux processes. A `directory` is that of one process in a mounted procfs."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from msgspec import Struct

_FIELD = re.compile(rb"^(Threads|RssAnon|RssShmem|VmSwap|Pss_Anon|Pss_Shmem|SwapPss):\s+(\d+)", re.MULTILINE)


class ProcessUsage(Struct):
    """What a set of processes uses. Pages that the kernel can drop, such as those of mapped files, do not count."""

    thread_count: int = 0
    anonymous_bytes: int = 0
    shared_bytes: int = 0  # Shared memory that is mapped, which includes mapped tmpfs files.


def measure_processes(directories: Iterable[str], exact_above_bytes: int) -> ProcessUsage:
    """Return the usage of the processes.

    Resident sizes are cheap to read, but count a shared page once for each process. So if their sum is over
    `exact_above_bytes`, proportional sizes replace them.
    """
    statuses = {directory: _read_fields(f"{directory}/status") for directory in directories}
    resident_kb = sum(size for status in statuses.values() for name, size in status.items() if name != b"Threads")
    usage = ProcessUsage()
    for directory, status in statuses.items():
        usage.thread_count += status.get(b"Threads", 0)
        rollup = _read_fields(f"{directory}/smaps_rollup") if resident_kb << 10 > exact_above_bytes else {}
        if b"Pss_Anon" in rollup:
            usage.anonymous_bytes += (rollup[b"Pss_Anon"] + rollup.get(b"SwapPss", 0)) << 10
            usage.shared_bytes += rollup.get(b"Pss_Shmem", 0) << 10
            continue
        if resident_kb << 10 > exact_above_bytes:  # Either the process forbids the rollup, or it has since exited.
            status = _read_fields(f"{directory}/status")
        usage.anonymous_bytes += (status.get(b"RssAnon", 0) + status.get(b"VmSwap", 0)) << 10
        usage.shared_bytes += status.get(b"RssShmem", 0) << 10
    return usage


def list_open_files(directories: Iterable[str]) -> Iterator[os.stat_result]:
    for directory in directories:
        with suppress(OSError):
            for descriptor in os.listdir(f"{directory}/fd"):
                with suppress(OSError):
                    yield os.stat(f"{directory}/fd/{descriptor}")


def list_tmpfs_mounts(directory: str) -> list[tuple[bytes, bytes]]:
    """Return the device, as `major:minor`, and the mount point of each tmpfs that a process sees."""
    with open(f"{directory}/mountinfo", "rb") as file:
        rows = [line.split(b" ") for line in file if b" - tmpfs " in line]
    return [(row[2], re.sub(rb"\\([0-7]{3})", lambda match: bytes([int(match[1], 8)]), row[4])) for row in rows]


def _read_fields(path: str) -> dict[bytes, int]:
    with suppress(OSError), open(path, "rb") as file:
        return {name: int(value) for name, value in _FIELD.findall(file.read())}
    return {}
