"""The operator's own recipes, detectors and cursors."""

import json

import pytest

from tests.support.project_fixture import APPROVE, EDIT, loop, say

FOUND = """echo '{"skip": false, "result": {"stale": "docs/a.md"}, "verifier_context": "Only a.md is stale."}'"""


def with_detector(world, script=FOUND, **settings):
    world.control("loops/docs/loop.json", json.dumps({"detect": "detect.sh", **settings}))
    world.control("loops/docs/detect.sh", script)
    world.loops(loop(uses="docs", max_attempts=1))


def test_each_phase_gets_its_inputs_and_the_detector_runs_once(world):
    world.charter(sandbox="off")
    world.control("loops/docs/implement.md", "Write in $plain words.")
    roles = {"implement": {"prompt": "implement.md"}, "verify": {"prompt": "Check every link."}}
    with_detector(world, f'echo "$@" >> {world.folder}/asked; {FOUND}', roles=roles)
    run = world.one()
    assert (world.folder / "asked").read_text() == f"--scope range --since {world.git('rev-parse', 'main')}\n"
    maker, checker = world.prompt(run, "maker"), world.prompt(run, "checker")
    assert ('"stale": "docs/a.md"' in maker, "Write in $plain words." in maker) == (True, True)
    assert ("Only a.md is stale." in checker, "Check every link." in checker) == (True, True)


@pytest.mark.parametrize("line", ["sh detect.sh | cat", 'sh "detect.sh" | cat', "sh './detect.sh' | cat"])
def test_a_detectors_shell_line_finds_its_file_in_a_home_with_a_space(world, line):
    world.env["AUTOMATON_HOME"] = str(world.folder / "my home")
    world.charter(sandbox="off")
    with_detector(world, """echo '{"skip": true}'""", detect=f"{line}; :")
    assert world.summary() == {"L-01": "no-changes"}


def test_a_detector_cannot_write_and_its_skip_costs_no_call_and_no_capacity(world):
    world.charter(night_orders_per_night=1)
    with_detector(world, """touch x || rm notes.txt || echo '{"skip": true}'""")
    world.loops(loop(uses="docs"), loop("L-02"))
    assert world.summary() == {"L-01": "no-changes", "L-02": "proposed"}
    assert world.target()["last_sha"] is None


@pytest.mark.parametrize("script", [f"{FOUND}; exit 2", "echo hello", """echo '{"skip": "false"}'"""])
def test_a_detector_that_fails_is_an_error_and_moves_no_cursor(world, script):
    with_detector(world, script)
    assert "detector" in world.night("--dry-run")["runs"][0]["reason"]
    run = world.one(code=1)
    assert (run["outcome"], run["calls"], world.target()["last_sha"]) == ("error", [], None)


@pytest.mark.parametrize(
    ("maker", "checker", "outcome", "moves"),
    [
        (say(status="nothing"), APPROVE, "no-op", True),
        (say(status="nothing"), say(verdict="REJECT", reason="It is stale."), "rejected", False),
        (say(status="done"), APPROVE, "no-op", False),
        (EDIT, say(verdict="REJECT", reason="No."), "rejected", False),
        (EDIT, APPROVE, "proposed", False),
        (say(status="watch"), APPROVE, "watch", False),
    ],
)
@pytest.mark.sampled
def test_the_cursor_moves_at_once_only_for_an_approved_nothing(world, maker, checker, outcome, moves):
    with_detector(world)
    world.agents(maker, checker)
    assert world.summary() == {"L-01": outcome}
    assert world.target()["last_sha"] == (world.git("rev-parse", "main") if moves else None)


def test_a_report_moves_the_cursor_at_once(world):
    with_detector(world)
    world.agents(say(summary="Seen."))
    world.loops(loop(uses="docs", level="L1"))
    assert (world.summary(), world.target()["last_sha"]) == ({"L-01": "reported"}, world.git("rev-parse", "main"))


def test_a_loops_own_commits_never_trigger_it(world):
    with_detector(world)
    world.night()
    world.git("merge", "--no-ff", "-m", "Merge", "automaton/L-01")
    assert world.at(2).summary() == {"L-01": "no-changes"}


def test_a_recipe_may_extend_a_built_in_one(world):
    world.commit("feat: add a thing")
    world.control("loops/notes/loop.json", '{"extends": "changelog", "allowlist": ["docs/**"]}')
    world.loops(loop(uses="notes"))
    assert "outside the allowlist (docs/**)" in world.one()["reason"]


def test_a_recipe_may_bring_its_own_harness_and_models(world):
    (world.root / ".automaton/models.json").unlink()
    world.write(
        {"agent": f'#!/bin/sh\n[ $AUTOMATON_ROLE = maker ] && echo "$1" >> notes.txt || {APPROVE}'}, world.folder
    )
    roles = {"implement": {"model": "one"}, "verify": {"model": "two"}}
    with_detector(world, roles=roles, harness={"command": [str(world.folder / "agent"), "as={model}"]})
    assert world.one()["models"] == {"maker": "one", "checker": "two"}
    assert world.git("show", "automaton/L-01:notes.txt") == "first\nas=one"


def test_a_fault_in_a_recipe_makes_only_its_loop_invalid(world):
    world.control("loops/docs/loop.json", '{\n  "detcet": "x"\n}')
    world.loops(loop(uses="docs"), loop("L-02"))
    night = world.night()
    assert [run["work"] for run in night["runs"]] == ["L-02"]
    assert "loops/docs/loop.json:2: unknown key 'detcet'" in night["skipped"][0]["detail"]
