"""Each run that the operator takes from a stack counts as accepted, whatever its index."""

import pytest

from tests.support.project_fixture import loop


@pytest.mark.parametrize(
    ("picked_revisions", "expected_decisions", "expected_files"),
    [
        (["~1"], ["rejected", "accepted", "rejected"], ["file-3"]),
        (["~2", "~0"], ["accepted", "rejected", "accepted"], ["file-2", "file-4"]),
    ],
)
def test_cherry_picked_runs_are_accepted_and_can_be_undone(world, picked_revisions, expected_decisions, expected_files):
    world.agents("name=file-$(ls | wc -l); echo $name > $name")
    world.loops(loop())
    world.one()
    world.cli("accept", "L-01")
    for day in (2, 3, 4):
        world.at(day).one()
    world.commit("feat: add a module", {"module.py": "VALUE = 1\n"})
    world.git("cherry-pick", *(f"automaton/L-01{revision}" for revision in picked_revisions))
    world.git("branch", "-D", "automaton/L-01")

    assert [world.json("show", f"run-{number}")["decision"] for number in (2, 3, 4)] == expected_decisions
    assert world.git("ls-files", "file-*").split() == ["file-1", *expected_files]

    world.cli("undo", "L-01")
    assert world.git("ls-files").split() == ["file-1", "module.py", "notes.txt"]
