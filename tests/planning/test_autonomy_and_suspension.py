"""L3, slowing down, pause and kill."""

import shutil
import signal
import time
import uuid
from datetime import date, timedelta

import pytest

from automaton.domain import review_statistics
from automaton.domain.run import Outcome, RunSummary
from automaton.domain.work_state import Decision
from tests.support.project_fixture import EDIT, loop, processes_with

TODAY = date(2027, 3, 20)


def history(fates, days_apart=2):
    """One letter for each proposal, oldest first: accepted, edited, rejected, landed or undone."""
    kinds = {"a": "accepted", "e": "accepted", "r": "rejected", "l": "landed", "u": "undone", "!": "revived"}
    days = [str(TODAY - timedelta(days=days_apart * (len(fates) - at))) for at in range(len(fates))]
    return [
        Decision(day, kinds[fate], [] if fate == "!" else [at], day, edited=fate == "e")
        for at, (fate, day) in enumerate(zip(fates, days, strict=True))
    ]


def lacks(fates, days_apart=3, verdicts="yyyyy"):
    outcomes = [Outcome.PROPOSED if each == "y" else Outcome.REJECTED for each in verdicts]
    runs = [RunSummary(id=0, work="", kind="loop", night=str(TODAY), outcome=each) for each in outcomes]
    return [
        words.split()[0]
        for words in review_statistics.short_of_l3(runs, review_statistics.reviews(history(fates, days_apart)), TODAY)
    ]


def test_l3_needs_each_bar_to_be_passed_and_not_only_met():
    assert (lacks("aaaaa"), lacks("aaaaa", days_apart=30), lacks("aaaaa" + "l" * 40)) == ([], [], [])
    assert (lacks("aaaaa", days_apart=2), lacks("aaaa", days_apart=4)) == (["4"], ["1"])
    assert (lacks("aaaaa", verdicts="yyyyn"), lacks("aaaaa", verdicts="yyyyyn")) == (["approval"], [])
    assert (lacks("llllaaaaaaaaar", 1), lacks("lllaaaaaaaaaar", 1)) == (["merge", "override"], [])
    assert (lacks("llllaaaaaaaaae", 1), lacks("aaaaallllllu")) == (["override"], ["merge", "override"])


@pytest.mark.parametrize(
    ("fates", "slow"), [("rrrr", False), ("aaarr", True), ("aaaar", False), ("aaaaaaarrr", False), ("aaaaaaurr", True)]
)
def test_a_loop_slows_down_above_three_in_ten_of_at_least_five(fates, slow):
    assert bool(review_statistics.slow_down(review_statistics.reviews(history(fates, 1)), TODAY)) == slow


@pytest.mark.parametrize(
    ("fates", "killed"),
    [
        ("uu", True),
        ("ulu", False),
        ("uu!", False),
        ("u!u", False),
        ("r" * 7, True),
        ("r" * 6, False),
        ("rrrarrrr", False),
    ],
)
def test_what_kills_a_loop(fates, killed):
    assert bool(review_statistics.kill(history(fates), TODAY, all_rejected=True)) == killed


@pytest.fixture
def trusted(world):
    """A loop that has earned L3 by the night of the 15th."""
    world.charter(check="true")
    world.loops(loop(level="L3", allowlist="notes.txt"))
    for day in range(1, 6):
        assert world.at(day).one()["flags"] == ["runs-as-L2"]
        world.cli("accept", "L-01")
    return world.at(15)


def test_a_landing_is_a_fast_forward_and_two_undone_in_a_row_kill_the_loop(trusted):
    runs = [trusted.at(day).one() for day in (15, 16)]
    assert ([run["outcome"] for run in runs], trusted.branches()) == (["landed", "landed"], [])
    assert (trusted.git("rev-parse", "main"), trusted.git("status", "--porcelain")) == (runs[1]["commit"], "")
    trusted.cli("undo", "L-01", "--why", "Too long.")
    assert "was killed" in trusted.cli("undo", "L-01").stdout
    assert (trusted.at(20).summary(), trusted.json("inbox")["items"][0]["kind"]) == ({"L-01": "stopped"}, "stopped")
    assert sum("was killed" in line for line in trusted.notified()) == 1
    trusted.cli("resume", "L-01")
    run = trusted.one()
    assert (run["outcome"], "on undoing a change: Too long." in trusted.prompt(run, "maker")) == ("proposed", True)


