"""Crashes, interruptions and damage."""

import json
import shutil
import signal
import sqlite3
import subprocess

import pytest

from tests.support.project_fixture import APPROVE, EDIT, say, wait_for

HANG = """echo unsaved >> notes.txt; echo '{"cost_usd": 0.7}'; sleep 0.3; touch begun; sleep 60"""


def users_things(world):
    files = {path: path.read_bytes() for path in world.root.glob("*.txt")}
    return files, (world.root / ".git/index").read_bytes(), world.git("rev-parse", "HEAD"), world.git("stash", "list")


def killed(world, maker=HANG):
    world.agents(maker)
    world.orders("N-01 Add a line")
    night = world.start("run-night")
    world.once_in_checkout("begun")
    night.kill()
    night.wait()


def failing_git(world, verb, action):
    """Real git, behind a wrapper that acts once at the given verb."""
    once, git = world.folder / "once", shutil.which("git")
    script = (
        f'#!/bin/sh\ncase "$*" in *{verb}*) if mkdir {once} 2>/dev/null; then {action}; fi;; esac\nexec {git} "$@"\n'
    )
    (world.bin / "git").unlink(missing_ok=True)
    world.write({"git": script.replace("GIT", git)}, world.bin)


def test_ctrl_c_stops_cleanly_and_keeps_the_edits(world):
    world.agents(HANG)
    run = world.start("run", "Add a line")
    world.once_in_checkout("begun")
    run.send_signal(signal.SIGINT)
    out, err = run.communicate(timeout=20)
    assert (run.returncode, "Traceback" in err, "add-a-line interrupted" in out) == (1, False, True)
    assert "`automaton show run-1 --patch | git apply`" in out
    patch = world.cli("show", "run-1", "--patch").stdout
    subprocess.run(["git", "apply"], input=patch, text=True, cwd=world.root, env=world.env, check=True)
    assert (world.root / "notes.txt").read_text() == "first\nunsaved\n"
    world.agents("rm begun")
    assert "left out" in world.cli("run", "Add a line").stderr
    assert world.git("show", "automaton/add-a-line:notes.txt") == "first\nunsaved"


def test_after_a_kill_the_next_night_books_what_was_streamed_and_goes_on_from_the_edits(world):
    killed(world)
    assert "died" in world.json("status")["running"][0]["phase"]
    world.agents("rm begun")
    lost, again = world.night()["runs"]
    assert (lost["outcome"], lost["cost_usd"], lost["cost_estimated"]) == ("interrupted", 0.7, False)
    assert again["outcome"] == "proposed"
    assert world.git("show", "automaton/N-01:notes.txt") == "first\nunsaved"


def test_a_killed_call_that_streamed_nothing_is_booked_at_its_reservation(world):
    killed(world, "touch begun; sleep 60")
    world.orders()
    lost = world.one()
    assert (lost["cost_usd"], lost["cost_estimated"]) == (pytest.approx(4 / 3), True)


def test_the_users_work_is_untouched_by_a_run_that_was_down_and_ends_rejected(world):
    killed(world)
    world.commit("feat: mine", {"mine.txt": "committed\n"})
    world.write({"mine.txt": "stashed\n"})
    world.git("stash")
    world.write({"notes.txt": "staged\n", "new.txt": "untracked\n"})
    world.git("add", "notes.txt")
    world.write({"notes.txt": "edited\n"})
    before = users_things(world)
    world.agents(EDIT, say(verdict="REJECT", reason="No."))
    assert [run["outcome"] for run in world.night()["runs"]] == ["interrupted", "rejected"]
    assert users_things(world) == before


@pytest.mark.parametrize("action", ["kill -9 $PPID; exit 1", 'GIT "$@"; kill -9 $PPID; exit'], ids=["before", "after"])
def test_a_kill_around_the_move_of_the_branch_is_delivered_once_without_paying_again(world, action):
    failing_git(world, "update-ref", action)
    world.orders("N-01 Add a line")
    world.cli("run-night", code=-signal.SIGKILL)
    run = world.one()
    assert (run["id"], run["outcome"], run["cost_usd"]) == ("run-1", "proposed", 0.15)
    assert world.git("rev-list", "--count", "main..automaton/N-01") == "1"
    assert world.at(2).summary() == {"N-01": "awaiting-review"}


def test_a_delivery_that_fails_is_tried_again_for_free(world):
    failing_git(world, "update-ref", "echo cannot lock ref >&2; exit 1")
    assert world.order(code=1)["outcome"] == "error"
    run = world.at(2).one()
    assert (run["id"], run["outcome"], len(run["calls"])) == ("run-1", "proposed", 2)


def test_a_branch_that_appears_during_the_run_is_not_overwritten(world):
    failing_git(world, "commit-tree", f"env -i GIT -C {world.root} branch automaton/N-01")
    run = world.order()
    assert (run["outcome"], world.git("rev-parse", "automaton/N-01")) == ("blocked", world.git("rev-parse", "main"))


def test_locks_and_rights_left_in_the_private_checkout_do_not_stop_the_next_run(world):
    world.order("mkdir -p a/b; echo x > a/b/c; chmod 0 a/b/c a/b a")
    (world.store / "index.lock").touch()
    (world.store / "index").write_bytes(b"torn")
    world.agents()
    world.orders("N-02 Another")
    assert world.summary() == {"N-02": "proposed"}


