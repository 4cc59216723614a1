"""What becomes of proposals when the operator uses plain git."""

import pytest

from tests.support.project_fixture import loop, say

BRANCH = "automaton/L-01"
MERGES = {
    "fast-forward": [("merge", "--ff-only", BRANCH)],
    "merge": [("merge", "--no-ff", "-m", "Merge", BRANCH)],
    "squash": [("merge", "--squash", BRANCH), ("commit", "-m", "feat: take the changelog")],
    "cherry-pick": [("commit", "--allow-empty", "-m", "chore: other"), ("cherry-pick", BRANCH)],
}


@pytest.mark.parametrize("delete", [False, True])
@pytest.mark.parametrize("way", MERGES)
@pytest.mark.sampled
def test_a_merge_by_any_route_is_accepted_and_moves_the_cursor(world, way, delete):
    head = world.commit("feat: add a thing")
    world.loops(loop(uses="changelog"))
    assert world.summary() == {"L-01": "proposed"}
    assert (world.target()["last_sha"], world.target()["pending"]["sha"]) == (None, head)
    for command in [*MERGES[way], *[("branch", "-D", BRANCH)] * delete]:
        world.git(*command)
    assert world.at(2).summary() == {"L-01": "no-changes"}
    assert (world.target()["last_sha"], world.target()["pending"]) == (head, None)
    world.commit("fix: mend the thing")
    assert world.at(3).summary() == {"L-01": "proposed"}
    assert world.git("diff", "--shortstat", "main", BRANCH) == "1 file changed, 4 insertions(+)"


def test_a_deleted_proposal_is_rejected_and_the_cursor_stays(world):
    world.commit("feat: add a thing")
    world.loops(loop(uses="changelog"))
    world.night()
    world.git("branch", "-D", BRANCH)
    assert (world.target()["last_sha"], world.target()["pending"]) == (None, None)
    assert world.json("show", "run-1")["decision"] == "rejected"


def test_an_order_retires_when_proposed_and_a_new_goal_under_its_id_waits_for_the_old_proposal(world):
    world.order()
    world.orders("N-01 A new goal")
    assert world.at(2).summary() == {"N-01": "awaiting-review"}
    world.git("merge", "automaton/N-01")
    assert world.summary() == {"N-01": "proposed"}
    world.git("branch", "-D", "automaton/N-01")
    assert world.at(3).summary() == {"N-01": "inactive"}
    world.cli("resume", "N-01")
    assert world.summary() == {"N-01": "proposed"}


def test_only_one_iteration_waits_until_one_is_accepted_and_then_they_stack(world):
    world.charter(max_unreviewed=2)
    world.loops(loop())
    assert [world.at(day).summary()["L-01"] for day in (1, 2)] == ["proposed", "awaiting-review"]
    world.git("merge", BRANCH)
    assert [world.at(day).summary()["L-01"] for day in (3, 4, 5)] == ["proposed", "proposed", "awaiting-review"]
    assert (world.branches(), world.git("rev-list", "--count", f"main..{BRANCH}")) == ([BRANCH], "2")
    assert world.json("show", "L-01")["diff"].count("\n+line") == 2


def test_the_operators_commits_on_a_proposal_stay_and_delivery_waits_while_it_is_checked_out(world):
    world.loops(loop())
    world.night()
    world.git("merge", BRANCH)
    world.at(2).night()
    world.git("checkout", "-q", BRANCH)
    mine = world.commit("fix: by hand", {"mine.txt": "x\n"})
    assert world.at(3).summary() == {"L-01": "deferred"}
    assert (world.git("rev-parse", "HEAD"), world.git("status", "--porcelain")) == (mine, "")
    world.git("checkout", "-q", "main")
    run = world.one()
    assert (run["id"], run["outcome"], world.git("rev-parse", f"{BRANCH}^")) == ("run-3", "proposed", mine)


@pytest.mark.parametrize("name", ["automaton/N-01", "automaton"])
def test_a_branch_in_the_way_blocks_before_any_spend(world, name):
    world.git("checkout", "-qb", name)
    tip = world.commit("wip")
    world.git("checkout", "-q", "main")
    run = world.order()
    assert (run["outcome"], run["calls"], world.git("rev-parse", name)) == ("blocked", [], tip)


def test_the_repository_gains_only_its_branch_and_runs_no_hook(world):
    marker = world.folder / "hooked"
    hooks = ("reference-transaction", "post-checkout", "pre-commit", "post-index-change")
    world.write({f".git/hooks/{name}": f"#!/bin/sh\ntouch {marker}\n" for name in hooks})
    before = world.git("for-each-ref")
    world.order("git update-ref refs/heads/main HEAD; git push . HEAD:refs/heads/other; echo x >> notes.txt")
    assert [line for line in world.git("for-each-ref").split("\n") if "automaton/N-01" not in line] == [before]
    assert not marker.exists()


