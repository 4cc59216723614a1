"""Moments too short for a seeded kill to be sure of, and what the operator may do before the next command."""

import errno
import os
import signal
import subprocess
from pathlib import Path

import pytest

from automaton import files, process
from automaton.config.project_directory import Folder
from automaton.process import orphans
from automaton.project import Project
from tests.rules.test_rules import agents, task
from tests.supervisor.test_recovery import failing_git, killed
from tests.support.fake_schedulers import calls, install, stand_in
from tests.support.project_fixture import processes_with, wait_for
from tests.work.test_plans import planned

pytestmark = pytest.mark.proof
MAKER = "for n in a b y z; do echo new > $n.txt; done; mkdir c; echo new > c/d.txt"
# A filter runs in the middle of git's checkout. Its parent is git, and git's is the supervisor.
POWER_CUT = "kill -9 $(cut -d' ' -f4 /proc/$PPID/stat) $PPID"


def accept_until_y(world, action, code):
    world.commit("chore: more", dict.fromkeys(("a.txt", "b.txt", "y.txt", "z.txt"), "old\n"))
    world.order(MAKER)
    world.write({"smudge": f"#!/bin/sh\nif mkdir {world.folder}/once; then {action}; fi; cat\n"}, world.bin)
    world.write({".git/info/attributes": "y.txt filter=trap\n"})
    for key, value in (("smudge", str(world.bin / "smudge")), ("clean", "cat"), ("required", "true")):
        world.git("config", f"filter.trap.{key}", value)
    return world.cli("accept", "N-01", code=code)


def test_a_half_written_checkout_is_put_back_but_for_what_the_operator_has_edited_since(world):
    accept_until_y(world, POWER_CUT, -signal.SIGKILL)
    assert (world.root / "a.txt").read_text() == "new\n" and (world.root / ".git/index.lock").exists()
    world.write({"b.txt": "ne"})
    world.cli("status")
    assert (world.git("status", "--porcelain"), (world.root / "b.txt").read_text()) == ("M b.txt", "ne")
    assert not (world.root / "c").exists()


def test_what_the_operator_has_staged_since_stays_and_moves_no_branch(world):
    accept_until_y(world, POWER_CUT, -signal.SIGKILL)
    (world.root / ".git/index.lock").unlink()
    world.git("add", "a.txt", "c")
    world.cli("status")
    assert world.git("status", "--porcelain").splitlines() == ["M  a.txt", "A  c/d.txt"]


def test_a_merge_that_git_gives_up_half_way_has_changed_nothing(world):
    assert "Nothing was changed" in accept_until_y(world, "exit 1", 1).stderr
    assert world.git("status", "--porcelain") == ""


def test_a_refused_accept_leaves_the_operators_empty_folder(world):
    world.order(MAKER)
    (world.root / "c").mkdir()
    world.write({"z.txt": "mine\n"})
    assert "Nothing was changed" in world.cli("accept", "N-01", code=1).stderr
    assert (world.root / "c").is_dir()


def test_a_lock_that_a_live_git_may_own_is_left_until_that_has_ended(world):
    accept_until_y(world, POWER_CUT, -signal.SIGKILL)
    with subprocess.Popen(["git", "cat-file", "--batch"], cwd=world.root, env=world.env, stdin=subprocess.PIPE) as git:
        (world.root / ".git/index.lock").touch()
        assert f"process id {git.pid}" in world.cli("accept", "N-01", code=1).stderr
        assert (world.root / ".git/index.lock").exists()
    world.cli("accept", "N-01")
    assert (world.git("status", "--porcelain"), (world.root / "z.txt").read_text()) == ("", "new\n")


def test_a_branch_follows_files_that_were_all_written(world):
    commit = world.order(MAKER)["commit"]
    steps = f"GIT read-tree -mu HEAD {commit}; touch .git/HEAD.lock .git/refs/heads/main.lock; kill -9 $PPID; exit"
    failing_git(world, "--ff-only", steps)
    world.cli("accept", "N-01", code=-signal.SIGKILL)
    world.cli("status")
    assert world.json("log")["runs"][0]["decision"] == "accepted"
    assert (world.git("rev-parse", "main"), world.git("status", "--porcelain")) == (commit, "")


