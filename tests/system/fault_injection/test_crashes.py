"""Kills at seeded moments, and disks that fill up. See docs/crashes.md."""

import pytest

from tests.support.sampling import LONG
from tests.system.fault_injection.launch import launch
from tests.system.fault_injection.scenarios import ON_GITHUB, SCENES

pytestmark = pytest.mark.proof
SEED = 7
QUICK = ("unattended-task", "accept-moved", "undo", "task-new", "transition", "rule-scan", "rules-accept", "init")
NIGHTS = ("orders", "loop-with-cursor", "plan", "unattended-task", "landing")
MOVES = ("accept", "accept-moved", "undo")


def sizes(name):
    """How many kills must land, and how often a disk fills."""
    if not LONG:
        return 3, 1
    return (80, 16) if name in NIGHTS else (60, 16) if name in MOVES else (40, 10) if name in ON_GITHUB else (30, 10)


def marked(name):
    return pytest.param(name, marks=pytest.mark.agents if name in ON_GITHUB else ())


@pytest.mark.parametrize("name", [marked(name) for name in (SCENES if LONG else ("orders", *QUICK))])
def test_the_next_command_recovers(tmp_path, name):
    kills, fills = sizes(name)
    result = launch("trials.py", tmp_path, name, kills, fills, SEED)
    print(result)
    assert (result["kills"], result["fills"], result["failures"]) == (kills, fills, [])


def test_each_invariant_can_fail(tmp_path):
    named = launch("invariant_violations.py", tmp_path)
    assert named.pop("nothing") == []
    assert {harm: found for harm, found in named.items() if harm not in found} == {}
    assert len(named) == 10
