"""Breaking each invariant by hand, after a sound night. It prints the kinds of fault that the oracle then names."""

import json
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

from tests.system.fault_injection import invariants
from tests.system.fault_injection.trials import staged


def journal(world, query):
    with closing(sqlite3.connect(world.home / "journal.sqlite")) as connection, connection:
        connection.execute(query)


def twice_on_the_branch(world):
    again = world.git("commit-tree", "-p", "automaton/L-01", "-m", "Again", "automaton/L-01^{tree}")
    world.git("branch", "-f", "automaton/L-01", again)


def twice_in_the_report(world):
    (path,) = world.root.glob(".automaton/nights/*.md")
    path.write_text(path.read_text() + "\n" + path.read_text())


HARM = {
    "nothing": lambda world: None,
    "process": lambda world: world.started.append(subprocess.Popen(["sleep", "60"], start_new_session=True)),
    "lock": lambda world: (world.root / ".git/index.lock").touch(),
    "spend": lambda world: journal(world, "UPDATE calls SET cost = 0 WHERE id = 1"),
    "twice": lambda world: world.pipe.write_text("maker job-wide\n" * 2),
    "delivered": twice_on_the_branch,
    "report": twice_in_the_report,
    "cursor": lambda world: journal(world, "UPDATE work SET data = json_set(CAST(data AS TEXT), '$.cursor', 'HEAD')"),
    "checkout": lambda world: (world.root / "untracked.txt").write_text("untracked"),
    "records": lambda world: world.control("LOOPS.md", ""),
    "audit": lambda world: world.control("tasks/torn/TASK.md", ""),
}


def named(trials, harm):
    trials.reset()
    world = trials.world
    world.cli(*trials.args)
    harm(world)
    found = invariants.whole_or_nothing(world, trials.before, trials.after) + trials.verdict(world.heard(), [], 1)
    return sorted({each.partition(":")[0] for each in found})


if __name__ == "__main__":
    with ExitStack() as stack:
        made = staged(stack, Path(sys.argv[1]), "loop-with-cursor")
        invariants.DYING_SECONDS = 0.2
        print(json.dumps({name: named(made, harm) for name, harm in HARM.items()}))
