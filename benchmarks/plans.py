"""A night that carries out a plan, and the commands of the morning after."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

from rig import Case, Row, Sample, repository


def measure(scratch: Path, template: Path, steps: int) -> dict[str, Sample]:
    case = Case(scratch, template)
    (control := case.repo / ".automaton").mkdir()
    (control / "CHARTER.md").write_text("- check: true\n")
    listed = [{"name": name, "provider": "command", "command": ["agent"]} for name in ("one", "two")]
    (control / "models.json").write_text(json.dumps({"models": listed}))
    (case.repo / "PLAN.md").write_text("".join(f"- [ ] Add line {number} to one file\n" for number in range(steps)))
    case.time("automaton", "order", "N-01 Add the lines", "--plan", "PLAN.md")
    found = {"The night": case.time("automaton", "run-night")}
    count = subprocess.check_output(["git", "rev-list", "--count", "HEAD..automaton/N-01"], cwd=case.repo, env=case.env)
    assert int(count) == steps
    commands = ("report", "show N-01", "accept N-01", "undo N-01")
    return found | {f"`{command.split()[0]}`": case.time("automaton", *command.split()) for command in commands}


def rows(scratch: Path, repeats: int) -> Iterator[Row]:
    sizes = [[measure(scratch, repository(scratch, 100), steps) for _ in range(repeats)] for steps in (30, 300)]
    for what in sizes[0][0]:
        yield Row(f"{what}; a plan of 30 steps", *([each[what] for each in size] for size in sizes))
