"""Driving a task by hand."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from automaton.domain.run import Rejection
from automaton.tasks import artifacts, phases

FULL = phases.TRACKS["full"]


def roster(world, names="abcd", **more):
    listed = [{"name": name, "provider": "command", "command": ["true"]} for name in names]
    world.control("models.json", json.dumps({"default": names[0], "models": listed, **more}))


def files(world, name="fix"):
    folder = world.root / ".automaton/tasks" / name
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def place(world, phase, track="full", **filled):
    """A task that was driven this far."""
    world.cli("task", "new", "fix", "Fix it", "--track", track)
    for each in phases.before(track, phase):
        world.control(f"tasks/fix/{phases.ARTIFACTS[each]}", "Done.\n")
    world.control("tasks/fix/.state", f"{phase}\n")
    world.control("tasks/fix/.state.models", json.dumps(filled))


def go(world, phase, *more, **options):
    return world.json("--transition", phase, "--task", "fix", *more, **options)


def refused(world, *args):
    before = files(world)
    message = world.cli(*args, "--task", "fix", code=1).stderr
    assert files(world) == before
    return message


def test_flags_alone_drive_a_task_and_each_review_gets_a_model_that_keeps_the_matrix(world):
    roster(world)
    assert world.json("task", "new", "fix", "Fix it")["warning"] is None
    for phase in FULL[1:]:
        if artifact := go(world, phase)["artifact"]:
            assert artifact.rpartition("/")[2] in refused(world, "--transition", phases.after("full", phase))
            world.write({artifact: "Verdict: PASS\n"})
    assert files(world)[".state"] == "complete\n"
    filled = json.loads(files(world)[".state.models"])
    assert [
        filled[role] for role in ("implement", "code_review", "bug_find", "adversarial_bug_find", "referee")
    ] == list("abbcd")
    assert world.json("--check-gate", "--task", "fix")["ok"]
    assert [(each["name"], each["phase"]) for each in world.json("task", "list")["tasks"]] == [("fix", "complete")]


def test_a_named_model_is_recorded_and_one_that_breaks_the_matrix_is_refused_with_the_free_ones(world):
    roster(world)
    place(world, "implement", implement="a")
    world.control("tasks/fix/IMPLEMENTATION.md", "Done.")
    assert "free models: b, c, d" in refused(world, "--transition", "code_review", "--model", "A")
    assert "not in models.json" in refused(world, "--transition", "code_review", "--model", "e")
    assert go(world, "Code-Review", "--model", "c")["model"] == "c"
    assert json.loads(files(world)[".state.models"]) == {"implement": "a", "code_review": "c"}
    assert "free models: b, c, d" in refused(world, "--claim", "--model", "a", "--as", "someone else")
    assert world.json("--claim", "--task", "fix")["model"] == "c"


def test_whoever_implemented_cannot_claim_a_review_even_in_single_mode(world):
    roster(world, "a")
    place(world, "implement", "quick")
    world.cli("--claim", "--task", "fix", "--as", "first")
    world.control("tasks/fix/IMPLEMENTATION.md", "Done.")
    go(world, "code_review", "--model", "a")
    assert "First implemented fix" in refused(world, "--claim", "--as", "First")
    assert world.json("--claim", "--task", "fix", "--as", "second")["claimant"] == "second"
    assert files(world)[".state.implementer"] == "first\n"


def test_every_model_that_ever_implemented_stays_an_implementer(world):
    roster(world, "abc")
    place(world, "code_review", "quick", implement="a", code_review="b")
    world.control("tasks/fix/CODE_REVIEW.md", "Wrong.")
    go(world, "implement", "--model", "b")
    assert files(world)["rounds/1/CODE_REVIEW.md"] == "Wrong."
    assert "CODE_REVIEW.md" not in files(world)
    for model in "ab":
        assert "free models: c" in refused(world, "--transition", "code_review", "--model", model)
    assert go(world, "code_review")["model"] == "c"


def test_no_phase_can_be_skipped_not_even_by_way_of_a_person(world):
    place(world, "design")
    assert "It can go to: test_design, human_intervention." in refused(world, "--transition", "referee")
    go(world, "human_intervention")
    assert "DESIGN.md" in refused(world, "--transition", "complete")
    go(world, "design")


def test_no_review_outlives_a_return_to_implement(world):
    place(world, "referee", "quick")
    world.control("tasks/fix/VERDICT.md", "Verdict: PASS\n")
    go(world, "implement")
    go(world, "human_intervention")
    assert "CODE_REVIEW.md and VERDICT.md" in refused(world, "--transition", "complete")


def test_a_claim_replaces_an_implementer_that_was_only_assigned(world):
    roster(world, "ab")
    place(world, "new", "quick")
    assert go(world, "implement")["model"] == "a"
    world.cli("--claim", "--task", "fix", "--model", "b")
    world.control("tasks/fix/IMPLEMENTATION.md", "Done.")
    assert go(world, "code_review")["model"] == "a"


@pytest.mark.parametrize("text", ["Verdict: PASS", "# Verdict\r\n\r\n**Verdict:** Pass\r\n", "## verdict: `PASS`."])
def test_a_pass_as_people_write_it(text):
    assert phases.passed(text)


@pytest.mark.parametrize(
    "text",
    [
        *("", "PASS", "Verdict: FAIL", "Verdict: PASS\nVerdict: FAIL", "Verdict: PASS\nVerdict: PASS"),
        *("Verdict: PASS if fixed", "Not Verdict: PASS", "> Verdict: PASS", "```\nVerdict: PASS\n```"),
        "<!--\nVerdict: PASS\n-->",
    ],
)
def test_anything_else_is_no_pass(text):
    assert not phases.passed(text)


@given(
    st.lists(st.sampled_from(["Verdict: PASS", "Verdict: FAIL", "\n", "\r", "```", "\u2028", "- ", "<!--"])).map(
        "".join
    )
)
def test_no_words_of_a_model_change_the_verdict_in_its_artifact(words):
    assert phases.passed(artifacts.of_review(words, []))
    assert not phases.passed(artifacts.of_review(words, [Rejection(issue=words)]))


def test_fifty_concurrent_transitions_leave_one_valid_state(world):
    roster(world)
    place(world, "implement", implement="a")
    world.control("tasks/fix/IMPLEMENTATION.md", "Done.")
    children = [world.start("--transition", "code_review", "--task", "fix", "--model", "bcd"[n % 3]) for n in range(50)]
    ended = [(child.communicate()[1], child.returncode, child.args[-1]) for child in children]
    (winner,) = [model for _, code, model in ended if code == 0]
    assert all("already in code_review" in said for said, code, _ in ended if code)
    assert files(world)[".state"] == "code_review\n"
    assert json.loads(files(world)[".state.models"]) == {"implement": "a", "code_review": winner}


def test_a_roster_that_is_too_small_is_warned_of_at_once(world):
    assert "needs four different models" in world.cli("task", "new", "big").stderr
    assert world.json("task", "new", "small", "--track", "quick")["warning"] is None


@pytest.mark.parametrize(("name", "code"), [("../out", 2), ("a b", 2), ("complete", 2), ("FIX", 1), ("n-01", 1)])
def test_a_name_that_is_unsafe_or_taken_is_refused(world, name, code):
    world.orders("N-01 Add a line")
    world.cli("task", "new", "fix")
    world.cli("task", "new", name, code=code)
    assert [each["name"] for each in world.json("task", "list")["tasks"]] == ["fix"]


def test_a_state_file_is_read_as_people_save_it_and_a_bad_one_is_named(world):
    world.control("tasks/fix/.state", "\ufeffNew\r\n\r\n")
    go(world, "research")
    world.control("tasks/fix/.state", "reserch")
    assert "write research" in go(world, "decomposition", code=2)["error"]
    assert "invalid" in world.cli("task", "list").stdout


def test_outside_a_project_tasks_are_in_the_home(world):
    world.cli("task", "new", "fix", cwd=world.user_home)
    go(world, "research", cwd=world.user_home)
    assert (world.home / "tasks/fix/.state").read_text() == "research\n"
