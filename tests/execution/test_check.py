"""The baseline, and the check on a candidate."""

import sys

import pytest

from automaton.execution.test_results import Tally
from tests.support.project_fixture import loop

SUITE = """
import unittest, calc
class Calc(unittest.TestCase):
    def test_one(self): self.assertEqual(calc.ONE, 1)
    def test_two(self): self.assertEqual(calc.TWO, 2)
"""


@pytest.fixture
def red(world):
    world.commit("test: add", {"test_calc.py": SUITE, "calc.py": "ONE = 1\nTWO = 0\n"})
    world.charter(check=f"{sys.executable} -m unittest", max_attempts=1)
    return world


def test_a_failing_check_ends_the_attempt_and_its_output_goes_to_the_next_maker(world):
    world.charter(check="if grep -q bad notes.txt; then echo no bad words; exit 1; fi")
    run = world.order('case "$prompt" in *"exited with 1"*) echo good > notes.txt;; *) echo bad > notes.txt;; esac')
    assert [call["role"] for call in run["calls"]] == ["maker", "maker", "checker"]
    assert "```\nno bad words\n```" in world.prompt(run, "maker", 2)


def test_the_check_runs_on_the_commit_alone(world):
    world.commit("chore: ignore", {".gitignore": "*.local\n"})
    world.charter(check="! grep -q include notes.txt || test -e settings.local")
    assert world.order("echo include >> notes.txt; touch settings.local", max_attempts=1)["outcome"] == "rejected"


def test_a_red_baseline_whose_failures_have_no_names_blocks_before_any_spend(world):
    world.charter(check="echo no compiler; exit 2")
    run = world.order()
    assert (run["outcome"], run["calls"], run["baseline"]["output"]) == ("blocked", [], "no compiler")
    assert "no compiler" in world.cli("report").stdout


def test_on_a_red_baseline_an_order_may_run_if_it_adds_no_failure(red):
    run = red.order()
    assert (run["outcome"], run["flags"]) == ("proposed", ["red-baseline"])


def test_on_a_red_baseline_trading_one_failure_for_another_is_rejected(red):
    run = red.order("printf 'ONE = 0\\nTWO = 2\\n' > calc.py")
    assert run["outcome"] == "rejected"
    assert "test_one" in run["reason"]


def test_on_a_red_baseline_a_loop_is_blocked(red):
    red.loops(loop())
    assert red.summary() == {"L-01": "blocked"}


def test_an_order_with_its_own_check_must_turn_it_green(red):
    check = f"{sys.executable} -m unittest"
    assert red.order(check=check)["outcome"] == "rejected"
    assert red.at(2).order("printf 'ONE = 1\\nTWO = 2\\n' > calc.py", check=check)["outcome"] == "proposed"


def test_only_a_green_baseline_is_cached(world):
    flag = world.folder / "flags"
    flag.mkdir()
    world.charter(check=f"test -e {flag}/green", read_paths=flag, night_orders_per_night=9)
    assert world.order()["outcome"] == "blocked"
    (flag / "green").touch()
    world.orders("N-01 Add a line", "N-02 Another")
    assert set(world.at(2).summary().values()) == {"proposed"}
    assert sorted(path.parent.name for path in world.store.glob("runs/*/baseline.log")) == ["1", "2"]


def test_a_check_that_fails_once_is_flagged_flaky(world):
    count = world.folder / "count"
    world.charter(sandbox="off", check=f"echo >> {count}; test $(wc -l < {count}) != 2")
    run = world.order()
    assert (run["outcome"], run["flags"]) == ("proposed", ["no-sandbox", "flaky"])


def test_a_check_that_hangs_is_stopped_and_fails(world):
    world.charter(check="! grep -q line notes.txt || sleep 60", check_minutes=0.03, max_attempts=1)
    run = world.order()
    assert (run["outcome"], run["check"]["timed_out"]) == ("rejected", True)


def test_a_run_without_a_check_is_flagged(world):
    assert world.order()["flags"] == ["no-check"]


def test_the_bases_versions_of_edited_tests_run_too(red):
    red.commit("fix: two", {"calc.py": "ONE = 1\nTWO = 2\n"})
    run = red.order("echo TWO = 3 >> calc.py; sed -i 's/TWO, 2/TWO, 3/' test_calc.py")
    assert (run["outcome"], run["flags"]) == ("proposed", ["base-tests-fail", "tests-edited"])
    assert "3 != 2" in red.prompt(run, "checker")
    assert "3 != 2" in red.cli("report").stdout


