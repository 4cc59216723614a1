"""A child cgroup for one job, in which the kernel enforces its limits on memory and processes.

Only cgroup v1 is used. In v2 a cgroup that holds a process, as the supervisor's does, cannot give its children
controllers.
"""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from msgspec import Struct

from automaton import process

MOUNT_DIRECTORY = Path("/sys/fs/cgroup")
_NAME_PREFIX = "automaton-job-"
_STALE_SECONDS = 60
_MAX_PID_COUNT = 1 << 22  # The largest value that pids.max accepts.
_PROBE_MEMORY_BYTES = 64 << 20
# A write to `tasks` moves one thread, and so avoids the system-wide lock that `cgroup.procs` takes.
_JOIN_SCRIPT = 'echo 0 >"$1/tasks"; echo 0 >"$2/tasks"; shift 2; exec "$@"'


class Cgroup(Struct, frozen=True):
    memory_directory: Path
    pids_directory: Path

    def wrap_command(self, argv: list[str]) -> list[str]:
        """Return a command that joins this cgroup and then executes `argv`."""
        return ["/bin/sh", "-c", _JOIN_SCRIPT, "automaton", str(self.memory_directory), str(self.pids_directory), *argv]

    def has_oom_kill(self) -> bool:
        return _read_counter(self.memory_directory / "memory.oom_control", "oom_kill") > 0

    def has_refused_fork(self) -> bool:
        return _read_counter(self.pids_directory / "pids.events", "max") > 0


@contextmanager
def create_job_cgroup(memory_bytes: int, process_count: int) -> Iterator[Cgroup | None]:
    """Yield a new cgroup with these limits and remove it afterwards, or yield None where none is enforced."""
    with ExitStack() as stack:
        cgroup = None
        if parent := find_enforcing_parent():
            with suppress(OSError):
                cgroup = stack.enter_context(_create_child(parent, memory_bytes, process_count))
        yield cgroup


@cache
def find_enforcing_parent() -> Cgroup | None:
    """Return the supervisor's own cgroup, if a child of it is seen to charge memory and to refuse a fork."""
    with suppress(OSError, KeyError):
        rows = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
        directories = {controller: MOUNT_DIRECTORY / controller / path.lstrip("/") for _, controller, path in rows}
        parent = Cgroup(directories["memory"], directories["pids"])
        with _create_child(parent, _PROBE_MEMORY_BYTES, process_count=1) as child:
            process.run(child.wrap_command(["/bin/sh", "-c", ": & wait"]), env={}, seconds=30)
            charged_bytes = int((child.memory_directory / "memory.max_usage_in_bytes").read_text())
            is_enforced = charged_bytes > 0 and child.has_refused_fork()
        _remove_stale_children(parent)
        return parent if is_enforced else None
    return None


@contextmanager
def _create_child(parent: Cgroup, memory_bytes: int, process_count: int) -> Iterator[Cgroup]:
    name = f"{_NAME_PREFIX}{int(time.time())}-{os.urandom(6).hex()}"
    child = Cgroup(parent.memory_directory / name, parent.pids_directory / name)
    with ExitStack() as stack:
        for directory in (child.memory_directory, child.pids_directory):
            directory.mkdir()
            stack.callback(_remove_if_empty, directory)
        (child.pids_directory / "pids.max").write_text(str(min(process_count, _MAX_PID_COUNT)))
        (child.memory_directory / "memory.limit_in_bytes").write_text(str(memory_bytes))
        swap_limit_path = child.memory_directory / "memory.memsw.limit_in_bytes"
        if swap_limit_path.exists():
            swap_limit_path.write_text(str(memory_bytes))
        yield child


def _remove_stale_children(parent: Cgroup) -> None:
    """Remove the empty cgroups that a killed supervisor has left."""
    for directory in (parent.memory_directory, parent.pids_directory):
        for path in directory.glob(f"{_NAME_PREFIX}*"):
            timestamp = path.name.removeprefix(_NAME_PREFIX).partition("-")[0]
            if timestamp.isdecimal() and time.time() - int(timestamp) > _STALE_SECONDS:
                _remove_if_empty(path)


def _remove_if_empty(directory: Path) -> None:
    with suppress(OSError):
        directory.rmdir()


def _read_counter(path: Path, name: str) -> int:
    with suppress(FileNotFoundError):  # Another supervisor may remove the cgroup as soon as it is empty.
        counters = dict(line.split() for line in path.read_text().splitlines())
        return int(counters.get(name, 0))
    return 0
