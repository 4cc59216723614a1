"""A year of real polls on a laptop that sleeps, travels and has its clocks changed."""

import os
import random
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest

from automaton.planning.input_loader import tonight
from automaton.project import Project
from automaton.supervisor.night import Night
from automaton.supervisor.poll import poll
from tests.support.project_fixture import loop, say

HOME_ZONE = "CET-1CEST,M3.5.0,M10.5.0/3"
ZONES = [HOME_ZONE, "PST8PDT,M3.2.0,M11.1.0", "JST-9", "NZST-12NZDT,M9.5.0,M4.1.0/3", "HST10", "IST-5:30"]
CHANGES = [datetime(2027, 3, 28, 1, tzinfo=UTC), datetime(2027, 10, 31, 1, tzinfo=UTC)]


def polls(chance, days):
    """Moments at which the machine is awake, each with its time zone."""
    moment = start = datetime(2027, 3, 1, 12, tzinfo=UTC)
    zone = HOME_ZONE
    while moment < start + timedelta(days=days):
        before = moment
        moment += timedelta(minutes=chance.choices([5, 55, 200, 540, 1500, 5000], [20, 20, 30, 25, 4, 1])[0])
        for change in (each for each in CHANGES if before < each <= moment):
            zone, moment = HOME_ZONE, change + timedelta(hours=2)
            yield from ((change + timedelta(minutes=step), zone) for step in range(-60, 120, 30))
        zone = chance.choice(ZONES) if chance.random() < 0.15 else zone
        yield moment, zone


@pytest.mark.parametrize(("days", "starts", "ends"), [(30, 2, 9), pytest.param(365, 22, 7, marks=pytest.mark.long)])
def test_no_night_runs_twice_and_none_is_lost(world, days, starts, ends):
    hours = {"night_starts": f"{starts}:00", "night_ends": f"{ends}:00"}
    world.charter(revisit="2028-12-31", **hours)
    world.loops(loop(level="L1", review_by="2028-12-31", ratified="2027-01-01"))
    world.agents(say(status="done", summary="Seen.", cost_usd=0.01))
    ran, awake_in = Counter(), set()
    try:
        with mock.patch.dict(os.environ, world.env, clear=True), mock.patch("os.nice", return_value=0):
            project = Project(world.root, world.home)
            for moment, zone in polls(random.Random(days), days):
                os.environ.update(TZ=zone, AUTOMATON_NOW=moment.isoformat())
                time.tzset()
                since_start = moment.astimezone().replace(tzinfo=None) - timedelta(hours=starts)
                awake_in |= {str(since_start.date())} if since_start.hour < (ends - starts) % 24 else set()
                night = Night(project, tonight(project.control()), lambda *_: None)
                poll(night)
                ran.update(run.night for run in night.result.runs if run.outcome == "reported")
                assert awake_in <= ran.keys(), f"lost at {moment} in {zone}"
                assert max(ran.values(), default=1) == 1, f"twice at {moment} in {zone}"
    finally:
        time.tzset()
    assert len(awake_in) > days / 2