@pytest.mark.parametrize("cause", ["flagged", "no allowlist", "no check", "uncommitted", "moved", "demoted"])
@pytest.mark.sampled
def test_what_may_not_land_waits_for_the_operator(trusted, cause):
    if cause == "flagged":
        trusted.charter(check="true", format="false")
    elif cause.startswith("no "):
        trusted.loops(loop(level="L3", **({"check": "none", "allowlist": "notes.txt"} if "check" in cause else {})))
    elif cause == "uncommitted":
        trusted.write({"notes.txt": "mine\n"})
    trusted.agents(f"touch begun; sleep 1; rm begun; {EDIT}")
    night = trusted.start("run-night")
    trusted.once_in_checkout("begun")
    head = trusted.commit("chore: meanwhile") if cause == "moved" else trusted.git("rev-parse", "main")
    if cause == "demoted":
        trusted.loops(loop(allowlist="notes.txt"))
    night.wait()
    run = trusted.json("log")["runs"][0]
    assert (run["outcome"], trusted.git("rev-parse", "main")) == ("proposed", head)
    assert ("not-landed" in run["flags"]) == (cause in ("uncommitted", "moved"))
    assert cause != "uncommitted" or (trusted.root / "notes.txt").read_text() == "mine\n"


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.sampled
def test_a_crash_at_the_landing_lands_once_and_pays_nothing_more(trusted, when):
    real = shutil.which("git")
    land = f'{real} "$@"; ' if when == "after" else ""
    crash = f'case "$*" in *--ff-only*) rm "$0.armed" && {{ {land}kill -9 $PPID; exit; }};; esac'
    (trusted.bin / "git").unlink(missing_ok=True)
    trusted.write({"git": f'#!/bin/sh\n{crash}\nexec {real} "$@"\n', "git.armed": ""}, trusted.bin)
    trusted.cli("run-night", code=-signal.SIGKILL)
    run = trusted.one()
    assert (run["outcome"], run["cost_usd"], trusted.git("rev-parse", "main")) == ("landed", 0.15, run["commit"])
    assert trusted.json("metrics")["loops"][0]["landed"] == 1


def test_rejections_halve_a_loops_pace_and_two_weeks_of_them_kill_it(world):
    world.loops(loop())
    nights = []
    for day in range(1, 17):
        nights.append(world.at(day).summary()["L-01"][0])
        if nights[-1] == "p":
            world.cli("reject", "L-01", "--why", "No.")
    assert "".join(nights) == "ppppp" + "np" * 4 + "nss"  # proposed, not-due, stopped


def test_a_loop_slows_down_above_four_fifths_of_its_own_budget(world):
    world.agents("""echo '{"status": "watch", "cost_usd": 0.1}'""")
    world.loops(loop(budget_per_iteration_usd=0.02, budget_loop_total_usd=0.122))
    world.night()
    assert "80% of its total budget" in world.at(2).night()["skipped"][0]["detail"]


@pytest.mark.parametrize("subject", [[], ["L-01"]])
@pytest.mark.parametrize("until", ["2027-03-03", "3 March 2027", "2027-03-03T09:00", "36h"])
@pytest.mark.sampled
def test_a_pause_ends_by_itself(world, subject, until):
    world.loops(loop())
    charter = (world.root / ".automaton/LOOPS.md").read_bytes()
    world.cli("pause", *subject, "--until", until)
    moments = ("2027-03-02T23:00", "2027-03-03T01:00", "2027-03-03T23:00")
    assert [world.at(moment).summary()["L-01"] for moment in moments] == ["paused", "paused", "proposed"]
    assert (world.root / ".automaton/LOOPS.md").read_bytes() == charter


