"""`doctor --until`: what stops on which night, and the test notification."""

import base64
import json
from datetime import UTC, datetime

import pytest

from tests.doctor.test_doctor import doctor, only, with_cli
from tests.supervisor.test_notifications import Hook, settings
from tests.support.project_fixture import World, loop, say


def stops(world, until, *args, costs=0, code=0):
    (forecast, *_) = doctor(world, "--until", until, *args, code=code)["forecasts"]
    outlook = forecast["outlooks"][costs]
    return [((each["night"] or "")[5:], each["work"], each["kind"]) for each in outlook["events"]], outlook


def test_orders_run_out(world):
    world.orders(*(f"N-0{number} Goal {number}" for number in range(1, 6)))
    events, outlook = stops(world, "10 March 2027")
    assert events == [("03-03", None, "orders-done"), ("03-04", None, "idle")]
    assert (outlook["runs"], outlook["cost_usd"]) == (5, 25)
    assert stops(world, "tomorrow")[0] == [("03-02", None, "capacity")]
    assert stops(world.at("2027-03-02T12:00"), "1w")[0][0] == ("03-04", None, "orders-done")


def test_the_probe_then_max_unreviewed_then_review_by(world):
    world.charter(max_unreviewed=3, revisit="2027-03-12")
    world.loops(loop(review_by="2027-03-10"))
    events, outlook = stops(world, "2027-03-14")
    assert events[0] == ("03-02", "L-01", "awaiting-review") and "only one may" in outlook["events"][0]["message"]
    assert events[2:] == [("03-11", "L-01", "expired"), ("03-13", None, "revisit")]
    world.one(), world.cli("accept", "L-01")
    events, outlook = stops(world, "2027-03-14")
    assert events[0] == ("03-05", "L-01", "awaiting-review") and "max_unreviewed" in outlook["events"][0]["message"]


def test_stop_conditions_and_pauses(world):
    world.charter(night_orders_per_night=5)
    stop = {"L-01": "2 iterations", "L-02": "2027-03-04", "L-03": "exists DONE"}
    world.loops(*(loop(name, level="L1", stop=its) for name, its in stop.items()))
    world.cli("pause", "L-03", "--until", "2027-03-06")
    assert stops(world, "1w")[0] == [
        *[("03-01", "L-03", "paused"), ("03-03", "L-01", "stopped"), ("03-05", "L-02", "stopped")],
        *[("03-06", "L-03", "resumes"), ("", "L-03", "may-stop")],
    ]
    world.cli("pause", "--until", "2027-03-03T02:00")
    assert stops(world, "1w")[0][:3] == [
        ("03-01", None, "paused"),
        ("03-02", None, "resumes"),
        ("03-02", "L-03", "paused"),
    ]


@pytest.mark.parametrize("cap", ["cost_cap_rolling_7day_usd", "monthly_cost_cap_usd", "budget_loop_total_usd"])
@pytest.mark.sampled
def test_the_forecast_at_recent_costs_is_what_the_nights_then_do(world, cap):
    own = cap.startswith("budget")
    world.charter(**{} if own else {cap: 4})
    world.loops(loop(level="L1", budget_per_iteration_usd=2, **{cap: 4} if own else {}))
    world.agents(say(status="done", summary="Looked.", cost_usd=0.75))
    world.one()
    assert stops(world, "2027-03-09")[0][0] == ("03-03", "L-01", "budget")
    events, outlook = stops(world, "2027-03-09", costs=1)
    nights = {f"03-{day:02}": world.at(day).summary()["L-01"] for day in range(2, 10)}
    held = [night for night, ending in nights.items() if ending == "budget"]
    assert (events[0], outlook["events"][0]["nights"]) == ((held[0], "L-01", "budget"), len(held))
    assert cap in outlook["events"][0]["message"] and outlook["runs"] == list(nights.values()).count("reported")


def test_other_projects_spend_under_the_machines_caps(world):
    other = World(world.folder, "other")
    for each in (other, world):
        each.orders("N-01 One", "N-02 Two")
        each.cli("init")
    events, outlook = stops(world, "3d")
    assert events[0] == ("03-01", "N-02", "budget") and "the machine's" in outlook["events"][0]["message"]


def test_a_login_that_nothing_renews_is_dated(world):
    ends = datetime.now(UTC).replace(hour=12).timestamp() + 5 * 86400
    world.at(datetime.now(UTC).strftime("%Y-%m-%dT23:00"))
    with_cli(world, "cursor", "cursor-agent")
    claims = base64.urlsafe_b64encode(json.dumps({"exp": ends}).encode()).decode()
    world.write({".cursor/auth.json": json.dumps({"accessToken": f"e30.{claims}.x"})}, world.user_home)
    assert (f"{datetime.fromtimestamp(ends, UTC):%m-%d}", None, "login") in stops(world, "2w")[0]
    assert "login" not in [kind for *_, kind in stops(world, "2d")[0]]


def test_the_test_notification(world):
    doctor(world)
    assert world.notified() == []
    assert "reaches nobody who is away" in only(doctor(world, "--until", "1w"), "notification", "warning")
    assert len(world.notified()) == 1
    with Hook() as hook:
        settings(world, f'desktop = false\nurls = ["{hook.url.replace("http", "json")}/secret-path"]')
        said = only(doctor(world, "--until", "1w"), "notification", "ok")
        assert ("(json)" in said, "secret" in said, len(hook.requests)) == (True, False, 1)
        hook.status = 500
        assert "address 1" in only(doctor(world, "--until", "1w", code=1), "notification", "failed")


@pytest.mark.parametrize("text", ["soon", "", "03/04/2027", "2027-02-01", "2031-01-01"])
def test_an_unclear_date_is_refused_before_anything_is_sent(world, text):
    assert "--until" in world.cli("doctor", "--until", text, code=2).stderr
    assert world.notified() == []