@pytest.mark.parametrize(
    ("output", "failing", "passing"),
    [
        ("FAILED t/test_a.py::test_x[a b] - assert 1\n1 failed, 4 passed in 0.1s", ["t/test_a.py::test_x[a b]"], 4),
        ("ERROR t/test_a.py::test_x\n==== 2 passed, 1 error in 1s ====", ["t/test_a.py::test_x"], 2),
        ("FAILED a.py::test_x\n!!!! stopping after 1 failures !!!!\n1 failed, 4 passed in 1s", [], 4),
        ("FAIL: test_x (m.C.test_x)\nRan 3 tests in 0.0s\nFAILED (failures=1)", ["test_x (m.C.test_x)"], 2),
        (
            "\x1b[31m FAIL \x1b[0m a.test.ts > s > x\n Test Files  1 passed\n   Tests  1 failed | 8 passed (9)",
            ["a.test.ts > s > x"],
            8,
        ),
        ("  ● sum › adds\nTests:       1 failed, 2 passed, 3 total", ["sum › adds"], 2),
        ("--- FAIL: TestX (0.00s)\nok  \texample.com/a\t0.002s", ["TestX"], 1),
        ("=== RUN   TestX\n    --- PASS: TestX/a (0.00s)\n--- PASS: TestX (0.00s)\nok  \tx.com/a\t0.002s", [], 3),
        ("test a::x ... FAILED\ntest result: FAILED. 3 passed; 1 failed; 0 ignored", ["a::x"], 3),
        ("not ok 2 - adds\n# pass 5", ["adds"], 5),
    ],
)
def test_failures_are_named_from_each_runners_output(output, failing, passing):
    tally = Tally()
    for line in output.split("\n"):
        tally.read(line)
    assert (tally.failing, tally.passing) == (failing, passing)


def test_a_check_that_must_turn_green_cannot_lose_the_failing_test(red):
    run = red.order("echo 'del Calc.test_two' >> test_calc.py", check=f"{sys.executable} -m unittest")
    assert "1 passing tests where the base has 2" in run["reason"]


def test_new_tests_that_the_check_needs_raise_no_flag(world):
    world.charter(check="test ! -e new.py || test -e test_new.py || { echo Coverage is too low; false; }")
    assert world.order("touch new.py test_new.py")["flags"] == []


def test_on_a_red_baseline_the_later_steps_of_a_chain_still_count(red):
    red.charter(check=f"{sys.executable} -m unittest && ! grep -q 'a && b' notes.txt", max_attempts=1)
    red.agents('case "$prompt" in *Break*) echo "a && b";; *) echo fine;; esac >> notes.txt')
    red.orders("N-01 Improve", "N-02 Break")
    assert red.summary() == {"N-01": "proposed", "N-02": "rejected"}


@pytest.mark.parametrize("rest", ["&& false", "&& (false)", "|| exit 1; true"])
def test_a_red_chain_that_could_hide_a_new_failure_blocks(red, rest):
    red.charter(check=f"{sys.executable} -m unittest {rest}")
    assert red.order()["outcome"] == "blocked"


@pytest.mark.parametrize(
    "maker", ["echo 'del Calc.test_two' >> test_calc.py", "echo 'import os; os._exit(0)' >> calc.py"]
)
def test_a_green_check_with_fewer_passing_tests_is_rejected(red, maker):
    red.commit("fix: two", {"calc.py": "ONE = 1\nTWO = 2\n"})
    run = red.order(maker)
    assert (run["outcome"], "where the base has 2" in run["reason"]) == ("rejected", True)


@pytest.mark.parametrize(
    ("check", "maker"),
    [
        ("! grep -q new notes.txt || test $(stat -c %a old.txt) = 600", "echo new >> notes.txt; chmod 600 old.txt"),
        ("! grep -q new notes.txt || test old.txt -nt notes.txt", "echo new >> notes.txt; sleep 0.05; touch old.txt"),
        ("! grep -q new notes.txt || test -e empty", "echo new >> notes.txt; mkdir empty"),
    ],
)
def test_nothing_that_a_commit_cannot_hold_helps_the_check(world, check, maker):
    world.commit("chore: more", {"old.txt": "x\n"})
    world.charter(check=check, max_attempts=1)
    assert world.order(maker)["outcome"] == "rejected"


def test_fewer_tests_after_a_deletion_are_flagged_and_shown_to_the_checker(world):
    world.commit("chore: more", {"dead.txt": "x\n"})
    world.charter(check="echo $(ls | wc -l) passed")
    run = world.order("rm dead.txt")
    assert (run["flags"], "than the 2 that did" in world.prompt(run, "checker")) == (["fewer-tests"], True)