@pytest.mark.parametrize(("until", "words"), [("soon", "3d"), ("3/4/2027", "2027-04-03"), ("2027-01-01", "has passed")])
def test_a_bad_until_pauses_nothing(world, until, words):
    assert (words in world.cli("pause", "--until", until, code=2).stderr, world.json("status")["paused"]) == (
        True,
        False,
    )


def test_a_pause_stops_a_live_run_before_its_next_call_and_holds_only_that_work(world):
    world.agents(f"touch begun; sleep 1; rm begun; {EDIT}")
    world.orders("N-01 One", "N-02 Two")
    night = world.start("run-night")
    world.once_in_checkout("begun")
    world.cli("pause", "N-01")
    night.wait()
    assert [(run["outcome"], len(run["calls"])) for run in world.json("log")["runs"]] == [
        ("proposed", 2),
        ("deferred", 1),
    ]
    world.cli("resume", "N-01")
    assert world.one()["outcome"] == "proposed"


@pytest.mark.parametrize(
    ("subject", "resumed"), [([], []), ([], ["N-01"]), (["N-01"], ["N-01"]), (["run-1"], ["N-01"])]
)
@pytest.mark.parametrize("during", ["maker", "check"])
@pytest.mark.sampled
def test_kill_ends_a_live_run_at_once_and_disables_it_until_resume(world, subject, resumed, during):
    marker = f"{uuid.uuid4().int % 10**6 + 100}.5"
    stubborn = f"trap '' INT TERM; touch begun; sleep {marker}"
    world.charter(check=f"if test -e added.txt; then {stubborn}; fi" if during == "check" else "true")
    world.agents(f"touch added.txt; {stubborn if during == 'maker' else ''}")
    world.orders("N-01 One")
    night = world.start("run-night")
    world.once_in_checkout("begun")
    began = time.monotonic()
    assert world.json("kill", *subject)["ended"] == ["run-1"]
    night.wait(timeout=20)
    run = world.json("log")["runs"][0]
    assert (run["outcome"], run["files"][0]["path"], time.monotonic() - began < 10) == (
        "interrupted",
        "added.txt",
        True,
    )
    assert processes_with(f"sleep\0{marker}") == []
    world.agents()
    world.charter()
    world.cli("pause", *subject, "--until", "1h", code=1)  # which must not take the kill's place
    assert (world.at(2).summary(), world.json("run", "N-01", code=1)["runs"]) == ({"N-01": "stopped"}, [])
    world.cli("resume", *resumed)
    assert "resumed" in world.one()["flags"]


def test_after_a_kill_of_the_project_resume_by_name_frees_only_that_work(world):
    world.orders("N-01 One", "N-02 Two")
    world.cli("kill"), world.cli("resume", "N-01")
    assert world.summary() == {"N-01": "proposed", "N-02": "stopped"}


def test_lifting_a_pause_clears_nothing_else(world):
    world.order()
    world.loops(loop(cadence="weekly"))
    world.night(), world.cli("reject", "N-01", "--why", "No."), world.cli("accept", "L-01")
    for work in ("N-01", "L-01"):
        world.cli("pause", work), world.cli("resume", work)
    assert world.at(2).summary() == {"N-01": "inactive", "L-01": "not-due"}


@pytest.mark.parametrize("change", [{"iteration": "Rewrite the login."}, {"allowlist": "**/**"}])
@pytest.mark.sampled
def test_another_loop_under_the_same_id_or_one_with_no_fence_has_earned_nothing(trusted, change):
    trusted.loops(loop(**{"level": "L3", "allowlist": "notes.txt"} | change))
    for day in (15, 16):
        assert trusted.at(day).one()["flags"] == ["runs-as-L2"]
        trusted.cli("accept", "L-01")


@pytest.mark.parametrize("held", [(), ("N-01",)])
def test_a_new_order_lifts_no_kill(world, held):
    world.orders("N-01 An earlier goal")
    world.cli("kill", *held)
    world.orders()
    assert world.json("order", "N-01 Add a line")["held"]["reason"] == "stopped"
    assert world.summary() == {"N-01": "stopped"}


def test_resume_takes_no_pause_that_has_ended_for_one(world):
    world.cli("pause", "--until", "1h")
    assert world.at(2).json("resume")["cleared"] == []
