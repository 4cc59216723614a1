"""Plans, and orders that answer `progress`."""

import json
from collections import Counter

import pytest

from tests.doctor.test_forecast import stops
from tests.support.fake_cli import FAILED_RESULT, SEND_REQUEST, print_events
from tests.support.fake_servers import Internet
from tests.support.project_fixture import APPROVE, say

STEP = """n=$(printf %s "$prompt" | sed -n 's/.*this run is step \\([0-9]*\\) of.*/\\1/p')\n"""
MAKE = (
    STEP
    + """echo made > "part-${n:-more}"
echo '{"status": "done", "summary": "Note '$n'.", "cost_usd": 0.1}'"""
)
REJECT = say(verdict="REJECT", reason="No.", rejections=[{"issue": "It is crooked."}], cost_usd=0.05)


def planned(world, steps=3, maker=MAKE, checker=APPROVE, **settings):
    world.write({"PLAN.md": "# The shed\n" + "".join(f"- [ ] Build part {n}\n" for n in range(1, steps + 1))})
    world.agents(maker, checker)
    world.orders("N-01 Build the shed", plan="PLAN.md", **settings)


def at_step(number, then, otherwise):
    return f'{STEP}if [ "$n" = "{number}" ]; then\n{then}\nelse\n{otherwise}\nfi'


def went(night):
    return [(run["step"] and run["step"]["title"][-6:], run["outcome"]) for run in night["runs"]]


def commits(world, span="main..automaton/N-01"):
    return world.git("log", "--reverse", "--format=%s", span).split("\n")


@pytest.mark.long
def test_thirty_steps_finish_in_one_night_through_a_limit_a_rejection_and_a_kill(world):
    def maker(number, then):
        answer = {"status": "done", "summary": "Built."}
        done = {"type": "result", "subtype": "success", "structured_output": answer, "total_cost_usd": 0.1}
        work = 'echo made > part-$n; case "$prompt" in *crooked*) echo straight >> part-$n;; esac\n'
        body = at_step(number, then, work + print_events(done))
        world.write({"claude": f"#!/bin/sh\nprompt=$(cat)\n{body}\n"}, world.bin)

    checker = at_step(15, f"if grep -q straight part-15; then {APPROVE}\nelse {REJECT}fi", APPROVE)
    planned(world, 30, checker=checker, budget_usd=12, check="test -f notes.txt")
    world.charter(night_orders_per_night=1)
    world.env |= {"CLAUDE_CODE_OAUTH_TOKEN": "made-up-access-token", "HOUSE_KEY": "made-up-house-key"}
    scripted = json.loads((world.root / ".automaton/models.json").read_text())["models"][1] | {"env": ["HOUSE_KEY"]}
    listed = [{"name": "haiku", "provider": "claude"}, scripted]
    world.control("models.json", json.dumps({"models": listed}))
    two_at_night = 1803952800
    headers = {"anthropic-ratelimit-unified-status": "rejected", "anthropic-ratelimit-unified-reset": two_at_night}
    world.servers.append(vendor := Internet(world.folder, lambda request: (429, {}, headers)))
    world.env |= vendor.env
    maker(10, f"{SEND_REQUEST}\n{print_events(FAILED_RESULT)}")
    first = world.night("--if-due")
    assert [outcome for _, outcome in went(first)] == ["proposed"] * 9 + ["deferred"]
    assert "unfinished (9 of 30 steps are done)" in first["needs_you"][0]["message"]
    assert world.at("2027-03-02T01:00").night("--if-due")["runs"] == []

    maker(20, "touch hanging; sleep 600")
    child = world.at("2027-03-02T02:10").start("run-night", "--if-due")
    world.once_in_checkout("hanging")
    child.kill(), child.communicate()
    maker(
        20,
        "rm hanging; echo made > part-20\n"
        + print_events({"type": "result", "subtype": "success", "result": '{"status": "done"}', "total_cost_usd": 0.1}),
    )
    world.at("2027-03-02T02:20").night("--if-due")

    report = world.json("report")
    assert commits(world) == [f"Build part {n}" for n in range(1, 31)]
    paid = Counter((call["role"], run["step"]["key"]) for run in report["runs"] for call in run["calls"])
    again = {(role, key[-2:]): count for (role, key), count in paid.items() if count > 1}
    assert again == {("maker", "10"): 2, ("maker", "15"): 2, ("checker", "15"): 2, ("maker", "20"): 2}
    assert (len(paid), report["night"], world.json("status")["orders"][0]["retired"]) == (61, "2027-03-01", True)
    assert "unfinished" not in world.cli("report").stdout.lower()


