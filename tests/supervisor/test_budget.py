import pytest

from tests.support.project_fixture import EDIT, World, loop, say


def costing(amount):
    return "date +%N >> notes.txt\n" + say(status="done", cost_usd=amount)


def test_the_report_shows_measured_cost_and_time_not_the_makers_claim(world):
    run = world.order("echo x >> notes.txt\n" + say(summary="This cost $0 and took 33 minutes.", cost_usd=0.4))
    assert (run["cost_usd"], run["seconds"] < 60) == (0.45, True)
    assert "- Cost: $0.45 in " in world.cli("report").stdout


@pytest.mark.parametrize("claim", ["", '"cost_usd": -3', '"cost_usd": NaN', '"cost_usd": "free"', '"cost_usd": false'])
def test_a_call_of_unknown_cost_books_its_reservation_as_an_estimate(world, claim):
    run = world.order(f"echo x >> notes.txt; echo '{{{claim}}}'", budget_usd=3)
    maker = run["calls"][0]
    assert (maker["cost"], maker["estimated"], run["cost_estimated"]) == (pytest.approx(0.8), True, True)


def test_estimates_leave_room_for_every_attempt_and_never_pass_the_budget(world):
    run = world.order("date +%N >> notes.txt", say(verdict="REJECT", reason="No."), budget_usd=3)
    assert (run["outcome"], len(run["calls"])) == ("rejected", 6)
    assert 2.5 < run["cost_usd"] <= 3


def test_each_call_is_booked_by_role_attempt_and_model(world):
    world.agents("echo x >> notes.txt", say(verdict="APPROVE"), cost_per_call_usd=0.25)
    world.orders("N-01 Add a line")
    world.night()
    (entry,) = world.json("log")["runs"]
    assert (entry["loop_name"], entry["has_changes"], entry["verdict"]) == ("N-01", True, "APPROVE")
    sessions = [(s["role"], s["attempt"], s["model"], s["cost_usd"]) for s in entry["usage_json"]["sessions"]]
    assert sessions == [("maker", 1, "maker-model", 0.25), ("checker", 1, "checker-model", 0.25)]
    assert entry["usage_json"]["by_model"]["checker-model"]["cost_usd"] == 0.25


def test_a_spent_budget_ends_the_run_and_the_next_goes_on_from_its_edits(world):
    run = world.order("echo costly >> notes.txt\n" + say(status="done", cost_usd=1.5), budget_usd=1)
    assert (run["outcome"], run["cost_usd"], len(run["calls"]), world.branches()) == ("over-budget", 1.5, 1, [])
    world.commit("chore: meanwhile", {"other.txt": "x\n"})
    run = world.at(2).order("true")
    assert (run["outcome"], "resumed" in run["flags"]) == ("proposed", True)
    assert world.git("show", "automaton/N-01:notes.txt", "automaton/N-01:other.txt") == "first\ncostly\nx"


def test_a_call_that_streams_its_cost_is_stopped_at_its_limit(world):
    run = world.order("""for n in 1 2 3 4 5 6 7 8 9; do echo "{\\"cost_usd\\": $n}"; sleep 0.3; done""", budget_usd=3)
    assert (run["outcome"], run["cost_usd"]) == ("over-budget", 3)


@pytest.mark.parametrize(
    ("cap", "still_held", "free_again"),
    [
        ("cost_cap_per_night_usd", "2027-03-02T06:00", "2027-03-02T23:00"),
        ("cost_cap_rolling_7day_usd", "2027-03-07T23:00", "2027-03-08T23:00"),
        ("monthly_cost_cap_usd", "2027-03-31T23:00", "2027-04-01T23:00"),
    ],
)
@pytest.mark.sampled
def test_a_run_starts_only_if_its_whole_budget_fits(world, cap, still_held, free_again):
    world.charter(**{cap: 6})
    world.agents(costing(2))
    world.orders("N-01 One", "N-02 Two")
    assert world.summary() == {"N-01": "proposed", "N-02": "budget"}
    assert cap in world.at(still_held).cli("run", "N-02", code=1).stdout
    assert world.at(free_again).summary()["N-02"] == "proposed"


def test_the_machines_cap_holds_across_projects_and_counts_live_runs(world):
    other = World(world.folder, "other")
    for each in (world, other):
        each.charter(cost_cap_per_night_usd=8)
        each.orders("N-01 One")
    world.agents("touch begun; sleep 60")
    world.start("run-night")
    world.once_in_checkout("begun")
    assert "the machine's cost_cap_per_night_usd leaves $3.00" in other.night()["skipped"][0]["detail"]
    world.write({"config.toml": "cost_cap_per_night_usd = 10\n"}, world.home)
    other.agents(EDIT)
    assert other.summary() == {"N-01": "proposed"}


def test_above_four_fifths_of_a_cap_loops_run_half_as_often(world):
    world.charter(cost_cap_rolling_7day_usd=10)
    world.agents(say(summary="Seen.", cost_usd=8.5))
    world.loops(loop(level="L1"))
    assert [world.at(day).summary()["L-01"] for day in (1, 2, 3)] == ["reported", "not-due", "reported"]


def test_two_nights_over_the_cap_pause_the_project_until_it_is_resumed(world):
    world.charter(cost_cap_per_night_usd=2)
    world.agents(say(summary="Seen.", cost_usd=3))
    world.loops(loop(level="L1"))
    assert [world.at(day).summary()["L-01"] for day in (1, 2, 3)] == ["reported", "reported", "paused"]
    world.cli("resume")
    assert world.summary() == {"L-01": "reported"}


def test_a_call_whose_fixed_price_does_not_fit_is_not_made_and_no_claim_lowers_that_price(world):
    world.agents(costing(0), cost_per_call_usd=4.5)
    world.orders("N-01 Add a line")
    run = world.one()
    assert (run["outcome"], run["cost_usd"]) == ("over-budget", 4.5)
