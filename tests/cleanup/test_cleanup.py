"""What cleanup takes, and all that it must leave."""

import os
import shutil
import subprocess

import pytest

from automaton import files
from automaton.cleanup import runner as cleanup
from automaton.project import Project
from tests.support.project_fixture import APPROVE, EDIT, World, loop, say
from tests.tasks.test_pipeline import new, team

LATER = "2027-04-05T23:00"
MIB = 1 << 20
REJECT = say(verdict="REJECT", reason="No.", rejections=[{"issue": "It is wrong."}], cost_usd=0.05)
BULKY = f"head -c {MIB} /dev/urandom > bulk.bin; {EDIT}"


def size(folder):
    return sum(path.lstat().st_size for path in folder.rglob("*"))


def tree(*folders):
    paths = (path for folder in folders for path in folder.rglob("*"))
    return {path: path.read_bytes() for path in paths if path.is_file() and "journal" not in path.name}


def rejected(world, maker=BULKY):
    run = world.order(maker, REJECT, max_attempts=1)
    assert run["outcome"] == "rejected"
    return run


def run_now(world, goal, maker=EDIT, checker=APPROVE):
    world.agents(maker, checker)
    return world.json("run", goal)["runs"][0]


def completed(world, name, folder=None):
    world.write({f"tasks/{name}/.state": "complete\n"}, folder or world.root / ".automaton")


def test_a_rejected_diff_is_kept_for_30_days_and_then_its_space_comes_back(world):
    run = rejected(world)
    assert "nothing to clean up" in world.at(30).cli("cleanup").stdout
    assert "bulk.bin" in world.json("show", "N-01")["diff"]
    fresh = run_now(world, "Add another line")
    before, money = tree(world.home, world.root), world.at(LATER).json("metrics")
    assert "Would prune the transcripts and diffs of 1 run: run-1." in world.cli("cleanup", "--dry-run").stdout
    assert tree(world.home, world.root) == before
    assert size(world.store / "mirror") > MIB
    cleaned = world.json("--cleanup")
    assert (cleaned["pruned"], cleaned["closed"], cleaned["checkouts"]) == ([run["id"]], [], [])
    assert cleaned["freed_bytes"] > MIB > size(world.store)
    assert os.listdir(world.store / "runs") == ["2"]
    assert "run-1 was pruned" in world.cli("show", "N-01").stdout
    assert "run-1 was pruned" in world.cli("show", "N-01", "--patch", code=1).stderr
    assert "+line" in world.json("show", fresh["id"])["diff"]
    assert world.json("metrics") == money
    assert "nothing to clean up" in world.cli("cleanup").stdout
    assert world.order()["outcome"] == "proposed"
    subprocess.run(["git", "fsck", "--full"], cwd=world.store / "mirror", env=world.env, check=True)


def test_a_rejected_proposal_leaves_both_mirrors_30_days_after_the_decision(world):
    world.charter(check="test ! -e bulk.bin -o ! -e other.txt")
    world.order(BULKY)
    world.commit("feat: other", {"other.txt": "x\n"})
    world.at(20).cli("accept", "N-01", code=1)
    world.cli("reject", "N-01", "--why", "No.")
    assert world.at(LATER).json("cleanup")["pruned"] == []
    world.at("2027-04-15T23:00")
    later = run_now(world, "Add another line")
    world.commit("feat: more", {"more.txt": "x\n"})
    world.cli("accept", later["work"])
    assert size(world.store / "desk/mirror") > MIB
    assert world.at("2027-04-25T23:00").json("cleanup")["pruned"] == ["run-1"]
    assert size(world.store) < MIB
    world.cli("undo", later["work"])
    assert (world.root / "notes.txt").read_text() == "first\n"


def test_a_waiting_proposal_and_kept_edits_outlast_their_checkout(world):
    rejected(world)
    waiting = run_now(world, "Wait")
    cut_short = run_now(world, "Go on", f"echo half > half.txt; {EDIT}", "echo unsure")
    assert cut_short["outcome"] == "inconclusive"
    world.control("ORDERS.md", "")
    cleaned = world.at(LATER).json("cleanup")
    assert (cleaned["pruned"], cleaned["closed"]) == (["run-1"], ["N-01"])
    assert cleaned["checkouts"] == [str(world.store / "checkout")]
    assert size(world.store) < MIB
    assert "+line" in world.json("show", "wait")["diff"] and world.prompt(waiting, "maker")
    assert "resumed" in run_now(world, "go-on")["flags"]
    assert world.git("show", "automaton/go-on:half.txt") == "half"
    world.cli("accept", "wait")


def test_an_undelivered_run_is_still_delivered(world):
    rejected(world)
    world.agents()
    world.orders("N-02 Add a line")
    world.one()
    world.cli("revise", "N-02", "More")
    world.git("switch", "-q", "automaton/N-02")
    assert world.json("run", "N-02")["runs"][0]["outcome"] == "deferred"
    assert world.at(LATER).json("cleanup")["pruned"] == ["run-1"]
    world.git("switch", "-q", "main")
    assert world.one()["outcome"] == "proposed"
    assert len(world.git("show", "automaton/N-02:notes.txt").splitlines()) == 3


def test_closing_keeps_a_retirement_a_loops_totals_and_undo(world):
    world.orders("N-01 Add a line")
    world.loops(notes := loop(stop="1 iterations", review_by="2027-05-01"))
    assert world.summary() == {"N-01": "proposed", "L-01": "proposed"}
    world.cli("accept", "N-01")
    world.cli("reject", "L-01", "--why", "No.")
    world.orders()
    world.loops()
    cleaned = world.at(LATER).json("cleanup")
    assert (cleaned["pruned"], cleaned["closed"]) == (["run-1", "run-2"], ["L-01"])
    assert not (world.store / "mirror").exists()
    world.orders("N-01 Add a line")
    world.loops(notes)
    night = world.night()
    assert night["runs"] == [] and {skip["work"]: skip["reason"] for skip in night["skipped"]}["L-01"] == "stopped"
    world.cli("undo", "N-01")
    assert (world.root / "notes.txt").read_text() == "first\n"


