"""What status, install and the polls make of a schedule that has gone wrong."""

import ctypes
import sys
import time
from types import SimpleNamespace

import pytest
from msgspec import structs

from automaton.project import Project
from automaton.schedule import intervals, job_status, jobs
from automaton.schedule.jobs import Beat
from tests.schedule.test_jobs import POLL, categories, customize, job, projects
from tests.support.fake_schedulers import calls, install, stand_in
from tests.support.project_fixture import loop, say, wait_for


@pytest.fixture
def world(world):
    stand_in(world)
    return world


def daemon(world):
    started = world.start("daemon")
    wait_for(lambda: len(list(world.home.glob("logs/*.log"))) == 5)
    return started


def test_a_file_that_cannot_even_be_read_is_notified(world):
    projects(world)
    (world.root / ".automaton/CHARTER.md").symlink_to("gone")
    for _ in range(2):
        world.cli("run-night", *POLL, code=2, cwd="/")
    assert ["not a readable file" in line for line in world.notified()] == [True]


@pytest.mark.parametrize("args", [("run", "Add a line"), ("rule-review", *POLL)])
def test_another_run_does_not_hide_missed_nights(world, args):
    world.loops(loop(level="L1"))
    world.control(".rules.md", "## Be brief\nSay little.\n")
    install(world.at("2027-03-01T18:00"), "night")
    world.at("2027-03-03T17:00").start(*args).communicate()
    assert world.json("log")["runs"]
    assert world.json("status")["missed"] == ["2027-03-01", "2027-03-02"]
    world.night(*POLL)
    assert "2027-03-01, 2027-03-02" in world.notified()[-1]


def test_a_continuous_loop_does_not_hide_the_night_that_was_slept_through(world):
    world.loops(loop(uses="changelog", cadence="continuous"), loop("L-02"))
    world.commit("feat: something new")
    world.charter(catch_up="no")
    install(world.at("2027-03-01T18:00"), "night")
    assert world.at("2027-03-02T09:00").night(*POLL)["runs"]
    assert world.json("status")["missed"] == ["2027-03-01"]
    world.charter(catch_up="yes")
    assert world.summary(*POLL)["L-02"] == "proposed"
    assert world.json("status")["missed"] == []


def test_a_daemon_that_died_is_said_at_once_and_can_be_forgotten(world):
    world.orders("N-01 One")
    world.at("2027-03-01T18:00").cli("init")
    started = daemon(world)
    assert job(world)["status"] == "Enabled"
    started.kill()
    started.communicate()
    assert (job(world)["status"], job(world)["problem"]) == ("Misconfigured", "the daemon is no longer running")
    assert "as long as it runs" not in world.cli("uninstall").stdout
    assert (job(world.at(9))["status"], world.json("status")["missed"], categories(world)) == ("Disabled", [], [])


def test_a_broken_unit_beside_the_daemon_does_not_cost_tonight(world):
    install(world, "night")
    (world.home / "stubs/automaton-night.sh").unlink()
    started = daemon(world)
    warning = world.cli("log").stderr
    started.terminate()
    started.communicate()
    assert "is missing" in warning and "will not run" not in warning
    assert "will not run" in world.cli("log").stderr


def test_status_names_the_jobs_that_are_not_polled_and_when_the_night_goes_on(world):
    install(world.at("2027-03-01T18:00"))
    world.at(1).night(*POLL)
    assert job(world)["next_run"][:16] == "2027-03-02T22:00"
    world.orders("N-01 One")
    assert job(world)["next_run"][:16] == "2027-03-01T23:00"
    said = world.cli("status").stdout
    assert "no job is polled" not in said and "rule-scan, rule-review, cleanup" in said
    assert "then run: automaton install`" in said


def test_status_says_that_a_job_failed(world):
    world.control(".rules.md", "## Be brief\nSay little.\n")
    world.agents(say(nonsense=1), say(nonsense=1))
    install(world, "rule-review")
    world.cli("rule-review", *POLL, code=1)
    assert "rule-review failed" in world.cli("status").stdout


def test_an_install_under_a_wrong_clock_raises_no_alarm_later(world, monkeypatch):
    monkeypatch.delenv("AUTOMATON_NOW", raising=False)
    monkeypatch.setattr(time, "monotonic", lambda: 9000.0)
    jobs.record(world.home, "night", jobs.Installed(scheduler="launchd", since=Beat(time.time() + 10**8, 0)))
    monkeypatch.setenv("PATH", str(world.bin))
    with jobs.polling(world.home, jobs.NIGHT):
        pass
    assert job_status.of_job(world.home, jobs.NIGHT).status == "Enabled"


