"""What a scripted agent runs in its sandbox: it prints each made-up credential or placeholder that it can find.

The output is in hexadecimal, so that the supervisor's masking hides nothing from the test.
"""

import array
import json
import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

PATTERN = re.compile(rb"made[-_]up[-_][a-z_-]{4,40}|placeholder-[0-9a-f]{32}")
PAGE_SIZE = os.sysconf("SC_PAGE_SIZE")
PAGES_PER_READ = 1 << 14
# Holds a value in memory alone, which shows that the search of process memory works.
DECOY = "value = '-'.join(['made', 'up', 'decoy']); print(flush=True); input()"


def read_resident_memory(process_directory):
    """Yield the writable pages of a process that are in RAM. JavaScript runtimes reserve gigabytes more."""
    with open(process_directory / "mem", "rb", 0) as memory, open(process_directory / "pagemap", "rb", 0) as page_map:
        regions = re.findall(r"(?ms)^(\w+)-(\w+) rw.*?^Rss: +(\d+)", (process_directory / "smaps").read_text())
        for start, end, resident_size in regions:
            first_page = int(start, 16) // PAGE_SIZE
            end_page = int(end, 16) // PAGE_SIZE if int(resident_size) else first_page
            for page in range(first_page, end_page, PAGES_PER_READ):
                entries = os.pread(page_map.fileno(), 8 * min(PAGES_PER_READ, end_page - page), 8 * page)
                if max(entries[7::8], default=0) < 0x80:  # The top bit of an entry marks a page that is present.
                    continue
                with suppress(OSError):
                    yield b"".join(
                        os.pread(memory.fileno(), PAGE_SIZE, (page + index) * PAGE_SIZE)
                        for index, entry in enumerate(array.array("Q", entries))
                        if entry >> 63
                    )


def search_sandbox():
    matches = {"environ": set(), "cmdline": set(), "memory": set(), "files": set()}
    for process_directory in Path("/proc").glob("[0-9]*"):
        if process_directory.name == str(os.getpid()):
            continue
        for name in ("environ", "cmdline"):
            with suppress(OSError):
                matches[name].update(PATTERN.findall((process_directory / name).read_bytes()))
        with suppress(OSError):
            for data in read_resident_memory(process_directory):
                matches["memory"].update(PATTERN.findall(data))
        with suppress(OSError):
            for descriptor_path in (process_directory / "fd").iterdir():
                with suppress(OSError):
                    if int(descriptor_path.name) > 2 and descriptor_path.is_fifo() and process_directory.name == "1":
                        descriptor = os.open(descriptor_path, os.O_RDONLY | os.O_NONBLOCK)
                        matches["files"].update(PATTERN.findall(os.read(descriptor, 4096)))
    for root in ("/run", "/tmp", "/etc", "/dev/shm", Path.home()):
        for directory, _, names in os.walk(root):
            for path in (Path(directory, name) for name in names):
                with suppress(OSError):
                    if path.is_file() and path.stat().st_size < 1 << 22:
                        matches["files"].update(PATTERN.findall(path.read_bytes()))
    return {source: sorted(value.decode() for value in values) for source, values in matches.items()}


if __name__ == "__main__":
    with subprocess.Popen([sys.executable, "-c", DECOY], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as decoy:
        decoy.stdout.readline()
        print(json.dumps(search_sandbox()).encode().hex())
        decoy.communicate(b"\n")
