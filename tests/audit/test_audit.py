"""The audit: each category, broken files, and that it changes nothing."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.support.project_fixture import APPROVE, EDIT, loop

EXAMPLE = {
    "implement": "glm-4.6",
    "code_review": "qwen3-coder",
    "bug_find": "qwen3-coder",
    "adversarial_bug_find": "llama-3.3-70b",
    "referee": "llama-3.3-70b",
}
QUICK = {"IMPLEMENTATION.md": "Done.", "CODE_REVIEW.md": "Sound.", "VERDICT.md": "Verdict: PASS\n"}


def task(world, name, phase, files=None, under=None, **settings):
    held = {".state": f"{phase}\n", ".state.task": json.dumps(settings)} | (files or {})
    world.write(held, (under or world.root / ".automaton") / "tasks" / name)


def found(world, **options):
    findings = world.json("--audit", code=1, **options)["findings"]
    assert all(list(each) == ["category", "subject", "message", "fix"] and all(each.values()) for each in findings)
    return {(each["category"], each["subject"]) for each in findings}


def sql(world, statement):
    with closing(sqlite3.connect(world.home / "journal.sqlite")) as journal, journal:
        journal.execute(statement)


def everything(world):
    return {path: path.read_bytes() for path in world.folder.rglob("*") if path.is_file()}


def test_a_sound_project_has_no_findings_and_an_unused_one_stays_unused(world):
    task(world, "done", "complete", QUICK, track="quick", moved="2026-01-01T00:00:00+00:00")
    task(world, "idea", "new", moved="2026-01-01T00:00:00+00:00")
    world.loops(loop())
    before = everything(world)
    assert world.cli("audit").stdout == "No findings.\n"
    assert everything(world) == before
    world.one()
    assert world.json("audit") == {"findings": []}


@pytest.mark.parametrize("has_roster", [True, False])
def test_a_referee_that_was_the_adversary_is_flagged(world, has_roster):
    task(world, "t", "new", {".state.models": json.dumps(EXAMPLE)})
    task(world, "alone", "new", {".state.models": '{"implement": "a", "referee": "a"}'})
    if not has_roster:
        (world.root / ".automaton/models.json").unlink()
    assert {subject for _, subject in found(world)} == {"t", *["alone"] * has_roster}
    assert "t: llama-3.3-70b is both adversarial_bug_find and referee. Fix: " in world.cli("audit", code=1).stdout


def test_each_kind_of_bad_task_is_found_and_hides_no_other(world):
    task(world, "typo", "implemnt", {".state.models": json.dumps(EXAMPLE)})
    task(world, "binary", "new", {".state.models": b"\xff\x00"})
    task(world, "bare", "code_review")
    task(world, "failed", "complete", QUICK | {"VERDICT.md": "Verdict: FAIL"}, track="quick")
    task(world, "astray", "design", track="quick")
    task(world, "undated", "research", moved="yesterday")
    task(world, "old", "research", moved="2027-02-01T00:00:00+00:00")
    task(world, "fresh", "research", moved="2027-02-28T00:00:00+00:00")
    task(world, "waiting", "human_intervention")
    assert found(world) == {
        *(("bad_task_state", name) for name in ("typo", "binary", "failed", "astray", "undated")),
        *(("model_divergence", "typo"), ("missing_artifact", "bare"), ("stuck_task", "old"), ("stuck_task", "waiting")),
    }


def test_invalid_and_expiring_loops_are_found_in_a_paused_project_with_a_faulty_charter(world):
    world.charter(paused="yes", colour="red")
    ending = [loop("L-03", review_by="2027-03-05"), loop("L-04", review_by="2027-02-01")]
    world.loops(loop(cadence="often"), loop("L-02", uses="none-such"), *ending, loop("L-05"))
    assert found(world) == {
        *(("invalid_control", "CHARTER.md"), ("invalid_loop", "L-01"), ("invalid_loop", "L-02")),
        *(("expiring_loop", "L-03"), ("expiring_loop", "L-04")),
    }


def test_a_control_file_that_cannot_be_read_hides_no_task(world):
    (world.root / ".automaton/LOOPS.md").mkdir()
    task(world, "waiting", "human_intervention")
    assert {category for category, _ in found(world)} == {"invalid_control", "stuck_task"}


def test_spend_over_a_cap_and_runs_without_a_sandbox(world):
    world.charter(sandbox="off")
    world.loops(loop())
    world.one()
    assert found(world) == {("no_sandbox", "CHARTER.md"), ("no_sandbox", "L-01")}
    world.charter(max_attempts=3)
    sql(world, "UPDATE calls SET cost = 11")
    assert found(world) == {("no_sandbox", "L-01"), ("over_cap", "cost_cap_per_night_usd"), ("over_cap", "L-01")}


def test_stale_proposals_and_changed_branches_are_found_and_nothing_is_recorded(world):
    world.order()
    assert found(world.at(12)) == {("stale_proposal", "N-01")}
    world.git("checkout", "-q", "automaton/N-01")
    world.commit("Slip something in", {"other.txt": "x\n"})
    world.git("branch", "automaton/stray")
    world.git("checkout", "-q", "main")
    before = everything(world)
    assert found(world.at(2)) == {("branch_mismatch", "N-01"), ("branch_mismatch", "stray")}
    assert everything(world) == before
    world.git("merge", "-q", "automaton/N-01")
    assert world.at(12).json("audit") == {"findings": []}


def test_a_run_that_its_own_maker_approved_is_found_until_it_is_rejected(world):
    command = [str(world.folder / "agents/both")]
    script = f"#!/bin/sh\nprompt=$(cat)\ncase $AUTOMATON_ROLE in maker) {EDIT};; *) {APPROVE};; esac\n"
    world.write({"agents/both": script}, world.folder)
    world.control("loops/L-01/loop.json", json.dumps({"harness": {"command": command}}))
    world.loops(loop())
    assert world.one()["outcome"] == "proposed"
    assert found(world) == {("model_divergence", "L-01")}
    world.cli("reject", "L-01", "--why", "Unchecked.")
    world.cli("audit")


@pytest.mark.parametrize(
    "harm",
    [
        lambda world: (world.home / "journal.sqlite").write_bytes(b"not a database" * 100),
        lambda world: (world.home / "journal.sqlite").unlink(),
        lambda world: sql(world, "UPDATE calls SET data = 'torn'"),
        lambda world: sql(world, "UPDATE projects SET data = '[]'"),
        lambda world: sql(world, "UPDATE work SET data = '[]'"),
    ],
)
@pytest.mark.sampled
def test_a_damaged_journal_is_one_finding_among_the_others(world, harm):
    world.order()
    task(world, "waiting", "human_intervention")
    harm(world)
    before = everything(world)
    assert found(world) == {("damaged_journal", "journal.sqlite"), ("stuck_task", "waiting")}
    assert everything(world) == before


def test_outside_a_project_the_homes_tasks_are_audited_and_gated(world):
    assert world.json("audit", cwd=world.user_home) == {"findings": []}
    world.write({"models.json": (world.root / ".automaton/models.json").read_text()}, world.home)
    task(world, "t", "new", {".state.models": json.dumps(EXAMPLE)}, under=world.home)
    assert found(world, cwd=world.user_home) == {("model_divergence", "t")}
    assert world.json("--check-gate", cwd=world.user_home, code=1)["findings"][0]["subject"] == "t"
    world.cli("audit", "--project", str(world.user_home), code=2)


def test_a_finished_order_whose_base_is_gone_is_no_fault(world):
    world.git("branch", "feature")
    world.order(base="feature")
    world.cli("accept", "N-01")
    world.git("branch", "-D", "feature")
    assert world.json("audit")["findings"] == []
    assert world.json("doctor")["ok"]
    world.cli("revise", "N-01", "Once more")
    assert [each["subject"] for each in world.json("audit", code=1)["findings"]] == ["N-01"]
