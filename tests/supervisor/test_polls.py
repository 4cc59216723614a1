"""run-night --if-due."""

import pytest

from tests.support.project_fixture import loop


def started(world, moment):
    return [run["work"] for run in world.at(moment).night("--if-due")["runs"]]


def test_in_the_nights_hours_every_poll_starts_what_is_due_once(world):
    world.orders("N-01 One")
    assert started(world, "2027-03-01T21:59") == []
    assert started(world, "2027-03-01T22:00") == ["N-01"]
    report = (world.root / ".automaton/nights/2027-03-01.md").read_text()
    assert started(world, "2027-03-01T22:15") == []
    assert (world.root / ".automaton/nights/2027-03-01.md").read_text() == report
    world.orders("N-01 One", "N-02 Written at midnight")
    assert started(world, "2027-03-02T00:05") == ["N-02"]
    assert (world.root / ".automaton/nights/2027-03-01.md").read_text().startswith(report)


def test_a_night_that_ended_before_the_first_poll_is_not_owed(world):
    world.orders("N-01 One")
    assert started(world, "2027-03-02T08:00") == started(world, "2027-03-02T09:00") == []


@pytest.mark.parametrize(
    ("catch_up", "moment", "expected"),
    [("yes", "08:00", ["N-01"]), ("no", "08:00", []), ("yes", "15:59", ["N-01"]), ("yes", "16:00", [])],
)
def test_catching_up(world, catch_up, moment, expected):
    world.charter(catch_up=catch_up)
    world.orders("N-01 One")
    assert started(world, "2027-03-01T12:00") == []
    assert started(world, f"2027-03-02T{moment}") == expected


def test_an_order_written_in_the_day_waits_for_its_night(world):
    assert started(world, "2027-03-01T23:00") == started(world, "2027-03-02T07:10") == []
    world.orders("N-01 One")
    assert started(world, "2027-03-02T10:00") == []
    assert started(world, "2027-03-02T22:00") == ["N-01"]


def test_after_a_long_sleep_one_night_runs_and_the_others_are_said_to_be_missed(world):
    world.loops(loop(level="L1"))
    assert started(world, "2027-03-01T23:00") == ["L-01"]
    night = world.at("2027-03-05T08:00").night("--if-due")
    assert (night["night"], len(night["runs"]), night["missed"]) == ("2027-03-04", 1, ["2027-03-02", "2027-03-03"])
    assert "Missed, because nothing polled: 2027-03-02, 2027-03-03." in world.cli("report").stdout


@pytest.mark.parametrize(
    "times", [("2027-03-13T23:00", "2027-03-14T03:30"), ("2027-11-07T01:30-04:00", "2027-11-07T01:30-05:00")]
)
def test_a_clock_change_gives_one_nights_capacity(world, times):
    world.env["TZ"] = "EST5EDT,M3.2.0,M11.1.0"
    world.charter(night_orders_per_night=1)
    world.orders("N-01 One", "N-02 Two")
    assert [started(world, moment) for moment in times] == [["N-01"], []]


def test_a_quiet_detector_is_asked_again_when_the_branch_moves(world):
    world.loops(loop(uses="changelog"))
    assert world.summary("--if-due") == world.summary("--if-due") == {"L-01": "no-changes"}
    world.commit("feat: add a thing")
    assert world.summary("--if-due") == {"L-01": "proposed"}


def test_a_continuous_loop_runs_at_each_poll_within_its_daily_cap_and_uses_no_capacity(world):
    world.charter(night_orders_per_night=1)
    world.control("loops/watch/loop.json", '{"detect": "detect.sh"}')
    world.control("loops/watch/detect.sh", """echo '{"skip": false}'""")
    world.loops(loop(uses="watch", level="L1", cadence="continuous", max_runs_per_day=2), loop("L-02", level="L1"))
    assert [started(world, f"2027-03-01T23:{minute}") for minute in (10, 20, 30)] == [["L-01", "L-02"], ["L-01"], []]


def test_by_day_a_poll_starts_continuous_loops_and_nothing_else(world):
    world.commit("feat: add a thing")
    world.loops(loop(uses="changelog", cadence="continuous"), loop("L-02"))
    assert started(world, "2027-03-01T18:00") == ["L-01"]
    assert world.night("--dry-run", "--if-due")["runs"] == []
    assert started(world, "2027-03-01T22:00") == ["L-02"]


def test_a_night_that_a_fault_stopped_has_a_report_and_is_not_called_missed(world):
    world.charter(paused="perhaps")
    world.at(2).cli("run-night", "--if-due", code=2)
    assert "CHARTER.md:1: paused" in (world.root / ".automaton/nights/2027-03-02.md").read_text()
    world.charter(paused="no")
    assert world.at(3).night("--if-due")["missed"] == []


def test_idle_poll_does_not_import_the_model_gateway(world):
    world.write({"claude": "#!/bin/sh\n"}, world.bin)
    world.control("models.json", '{"models": [{"name": "sonnet", "provider": "claude"}]}')
    world.env |= {"ANTHROPIC_API_KEY": "made-up-key", "PYTHONPROFILEIMPORTTIME": "1"}
    world.loops(loop(uses="ci-sweeper", check="true"))
    world.night("--if-due")

    import_log = world.cli("run-night", "--if-due").stderr

    assert "automaton.harness.base_cli" in import_log
    assert "aiohttp" not in import_log
    assert "automaton.proxy.model_gateway" not in import_log