def test_each_step_sees_the_plan_and_the_notes_and_the_last_review_sees_it_all(world):
    planned(world, check="test -f notes.txt")
    *steps, last = world.night()["runs"]
    maker, checker = world.prompt(steps[1], "maker"), world.prompt(steps[1], "checker")
    assert "Build part 1: Note 1." in maker and "Build part 3" in maker
    assert "Note 1" not in checker and "+++ b/part-1" not in checker and "Build part 3" in checker
    assert all(f"+++ b/part-{n}" in world.prompt(last, "checker", 0) for n in (1, 2, 3))
    assert len(list(world.store.glob("runs/*/baseline.log"))) == 1
    assert world.at(2).summary() == {"N-01": "awaiting-review"}
    assert "Step 2: Build part 2" in world.cli("show", "N-01").stdout
    world.cli("accept", "N-01", "--squash")
    assert commits(world, "-1") == ["Build the shed"]
    world.cli("undo", "N-01")
    assert world.git("ls-files") == "notes.txt"


def test_a_failed_step_keeps_the_earlier_ones_and_the_next_night_follows_the_edited_plan(world):
    planned(world, 4, checker=at_step(3, REJECT, APPROVE), max_attempts=1)
    assert went(world.night()) == [("part 1", "proposed"), ("part 2", "proposed"), ("part 3", "rejected")]
    assert world.night()["runs"] == []
    for command in ("report", "inbox", "status"):
        assert "unfinished (2 of 4 steps are done)" in world.cli(command).stdout
    assert world.json("audit")["findings"] == []
    world.write({"PLAN.md": "- [ ] Build part 2\r\n- [ ] Built part 1\r\n- [x] Build part 3\r\n- [ ] Lay a roof\r\n"})
    world.commit("The base moves on", {"part-1": "made\n"})
    world.at("2027-04-20T23:00").cli("cleanup")
    assert went(world.night()) == [("a roof", "proposed"), (" found", "proposed")]
    assert commits(world) == ["Build part 1", "Build part 2", "Lay a roof"]


def test_what_the_last_review_rejects_is_mended_and_a_step_may_need_no_change(world):
    checker = at_step("", f"if [ -f part-more ]; then {APPROVE}\nelse {REJECT}fi", APPROVE)
    planned(world, maker=at_step(2, say(status="nothing"), MAKE), checker=checker)
    assert [run["outcome"] for run in world.json("run", "N-01")["runs"]] == ["proposed", "no-op", *["proposed"] * 2]
    assert commits(world) == ["Build part 1", "Build part 3", "Mend what the last review found"]
    assert world.json("status")["orders"][0]["unfinished"] == ""


def test_one_budget_lasts_for_all_nights_and_a_cap_only_puts_steps_off(world):
    planned(world, 6, budget_usd=0.6)
    world.charter(cost_cap_per_night_usd=0.4)
    events, outlook = stops(world, "2027-03-05")
    assert (events[:2], round(outlook["cost_usd"], 2)) == (
        [("03-01", "N-01", "budget"), ("03-02", None, "orders-done")],
        0.6,
    )
    nights = [world.at(day).night() for day in (1, 2, 3)]
    assert [len(night["runs"]) for night in nights] == [2, 2, 0]
    assert "raise budget_usd" in nights[2]["needs_you"][0]["message"]
    planned(world, 6, budget_usd=2)
    world.charter()
    assert len(world.night()["runs"]) == 3 and len(commits(world)) == 6


def test_a_plan_that_is_accepted_midway_goes_on_from_the_base(world):
    planned(world, maker=at_step(2, say(status="blocked", question="Which wood?"), MAKE))
    world.night()
    assert "unfinished (1 of 3" in world.cli("accept", "N-01").stdout
    world.cli("revise", "N-01", "Oak.")
    world.agents(MAKE)
    night = world.night()
    assert "Oak." in world.prompt(night["runs"][0], "maker")
    assert commits(world) == ["Build part 2", "Build part 3"]