def test_a_lock_from_before_the_crash_is_not_ours_to_remove(world):
    world.order()
    (lock := world.root / ".git/refs/heads/main.lock").touch()
    assert str(lock) in world.cli("accept", "N-01", code=1).stderr
    assert (lock.exists(), world.git("status", "--porcelain")) == (True, "")


def test_nor_is_one_that_the_killed_git_had_no_use_for(world):
    world.git("worktree", "add", "-q", "-b", "other", "../other")
    failing_git(world, "update-ref", "kill -9 $PPID; exit")
    world.orders("N-01 Add a line")
    world.cli("run-night", code=-signal.SIGKILL)
    locks = [world.root / ".git" / name for name in ("index.lock", "worktrees/other/index.lock")]
    for lock in locks:  # as an editor with a git library of its own takes them
        lock.touch()
    world.cli("status")
    assert [path.exists() for path in (*locks, world.root / ".git/automaton-intent")] == [True, True, False]


def test_a_file_that_a_filter_makes_very_large_is_put_back_too(world):
    world.commit("chore: more", {"x.big": "0\n", "y.txt": "old\n"})
    world.order("echo 257M > x.big; echo new > y.txt")
    world.write({".git/info/attributes": "x.big filter=large\ny.txt filter=trap\n"})
    world.write({"large": "#!/bin/sh\nread size; [ $size = 0 ] && echo 0 || head -c $size /dev/zero\n"}, world.bin)
    world.git("config", "filter.large.smudge", "large")
    world.git(
        "config", "filter.trap.smudge", f"! mkdir {world.folder}/once || {{ truncate -s 512 x.big; {POWER_CUT}; }}; cat"
    )
    world.cli("accept", "N-01", code=-signal.SIGKILL)
    world.cli("status")
    assert (world.git("status", "--porcelain"), (world.root / ".git/automaton-intent").exists()) == ("", False)


def test_the_next_night_waits_for_a_git_that_outlived_its_supervisor(world):
    begun = world.folder / "overlap"
    failing_git(world, "read-tree", f"kill -9 $PPID; touch {begun}; sleep 2; rm {begun}")
    world.charter(sandbox="off", check=f"test ! -e {begun}")
    world.orders("N-01 Add a line")
    world.cli("run-night", code=-signal.SIGKILL)
    assert [run["outcome"] for run in world.night()["runs"]] == ["interrupted", "proposed"]


def test_one_that_hangs_is_ended_and_one_of_another_lock_is_not(tmp_path, monkeypatch):
    def hanging(name):
        if not (pid := os.fork()):
            try:
                with orphans.lock(tmp_path / name, 0):
                    process.run(["sh", "-c", "kill -9 $PPID; sleep 30; :", str(tmp_path / name)], env=os.environ)
            finally:
                os._exit(1)
        os.waitpid(pid, 0)
        return str(tmp_path / name)

    monkeypatch.setattr(orphans, "PATIENCE_SECONDS", 0.1)
    one, other = hanging("one"), hanging("other")
    with orphans.lock(Path(one), 0):
        assert (bool(processes_with(one)), bool(processes_with(other))) == (False, True)
    with orphans.lock(Path(other), 0):
        wait_for(lambda: not processes_with(other))


def test_a_step_that_was_delivered_just_before_a_kill_is_not_taken_for_the_operators_edit(world):
    planned(world, steps=2)
    second = (
        f'GIT "$@"; ! mkdir {world.folder}/first 2>/dev/null || exec rmdir {world.folder}/once; kill -9 $PPID; exit'
    )
    failing_git(world, "update-ref", second)
    world.cli("run-night", code=-signal.SIGKILL)
    assert world.git("rev-list", "--count", "main..automaton/N-01") == "2"
    world.cli("status")
    world.night()
    assert not Project(world.root, world.home).journal.state("N-01").proposal.edited


