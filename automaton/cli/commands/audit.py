import sys
from itertools import groupby

from automaton import secrets
from automaton.audit import runner as audit
from automaton.audit.finding import Finding
from automaton.cli.context import Shell, verb
from automaton.config import home_directory
from automaton.text import counted, one_line


@verb("audit")
def command(shell: Shell) -> None:
    """List what is wrong, each with a fix.

    It exits 1 if anything is, and changes nothing.
    """
    found = audit.findings(shell.root(), home_directory.locate())
    found = [Finding(each.category, each.subject, secrets.mask(each.message), each.fix) for each in found]
    shell.emit({"findings": found}, lambda: _render(found))
    sys.exit(1 if found else 0)


def _render(found: list[Finding]) -> str:
    lines = []
    for category, group in groupby(found, lambda each: each.category):
        lines += [category, *(f"  {one_line(str(each), 2000)}" for each in group), ""]
    return "\n".join([*lines, f"{counted(len(found), 'finding')}." if found else "No findings."])
