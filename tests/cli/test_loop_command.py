"""`loop add`, `loop list`, `run --dry-run`, and what `init` suggests."""

import json

import pytest

from automaton import recipes
from tests.support.project_fixture import loop


def test_every_recipe_gets_a_valid_entry_with_its_most_cost(world):
    world.charter(check="true", revisit="2027-03-20", cost_cap_per_night_usd=4)
    world.control("LOOPS.md", "\ufeff# Mine\r\n\r\nA note")
    for name in recipes.built_in():
        needs = [f"--set={key}=https://example.com/a" for key in ("urls",) if name == "source-watch"]
        said = world.cli("loop", "add", name, *needs).stdout
        assert "It can cost at most $" in said and "until 2027-03-20" in said
    status = world.json("status")
    assert [each["uses"] for each in status["loops"]] == recipes.built_in()
    assert not status["faults"] and "invalid" not in [skip["reason"] for skip in status["skipped"]]
    saved = (world.root / ".automaton/LOOPS.md").read_bytes()
    assert saved.startswith("\ufeff# Mine\r\n\r\nA note\r\n".encode()) and b"\n" not in saved.replace(b"\r\n", b"")
    assert "L-01 (active, L2, api-docs)" in world.cli("loop", "list").stdout


@pytest.mark.parametrize(
    ("words", "why"),
    [
        (["refacter"], "there is no recipe"),
        (["refactor", "--set", "cadence=often"], "is not a cadence"),
        (["refactor", "--set", "max_line=9"], "write max_lines"),
        (["refactor", "--set", "budget_per_iteration_usd=99"], "could never start"),
        (["refactor", "--set", "budget_per_iteration_usd=0"], "could never start"),
        (["refactor", "--set", "maker=nobody"], "is not in models.json"),
        (["source-watch", "--set", "url=https://example.com"], "write urls"),
        (["refactor", "--set", "weekly"], "is not a setting"),
        (["changelog"], "uses changelog already"),
        (["--new", "../up"], "cannot name a recipe"),
        (["--new", "build"], "already"),
    ],
)
def test_bad_input_adds_nothing(world, words, why):
    world.loops(before := loop(uses="changelog"))
    assert why in world.cli("loop", "add", *words, code=2).stderr
    assert (world.root / ".automaton/LOOPS.md").read_text() == before


def test_a_loop_that_lacks_something_is_parked_and_a_used_id_is_not_given_again(world):
    world.loops(loop("L-07"))
    world.one()
    world.loops()
    assert "It is parked: add the line `- settings: urls:" in world.cli("loop", "add", "source-watch").stdout
    assert "set `check`" in world.cli("loop", "add", "ci-sweeper").stdout
    assert world.at(2).summary() == {"L-08": "inactive", "L-09": "inactive"}


def test_the_skeleton_works_as_it_is(world):
    assert "loops/links/detect.sh" in world.json("loop", "add", "--new", "links")["created"]
    assert world.json("run", "links")["skipped"][0]["reason"] == "no-changes"
    world.commit("Add", {'a "b".txt': "", "c.txt": ""})
    [found] = world.json("run", "links", "--dry-run")["previews"]
    assert len(found["facts"]["changed_files"]) == 2 and "what the maker is to do" in found["prompt"]


def test_a_dry_run_shows_the_real_prompt_and_records_nothing(world):
    world.commit("Plan", {"BACKLOG.md": "- [ ] Paint the door\n"})
    [found] = world.json("run", "build", "--dry-run")["previews"]
    assert "would run, for $5.00 at most" in world.cli("run", "build", "--dry-run").stdout
    assert not world.json("status")["loops"] and not (world.store / "runs").exists()
    assert found["prompt"] == world.prompt(world.json("run", "build")["runs"][0], "maker")


def test_extends_adds_to_both_prompts_and_gives_settings(world):
    world.commit("Add", {"a.py": "def f(x):\n" + "    if x:\n        x -= 1\n" * 4})
    roles = {"implement": {"prompt": "Prefer plain functions."}, "verify": {"prompt": "Refuse new classes."}}
    own = {"extends": "refactor", "roles": roles, "settings": {"max_lines": 5, "max_complexity": 2}}
    world.control("loops/tidy/loop.json", json.dumps(own))
    world.agents("echo 'f = abs' > a.py")
    [run] = world.json("run", "tidy")["runs"]
    assert all(words in world.prompt(run, "maker") for words in ("oversized_unit`: split", "Prefer plain functions."))
    assert all(words in world.prompt(run, "checker") for words in ("the hint is gone", "Refuse new classes."))


def test_any_detectors_facts_are_cut_to_size(world):
    world.control("loops/big/loop.json", '{"detect": "detect.py"}')
    world.control(
        "loops/big/detect.py", "import json; print(json.dumps({'skip': False, 'result': {'n': list(range(50_000))}}))"
    )
    [found] = world.json("run", "big", "--dry-run")["previews"]
    assert "49800 more items are left out" in found["prompt"] and len(found["prompt"]) < 50_000


def test_init_suggests_what_fits_and_is_not_there_yet(world):
    world.commit("Add", {"CHANGELOG.md": "", "BACKLOG.md": "", "README.md": "", "a.py": "", "api/openapi.yaml": ""})
    world.loops(loop(uses="build"))
    assert world.json("init")["suggested_loops"] == ["api-docs", "changelog", "docs-updater"]
