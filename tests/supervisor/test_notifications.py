"""Notifications. A script stands in for the desktop; apprise is real, and posts to a loopback server."""

import pytest

from tests.support.fake_cli import install_failing_claude
from tests.support.fake_servers import Site
from tests.support.project_fixture import loop, say


class Hook(Site):
    status = 200

    def answer(self, path, headers, body):
        self.requests.append(body)
        return self.status, "{}", {}


def settings(world, text):
    world.write({"config.toml": f"[notifications]\n{text}\n"}, world.home)


def test_one_summary_a_night_and_none_for_an_idle_one_or_for_run(world):
    world.orders("N-01 One")
    world.night("--if-due")
    world.orders("N-01 One", "N-02 Two")
    world.night("--if-due"), world.at("2027-03-02T08:00").night("--if-due"), world.at(2).night("--if-due")
    world.cli("run", "Add a line")
    (line,) = world.notified()
    assert line.endswith(
        "|automaton, project: the night of 2027-03-01|1 proposed. $0.15 spent. 1 decision for you: automaton inbox|"
    )


def test_a_login_is_one_alert_and_the_summary_waits_for_deferred_work_until_morning(world):
    world.charter(catch_up="no")
    install_failing_claude(world, 401)
    for moment in ("01T23:00", "01T23:30", "02T03:00"):
        assert len(world.at(f"2027-03-{moment}").night("--if-due")["runs"]) == 1
    assert ["ANTHROPIC_API_KEY" in line for line in world.notified()] == [True]
    for moment in ("02T07:15", "02T07:30"):
        world.at(f"2027-03-{moment}").night("--if-due")
    assert ["1 deferred" in line for line in world.notified()] == [False, True]


def test_a_breaker_is_one_alert(world):
    world.agents(say(summary="Words of the agent") + "exit 1")
    world.loops(loop())
    for day in range(1, 6):
        world.at(day).night("--if-due", code=int(day < 4))
    alerts = [line for line in world.notified() if "critical" in line]
    assert (len(alerts), "automaton resume L-01" in alerts[0], "Words" in "".join(world.notified())) == (1, True, False)


def test_a_night_that_was_missed_or_stopped_by_a_fault_is_one_alert(world):
    world.orders("N-01 One", budget_usd=99)  # which can never start
    world.night("--if-due")
    world.at(4).night("--if-due"), world.night("--if-due")
    world.charter(cost_cap_per_night_usd="<b>lots</b>")
    world.at(5).night("--if-due", code=2), world.night("--if-due", code=2)
    missed, stopped = world.notified()
    assert ("2027-03-02, 2027-03-03" in missed, "CHARTER.md:1" in stopped, "<b>" in stopped) == (True, True, False)


@pytest.mark.parametrize("status", [200, 500])
def test_apprise_gets_the_summary_and_its_failure_is_shown_but_fails_nothing(world, status):
    with Hook() as hook:
        hook.status = status
        settings(world, f'desktop = false\nurls = ["json://127.0.0.1:{hook.server_port}/secret-path"]')
        assert world.order()["outcome"] == "proposed"
    assert (["1 proposed" in body["message"] for body in hook.requests], world.notified()) == ([True], [])
    said = world.cli("inbox").stdout
    assert ("address 1 of `urls`" in said, "secret-path" in said) == (status == 500, False)


@pytest.mark.parametrize("fault", ["hangs", "fails", "bad settings", "bad address"])
@pytest.mark.sampled
def test_a_failed_notification_never_fails_a_night(world, fault):
    if fault.startswith("bad"):
        settings(world, "desktp = true" if fault == "bad settings" else 'urls = ["nonsense"]')
    else:
        world.write({"notify-send": f"#!/bin/sh\n{'exec sleep 600' if fault == 'hangs' else 'exit 1'}\n"}, world.bin)
    assert world.order()["outcome"] == "proposed"
    assert ("config.toml" in world.cli("status").stdout) == fault.startswith("bad")


def test_on_macos_the_words_are_arguments_and_no_part_of_the_script(world):
    (world.bin / "notify-send").rename(world.bin / "osascript")
    world.on_platform("darwin")
    world.charter(sandbox="off")
    world.order()
    assert world.notified()[0].split("|")[5:7] == ["end run", "automaton, project: the night of 2027-03-01"]


def test_a_machine_that_is_off_every_night_is_told_by_day(world):
    world.charter(catch_up="no")
    world.orders("N-01 One")
    for moment in ("01T12:00", "02T09:00", "02T09:15", "03T09:00"):
        world.at(f"2027-03-{moment}").night("--if-due")
    assert [line.rpartition(": ")[2] for line in world.notified()] == ["2027-03-01.|", "2027-03-01, 2027-03-02.|"]
