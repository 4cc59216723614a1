"""Time everything at a small size and at ten times that, and print the table of docs/speed.md.

.venv/bin/python benchmarks/speed.py [--repeats N] [PART ...]
"""

import argparse
import tempfile
from importlib import import_module
from pathlib import Path
from statistics import median

from rig import Row, Sample, install

PARTS = {"peer": "Beside the peer", "verbs": "Commands", "pages": "The dashboard", "detectors": "Detectors"}
PARTS |= {"plans": "Long plans", "polls": "Many projects", "daemon": "", "github": ""}


def seconds(samples: list[Sample]) -> float:
    return median(each[0] for each in samples)


def line(row: Row) -> str:
    small, large, memory = seconds(row.small), seconds(row.large), max(each[1] for each in row.large)
    cells = [row.title, f"{small * 1000:,.0f} ms", f"{large * 1000:,.0f} ms", f"{large / small:.1f}x"]
    cells += [f"{memory:.0f} MiB" if memory else ""]
    cells += [f"{small / seconds(row.peer[0]):.2f}x, {large / seconds(row.peer[1]):.2f}x" if row.peer else ""]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"only these of: {', '.join(PARTS)}")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="automaton-bench-") as name:
        install(scratch := Path(name))
        print("| Case; its small size | Small | Ten times | Growth | Memory | To the peer |\n|---|--:|--:|--:|--:|--:|")
        for part in options.parts or PARTS:
            if PARTS[part]:
                print(f"| **{PARTS[part]}** | | | | | |")
            for row in import_module(part).rows(scratch, options.repeats):
                print(line(row), flush=True)


if __name__ == "__main__":
    main()