def test_a_maker_cannot_tick_off_the_steps_of_a_committed_plan(world):
    planned(world, maker=at_step(2, say(status="blocked", question="?"), f"sed -i 's/\\[ ]/[x]/' PLAN.md\n{MAKE}"))
    world.commit("Plan", {"PLAN.md": (world.root / "PLAN.md").read_text()})
    world.night()
    assert world.git("diff", "--name-only", "main", "automaton/N-01") == "part-1"


def test_a_revision_is_one_more_commit_and_is_reviewed_with_the_whole(world):
    planned(world, 2)
    world.night()
    world.cli("revise", "N-01", "Paint it.")
    assert went(world.at(2).night()) == [(None, "proposed"), (" found", "proposed")]
    assert len(commits(world)) == 3


def test_a_rejected_plan_is_done_again_only_when_asked(world):
    planned(world, 2, checker=at_step(2, REJECT, APPROVE), max_attempts=1)
    world.night()
    world.cli("reject", "N-01", "--why", "Too tall.")
    assert world.at(2).summary() == {"N-01": "inactive"}
    world.agents(MAKE)
    world.cli("revise", "N-01", "Lower.")
    world.night()
    assert commits(world) == ["Build part 1", "Build part 2"]


def test_time_limits_are_for_each_step(world):
    planned(world, 3, maker=f"sleep 1.5\n{MAKE}")
    world.charter(timeout_minutes=0.07)
    assert {run["outcome"] for run in world.night()["runs"]} == {"proposed"}


def test_progress_goes_on_in_one_slot_while_the_budget_lasts(world):
    world.agents("date +%N >> notes.txt\n" + say(status="progress", cost_usd=0.25))
    world.orders("N-01 Go on", "N-02 Wait", budget_usd=2)
    world.charter(night_orders_per_night=1)
    night = world.night()
    assert [run["work"] for run in night["runs"]] == ["N-01"] * 6
    assert [skip["reason"] for skip in night["skipped"]] == ["not-due", "capacity"]
    assert world.at(2).summary("--dry-run")["N-01"] == "awaiting-review"


def test_order_takes_a_plan_and_says_what_would_cut_it_short(world):
    world.write({"docs/my plan - v2.md": "# The shed\n## Task 1: Floor\n## Task 2: Walls\n"})
    said = world.cli("order", "--plan", "my plan - v2.md", "--budget", "40", cwd=world.root / "docs").stdout
    assert '2 steps to do, from "Floor" to "Walls"' in said and "`- cost_cap_per_night_usd: 40` in CHARTER.md" in said
    assert "7day" not in said
    world.agents(MAKE)
    assert len(world.night()["runs"]) == 3
    world.cli("order", "Second")
    assert "night_orders_per_night" in world.cli("order", "Third").stdout


@pytest.mark.parametrize(("text", "why"), [(None, "not there"), ("Words.", "no steps"), (b"- [ ] \xe9", "not UTF-8")])
def test_a_plan_that_cannot_be_used_is_refused_at_once_and_invalid_later(world, text, why):
    world.write({"PLAN.md": text} if text else {})
    assert why in world.cli("order", "--plan", "PLAN.md", code=2).stderr
    world.orders("N-01 Build", plan="PLAN.md")
    assert (world.summary(), why in world.cli("audit", code=1).stdout) == ({"N-01": "invalid"}, True)


def test_a_plan_behind_a_link_is_not_read(world):
    world.write({"private.md": "- [ ] Private\n"}, world.user_home)
    (world.root / "PLAN.md").symlink_to(world.user_home / "private.md")
    world.orders("N-01 Build", plan="PLAN.md")
    assert world.summary() == {"N-01": "invalid"}
    world.orders("N-01 Build", plan="~/private.md")
    assert world.summary() == {"N-01": "proposed"}


def test_metrics_count_a_plan_as_one_change(world):
    planned(world)
    world.night()
    world.cli("accept", "N-01")
    world.at(2).agents(checker=REJECT)
    world.orders("N-02 Add a line", max_attempts=1)
    world.night()
    found = world.json("metrics")
    (maker,) = found["makers"]
    assert (found["orders"]["approval_rate"], maker["accepted"]) == (0.5, 1)
    assert maker["cost_per_accepted_usd"] == maker["cost_usd"] == found["orders"]["cost_usd"]