@pytest.mark.parametrize("damage", ["garbage", "empty", "missing"])
def test_a_damaged_journal_is_reported_and_never_resets_spend(world, damage):
    world.order()
    journal = world.home / "journal.sqlite"
    journal.unlink() if damage == "missing" else journal.write_bytes(b"x" * 9000 if damage == "garbage" else b"")
    world.orders("N-02 Another")
    for verb in ("run-night", "status", "run-night"):
        err = world.cli(verb, code=1).stderr
        assert ("cannot be used" in err, "Traceback" in err) == (True, False)
    assert world.branches() == ["automaton/N-01"]


def test_a_journal_from_a_newer_version_is_refused(world):
    world.cli("status")
    sqlite3.connect(world.home / "journal.sqlite").execute("PRAGMA user_version = 999").connection.close()
    assert "newer automaton" in world.cli("status", code=1).stderr


def test_many_first_commands_at_once_agree_on_one_project_and_lose_no_order(world):
    children = [world.start("order", f"Goal number {number}") for number in range(6)]
    assert [child.wait(60) for child in children] == [0] * 6
    assert len(world.json("status")["orders"]) == 6
    assert len(list((world.home / "projects").iterdir())) == 1


def test_two_nights_at_once_run_each_order_once(world):
    world.agents(f"sleep 0.3; {EDIT}", APPROVE)
    world.orders("N-01 One", "N-02 Two")
    children = [world.start("run-night", "--if-due", "--json") for _ in range(3)]
    runs = [run["work"] for child in children for run in json.loads(child.communicate()[0])["runs"]]
    assert sorted(runs) == ["N-01", "N-02"]


def test_a_moved_project_keeps_its_history_and_a_copy_starts_its_own(world):
    world.order()
    moved, copy = world.folder / "moved here", world.folder / "copy"
    world.root = world.root.rename(moved)
    assert len(world.json("log")["runs"]) == 1
    shutil.copytree(moved, copy)
    assert world.json("log", "--project", str(copy))["runs"] == []
    assert len(world.json("log")["runs"]) == 1


def test_a_signal_between_runs_ends_the_night_and_still_writes_the_report(world):
    world.agents(HANG)
    world.orders("N-01 One", "N-02 Two")
    night = world.start("run-night", "--json")
    world.once_in_checkout("begun")
    night.terminate()
    assert [run["outcome"] for run in json.loads(night.communicate()[0])["runs"]] == ["interrupted"]
    wait_for((world.root / ".automaton/nights/2027-03-01.md").exists)
    world.agents()
    assert world.summary() == {"N-01": "proposed", "N-02": "proposed"}


def test_a_call_that_the_machines_sleep_broke_is_deferred_and_counts_for_nothing(world):
    """Sleep cannot be had here, so the wall clock is made to jump as it would."""
    jump = f"""import glob, time
awake = time.time
time.time = lambda: awake() + 3600 * len(glob.glob("{world.home}/projects/*/checkout/slept"))
"""
    world.write({"sitecustomize.py": jump}, world.bin)
    world.env["PYTHONPATH"] = str(world.bin)
    assert world.order("touch slept; exit 1")["outcome"] == "deferred"
    assert world.target("N-01")["consecutive_failures"] == 0
    assert world.order()["outcome"] == "proposed"


def test_after_a_kill_a_mount_point_is_not_taken_for_an_edit(world):
    world.write({"data.csv": "1,2\n"})
    world.charter(read_paths="data.csv")
    killed(world)
    world.agents("rm begun")
    assert [each["path"] for each in world.night()["runs"][1]["files"]] == ["notes.txt"]


@pytest.mark.parametrize(
    "mess", ["chmod a-w notes.txt d d/a.txt", "for n in $(seq 1100); do mkdir e && cd e; done; git init -q; touch x"]
)
def test_one_runs_mess_does_not_reach_the_next(world, mess):
    world.commit("chore: more", {"d/a.txt": "x\n"})
    world.charter(max_attempts=1)
    world.agents(f"""case "$prompt" in *Mess*) echo x > .env; {mess};; *) touch d/b && echo x >> notes.txt;; esac""")
    world.orders("N-01 Mess", "N-02 Work")
    night = world.start("run-night", "--json")
    assert json.loads(night.communicate()[0])["runs"][1]["outcome"] == "proposed"


@pytest.mark.parametrize("lost", ["checkout", "checkout/notes.txt", "checkout/d/a.txt", "index", "mark", "mirror"])
@pytest.mark.sampled
def test_the_kept_checkout_is_whole_again_whatever_was_removed_from_it(world, lost):
    world.commit("chore: more", {"d/a.txt": "x\n"})
    world.charter(check="true")
    world.order("echo x > new.txt")
    subprocess.run(["rm", "-r", world.store / lost], check=True)
    world.agents("cat d/a.txt notes.txt > seen.txt")
    world.orders("N-02 Another")
    assert [(each["path"], each["added"]) for each in world.one()["files"]] == [("seen.txt", 2)]
