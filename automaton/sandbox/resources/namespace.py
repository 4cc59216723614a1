"""The processes and tmpfs mounts of a bubblewrap sandbox, seen through the root directory of its first process."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress

from automaton.sandbox.resources import procfs
from automaton.sandbox.resources.procfs import ProcessUsage

_INODE_BYTES = 1024  # Approximately the kernel memory of one tmpfs file.


class Namespace:
    def __init__(self) -> None:
        self._info_reader, self.info_descriptor = os.pipe()  # For bubblewrap's --info-fd.
        os.set_blocking(self._info_reader, False)
        self._info = b""
        self._proc_descriptor: int | None = None
        # Open descriptors still measure a mount after the job has renamed its parent directory, or has exited.
        self._tmpfs_descriptors: dict[bytes, int] = {}

    def close(self) -> None:
        for descriptor in (self._info_reader, self.info_descriptor, *self._tmpfs_descriptors.values()):
            os.close(descriptor)
        if self._proc_descriptor is not None:
            os.close(self._proc_descriptor)

    def measure_processes(self, root_pid: int, exact_above_bytes: int) -> ProcessUsage:
        if self._proc_descriptor is None:
            with suppress(OSError):  # The sandbox is not set up yet, or has already exited.
                self._open_mounts()
        return procfs.measure_processes(self._list_directories(), exact_above_bytes)

    def measure_tmpfs_bytes(self) -> int:
        """Return what the sandbox's own tmpfs mounts hold. That of `/` has the upper layers of --tmp-overlay."""
        total_bytes = 0
        for descriptor in self._tmpfs_descriptors.values():
            status = os.fstatvfs(descriptor)
            total_bytes += (status.f_blocks - status.f_bfree) * status.f_frsize
            total_bytes += (status.f_files - status.f_ffree) * _INODE_BYTES
        return total_bytes

    def list_open_files(self) -> Iterable[os.stat_result]:
        return procfs.list_open_files(self._list_directories())

    def kill_processes(self) -> None:
        """Do nothing: the kernel kills all processes of a PID namespace when its first one exits."""

    def _list_directories(self) -> list[str]:
        if self._proc_descriptor is None:
            return []
        proc_path = f"/proc/self/fd/{self._proc_descriptor}"
        return [f"{proc_path}/{name}" for name in os.listdir(proc_path) if name.isdecimal()]

    def _open_mounts(self) -> None:
        with suppress(BlockingIOError):
            self._info += os.read(self._info_reader, 4096)
        match = re.search(rb'"child-pid": (\d+)\D', self._info)
        if not match:
            return
        directory = f"/proc/{int(match[1])}"
        if os.stat(f"{directory}/root/proc").st_dev == os.stat("/proc").st_dev:  # It still has the host's root.
            return
        host_devices = {device for device, _ in procfs.list_tmpfs_mounts("/proc/self")}
        for device, mount_point in procfs.list_tmpfs_mounts(directory):
            if device not in host_devices and device not in self._tmpfs_descriptors:
                with suppress(OSError):
                    self._open_tmpfs(device, os.fsencode(f"{directory}/root") + mount_point)
        self._proc_descriptor = os.open(f"{directory}/root/proc", os.O_RDONLY | os.O_DIRECTORY)

    def _open_tmpfs(self, device: bytes, path: bytes) -> None:
        descriptor = os.open(path, os.O_PATH | os.O_DIRECTORY)
        opened_device = os.fstat(descriptor).st_dev
        if b"%d:%d" % (os.major(opened_device), os.minor(opened_device)) == device:
            self._tmpfs_descriptors[device] = descriptor
        else:  # Another mount covers it.
            os.close(descriptor)