def test_a_sha256_repository_with_line_end_conversion(world):
    world.root = world.folder / "odd 名前"
    world.root.mkdir()
    world.git("init", "-q", "--initial-branch=trunk", "--object-format=sha256")
    world.git("config", "core.autocrlf", "true")
    world.commit("chore: start", {"notes.txt": "first\n", "win.bat": "a\r\n", ".gitattributes": "*.bat eol=crlf\n"})
    assert [each["path"] for each in world.order("git status --short >> notes.txt; echo >> notes.txt")["files"]] == [
        "notes.txt"
    ]


def test_a_shallow_clone(world):
    world.commit("feat: one")
    world.commit("feat: two")
    world.git("clone", "-q", "--depth=1", f"file://{world.root}", str(world.folder / "shallow"))
    world.root = world.folder / "shallow"
    assert world.order("git log --oneline >> notes.txt")["outcome"] == "proposed"


def test_a_proposal_that_is_merged_after_its_branch_was_deleted_is_accepted(world):
    world.loops(loop())
    tip = world.one()["commit"]
    world.git("branch", "-D", BRANCH)
    assert world.json("show", "run-1")["decision"] == "rejected"
    world.git("merge", tip)
    assert (world.json("show", "run-1")["decision"], world.json("status")["loops"][0]["accepted"]) == ("accepted", 1)


def test_taking_the_first_runs_of_a_stack_and_deleting_the_rest(world):
    world.loops(loop())
    world.night()
    world.git("merge", BRANCH)
    world.at(2).night(), world.at(3).night()
    world.git("merge", f"{BRANCH}~1")
    world.git("branch", "-D", BRANCH)
    assert [world.json("show", f"run-{number}")["decision"] for number in (2, 3)] == ["accepted", "rejected"]


def test_an_edited_squash_with_gits_own_message_is_accepted(world):
    world.order()
    world.git("merge", "--squash", "automaton/N-01")
    world.write({"notes.txt": "reworded\n"})
    world.git("commit", "-a", "--no-edit")
    assert world.json("show", "run-1")["decision"] == "accepted"


def test_nothing_is_stacked_on_a_proposal_whose_files_the_base_has_changed(world):
    world.order("echo a >> notes.txt\n" + say(status="progress", cost_usd=3))
    world.commit("chore: other", {"other.txt": "x\n"})
    assert world.at(2).summary() == {"N-01": "proposed"}
    world.commit("chore: the same file", {"notes.txt": "changed\n"})
    assert world.at(3).summary("--dry-run") == world.summary() == {"N-01": "awaiting-review"}


@pytest.mark.parametrize(
    ("name", "text", "outcome"),
    [("ORDERS.md", "", "interrupted"), ("CHARTER.md", "- denylist: notes.txt\n", "rejected")],
)
def test_a_delivery_that_waited_obeys_the_control_files_as_they_are_then(world, name, text, outcome):
    world.order("echo a >> notes.txt\n" + say(status="progress", cost_usd=3))
    world.git("checkout", "-q", "automaton/N-01")
    tip = world.git("rev-parse", "HEAD")
    assert world.at(2).summary() == {"N-01": "deferred"}
    world.git("checkout", "-q", "main")
    world.control(name, text)
    assert (world.night()["runs"][0]["outcome"], world.git("rev-parse", "automaton/N-01")) == (outcome, tip)


def test_a_branch_that_is_reset_onto_the_base_is_rejected_and_one_that_is_reworked_and_merged_is_accepted(world):
    world.orders("N-01 One", "N-02 Two")
    world.night()
    world.commit("chore: meanwhile")
    world.git("branch", "-f", "automaton/N-01", "main")
    world.git("rebase", "main", "automaton/N-02")
    world.write({"notes.txt": "reworked\n"})
    world.git("commit", "-a", "--amend", "--no-edit")
    world.git("branch", "-f", "main")
    assert [world.json("show", run)["decision"] for run in ("run-1", "run-2")] == ["rejected", "accepted"]


def test_a_waiting_delivery_survives_the_merge_and_deletion_of_its_branch(world):
    world.order("echo a >> notes.txt\n" + say(status="progress", cost_usd=3))
    world.git("checkout", "-q", "automaton/N-01")
    assert world.at(2).order("echo b >> notes.txt")["outcome"] == "deferred"
    for command in (("checkout", "-q", "main"), ("merge", "automaton/N-01"), ("branch", "-d", "automaton/N-01")):
        world.git(*command)
    assert (world.one()["id"], world.git("show", "automaton/N-01:notes.txt")) == ("run-2", "first\na\nb")
    assert world.json("show", "run-1")["decision"] == "accepted"
