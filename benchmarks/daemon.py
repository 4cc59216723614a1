"""The idle daemon's processor time and memory, and how soon it reports a fault."""

import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import psutil
from rig import Case, Row, Sample, repository


def cpu_seconds(pid: int) -> float:
    """To the nanosecond; the usual counters go in steps of 10 ms."""
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def measure(scratch: Path, count: int, seconds: float) -> tuple[Sample, Sample]:
    case = Case(scratch, repository(scratch, 100))
    for number in range(count):
        subprocess.run(["cp", "-a", repository(scratch, 100), root := case.folder / f"project-{number}"], check=True)
        case.time("automaton", "init", "--project", str(root))
        (root / ".automaton/loops").mkdir()
    with (case.folder / ".automaton/config.toml").open("a") as config:
        config.write("[notifications]\ndesktop = false\n")
    argv, pipe = [scratch / "automaton/bin/automaton", "daemon"], subprocess.PIPE
    with subprocess.Popen(argv, env=case.env, cwd=case.folder, stdout=pipe, stderr=pipe, text=True) as child:
        try:
            daemon, busy = psutil.Process(child.pid), time.monotonic()
            while time.monotonic() < busy + 3:
                busy = time.monotonic() if daemon.children() else busy
                time.sleep(0.02)
            before = cpu_seconds(child.pid)
            time.sleep(seconds)
            used, memory = cpu_seconds(child.pid) - before, daemon.memory_info().rss / 2**20
            began = time.perf_counter()
            (root / ".automaton/CHARTER.md").write_text("- pasued: yes\n")
            next(line for line in child.stderr if "pasued" in line)
            noticed = time.perf_counter() - began
        finally:
            child.terminate()
    return (used, memory), (noticed, memory)


def rows(scratch: Path, repeats: int) -> Iterator[Row]:
    few, many = (measure(scratch, count, 30) for count in (2, 20))
    yield Row("The daemon's processor time in 30 idle seconds; 2 projects", [few[0]], [many[0]])
    yield Row("From a bad edit to the daemon's report; 2 projects", [few[1]], [many[1]])
