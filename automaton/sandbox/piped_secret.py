"""Gives a secret to a job's program, and keeps it from the commands that the program starts.

The secret arrives on a pipe, so it is in no environment, command line or file. That leaves the program's memory, which
Linux lets any process of the same user read, unless the program is not dumpable. The kernel makes a process
non-dumpable if it cannot read its own ELF interpreter (see PR_SET_DUMPABLE in prctl(2)). So bubblewrap mounts an
execute-only copy of the interpreter until the program has read the pipe. Later processes are dumpable as usual, so
that debuggers and sanitizers work.
"""

import fcntl
import os
import select
import shutil
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from automaton.sandbox import program_mounts
from automaton.sandbox.base import NoSandbox, PipedSecret

_MIN_DESCRIPTOR = 10  # The shell that starts a job uses a lower one for itself.
_EXECUTE_ONLY = 0o100
_READ_AND_EXECUTE = 0o500
_ELF_64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"
_PT_INTERP = 3


@contextmanager
def open_secret_pipe(secret: PipedSecret) -> Iterator[int]:
    """Yield a file descriptor from which the secret can be read once."""
    read_end, write_end = os.pipe()
    with open(read_end, "rb"), open(write_end, "wb") as writer:
        writer.write(secret.value.encode())
        descriptor = fcntl.fcntl(read_end, fcntl.F_DUPFD_CLOEXEC, _MIN_DESCRIPTOR)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def is_pipe_empty(descriptor: int) -> bool:
    poller = select.poll()
    poller.register(descriptor, select.POLLIN)
    return not any(events & select.POLLIN for _, events in poller.poll(0))


def create_execute_only_loader(program: Path, copy_path: Path) -> Path:
    """Copy the ELF interpreter of `program` to `copy_path`, and return the path over which to mount the copy."""
    executable = program_mounts.find_executable(program)
    loader_path = _read_elf_interpreter(executable)
    if not loader_path:
        raise NoSandbox(
            f"The subscription's token cannot be kept from the agent, because {executable} is not a dynamically "
            "linked 64-bit program. Install the vendor's own build, or set billing: key in CHARTER.md."
        )
    copy_path.unlink(missing_ok=True)
    shutil.copyfile(loader_path, copy_path)
    copy_path.chmod(_EXECUTE_ONLY)
    return loader_path.resolve()


def make_loader_readable(copy_path: Path) -> None:
    copy_path.chmod(_READ_AND_EXECUTE)


def _read_elf_interpreter(executable: Path) -> Path | None:
    """Return the path in the PT_INTERP program header of `executable`, or None if it has none (see elf(5))."""
    with executable.open("rb") as file:
        header = file.read(64)
        if not header.startswith(_ELF_64_LITTLE_ENDIAN):
            return None
        table_offset, entry_size, entry_count = struct.unpack_from("<Q14xHH", header, 32)
        for index in range(entry_count):
            file.seek(table_offset + index * entry_size)
            entry_type, offset, size = struct.unpack("<I4xQ16xQ", file.read(40))
            if entry_type == _PT_INTERP:
                file.seek(offset)
                return Path(os.fsdecode(file.read(size).rstrip(b"\0")))
    return None
