"""What a night runs, and what it leaves out."""

import json

import pytest

from tests.support.project_fixture import EDIT, loop, say, wait_for


def test_an_order_becomes_a_branch_with_its_evidence(world):
    world.charter(check="grep -q line notes.txt || test $(wc -l < notes.txt) = 1")
    world.orders("N-01 Add a line")
    night = world.night()
    assert night["night"] == "2027-03-01"
    assert night["skipped"] == []
    (run,) = night["runs"]
    contract = {
        "id": "run-1",
        "work": "N-01",
        "outcome": "proposed",
        "reason": "",
        "attempts": 1,
        "branch": "automaton/N-01",
        "flags": [],
        "cost_usd": 0.15,
        "cost_estimated": False,
        "models": {"maker": "maker-model", "checker": "checker-model"},
    }
    assert {key: run[key] for key in contract} == contract
    assert world.git("diff", "--name-only", "main", "automaton/N-01") == "notes.txt"
    assert world.git("log", "-1", "--format=%an: %B", "automaton/N-01").split("\n\n") == [
        "Operator: Add a line",
        "Added a line.",
        "Automaton-Work: N-01\nAutomaton-Models: maker=maker-model, checker=checker-model",
    ]
    assert world.git("fsck", "--strict") == ""


def test_with_no_orders_a_runnable_loop_runs(world):
    world.loops(loop())
    assert world.summary() == {"L-01": "proposed"}


def test_with_no_orders_and_no_runnable_loop_the_night_is_skipped(world):
    world.loops(loop(status="parked"))
    assert world.summary() == {"L-01": "inactive"}
    assert world.json("log")["runs"] == []
    assert not (world.store / "mirror").exists()


def test_orders_come_first_and_a_loop_takes_the_second_slot(world):
    world.loops(loop("L-02"), loop("L-01"))
    world.orders("N-01 Add a line")
    night = world.night()
    assert [run["work"] for run in night["runs"]] == ["N-01", "L-02"]
    assert [(skip["work"], skip["reason"]) for skip in night["skipped"]] == [("L-01", "capacity")]


def test_a_loop_whose_budget_is_spent_is_skipped_with_the_reason_in_its_state_and_the_report(world):
    world.agents(say(summary="Seen.", cost_usd=0.9))
    world.loops(loop(level="L1", budget_loop_total_usd=1.5))
    assert world.summary() == {"L-01": "reported"}
    assert world.at(2).summary() == {"L-01": "budget"}
    for name in ("2027-03-02.md", "loops/L-01.md"):
        text = (world.root / ".automaton/nights" / name).read_text()
        assert "L-01 (budget): it has spent $0.90 of budget_loop_total_usd ($1.50)" in text


def test_a_second_night_run_gets_what_capacity_remains_and_repeats_nothing(world):
    world.agents(checker=say(verdict="REJECT", reason="No.", cost_usd=0))
    world.orders("N-01 One", max_attempts=1)
    assert world.summary() == {"N-01": "rejected"}
    world.orders("N-01 One", "N-02 Two", "N-03 Three", max_attempts=1)
    assert world.at("2027-03-02T03:00").summary() == {"N-01": "not-due", "N-02": "rejected", "N-03": "capacity"}


def test_a_faulty_entry_is_invalid_and_the_rest_still_run(world):
    text = "## Tonight\n- [ ] N-01 One\n  - budget_usd: lots\n- [ ] N-02 Two\n  - budget_usd: 99\n- [ ] N-03 Three\n"
    world.control("ORDERS.md", text)
    night = world.night()
    assert [run["work"] for run in night["runs"]] == ["N-03"]
    assert [(skip["reason"], skip["detail"][:12]) for skip in night["skipped"]] == [
        ("invalid", "ORDERS.md:3:"),
        ("invalid", "ORDERS.md:4:"),
    ]


@pytest.mark.parametrize(
    "line", ["cost_cap_per_nite_usd: 1", *(f"monthly_cost_cap_usd: {v}" for v in ("nan", "inf", -1))]
)
def test_a_bad_cap_stops_the_night_before_any_spend(world, line):
    world.control("CHARTER.md", f"# Charter\n\n- {line}\n")
    world.orders("N-01 Add a line", budget="3")
    err = world.cli("run-night", code=2).stderr
    assert "CHARTER.md:3:" in err
    assert "ORDERS.md:3: unknown key 'budget'. Fix: write budget_usd." in err
    assert world.json("log")["runs"] == []