def test_nothing_is_closed_while_a_control_file_cannot_be_read(world):
    rejected(world, EDIT)
    world.control("ORDERS.md", b"\xff\xfe")
    assert world.at(LATER).json("cleanup")["closed"] == []
    world.control("ORDERS.md", "")
    assert world.json("cleanup")["closed"] == ["N-01"]
    assert Project(world.root, world.home).journal.states() == {}
    assert world.json("show", "N-01")["pruned"]


def test_a_task_is_archived_once_its_proposal_is_settled_and_can_still_be_revised(world):
    team(world, "ab")
    new(world, "--track", "quick", "--queue")
    world.cli("task", "new", "open", "Later")
    world.one()
    assert world.json("cleanup")["archived"] == []
    world.cli("accept", "fix")
    assert world.json("cleanup")["archived"] == ["fix"]
    tasks = world.root / ".automaton/tasks"
    assert sorted(os.listdir(tasks)) == ["complete", "open"] and (tasks / "complete/fix/VERDICT.md").exists()
    assert world.json("audit") == {"findings": []}
    world.cli("revise", "fix", "One more")
    assert world.at(2).one()["outcome"] == "proposed"
    world.cli("accept", "fix")


def test_a_task_stays_if_git_tracks_it_or_the_archive_has_its_name(world):
    for name in ("tracked", "twin", "complete/twin", "plain"):
        completed(world, name)
    world.commit("chore: track", {".automaton/tasks/tracked/.state": "complete\n"})
    cleaned = world.json("cleanup", code=1)
    assert cleaned["archived"] == ["plain"]
    assert ["twin is there already" in error for error in cleaned["errors"]] == [True]


@pytest.mark.parametrize("name", ["runs", "runs/1", "checkout", "mirror", "mirror/objects"])
def test_no_link_is_followed(world, name):
    rejected(world, EDIT)
    run_now(world, "Wait")
    outside = world.folder / "outside"
    (outside / "archive").mkdir(parents=True)
    (world.store / name).rename(outside / "moved")
    (world.store / name).symlink_to(outside / "moved")
    completed(world, "done")
    (world.root / ".automaton/tasks/complete").symlink_to(outside / "archive")
    before = tree(outside)
    assert "symbolic link" in world.at(LATER).cli("cleanup", code=1).stdout
    assert tree(outside) == before


def test_it_waits_for_no_run_and_leaves_a_crashed_runs_edits(world):
    world.agents("echo half > half.txt; sleep 60")
    world.orders("N-01 Add a line")
    night = world.start("run-night")
    world.once_in_checkout("half.txt")
    assert "A run is under way" in world.at(LATER).cli("cleanup", code=1).stderr
    night.kill()
    night.communicate()
    assert world.json("cleanup")["checkouts"] == []
    world.agents()
    world.night()
    assert world.git("show", "automaton/N-01:half.txt") == "half"


def test_a_kill_at_any_removal_loses_nothing_and_the_next_cleanup_finishes(world, monkeypatch):
    rejected(world)
    run_now(world, "Wait")
    waiting, remove, left = world.json("show", "wait")["diff"], files.remove, [0]

    def dying(path):
        if not left[0]:
            raise KeyboardInterrupt
        left[0] -= path.exists()
        remove(path)

    monkeypatch.setenv("AUTOMATON_NOW", LATER)
    monkeypatch.setattr(files, "remove", dying)
    for kills in range(100):  # each gets one removal further
        left[0] = 1
        try:
            cleanup.of_project(Project(world.root, world.home), dry_run=False)
            break
        except KeyboardInterrupt:
            assert kills % 4 or world.json("show", "wait")["diff"] == waiting
    assert 8 < kills < 99 and size(world.store) < MIB
    assert world.at(LATER).order()["outcome"] == "proposed"


def test_a_shallow_clone_goes_on_working(world):
    world.commit("feat: second", {"other.txt": "x\n"})
    (world.root / ".git/shallow").write_text(world.git("rev-parse", "HEAD") + "\n")
    rejected(world)
    run_now(world, "Wait")
    assert world.at(LATER).json("cleanup")["errors"] == []
    world.commit("feat: third", {"other.txt": "y\n"})
    assert world.order()["outcome"] == "proposed"


def test_the_home_and_projects_that_are_out_of_reach(world):
    rejected(world)
    run_now(world, "Go on", f"echo half > half.txt; {EDIT}", "echo unsure")
    other = World(world.folder, "other")
    other.cli("init")
    rejected(other, EDIT)
    store, away = world.store, world.root.rename(world.folder / "unmounted")
    completed(world, "done", world.home)
    world.write({"errors.log": "a line\n" * MIB, "logs/night.log": "new", "bench-x/a": "", "bench-y/a": ""}, world.home)
    os.utime(world.home / "bench-x", (0, 0))
    cleaned = world.at(LATER).json("cleanup", cwd=world.folder)
    assert (cleaned["archived"], cleaned["pruned"], cleaned["closed"]) == (["done"], ["run-1"], [])
    assert cleaned["leftovers"] == [str(world.home / "bench-x")]
    assert set((world.home / "errors.log").read_text().splitlines()) == {"a line"}
    assert size(store) < MIB >= (world.home / "errors.log").stat().st_size
    shutil.move(away, world.root)
    assert "resumed" in run_now(world, "go-on")["flags"]
