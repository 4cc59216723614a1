"""The machine's memory, and how much of it the live jobs of one home use."""

import os
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

DIRECTORY_NAME = "job-memory"
_CONTAINER_LIMIT_PATHS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_STALE_SECONDS = 60  # A record of this age is ignored even if its process ID exists, since IDs are reused.


@cache
def get_total_bytes() -> int:
    """Return the size of the physical memory, or the container's limit if that is lower."""
    if sys.platform == "win32":
        import psutil

        sizes = [int(psutil.virtual_memory().total)]
    else:
        sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for path in _CONTAINER_LIMIT_PATHS:
        with suppress(OSError, ValueError):
            sizes.append(int(Path(path).read_text()))
    return min(sizes)


class UsageRecord:
    """A file in the home that publishes one job's memory usage to all supervisor processes."""

    def __init__(self, home: Path) -> None:
        self._path = home / DIRECTORY_NAME / f"{os.getpid()}-{os.urandom(6).hex()}"
        self._is_published = False

    def publish_usage(self, usage_bytes: int) -> None:
        with suppress(OSError):  # A full disk must not end the job's other limits.
            if not self._is_published:
                self._path.parent.mkdir(exist_ok=True)
                self._path.touch()
                self._is_published = True
            with self._path.open("r+b") as file:  # In place and of fixed width, so a reader never finds it truncated.
                file.write(b"%20d" % usage_bytes)

    def remove_file(self) -> None:
        if self._is_published:
            with suppress(OSError):
                self._path.unlink()
            self._is_published = False

    def list_other_usages(self) -> list[int]:
        """Return the bytes that each other live job uses, and delete the records of dead supervisors."""
        usages = []
        for path in self._path.parent.glob("*-*"):
            if path == self._path:
                continue
            import psutil

            with suppress(OSError, ValueError):
                if not psutil.pid_exists(int(path.name.partition("-")[0])):
                    path.unlink()
                elif time.time() - path.stat().st_mtime < _STALE_SECONDS:
                    usages.append(int(path.read_bytes()))
        return usages
