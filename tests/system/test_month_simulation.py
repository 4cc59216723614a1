"""Thirty nights of one loop, with an operator who decides in every way. The expected values are worked out by hand."""

import json

import pytest

from tests.support.project_fixture import APPROVE, loop, say

MAKER = "mkdir -p log; date +%N > log/$(date +%s%N); " + say(status="done", summary="Logged.", cost_usd=0.1)
REJECT = say(verdict="REJECT", reason="Wrong.", cost_usd=0.05)
DETECT = """#!/bin/sh
[ "$(git rev-list "$AUTOMATON_SINCE..HEAD" -- notes.txt)" ] && echo '{"skip": false}' || echo '{"skip": true}'
"""
# The night; what it must end in; and what the operator does next morning.
MONTH = [
    (1, "proposed", "accept"),
    (2, "proposed", "reject"),
    (3, "proposed", "revise"),
    (4, "proposed", "accept"),
    (5, "proposed", "merge by hand"),
    (6, "proposed", "squash by hand"),
    (7, "proposed", "accept --squash"),
    (8, "proposed", "away"),
    *((night, "no-changes", "away") for night in range(9, 15)),
    (15, "no-changes", "accept"),
    (16, "proposed", "accept"),  # two weeks old, but only 6 of 7 were merged
    (17, "proposed", "accept"),
    (18, "proposed", "accept"),  # the rejection has aged out; the revision is 1 of 7
    (19, "proposed", "accept"),  # 1 of 8
    (20, "landed", ""),  # the revision has aged out too
    (21, "landed", ""),
    (22, "landed", "undo"),
    (23, "proposed", "accept"),  # 5 of 6 were kept
    (24, "rejected", ""),
    (25, "proposed", "accept"),
    (26, "proposed", "accept"),
    (27, "proposed", "accept"),
    (28, "proposed", "accept"),  # 9 of 10 is not above 90%
    (29, "landed", ""),  # 10 of 11 is, and the checker approved 12 of 13
    (30, "landed", ""),
]


def decide(world, action):
    if action == "merge by hand":
        world.git("merge", "--no-edit", "automaton/L-01")
    elif action == "squash by hand":
        world.git("merge", "--squash", "automaton/L-01")
        world.git("commit", "-qm", "Log")
        world.git("branch", "-D", "automaton/L-01")
    elif action not in ("", "away"):
        words = {"reject": ["--why", "Too chatty."], "revise": ["Keep it short."]}.get(action, [])
        world.cli(*action.split(), "L-01", *words)


@pytest.mark.long
def test_spend_cursors_metrics_and_l3_over_a_month(world):
    world.charter(check="test -f notes.txt", max_attempts=1)
    world.control("loops/L-01/loop.json", json.dumps({"detect": "detect.sh"}))
    world.control("loops/L-01/detect.sh", DETECT)
    world.loops(loop(level="L3", allowlist="log/**", budget_loop_total_usd=100))
    world.commit("docs: a note", {"notes.txt": "0\n"})
    cursor = pending = None
    for night, expected, action in MONTH:
        world.agents(MAKER, REJECT if night == 24 else APPROVE)
        head = world.git("rev-parse", "main")
        assert (night, world.at(night).summary()) == (night, {"L-01": expected})
        pending = head if expected == "proposed" and night != 4 else pending  # a revision covers no new commits
        world.at(f"2027-03-{night + 1:02}T09:00")
        if action != "away":
            world.commit("docs: a note", {"notes.txt": f"{night}\n"})  # so each proposal meets a base that has moved
        decide(world, action)
        cursor = head if expected == "landed" else pending if "accept" in action or "hand" in action else cursor
        assert (night, world.target()["last_sha"]) == (night, cursor)

    found = world.json("metrics")
    expected = {"runs": 23, "skips": 7, "reviewed": 17, "accepted": 15, "landed": 4, "cost_usd": 23 * 0.15}
    expected |= {"approval_rate": 22 / 23, "skip_rate": 7 / 30, "merge_rate": 15 / 17, "override_rate": 3 / 17}
    expected |= {"consecutive_failures": 0, "token_usage": 0}
    assert {key: found["loops"][0][key] for key in expected} == pytest.approx(expected)
    seconds = [run["seconds"] for run in world.json("log")["runs"]]
    assert found["loops"][0]["average_runtime_seconds"] == pytest.approx(sum(seconds) / 23, abs=0.01)
    assert (found["loops"][0]["runs_as"], found["makers"][0]["model"]) == ("L3", "maker-model")
    assert found["makers"][0]["cost_per_accepted_usd"] == pytest.approx(3.45 / 19, abs=1e-6)
    assert world.json("status")["spend_usd"] == pytest.approx({"night": 0.15, "week": 1.05, "month": 3.45})
    assert (len(world.git("ls-files", "log").split()), world.git("status", "--porcelain")) == (20, "")
    assert world.json("metrics", "--days", "7")["loops"][0]["approval_rate"] == pytest.approx(6 / 7)

    digests = sorted(path.name for path in (world.root / ".automaton/digests").iterdir())
    assert digests == ["2027-W09.md", "2027-W10.md", "2027-W11.md", "2027-W12.md"]
    first_week = (world.root / ".automaton/digests/2027-W09.md").read_text()
    assert ("7 runs (7 proposed). $1.05 spent" in first_week, "You said: Too chatty." in first_week) == (True, True)
    assert "## Landed by itself" in world.cli("digest").stdout
    assert len(world.notified()) == 23
