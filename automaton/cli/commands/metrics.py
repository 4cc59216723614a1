from datetime import date, timedelta
from typing import Any

import click

from automaton import inbox
from automaton.cli.context import Shell, verb
from automaton.errors import Refusal
from automaton.planning.input_loader import Gatherer
from automaton.project import Project
from automaton.reports import digest
from automaton.reports.metrics import measure
from automaton.serialization import get_encoded_fields
from automaton.status import autonomy


@verb("metrics")
@click.option("--days", type=click.IntRange(1, 100_000), metavar="N", help="Only the last N nights.")
@click.option("--all", "every", is_flag=True, help="Every registered project.")
def command(shell: Shell, days: int | None, every: bool) -> None:
    """Show each loop's record, and each maker's cost.

    It says what a loop lacks for L3, and what an accepted change has cost.
    """
    if not every:
        shell.emit(*_of(shell.project, days))
        return
    projects, broken = shell.every_project()
    found = []
    for project in projects:
        try:
            found.append(_of(project, days))
        except (Refusal, OSError) as error:
            broken.append(inbox.fault(project.root, str(error)))
    texts = [*(text for _, text in found), *(f"{item.project}: {item.message}" for item in broken)]
    shell.emit({"projects": [data for data, _ in found], "faults": broken}, "\n\n".join(texts))


def _of(project: Project, days: int | None) -> tuple[dict[str, Any], str]:
    facts = Gatherer(project).facts()
    loops = {loop.id: autonomy(loop, facts) for loop in facts.terms.control.loops}
    first = facts.terms.night - timedelta(days=days - 1) if days else date.min
    found = measure(project.journal, list(loops), facts.terms.control.charter.night_starts, first)
    data = get_encoded_fields(found) | {"project": str(project.root), "since": first if days else None}
    data["loops"] = [get_encoded_fields(each) | loops.get(each.id, {}) for each in found.loops]
    notes = [f"{work} runs half as often, since {its['slowed']}." for work, its in loops.items() if its["slowed"]]
    notes += [f"{work} {_l3(its)}." for work, its in loops.items() if its["runs_as"] not in ("L1", None)]
    tables = [_table([list(columns), *rows]) for _, columns, rows in digest.tables(found)]
    title = f"{project.root}, {f'since {first}' if days else 'all nights'}"
    return data, "\n\n".join(filter(None, [title, *(tables or ["Nothing has run here yet."]), "\n".join(notes)]))


def _l3(loop: dict[str, Any]) -> str:
    if loop["l3_lacks"]:
        return f"runs as L2. For L3 it needs {', '.join(loop['l3_lacks'])}"
    return "runs as L3" if loop["runs_as"] == "L3" else "has earned L3; to use it, write level: L3"


def _table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])] for name, *cells in rows)
    return "\n".join(map("  ".join, lines))
