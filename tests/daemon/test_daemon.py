"""The real daemon, with nobody at a terminal."""

import os
import shutil
import signal
import time

import psutil
import pytest

from automaton.daemon import child_processes, file_watcher
from automaton.schedule import jobs
from tests.support.project_fixture import EDIT, World, loop, processes_with, wait_for

EVENING = "2027-03-01T19:00"
SLOW = f"echo half > half.txt; while [ ! -e go ]; do sleep 0.05; done; rm go; {EDIT}"


@pytest.fixture
def world(world):
    world.cli("init")
    world.charter(check="none")
    return world


def settled(world, *args, **options):
    """A daemon that has done all that it does at its start."""
    daemon = world.start("daemon", *args, **{"cwd": world.folder} | options)
    wait_for(lambda: polls(world))
    wait_for(lambda: is_idle(world, daemon))
    return daemon


def is_idle(world, daemon):
    before = polls(world)
    for _ in range(int(file_watcher.QUIET_SECONDS * 2 / 0.05)):
        if psutil.Process(daemon.pid).children():
            return False
        time.sleep(0.05)
    return polls(world) == before


def polls(world):
    beat = jobs.last_poll(world.home, jobs.NIGHT)
    return beat and beat.awake


def stop(daemon, sign=signal.SIGTERM):
    daemon.send_signal(sign)
    out, err = daemon.communicate(timeout=60)
    assert daemon.returncode == 0 and "Traceback" not in err, err
    return out + err


def faults(world):
    return [line for line in world.notified() if "a fault in" in line]


def outcomes(world):
    return [run["outcome"] for run in world.json("log")["runs"]]


def test_it_makes_a_proposal_and_is_alone_and_stops_cleanly(world):
    world.orders("N-01 Add a line")
    daemon = settled(world, "--poll", "2.5")
    assert world.branches() == ["automaton/N-01"]
    assert jobs.installed(world.home, jobs.DAEMON).poll_minutes == 2.5
    assert "A daemon is already running" in world.cli("daemon", code=1).stderr
    assert jobs.installed(world.home, jobs.DAEMON).poll_minutes == 2.5
    assert "exited with" not in stop(daemon, signal.SIGINT)
    assert jobs.installed(world.home, jobs.DAEMON) is None
    assert "N-01" in jobs.log(world.home, "night").read_text()


def test_it_polls_again_at_each_interval_beside_other_polls_and_runs_nothing_twice(world):
    world.orders("N-01 Add a line")
    daemon = world.start("daemon", "--poll", "0.01")
    for unit in [world.start(*jobs.NIGHT.poll, cwd=world.folder) for _ in range(3)]:
        unit.communicate(timeout=60)
    wait_for(world.branches)
    for name in jobs.JOBS:
        log = jobs.log(world.home, name)
        before = wait_for(lambda log=log: log.exists() and log.read_text())
        wait_for(lambda log=log, before=before: log.read_text() != before)
    stop(daemon)
    assert outcomes(world) == ["proposed"]


def test_a_fault_is_notified_in_the_evening_and_once(world):
    daemon = settled(world.at(EVENING))
    world.write({"draft": "- check: none\n- pasued: yes\n"}, world.root / ".automaton")
    (world.root / ".automaton/draft").replace(world.root / ".automaton/CHARTER.md")
    assert all(words in wait_for(lambda: faults(world))[0] for words in ("project", "CHARTER.md:2", "Fix:", "paused"))
    world.control("CHARTER.md", "- check: none\n\n- pasued: yes\n")
    world.control("loops/own/loop.json", "{}")
    wait_for(lambda: is_idle(world, daemon))
    before = len(faults(world))
    world.control("loops/own/loop.json", "{,")
    assert "loops/own/loop.json:1" in wait_for(lambda: faults(world)[before:])[0]
    assert sum("CHARTER.md" in line for line in faults(world)) == 1
    stop(daemon)


def test_it_follows_a_folder_that_is_remade_and_a_project_that_is_added(world):
    daemon, control = settled(world.at(EVENING)), world.root / ".automaton"
    shutil.copytree(control, world.folder / "saved")
    for number, remove in enumerate((shutil.rmtree, lambda path: path.rename(world.folder / "moved"))):
        remove(control)
        shutil.copytree(world.folder / "saved", control)
        wait_for(lambda: is_idle(world, daemon))
        world.charter(**{f"wrong{number}": 1})
        wait_for(lambda number=number: f"wrong{number}" in str(faults(world)))
    other = World(world.folder, "other")
    other.cli("init")
    (other.root / ".automaton").symlink_to((other.root / ".automaton").rename(world.folder / "linked"))
    wait_for(lambda: is_idle(world, daemon))
    other.charter(amiss=1)
    wait_for(lambda: "automaton, other: a fault" in str(faults(world)))
    stop(daemon)


