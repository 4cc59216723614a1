"""One poll with a wrong date changes nothing about the nights that follow."""

from tests.dashboard.server_fixture import Served
from tests.support.project_fixture import loop

THREE_WEEKS_AHEAD = 23


def run_poll(project, time):
    project.at(time).cli("run-night", "--if-due")


def test_latest_night_is_the_latest_that_has_begun(world):
    world.loops(loop())
    run_poll(world, 1)
    run_poll(world, THREE_WEEKS_AHEAD)

    assert world.at(1).json("report")["night"] == "2027-03-01"
    assert world.json("status")["missed"] == []

    run_poll(world, 2)

    report = world.json("report")
    assert report["night"] == "2027-03-02"
    assert report["missed"] == []
    assert "missed_night" not in world.cli("audit").stdout
    served = Served(world)
    assert "23 March" not in served.text("/") + served.text("/nights")
    assert world.at(5).json("status")["missed"] == ["2027-03-03", "2027-03-04"]


def test_first_poll_with_a_future_date_does_not_hide_missed_nights(world):
    world.loops(loop())
    run_poll(world, THREE_WEEKS_AHEAD)
    run_poll(world, 1)

    assert world.at(3).json("status")["missed"] == ["2027-03-02"]


def test_night_is_planned_and_announced_anew_when_it_really_begins(world):
    world.loops(loop())
    run_poll(world, 1)
    world.orders("N-01 Add a line")
    run_poll(world, 5)
    for day in (2, 3, 4):
        run_poll(world, day)
    world.orders("N-02 Add a line")
    notification_count = len(world.notified())

    run_poll(world, 5)

    assert world.json("report")["missed"] == []
    assert "automaton/N-02" in world.branches()
    assert "the night of 2027-03-05" in "".join(world.notified()[notification_count:])


def test_poll_with_a_past_date_loses_no_night(world):
    world.loops(loop())
    run_poll(world, 1)
    run_poll(world, 2)
    skipped = world.json("report")["skipped"]
    run_poll(world, "2020-01-01T23:00")
    run_poll(world, 3)

    assert skipped
    assert world.json("report", "2027-03-02")["skipped"] == skipped
    assert world.json("status")["missed"] == []
