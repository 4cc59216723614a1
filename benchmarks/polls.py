"""An idle poll over many projects."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

from rig import Case, Row, Sample, repository

MOMENTS = {"in the night's hours": "2027-03-01T23:30", "by day": "2027-03-02T17:00"}


def machine(scratch: Path, projects: int, files: int) -> Case:
    """One home, whose projects have each had tonight's two orders proposed."""
    case = Case(scratch, repository(scratch, files))
    case.env["AUTOMATON_HOME"] = str(case.folder / "home")
    roots = [case.folder / f"project-{number}" for number in range(projects)]
    (case.folder / "home").mkdir()
    caps = "cost_cap_per_night_usd = 999\ncost_cap_rolling_7day_usd = 999\nmonthly_cost_cap_usd = 999\n"
    (case.folder / "home/config.toml").write_text(caps + "".join(f'[[projects]]\npath = "{it}"\n' for it in roots))
    for case.repo in roots:
        subprocess.run(["cp", "-a", repository(scratch, files), case.repo], check=True)
        case.night(2)
    case.repo = Path("/")
    return case


def poll(case: Case, moment: str) -> Sample:
    case.env["AUTOMATON_NOW"] = moment
    sample = case.time("automaton", "run-night", "--if-due", "--all")
    assert "Nothing started" in (case.folder / "out").read_text()
    return sample


def rows(scratch: Path, repeats: int) -> Iterator[Row]:
    cases = [machine(scratch, count, 100) for count in (2, 20)]
    for title, moment in MOMENTS.items():
        pairs = [[poll(case, moment) for case in cases] for _ in range(5 * repeats)]
        yield Row(f"An idle poll {title}; 2 projects", *map(list, zip(*pairs, strict=True)))
