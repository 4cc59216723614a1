"""Polls over every project, the periodic jobs, and what status and audit say of the schedule."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.support.fake_schedulers import install, stand_in
from tests.support.project_fixture import APPROVE, EDIT, World, loop, say, wait_for

POLL = ("--if-due", "--all")


def projects(world, *names):
    made = [world, *(World(world.folder, name) for name in names)]
    world.write({"config.toml": "".join(f'[[projects]]\npath = "{each.root}"\n' for each in made)}, world.home)
    for each in made:
        each.orders("N-01 One")
    return made


def job(world, kind="night"):
    return next(each for each in world.json("status")["jobs"] if each["kind"] == kind)


def categories(world):
    return [each["category"] for each in json.loads(world.start("audit", "--json").communicate()[0])["findings"]]


def customize(world, code):
    world.write({"sitecustomize.py": code}, world.folder / "site")
    world.env["PYTHONPATH"] = str(world.folder / "site")


def test_one_projects_fault_never_stops_anothers_night(world):
    _, faulty, gone, crashing, last = projects(world, "faulty", "gone", "crashing", "last")
    faulty.charter(paused="perhaps")
    shutil.rmtree(gone.root)
    crashing.cli("status")
    (crashing.store / "lock").mkdir()
    found = world.json("run-night", *POLL, code=2, cwd="/")
    assert {run["project"] for run in found["runs"]} == {str(world.root), str(last.root)}
    assert {each["project"] for each in found["projects"] if "error" in each} == {
        str(each.root) for each in (faulty, gone, crashing)
    }
    world.cli("run-night", *POLL, code=2, cwd="/")
    assert [sum(f"automaton, {name}:" in line for line in world.notified()) for name in ("faulty", "gone")] == [1, 1]


def test_the_machines_cap_holds_across_projects_and_they_take_turns(world):
    both = projects(world, "other")
    with (world.home / "config.toml").open("a") as config:
        config.write("[caps]\ncost_cap_per_night_usd = 1.1\n")
    for each in both:
        each.control("ORDERS.md", "")
        each.loops(loop(level="L1"))
        each.agents(say(status="done", summary="Seen.", cost_usd=0.5))
    nights = [world.at(day).json("run-night", *POLL, cwd="/") for day in (1, 2)]
    assert [[skip["reason"] for skip in night["skipped"]] for night in nights] == [["budget"]] * 2
    assert {run["project"] for night in nights for run in night["runs"]} == {str(each.root) for each in both}


@pytest.mark.parametrize("args", [POLL, POLL[:1]])
def test_twenty_polls_at_once_run_one_night(world, args):
    projects(world)
    world.loops(loop(level="L1"))
    assert world.at("2027-03-01T23:00").night(*args)["runs"]
    world.at("2027-03-05T08:00")
    started = [world.start("run-night", *args, "--json") for _ in range(20)]
    assert sum(len(json.loads(each.communicate()[0])["runs"]) for each in started) == 1
    assert [each.returncode for each in started] == [0] * 20
    assert world.json("status")["missed"] == ["2027-03-02", "2027-03-03"]


def test_a_rule_job_runs_once_in_its_period(world):
    stand_in(world)
    install(world, "rule-scan", "--interval", "7200")
    moments = ["01T10:00", "01T11:59", "01T12:00", "09T03:00", "09T03:05"]
    found = [world.at(f"2027-03-{each}").json("rule-scan", *POLL, cwd="/")["projects"][0]["due"] for each in moments]
    assert found == [True, False, True, True, False]
    assert [job(world, "rule-scan")[key][:16] for key in ("last_run", "next_run")] == [
        "2027-03-09T03:00",
        "2027-03-09T05:00",
    ]
    assert world.json("rule-scan")["due"]  # by hand it always runs


def test_a_rule_job_that_was_held_up_is_tried_again_and_one_that_was_paid_for_is_not(world):
    def due(moment, code):
        return world.at(f"2027-03-{moment}").json("rule-review", "--if-due", code=code).get("due", True)

    world.control(".rules.md", "## Be brief\nSay little.\n")
    world.agents(say(nonsense=1, cost_usd=0.1), say(nonsense=1, cost_usd=0.1))
    world.charter(paused="yes")
    assert due("01T10:00", 1)
    world.charter(paused="no")
    assert [due("01T10:30", 0), due("01T11:00", 1), due("01T13:00", 0), due("30T10:00", 0)] == [
        False,
        True,
        False,
        False,
    ]
    assert len(world.json("log")["runs"]) == 1


def test_a_job_that_meets_a_run_waits_for_the_next_poll(world):
    world.agents(f"touch begun; while [ ! -e go ]; do sleep 0.05; done; rm begun go; {EDIT}", APPROVE)
    world.orders("N-01 One")
    night = world.start("run-night")
    begun = world.once_in_checkout("begun")
    assert world.json("rule-scan", "--if-due")["detail"] == "a run is under way"
    begun.with_name("go").touch()
    night.communicate()
    assert world.json("rule-scan", "--if-due")["due"]


def test_status_and_audit_follow_the_schedule(world):
    stand_in(world)
    world.orders("N-01 One")
    assert job(world.at("2027-03-01T18:00"))["status"] == "Disabled"
    install(world, "--scheduler", "systemd")
    assert (job(world)["status"], job(world)["next_run"][:16]) == ("Enabled", "2027-03-01T22:00")
    assert categories(world) == []

    world.at("2027-03-01T18:25")
    assert (job(world)["status"], job(world)["problem"]) == (
        "Misconfigured",
        "nothing has polled since 2027-03-01 18:00",
    )
    assert "nothing has polled" in world.cli("log").stderr
    assert categories(world) == ["misconfigured_schedule"]
    assert world.cli("run-night", *POLL).stderr == world.cli("log").stderr == ""

    stub = world.home / "stubs/automaton-night.sh"
    stub.unlink()
    assert job(world)["problem"] == f"its stub {stub} is missing"
    install(world)
    record = world.home / "schedule/night.json"
    record.write_text(record.read_text().replace(sys.executable, "/gone/python"))
    assert job(world)["problem"] == "its interpreter /gone/python has moved"
    install(world)
    (world.folder / "loaded-automaton-night.timer").unlink()
    assert categories(world) == ["misconfigured_schedule"]
    install(world)
    assert categories(world) == []
    assert job(World(world.folder, "other").at("2027-03-01T18:25"))["problem"] == "this project is not registered"


def test_a_night_is_owed_from_the_install_until_the_uninstall(world):
    stand_in(world)
    world.loops(loop(level="L1"))
    install(world.at("2027-03-01T18:00"), "night")
    assert world.at("2027-03-02T09:00").json("status")["missed"] == []  # it can still be caught up
    assert world.at("2027-03-02T17:00").json("status")["missed"] == ["2027-03-01"]
    assert "missed_night" in categories(world)
    assert len(world.at("2027-03-03T08:00").night(*POLL)["runs"]) == 1
    assert "Missed, because nothing polled: 2027-03-01." in world.cli("status").stdout
    world.at(3).night(*POLL)
    assert "missed_night" not in categories(world)
    world.cli("uninstall")
    assert world.at(10).json("status")["missed"] == []
    install(world.at("2027-03-12T08:00"), "night")
    assert world.night(*POLL)["runs"] == world.json("status")["missed"] == []


def test_a_night_waits_on_a_low_battery_and_runs_at_low_priority(world):
    def battery(percent, plugged):
        state = {"BAT0/capacity": str(percent), "AC/online": str(int(plugged))}
        world.write(state, world.folder / "supply")

    customize(world, f"import psutil._pslinux as it\nit.POWER_SUPPLY_PATH = {str(world.folder / 'supply')!r}")
    world.agents("nice > nice.txt")
    assert world.at("2027-03-01T18:00").night("--if-due")["runs"] == []
    world.orders("N-01 One")
    battery(29, plugged=False)
    for moment in ("2027-03-01T23:00", "2027-03-02T08:00"):
        assert "the battery is at 29%" in world.at(moment).night("--if-due")["skipped"][0]["detail"]
    battery(29, plugged=True)
    assert world.at("2027-03-02T08:05").summary("--if-due") == {"N-01": "proposed"}
    assert int(world.git("show", "automaton/N-01:nice.txt")) >= 10


DESKTOP = """
import sys
from jeepney import HeaderFields, MessageType, new_method_return
from jeepney.bus_messages import message_bus
from jeepney.io.blocking import open_dbus_connection

