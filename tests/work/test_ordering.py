"""Orders that build on other work."""

import pytest

from tests.delivery.test_commit_message import signing
from tests.doctor.test_forecast import stops
from tests.support.project_fixture import say

OWN_FILE = """echo "$(date +%N)" >> "$(printf %s "$prompt" | sed -n 's/^Write \\(.*\\)/\\1/p')"; """
OWN_FILE += say(status="done", cost_usd=0.1)


def ordered(world, **after):
    """Each order writes the file of its letter."""
    world.agents(OWN_FILE)
    world.charter(night_orders_per_night=5, check="true")
    lines = [f"- [ ] {name}-1 Write {name}\n" + f"  - after: {it}-1\n" * bool(it) for name, it in after.items()]
    world.control("ORDERS.md", "## Tonight\n" + "".join(lines))


def files(world, branch="main"):
    return "".join(world.git("ls-tree", "--name-only", branch).split()).removesuffix("notes.txt")


@pytest.mark.parametrize("how", ["plain", "--squash", "signed"])
@pytest.mark.sampled
def test_a_chain_is_made_in_one_night_and_accepted_in_its_order(world, how):
    ordered(world, C="b", A="", B="A")
    assert world.json("status")["planned"] == ["A-1", "B-1", "C-1"]
    assert stops(world, "tomorrow")[0][0] == ("03-01", None, "orders-done")
    world.night()
    assert (files(world, "automaton/C-1"), world.json("show", "C-1")["diff"].count("diff --git")) == ("ABC", 1)
    assert "builds on A-1" in world.cli("accept", "B-1", code=1).stderr
    assert world.json("audit")["findings"] == []
    if how == "signed":
        signing(world)
    for name in "ABC":
        world.cli("accept", f"{name}-1", *[how] * how.startswith("-"))
    assert (files(world), world.git("rev-list", "--count", "main"), world.branches()) == ("ABC", "4", [])
    world.cli("undo", "B-1")
    assert files(world) == "AC"


def test_a_cycle_or_an_unknown_id_is_invalid_and_the_rest_runs(world):
    ordered(world, A="B", B="A", C="C", D="Z", E="")
    assert world.summary() == dict.fromkeys(("A-1", "B-1", "C-1", "D-1"), "invalid") | {"E-1": "proposed"}
    assert "A-1 after B-1 after A-1" in world.cli("audit", code=1).stdout
    assert "no work" in world.cli("order", "More", "--after", "Y-1", code=1).stderr


def test_it_waits_for_a_parent_that_failed_and_builds_on_the_base_once_that_is_merged(world):
    ordered(world, A="", B="A")
    world.agents("exit 0")
    assert world.summary() == {"A-1": "no-op", "B-1": "not-due"}
    ordered(world, A="")
    world.at(2).night()
    world.cli("accept", "A-1", "--squash")
    world.control("ORDERS.md", "## Tonight\n")
    world.cli("order", "B-1 Write B", "--after", "a-1")
    assert (world.one()["after"], files(world, "automaton/B-1")) == ("", "AB")


def test_a_rejected_parent_holds_its_children_until_it_is_redone(world):
    ordered(world, A="", B="A")
    world.night()
    ordered(world, A="", B="A", C="A")
    assert "B-1, C-1" in world.cli("reject", "A-1", "--why", "No.").stdout
    assert world.at(2).summary()["C-1"] == "parked"
    assert "turned down" in world.cli("accept", "B-1", code=1).stderr
    world.cli("revise", "A-1", "Again.")
    assert [run["work"] for run in world.night()["runs"]] == ["A-1", "C-1"]
    redone = world.git("show", "automaton/A-1:A")
    for name in "ABC":
        world.cli("accept", f"{name}-1")
    assert (files(world), world.git("show", "main:A")) == ("ABC", redone)


def test_a_child_is_checked_against_its_revised_parent(world):
    ordered(world, A="", B="A")
    world.night()
    world.cli("revise", "A-1", "More.")
    world.at(2).one()
    world.cli("accept", "A-1")
    assert world.json("accept", "B-1")["check"]["exit_code"] == 0
    assert (files(world), len(world.git("show", "main:A").split())) == ("AB", 2)


def test_merging_the_child_with_git_accepts_both(world):
    ordered(world, A="", B="A")
    world.night()
    world.git("merge", "-q", "automaton/B-1")
    assert [world.json("show", run)["decision"] for run in ("run-1", "run-2")] == ["accepted"] * 2
    world.cli("undo", "B-1")
    assert files(world) == "A"
