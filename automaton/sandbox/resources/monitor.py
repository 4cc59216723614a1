"""Runs a job, and stops it when it exceeds `memory_limit_mb`, `process_limit` or `disk_limit_mb`."""

import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

from automaton import files, process
from automaton.sandbox.base import Ended, LimitKey, MustStop, OnLine, ResourceLimits, Setting, Violation
from automaton.sandbox.resources import machine_memory
from automaton.sandbox.resources.cgroup import Cgroup
from automaton.sandbox.resources.disk_usage import DiskUsage
from automaton.sandbox.resources.procfs import ProcessUsage

MIN_POLL_SECONDS = 0.09  # Just under the tick of process.watch. A job that exits sooner is never polled.
MAX_POLL_SECONDS = 1
_POLL_CPU_SHARE = 0.05
# As shares of the memory for all jobs: from which a job's usage is published, and from which it is measured exactly.
_PUBLISHED_SHARE = 1 / 256
_EXACT_SHARE = 1 / 32


class JobProcesses(Protocol):
    """A back end's view of what one job is running."""

    def measure_processes(self, root_pid: int, exact_above_bytes: int) -> ProcessUsage: ...

    def measure_tmpfs_bytes(self) -> int: ...

    def list_open_files(self) -> Iterable[os.stat_result]: ...

    def kill_processes(self) -> None: ...


def get_all_jobs_limit_bytes() -> int:
    return machine_memory.get_total_bytes() * 3 // 4


def get_memory_limit_bytes(limits: ResourceLimits) -> int:
    if limits.memory_mb is None:
        return machine_memory.get_total_bytes() // 2
    return min(limits.memory_mb << 20, get_all_jobs_limit_bytes())


class ResourceMonitor:
    def __init__(
        self,
        setting: Setting,
        processes: JobProcesses,
        scratch_directories: list[Path],
        cgroup: Cgroup | None = None,
    ) -> None:
        """`scratch_directories` are those on disk that the job can write, other than the checkout."""
        self._limits = setting.limits
        self._memory_limit_bytes = get_memory_limit_bytes(setting.limits)
        self._processes = processes
        self._cgroup = cgroup
        self._scratch_directories = scratch_directories
        self._disk_usage = DiskUsage([setting.checkout, *self._scratch_directories], setting.limits.disk_mb << 20)
        self._usage_record = machine_memory.UsageRecord(setting.hidden)
        self._next_poll_time = time.monotonic() + MIN_POLL_SECONDS
        self._was_over_memory_limit = False
        self._violation: Violation | None = None

    def watch_job(self, launch: process.Launch, on_line: OnLine, must_stop: MustStop) -> Ended:
        """Run `launch` to its end. If it exceeds `disk_limit_mb`, its scratch directories are emptied."""
        try:
            exit_code, stop_reason = process.watch(launch, on_line, must_stop, must_kill=self._poll_job)
        finally:
            self._usage_record.remove_file()
        # The job may have passed a limit since the last poll, and then have exited, even with 0.
        tmpfs_bytes = self._processes.measure_tmpfs_bytes()
        violation = self._check_disk(tmpfs_bytes) or self._violation or self._check_cgroup()
        if not violation and tmpfs_bytes > self._memory_limit_bytes:
            violation = self._build_memory_violation()
        if not violation:
            return Ended(exit_code, stop_reason)
        if violation.key == LimitKey.DISK:
            for directory in filter(Path.exists, self._scratch_directories):
                files.empty(directory)
        return Ended(exit_code or 1, stop_reason or violation.key, violation=violation)

    def _poll_job(self, root_pid: int) -> str | None:
        """Return the key of a limit that the job has exceeded, or None."""
        if time.monotonic() < self._next_poll_time:
            return None
        start_cpu_seconds = time.thread_time()
        exact_above_bytes = min(self._memory_limit_bytes // 2, int(get_all_jobs_limit_bytes() * _EXACT_SHARE))
        usage = self._processes.measure_processes(root_pid, exact_above_bytes)
        interval_seconds = (time.thread_time() - start_cpu_seconds) / _POLL_CPU_SHARE
        self._next_poll_time = time.monotonic() + min(max(interval_seconds, MIN_POLL_SECONDS), MAX_POLL_SECONDS)
        tmpfs_bytes = self._processes.measure_tmpfs_bytes()
        self._violation = (
            self._check_cgroup()
            or self._check_thread_count(usage.thread_count)
            or self._check_memory(usage.anonymous_bytes + max(usage.shared_bytes, tmpfs_bytes))
            or self._check_disk(tmpfs_bytes)
        )
        if not self._violation:
            return None
        self._processes.kill_processes()
        return self._violation.key

    def _check_cgroup(self) -> Violation | None:
        if self._cgroup and self._cgroup.has_oom_kill():
            return self._build_memory_violation()
        if self._cgroup and self._cgroup.has_refused_fork():
            return self._build_process_violation()
        return None

    def _check_thread_count(self, thread_count: int) -> Violation | None:
        return self._build_process_violation() if thread_count > self._limits.process_count else None

    def _check_disk(self, tmpfs_bytes: int) -> Violation | None:
        if self._disk_usage.exceeds_limit(tmpfs_bytes, self._processes.list_open_files):
            return Violation(LimitKey.DISK, f"{self._limits.disk_mb:,} MiB of new data")
        return None

    def _check_memory(self, usage_bytes: int) -> Violation | None:
        """Return a violation once two consecutive polls find one: after vfork, two processes report the same pages."""
        violation = self._check_all_jobs_memory(usage_bytes)
        if usage_bytes > self._memory_limit_bytes:
            violation = self._build_memory_violation()
        is_confirmed = self._was_over_memory_limit
        self._was_over_memory_limit = violation is not None
        if violation and not is_confirmed:
            self._next_poll_time = time.monotonic() + MIN_POLL_SECONDS
            return None
        return violation

    def _check_all_jobs_memory(self, usage_bytes: int) -> Violation | None:
        """Publish `usage_bytes`, and return a violation if all jobs use too much and no other job uses more."""
        limit_bytes = get_all_jobs_limit_bytes()
        if usage_bytes < limit_bytes * _PUBLISHED_SHARE:
            self._usage_record.remove_file()
            return None
        self._usage_record.publish_usage(usage_bytes)
        other_usages = self._usage_record.list_other_usages()
        if usage_bytes + sum(other_usages) <= limit_bytes or usage_bytes < max(other_usages, default=0):
            return None
        detail = f"all live jobs together may use {limit_bytes >> 20:,} MiB, three quarters of the machine's memory"
        return Violation(LimitKey.MEMORY, f"{detail}, and this was the largest")

    def _build_memory_violation(self) -> Violation:
        detail = f"{self._memory_limit_bytes >> 20:,} MiB"
        if self._memory_limit_bytes == get_all_jobs_limit_bytes():
            detail += ", since no value allows more than three quarters of the machine's memory"
        return Violation(LimitKey.MEMORY, detail)

    def _build_process_violation(self) -> Violation:
        return Violation(LimitKey.PROCESSES, f"{self._limits.process_count:,} processes and threads")