def test_examples_in_fences_and_comments_do_not_run(world):
    world.control("ORDERS.md", "## Tonight\n```\n- [ ] Fenced\n```\n<!--\n- [ ] Commented\nloops: off\n-->\n")
    world.loops(loop(), f"<!--\n{loop('L-02')}-->\n")
    assert world.summary() == {"line-2": "invalid", "L-01": "proposed"}  # No order owns the fence, so it is reported.


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"review_by": "2027-02-28"}, "expired"),
        ({"review_by": "2027-02-28", "stop": "2027-01-01"}, "expired"),
        ({"review_by": "2027-08-01"}, "invalid"),
        ({"stop": "2027-02-28"}, "stopped"),
        ({"stop": "5 iterations or exists notes.txt"}, "stopped"),
        ({"stop": "command grep -q first notes.txt"}, "stopped"),
        ({"stop": "backlog empty"}, "stopped"),
        ({"stop": "when it feels right"}, "invalid"),
        ({"cadence": "continuous"}, "invalid"),
        ({"uses": "changelgo"}, "invalid"),
        ({"base": "nowhere"}, "invalid"),
        ({"delivery": "email"}, "invalid"),
        ({"checker": "maker-model"}, "invalid"),
        ({"max_runs_per_day": 0}, "budget"),
        ({"uses": "changelog"}, "no-changes"),
        ({"budget_per_iteration_usd": 0}, "invalid"),
    ],
)
@pytest.mark.sampled
def test_the_dry_run_and_the_night_give_the_same_reason(world, changes, reason):
    world.loops(loop(**changes))
    assert world.summary("--dry-run") == world.summary() == {"L-01": reason}


def test_a_dry_run_shows_the_plan_and_runs_nothing(world):
    world.charter(night_orders_per_night=3, cost_cap_per_night_usd=11)
    world.orders("N-01 One", "N-02 Two", "N-03 Three")
    text = world.cli("run-night", "--dry-run").stdout
    assert "1. N-01: One\n   up to $5.00, on main, maker maker-model, checker checker-model" in text
    assert "N-03 (budget): its budget is $5.00, and cost_cap_per_night_usd leaves $1.00 if the runs before" in text
    assert (world.json("log")["runs"], world.branches()) == ([], [])
    assert not (world.root / ".automaton/nights").exists()
    assert set(world.summary().values()) == {"proposed"}  # planned again from what was really spent


def test_loops_off_and_paused(world):
    world.loops(loop())
    world.control("ORDERS.md", "## Tonight\n- [ ] N-01 One\n\n## Notes\nFor now, **Loops: OFF**.\n")
    world.charter(paused="yes")
    assert world.summary() == {"N-01": "paused", "L-01": "paused"}
    world.charter(paused="no")
    assert world.summary() == {"N-01": "proposed", "L-01": "loops-off"}


def test_cadence_counts_nights_and_iterations_stop_a_loop(world):
    world.loops(loop(level="L1", cadence="every-3rd-night", stop="2 iterations"))
    outcomes = [world.at(day).summary()["L-01"] for day in (1, 2, 3, 4, 7)]
    assert outcomes == ["reported", "not-due", "not-due", "reported", "stopped"]


def test_a_maker_that_claims_progress_and_changes_nothing_is_parked_after_the_second_night(world):
    world.agents(say(status="progress", summary="Great strides.", cost_usd=0.1))
    world.orders("N-01 Add a line")
    assert [world.at(day).summary()["N-01"] for day in (1, 2, 3)] == ["no-op", "no-op", "parked"]
    world.cli("resume", "n-01")
    world.agents()
    assert world.summary() == {"N-01": "proposed"}


def test_three_failed_runs_open_the_breaker_and_watch_counts_for_nothing(world):
    world.orders("N-01 Add a line", max_attempts=2)
    reject, seen = say(verdict="REJECT", reason="No.", cost_usd=0), []
    for day, maker in enumerate([EDIT, say(status="watch"), EDIT, "exit 3", EDIT], 1):
        world.agents(maker, reject)
        seen.append(world.at(day).summary(code=int(maker == "exit 3"))["N-01"])
    assert seen == ["rejected", "watch", "rejected", "error", "circuit-breaker"]
    assert [run["attempts"] for run in world.json("log")["runs"]] == [1, 2, 1, 2]
    assert "circuit-breaker" in world.cli("run", "N-01", code=1).stdout
    assert world.json("resume", "N-01")["cleared"] == ["its failures"]
    world.agents()
    assert world.summary() == {"N-01": "proposed"}


