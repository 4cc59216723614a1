"""A loop with `branches:`. Each branch has its own cursor, breaker and proposal; all else is the loop's."""

import pytest

from automaton.config.entries import target_id
from automaton.config.loops import Loop
from automaton.git.user_repository import Branches
from automaton.work import loop_targets
from tests.support.project_fixture import loop, say

MAIN, RELEASE = "L-01@main", "L-01@release+1.0"


@pytest.fixture
def two(world):
    world.git("branch", "release/1.0")
    world.git("branch", "release/old")
    world.loops(loop(branches="main, release/*, !release/old"))
    return world


def targets_of(world):
    return world.json("status")["loops"][0]["targets"]


def test_each_branch_gets_a_proposal_in_one_slot(two):
    two.charter(night_orders_per_night=1)
    two.loops(loop(branches="*, !release/old"), loop("L-02"))
    assert two.summary() == {MAIN: "proposed", RELEASE: "proposed", "L-02": "capacity"}
    assert two.branches() == [f"automaton/{MAIN}", f"automaton/{RELEASE}"]
    two.cli("accept", RELEASE)
    assert two.git("rev-parse", "release/1.0") != two.git("rev-parse", "main")
    found = targets_of(two)
    assert list(found) == ["integration:main", "integration:release/1.0"]
    assert [bool(each["pending"]) for each in found.values()] == [True, False]
    [measured, _] = two.json("metrics")["loops"]
    assert (measured["id"], measured["runs"], measured["accepted"], measured["cost_usd"]) == ("L-01", 2, 1, 0.3)


@pytest.mark.parametrize(
    ("limit", "reason"),
    [
        ({"budget_loop_total_usd": 1.1}, "budget"),
        ({"max_runs_per_day": 1}, "budget"),
        ({"stop": "1 iteration"}, "stopped"),
    ],
)
def test_limits_cover_all_targets(two, limit, reason):
    two.loops(loop(branches="main, release/1.0", **limit))
    done = two.json("run", "L-01", code=1)
    assert [run["work"] for run in done["runs"]] == [MAIN]
    assert [(skip["work"], skip["reason"]) for skip in done["skipped"]] == [(RELEASE, reason)]


def test_the_same_change_on_two_branches_is_accepted_on_each_by_itself(two):
    two.agents("echo same >> notes.txt")
    two.night()
    two.cli("accept", MAIN, "--squash")
    assert [bool(each["pending"]) for each in targets_of(two).values()] == [False, True]


def test_a_hold_is_the_loops_and_a_breaker_the_targets(two):
    two.cli("pause", "L-01")
    assert two.summary() == {MAIN: "paused", RELEASE: "paused"}
    two.cli("resume", "L-01")
    two.charter(max_attempts=1)
    two.agents(checker=say(verdict="REJECT", reason="No."))
    for _ in range(3):
        two.cli("run", RELEASE)
    two.agents()
    assert two.at(2).summary() == {MAIN: "proposed", RELEASE: "circuit-breaker"}
    two.cli("resume", "L-01")
    assert two.summary()[RELEASE] == "proposed"


def test_a_target_whose_branch_has_gone_is_closed(two):
    two.charter(max_attempts=1)
    two.agents(checker=say(verdict="REJECT", reason="No."))
    two.night()
    two.git("branch", "-D", "release/1.0")
    assert two.at("2027-04-10T12:00").json("cleanup")["closed"] == [RELEASE]
    assert list(targets_of(two)) == ["integration:main"]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"branches": "relase/*"}, "no local branch matches relase/*"),
        ({"branches": "main", "base": "main"}, "keep one"),
    ],
)
def test_bad_branches_are_invalid(world, settings, said):
    world.loops(loop(**settings))
    [skip] = world.night()["skipped"]
    assert skip["reason"] == "invalid" and said in skip["detail"]


def test_ids_are_safe_and_distinct(world):
    names = ["a/b", "a+b", "a-b", "A/b", "a@b", "ü", "é", "$(x)", "x" * 200, "x" * 201, "issue=7"]
    every = Loop(id="L-01", title="", branches=["*"])
    ids = [each.id for each in loop_targets.expand([every], Branches(dict.fromkeys(names, "0")))]
    ids.append(target_id("L-01", "issue", "7"))
    assert len(ids) == len(names) + 1
    assert len(set(map(str.lower, ids))) == len(ids)
    for each in ids:
        assert each.isascii() and len(each) < 60 and not set(each) & set("/$( ")
        world.git("check-ref-format", f"refs/heads/automaton/{each}")


@pytest.mark.parametrize("pruned", [False, True])
def test_a_force_push_is_survived_and_said(world, pruned):
    world.loops(loop(uses="changelog"))
    kept = world.commit("feat: stays")
    world.commit("feat: goes")
    world.one()
    world.cli("accept", "L-01")
    world.git("reset", "-q", "--hard", kept)
    world.commit("feat: instead")
    if pruned:
        world.git("reflog", "expire", "--expire=now", "--all")
        world.git("gc", "-q", "--prune=now")
        (world.store / "mirror").rename(world.folder / "mirror")  # which would still have it
    run = world.at(2).one()
    assert run["outcome"] == "proposed" and ("cursor-lost" if pruned else "history-rewritten") in run["flags"]
    assert "instead" in world.git("show", "automaton/L-01:CHANGELOG.md")


def test_a_rehearsal_promises_its_targets_no_more_than_the_loop_has(world):
    world.git("branch", "release/1")
    world.loops(loop(branches="main, release/*", budget_loop_total_usd=1.5))
    plan = world.night("--dry-run")
    assert [run["work"] for run in plan["runs"]] == ["L-01@main"]
    assert "budget_loop_total_usd leaves $0.50" in plan["skipped"][0]["detail"]