def test_the_crontab_is_whole_if_the_install_dies_while_it_is_read(world):
    stand_in(world)
    table = "0 5 * * * backup\n" * 10_000  # more than a pipe holds
    world.write({"table": table}, world.folder)
    dying = 'cat > "$F/new"; mv "$F/new" "$F/table"; touch "$F/read"'
    script = (world.bin / "crontab").read_text().replace('cat > "$F/table"', f"kill -9 $PPID; {dying}")
    world.write({"crontab": script}, world.bin)
    world.cli("install", "night", "--scheduler", "cron", "--no-doctor", code=-signal.SIGKILL)
    wait_for((world.folder / "read").exists)
    assert (world.folder / "table").read_text().count("backup") == 10_000


def test_a_rule_scan_after_a_kill_keeps_the_makers_edits(world):
    killed(world)
    task(world)
    agents(world)
    world.cli("rule-scan")
    world.agents("rm begun")
    world.night()
    assert world.git("show", "automaton/N-01:notes.txt") == "first\nunsaved"


def test_a_unit_that_was_written_before_a_kill_is_loaded_by_the_next_install(world):
    stand_in(world)
    install(world, "night", "--scheduler", "systemd")
    world.write({"systemctl": '#!/bin/sh\n[ "$2" != daemon-reload ] || kill -9 $PPID\n'}, world.bin)
    world.cli("install", "night", "--poll", "10", "--no-doctor", code=-signal.SIGKILL)
    stand_in(world)
    calls(world)
    install(world, "night", "--poll", "10")
    assert "systemctl --user daemon-reload" in calls(world)


def test_uninstall_finds_a_unit_that_a_killed_change_of_scheduler_left(world):
    stand_in(world)
    install(world, "night", "--scheduler", "systemd")
    world.write({"systemctl": "#!/bin/sh\nkill -9 $PPID\n"}, world.bin)
    world.cli("install", "night", "--scheduler", "cron", "--no-doctor", code=-signal.SIGKILL)
    assert (world.folder / "table").exists()
    stand_in(world)
    world.cli("uninstall")
    assert not (world.folder / "table").exists()


@pytest.mark.parametrize("left", ["", "\nsec", "\nsecond\n"])
def test_an_addition_is_whole_and_there_once_however_much_of_it_was_written(tmp_path, left):
    (path := tmp_path / "night.md").write_text("first\n")
    write = Folder(tmp_path).addition("night.md", "second\n")
    path.write_text(f"first\n{left}")
    Folder(tmp_path).carry_out(write)
    assert path.read_text() == "first\n\nsecond\n"


def test_two_additions_to_one_file_are_made_whole_as_one(world):
    project = Project(world.root, world.home)
    with project.journal.db.transaction():  # as far as a killed command had come
        for text in ("first\n", "second\n"):
            project.owed.append("nights/loops/L-01.md", text)
    world.control("nights/loops/L-01.md", "first\n\nsec")
    world.cli("status")
    assert (world.root / ".automaton/nights/loops/L-01.md").read_text() == "first\n\nsecond\n"


def test_a_file_that_was_edited_after_the_crash_is_not_replaced(tmp_path):
    write = Folder(tmp_path).replacement("ORDERS.md", b"owed\n")
    (tmp_path / "ORDERS.md").write_text("mine\n")
    Folder(tmp_path).carry_out(write)
    assert (tmp_path / "ORDERS.md").read_text() == "mine\n"


def test_no_draft_stays_but_that_of_a_live_process(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "full")

    for pid in (os.getpid(), 99_999_999):
        (tmp_path / f".file.{pid}-0").touch()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="full"):
        files.write(tmp_path / "file", b"x", durable=True)
    assert os.listdir(tmp_path) == [f".file.{os.getpid()}-0"]
