"""Nights, `status` and idle polls, beside runproof's."""

import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from rig import Case, Row, Sample, repository


def first_night(count: int, provider: str = "claude") -> Callable[[Case, Case], list[tuple[Sample, Sample]]]:
    return lambda ours, theirs: [(ours.night(count, provider=provider), theirs.peer(count))]


def second_night(ours: Case, theirs: Case) -> list[tuple[Sample, Sample]]:
    ours.night(1), theirs.peer(1)
    time.sleep(1.1)  # git trusts a file's timestamp only once a second has passed, as a day would have
    return [(ours.night(1, day=2), theirs.peer(1))]


def idle(*args: str) -> Callable[[Case, Case], list[tuple[Sample, Sample]]]:
    def measure(ours: Case, theirs: Case) -> list[tuple[Sample, Sample]]:
        ours.night(5), theirs.peer(5)
        return [(ours.time("automaton", *args), theirs.time("runproof", "status")) for _ in range(15)]

    return measure


ROWS = {
    "A night of 20 orders; 2,000 files": [(2000, first_night(20)), (20_000, first_night(20))],
    "A second night of one order; 20,000 files": [(20_000, second_night), (200_000, second_night)],
    "A night on 100 files; 20 orders": [(100, first_night(20)), (100, first_night(200))],
    "The same with a `command` harness": [(100, first_night(20, "command")), (100, first_night(200, "command"))],
    "`status`; 2,000 files": [(2000, idle("status")), (20_000, idle("status"))],
    "An idle poll; 2,000 files": [(2000, idle("run-night", "--if-due")), (20_000, idle("run-night", "--if-due"))],
}


def rows(scratch: Path, repeats: int) -> Iterator[Row]:
    def in_turns(files: int, measure: Callable) -> list[list[Sample]]:
        pairs = []
        for _ in range(repeats if files < 100_000 else 1):
            cases = [Case(scratch, repository(scratch, files)) for _ in range(2)]
            pairs += measure(*cases)
            for case in cases:
                shutil.rmtree(case.folder)
        return [[pair[side] for pair in pairs] for side in (0, 1)]

    for title, sizes in ROWS.items():
        small, large = (in_turns(*each) for each in sizes)
        yield Row(title, small[0], large[0], (small[1], large[1]))