def test_only_a_changed_control_file_wakes_it(world):
    daemon = settled(world)
    before = polls(world)
    world.write({".automaton/nights/x.md": "x", ".automaton/tasks/a/ORDERS.md": "x", "src/ORDERS.md": "x"})
    world.charter(check="none")
    assert is_idle(world, daemon) and polls(world) == before
    world.orders("N-01 Add a line")
    assert wait_for(world.branches) == ["automaton/N-01"]
    stop(daemon)


def test_an_edit_is_not_lost_to_a_poll_that_is_under_way(world):
    daemon = settled(world)
    with jobs.polling(world.home, jobs.NIGHT) as alone:
        world.orders("N-01 Add a line")
        time.sleep(file_watcher.QUIET_SECONDS)
        assert alone and wait_for(lambda: is_idle(world, daemon)) and not world.branches()
    wait_for(world.branches)
    stop(daemon)


def test_a_stop_interrupts_the_run_and_waits_for_its_record(world):
    world.agents(f"trap '' INT; {SLOW}")
    world.orders("N-01 Add a line")
    daemon = world.start("daemon")
    world.once_in_checkout("half.txt")
    stop(daemon)
    (run,) = world.json("log")["runs"]
    assert run["outcome"] == "interrupted" and "half.txt" in world.json("show", "N-01")["diff"]
    assert not processes_with(str(world.folder / "agents"))


def test_after_a_kill_nothing_runs_on_and_the_next_daemon_recovers(world):
    world.agents(SLOW)
    world.orders("N-01 Add a line")
    daemon = world.start("daemon")
    world.once_in_checkout("half.txt")
    daemon.kill()
    daemon.communicate()
    wait_for(lambda: not processes_with(str(world.folder / "agents")) and not jobs.is_polling(world.home, jobs.NIGHT))
    world.agents()
    daemon = world.start("daemon")
    wait_for(world.branches)
    stop(daemon)
    assert sorted(outcomes(world)) == ["interrupted", "proposed"]


def test_each_kind_of_fault_is_told_and_again_only_if_it_comes_back(world):
    def told():
        before = len(faults(world))
        found = world.json("daemon", "--check", code=1)["faults"]
        return len(found), faults(world)[before:]

    world.cli("daemon", "--check")
    World(world.folder, "other").cli("init")
    world.loops(loop(cadence="often"))
    world.orders("N-01 Add a line", budget_usd=900)
    count, (entry, costly) = told()
    assert count == 2 and "LOOPS.md:" in entry and "could never start" in costly
    assert told() == (2, [])
    world.loops()
    assert told() == (1, [])
    world.loops(loop(cadence="often"))
    assert told() == (2, [entry])
    config = (world.home / "config.toml").read_text()
    (world.home / "config.toml").write_text(f"{config}[")
    assert ["config.toml:" in line for line in told()[1]] == [True]
    (world.home / "config.toml").write_text(f"wrong = 1\n{config}")
    assert ["config.toml:1" in line for line in told()[1]] == [True]
    world.commit("chore: track", {".automaton/.rules.md": "## A rule\nBe brief.\n"})
    assert ["automaton trust" in line for line in told()[1]] == [True]
    world.charter(**{f"wrong{number}": 1 for number in range(10)})
    assert ["and 7 more" in line for line in told()[1]] == [False, False, True]


@pytest.mark.parametrize("minutes", ["0", "-1", "nan", "inf", "soon"])
def test_a_bad_interval_is_refused(world, minutes):
    assert "--poll" in world.cli("daemon", "--poll", minutes, code=2).stderr


def test_a_log_is_bounded(world):
    log = jobs.log(world.home, "night")
    world.write({log.name: "old\n" * jobs.LOG_LIMIT}, log.parent)
    assert child_processes.run_child(world.home, "night", ["--version"]) == 0
    assert os.path.getsize(log) < jobs.LOG_LIMIT and "version" in log.read_text().splitlines()[-1]