def test_a_scan_is_not_paid_for_each_hour_because_its_last_call_was_held_up(world, monkeypatch):
    monkeypatch.setenv("AUTOMATON_NOW", "2027-03-01T10:00+00:00")
    world.control(".rules.md", "## Be brief\nSay little.\n")
    world.agents(say(nonsense=1, cost_usd=0.1), say(nonsense=1, cost_usd=0.1))
    project = Project(world.root, world.home)
    with intervals.turn(project, jobs.JOBS["rule-scan"], False) as turn:
        world.cli("rule-review", code=1)
        (paid,) = project.journal.latest_runs(1)
        for attempts in (1, 0):  # one model fails, and the next is at its limit
            project.journal.open_run(structs.replace(paid, work="rule_scan", attempts=attempts))
        turn.failed = True
    assert world.at("2027-03-01T11:30").json("rule-scan", "--if-due")["due"] is False


def test_sleep_is_not_counted_as_awake_on_windows(monkeypatch):
    def unbiased(ticks):
        ticks._obj.value = 600 * 10**7

    kernel = SimpleNamespace(kernel32=SimpleNamespace(QueryUnbiasedInterruptTime=unbiased))
    monkeypatch.setattr(ctypes, "windll", kernel, raising=False)
    monkeypatch.delenv("AUTOMATON_NOW", raising=False)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        assert Beat(at=0, awake=540).awake_since() == 60


@pytest.mark.parametrize("args", [("uninstall",), ("install", "--scheduler", "cron", "--no-doctor")])
def test_a_home_from_another_system_can_leave_its_scheduler(world, args):
    install(world, "--scheduler", "schtasks")
    (world.bin / "schtasks").unlink()
    world.cli(*args)
    assert job(world)["scheduler"] == ("cron" if args[1:] else None)
    assert not list(world.home.glob("stubs/*.pyw"))


def test_a_refused_change_leaves_the_old_unit_loaded(world):
    install(world, "night", "--scheduler", "launchd")
    program = world.bin / "launchctl"
    refusing = 'if [ "$1" = bootstrap ] && ! grep -q ">5<" "$3"; then exit 5; fi\ncase $1 in\n'
    program.write_text(program.read_text().replace("case $1 in\n", refusing, 1))
    install(world, "night", "--poll", "30", code=1)
    assert (world.folder / "loaded-com.automaton.night").exists()


def test_a_timer_that_would_not_start_is_not_left_enabled(world):
    program = world.bin / "systemctl"
    program.write_text(program.read_text().replace("case $2 in", "case $2 in restart) exit 1 ;;"))
    install(world, "night", "--scheduler", "systemd", code=1)
    assert not list(world.folder.glob("loaded-*"))


def test_uninstalling_leaves_no_failed_service_behind(world):
    install(world, "night", "--scheduler", "systemd")
    world.cli("uninstall", "night")
    assert "systemctl --user reset-failed automaton-night.service" in calls(world)


def test_a_windows_task_that_was_disabled_is_found_and_enabled_again(world):
    install(world, "night", "--scheduler", "schtasks")
    task = world.folder / "loaded-AutomatonNight"
    task.write_text(task.read_text("utf-16").replace("<Settings>", "<Settings><Enabled>false</Enabled>"))
    assert categories(world) == ["misconfigured_schedule"]
    assert install(world, "night")["jobs"][0]["changed"]
    assert categories(world) == []


WAKEPY = """
import contextlib, os, sys, types
from automaton.schedule import power

@contextlib.contextmanager
def running(on_fail):
    os.write(2, b"\\n+\\n")
    yield
    os.write(2, b"\\n-\\n")

power.SHORT_SECONDS, sys.modules["wakepy"] = 0, types.SimpleNamespace(keep=types.SimpleNamespace(running=running))
"""


def test_the_machine_stays_awake_between_projects(world):
    projects(world, "other")
    customize(world, WAKEPY)
    signs = [each for each in world.cli("run-night", *POLL).stderr.splitlines() if each in ("+", "-")]
    held = [signs[:end].count("+") - signs[:end].count("-") for end in range(1, len(signs) + 1)]
    assert held.count(0) == 1


def test_a_night_that_is_run_by_hand_tells_of_those_that_were_missed(world):
    world.loops(loop(level="L1"))
    install(world.at("2027-03-01T18:00"), "night")
    assert world.at(3).night()["missed"] == world.json("report")["missed"] == ["2027-03-01", "2027-03-02"]
    assert any("2027-03-01, 2027-03-02" in line for line in world.notified())
    assert world.at(4).night()["missed"] == []