bus = open_dbus_connection(sys.argv[1])
bus.send_and_get_reply(message_bus.RequestName("org.gnome.SessionManager"))
print("ready", flush=True)
while message := bus.receive():
    if message.header.message_type == MessageType.method_call:
        print(name := message.header.fields[HeaderFields.member], flush=True)
        bus.send(new_method_return(message, *(("u", (7,)) if name == "Inhibit" else ())))
"""


@pytest.mark.heavy
def test_a_night_keeps_the_desktop_awake(world):
    address, said = world.env["DBUS_SESSION_BUS_ADDRESS"], world.folder / "said"
    world.started.append(subprocess.Popen(["dbus-daemon", "--session", f"--address={address}"], env=world.env))
    wait_for((world.folder / "bus").exists)
    with said.open("w") as out:
        world.started.append(subprocess.Popen([sys.executable, "-c", DESKTOP, address], stdout=out))
    wait_for(said.read_text)
    world.agents(f"touch begun; while [ ! -e go ]; do sleep 0.05; done; {EDIT}")
    world.orders("N-01 One")
    night = world.start("run-night")
    wait_for(lambda: said.read_text().split() == ["ready", "Inhibit"])
    world.once_in_checkout("begun").with_name("go").touch()
    night.communicate()
    assert said.read_text().split() == ["ready", "Inhibit", "Uninhibit"]


def test_the_homes_own_jobs_do_not_raise_the_machines_caps(world):
    both = projects(world, "other")
    world.write({".rules.md": "## Be brief\nSay little.\n"}, world.home)
    for each in both:
        each.charter(cost_cap_per_night_usd=5)
    assert len(world.json("rule-scan", *POLL, cwd="/")["projects"]) == 3
    assert [skip["reason"] for skip in world.json("run-night", *POLL, cwd="/")["skipped"]] == ["budget"]


def test_cleanup_is_polled_for_each_project_and_the_home(world):
    projects(world)
    found = [world.at(day).json("cleanup", *POLL, cwd="/")["projects"] for day in (1, 1, 2)]
    assert [[each.get("due", True) for each in poll] for poll in found] == [[True] * 2, [False] * 2, [True] * 2]