def test_a_question_parks_the_order_until_it_is_reworded(world):
    run = world.order(say(status="blocked", question="Tabs or spaces?"))
    assert (run["outcome"], run["question"]) == ("blocked", "Tabs or spaces?")
    night = world.at(2).night()
    assert night["skipped"][0]["reason"] == "parked"
    assert "Tabs or spaces?" in night["needs_you"][0]["message"]
    world.agents()
    world.orders("N-01 Add a line, with spaces")
    assert world.summary() == {"N-01": "proposed"}


def test_the_lock_keeps_out_other_runs_and_nothing_else(world):
    world.agents("touch begun; sleep 60")
    world.orders("N-01 Add a line")
    world.start("run-night")
    world.once_in_checkout("begun")
    assert "under way" in world.cli("run-night", code=1).stderr
    assert world.night("--if-due")["detail"] == "a run is under way"
    assert world.json("status")["running"][0]["phase"] == "maker"
    world.cli("order", "Something else")
    world.cli("run-night", "--dry-run")


@pytest.mark.parametrize(
    ("name", "text", "outcome"),
    [
        ("CHARTER.md", "- paused: yes\n", "deferred"),
        ("CHARTER.md", "- denylist: notes.txt\n", "rejected"),
        ("CHARTER.md", "- cost_cap_per_night_usd: nan\n", "interrupted"),
        ("ORDERS.md", "## Tonight\n- [x] N-01 Add a line\n", "interrupted"),
        ("ORDERS.md", "## Tonight\n- [ ] N-01 Something else\n", "interrupted"),
    ],
)
@pytest.mark.parametrize("role", ["maker", "checker"])
@pytest.mark.sampled
def test_control_files_are_read_again_before_each_call_and_delivery(world, role, name, text, outcome):
    gate = world.folder / "gate"
    gate.mkdir()
    wait = f"echo waiting; while [ ! -e {gate}/open ]; do sleep 0.02; done\n"
    scripts = {"maker": EDIT, "checker": say(verdict="APPROVE", reason="Fine.")}
    world.agents(**scripts | {role: wait + scripts[role]})
    world.charter(read_paths=gate)
    world.orders("N-01 Add a line")
    night = world.start("run-night", "--json")
    wait_for(lambda: any("waiting" in log.read_text() for log in world.home.glob("projects/*/runs/1/*.log")))
    world.control(name, text + f"- read_paths: {gate}\n" * (name == "CHARTER.md"))
    (gate / "open").touch()
    (run,) = json.loads(night.communicate()[0])["runs"]
    waits = role == "checker" and "nan" in text  # approved work outlasts a typo
    assert (run["outcome"], world.branches()) == ("deferred" if waits else outcome, [])


def test_work_held_up_three_nights_running_needs_the_operator(world):
    world.charter(night_orders_per_night=0)
    world.orders("N-01 Add a line")
    assert [[need["kind"] for need in world.at(day).night()["needs_you"]] for day in (1, 2, 3)] == [[], [], ["held-up"]]


def test_an_answer_under_the_order_unparks_it_and_reaches_the_maker_with_its_question(world):
    world.order("echo half >> notes.txt\n" + say(status="blocked", question="Tabs or spaces?"))
    run = world.order(answer="Spaces.")
    prompt = world.prompt(run, "maker")
    assert ("Tabs or spaces?" in prompt, "answer: Spaces." in prompt, "resumed" in run["flags"]) == (True, True, True)


def test_outside_the_hours_the_dry_run_and_status_show_the_coming_night(world):
    world.charter(night_orders_per_night=1)
    world.order()
    world.at("2027-03-02T20:00").cli("order", "N-02 Another")
    plan = world.night("--dry-run")
    assert (plan["runs"], [run["work"] for run in plan["next_night"]["runs"]]) == ([], ["N-02"])
    assert world.json("status")["planned"] == ["N-02"]
