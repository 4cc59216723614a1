"""Measures the data that a job adds to its writable directories.

A directory walk is expensive, and the growth of a file system includes what other programs write. So the growth, which
costs one system call, decides when to walk, and the job is charged the smaller of the two figures.
"""

import os
import shutil
import stat
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

_TIMESTAMP_RESOLUTION_NS = 20_000_000  # File times come from a coarse clock.
_MAX_WALKS_PER_LIMIT = 16  # While the file system grows by the size of the limit.


class DiskUsage:
    def __init__(self, directories: list[Path], limit_bytes: int) -> None:
        self._directories = directories
        self._limit_bytes = limit_bytes
        self._start_time_ns = time.time_ns() - _TIMESTAMP_RESOLUTION_NS
        self._directory_by_device = {path.stat().st_dev: path for path in directories if path.is_dir()}
        self._used_bytes_by_device = dict(self._read_used_bytes())
        self._growth_bytes = 0  # The sum of all increases, so that a deletion elsewhere does not offset the job's data.
        self._growth_at_walk_bytes = 0
        self._walked_bytes = 0

    def exceeds_limit(self, tmpfs_bytes: int, list_open_files: Callable[[], Iterable[os.stat_result]]) -> bool:
        """Return whether the new data in the directories, together with `tmpfs_bytes`, is over the limit."""
        for device, used_bytes in self._read_used_bytes():
            self._growth_bytes += max(0, used_bytes - self._used_bytes_by_device.get(device, used_bytes))
            self._used_bytes_by_device[device] = used_bytes
        available_bytes = self._limit_bytes - tmpfs_bytes
        if available_bytes < 0:
            return True
        unattributed_bytes = self._growth_bytes - self._growth_at_walk_bytes
        if self._walked_bytes + unattributed_bytes <= available_bytes:
            return False
        if self._walked_bytes <= available_bytes and unattributed_bytes < self._limit_bytes // _MAX_WALKS_PER_LIMIT:
            return False
        self._growth_at_walk_bytes = self._growth_bytes
        try:
            self._walked_bytes = min(self._growth_bytes, self._measure_new_files(list_open_files()))
        except OSError:  # The job has made a directory unreadable, which may hold all of the growth.
            self._walked_bytes = self._growth_bytes
        return self._walked_bytes > available_bytes

    def _read_used_bytes(self) -> Iterator[tuple[int, int]]:
        for device, directory in self._directory_by_device.items():
            with suppress(OSError):
                yield device, shutil.disk_usage(directory).used

    def _measure_new_files(self, open_files: Iterable[os.stat_result]) -> int:
        """Return the allocated bytes of the files that changed during the job, deleted open files included."""
        deleted_files = [file for file in open_files if not file.st_nlink and file.st_dev in self._directory_by_device]
        size_by_inode = {}
        for statuses in (deleted_files, _walk_directories(self._directories)):
            for status in statuses:
                if max(status.st_ctime_ns, status.st_mtime_ns) >= self._start_time_ns:
                    size_by_inode[status.st_dev, status.st_ino] = _get_allocated_bytes(status)
        return sum(size_by_inode.values())


def _get_allocated_bytes(status: os.stat_result) -> int:
    if sys.platform == "win32":
        return status.st_size
    return status.st_blocks * 512


def _walk_directories(directories: list[Path]) -> Iterator[os.stat_result]:
    """Yield the status of each entry under `directories`. No symbolic link or junction is followed."""
    pending_paths = [str(directory) for directory in directories]
    while pending_paths:
        path = pending_paths.pop()
        with suppress(FileNotFoundError, NotADirectoryError):  # The job is still running.
            status = os.lstat(path)
            yield status
            if stat.S_ISDIR(status.st_mode) and not getattr(status, "st_reparse_tag", 0):
                pending_paths += [os.path.join(path, name) for name in os.listdir(path)]
