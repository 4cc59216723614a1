"""The processes of a job that has no PID namespace: under Seatbelt, and with `sandbox: off`."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from automaton.sandbox.resources import procfs
from automaton.sandbox.resources.procfs import ProcessUsage

if TYPE_CHECKING:
    import psutil


class ProcessTree:
    def __init__(self) -> None:
        self._processes: list[psutil.Process] = []

    def measure_processes(self, root_pid: int, exact_above_bytes: int) -> ProcessUsage:
        self._processes = _list_job_processes(root_pid)
        if sys.platform == "linux":
            return procfs.measure_processes(self._list_directories(), exact_above_bytes)
        return measure_with_psutil(self._processes, exact_above_bytes)

    def measure_tmpfs_bytes(self) -> int:
        return 0

    def list_open_files(self) -> Iterable[os.stat_result]:
        return procfs.list_open_files(self._list_directories())

    def kill_processes(self) -> None:
        """Kill the processes of the latest measurement, some of which may have left the job's process group."""
        import psutil

        for job_process in self._processes:
            with suppress(psutil.Error):
                job_process.kill()  # psutil refuses if the process ID has been reused.

    def _list_directories(self) -> list[str]:
        return [f"/proc/{job_process.pid}" for job_process in self._processes]


def measure_with_psutil(processes: list["psutil.Process"], exact_above_bytes: int) -> ProcessUsage:
    """Return the usage of `processes`. Over `exact_above_bytes`, only unshared pages count, where they can be read."""
    import psutil

    thread_count = 0
    size_by_process = {}
    for job_process in processes:
        with suppress(psutil.Error):
            size_by_process[job_process] = job_process.memory_info().rss
            thread_count += job_process.num_threads()
    if sum(size_by_process.values()) > exact_above_bytes:
        for job_process in size_by_process:
            with suppress(psutil.Error):
                size_by_process[job_process] = job_process.memory_full_info().uss
    return ProcessUsage(thread_count, sum(size_by_process.values()))


def _list_job_processes(root_pid: int) -> list["psutil.Process"]:
    """Return `root_pid`, its descendants, and the orphans that are still in a session of one of those."""
    import psutil

    processes = {}
    with suppress(psutil.Error):
        root = psutil.Process(root_pid)
        processes = {job_process.pid: job_process for job_process in (root, *root.children(recursive=True))}
    if sys.platform != "win32":
        leader_pids = set(processes)  # A session's ID is the process ID of its leader.
        for pid in set(psutil.pids()) - leader_pids - {0}:
            with suppress(psutil.Error, OSError):
                if os.getsid(pid) in leader_pids:
                    processes[pid] = psutil.Process(pid)
    return list(processes.values())
