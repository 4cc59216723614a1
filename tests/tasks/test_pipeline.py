"""Tasks driven unattended."""

import json
import shutil

from automaton.tasks import phases
from tests.support.project_fixture import APPROVE, EDIT, say, wait_for

PLAN = """echo "{\\"status\\": \\"done\\", \\"summary\\": \\"Notes from $AUTOMATON_ROLE.\\", \\"cost_usd\\": 0.01}" """
REJECT = say(verdict="REJECT", reason="Too few.", rejections=[{"issue": "One line is too few."}], cost_usd=0.05)
ONCE = f"""if [ "$(wc -l < notes.txt)" -lt 3 ]; then\n{REJECT}else {APPROVE}; fi"""


def team(world, names="abcd", **by_phase):
    """Each model is the same script, which acts by its role."""
    bodies = dict.fromkeys(phases.PLANNING, PLAN) | {"implement": EDIT} | dict.fromkeys(phases.REVIEWS, APPROVE)
    cases = "".join(f"{role})\n{body}\n;;\n" for role, body in (bodies | by_phase).items())
    world.write({"agents/any": f"#!/bin/sh\nprompt=$(cat)\ncase $AUTOMATON_ROLE in\n{cases}esac\n"}, world.folder)
    listed = [{"name": name, "provider": "command", "command": [str(world.folder / "agents/any")]} for name in names]
    world.control("models.json", json.dumps({"default": names[0], "models": listed}))


def new(world, *more):
    world.cli("task", "new", "fix", "Add lines to the notes", *more)


def read(world, name):
    return (world.root / ".automaton/tasks/fix" / name).read_text()


def now(world, code=0):
    return world.json("run", "fix", code=code)["runs"][-1]


def roles(run):
    return [call["role"] for call in run["calls"]]


def test_from_new_to_a_proposal_with_four_models_and_one_review_that_sends_it_back(world):
    team(world, bug_find=ONCE)
    world.charter(check="test -s notes.txt")
    new(world, "--queue")
    run = world.one()
    assert (run["outcome"], run["branch"], run["models"]) == (
        "proposed",
        "automaton/fix",
        {"maker": "a", "checker": "d"},
    )
    assert roles(run) == [*phases.PLANNING, "implement", *phases.REVIEWS[:3], "implement", *phases.REVIEWS]
    assert [call["model"] for call in run["calls"][-6:]] == list("ababcd")
    assert read(world, ".state") == "complete\n"
    assert all(read(world, name) for name in phases.ARTIFACTS.values())
    assert "One line is too few." in read(world, "rounds/1/BUG_REPORT.md")
    assert all(text in world.prompt(run, "implement", 2) for text in ("One line is too few.", "Notes from design."))
    assert "Added a line." not in world.prompt(run, "referee", 2)
    assert "BUG_REPORT.md" in world.prompt(run, "referee", 2)
    assert world.json("--audit") == {"findings": []}
    assert world.at(2).summary() == {"fix": "awaiting-review"}
    world.cli("accept", "fix")
    assert len((world.root / "notes.txt").read_text().splitlines()) == 3
    assert world.at(3).summary() == {}


def test_the_quick_track_needs_two_models_and_its_reviews_cannot_write(world):
    team(world, "ab", code_review=f"echo planted >> notes.txt && exit 1\n{APPROVE}")
    new(world, "--track", "quick")
    assert world.summary() == {}
    run = now(world)
    assert [(call["role"], call["model"]) for call in run["calls"]] == [
        ("implement", "a"),
        ("code_review", "b"),
        ("referee", "b"),
    ]
    assert run["outcome"] == "proposed"


def test_too_few_models_cost_nothing(world):
    team(world, "abc")
    new(world, "--queue")
    assert world.summary() == {"fix": "no-model"}


def test_failed_reviews_end_with_a_person_whose_answer_sets_it_going_again(world):
    team(world, referee=f'case "$prompt" in *"Two are enough"*) {APPROVE};; *)\n{REJECT};; esac')
    new(world, "--track", "quick", "--max-attempts", "2")
    run = now(world)
    assert (run["outcome"], roles(run).count("implement"), world.branches()) == ("blocked", 2, [])
    assert read(world, ".state") == "human_intervention\n"
    assert world.at(2).summary() == {"fix": "parked"}
    assert [(item["kind"], item["work"]) for item in world.json("inbox")["items"]] == [("question", "fix")]
    world.cli("revise", "fix", "Two are enough")
    assert world.summary() == {"fix": "proposed"}


def test_a_task_that_was_set_aside_waits_until_it_is_moved(world):
    team(world)
    new(world, "--track", "quick", "--queue")
    world.cli("--transition", "human_intervention", "--task", "fix")
    assert world.summary() == {"fix": "parked"}
    world.cli("--transition", "implement", "--task", "fix", "--model", "c")
    assert world.one()["models"] == {"maker": "c", "checker": "a"}


def test_a_planner_that_is_blocked_asks_and_goes_on_from_there(world):
    asks = say(status="blocked", question="Which file?")
    team(world, design=f'case "$prompt" in *"The short one"*) {PLAN};; *)\n{asks};; esac')
    new(world)
    assert now(world)["question"] == "Which file?"
    world.cli("revise", "fix", "The short one")
    assert roles(now(world))[:3] == ["design", "test_design", "implement"]


def test_a_red_check_never_reaches_a_review(world):
    team(world)
    world.charter(check="test $(wc -l < notes.txt) = 1")
    new(world, "--track", "quick")
    assert roles(now(world)) == ["implement"] * 3
    assert read(world, ".state") == "human_intervention\n"


def test_after_a_spent_budget_it_goes_on_from_its_phase(world):
    team(world, code_review=say(verdict="APPROVE", reason="Dear.", cost_usd=0.9))
    new(world, "--track", "quick", "--budget", "$1", "--queue")
    assert world.one()["outcome"] == "over-budget"
    assert read(world, ".state") == "referee\n"
    world.commit("feat: move the base", {"other.txt": "new\n"})
    run = world.at(2).one()
    assert (run["outcome"], roles(run), run["summary"]) == ("proposed", ["referee"], "Added a line.")
    assert world.git("diff", "--name-only", "main", "automaton/fix") == "notes.txt"


def test_after_a_crash_it_goes_on_from_its_phase_and_nobody_moves_it_meanwhile(world):
    team(world, bug_find="sleep 60")
    new(world, "--queue")
    child = world.start("run-night")
    wait_for(lambda: next(world.home.glob("projects/*/runs/*/1-bug_find.log"), None))
    assert "is being run" in world.cli("--transition", "human_intervention", "--task", "fix", code=1).stderr
    child.kill()
    child.communicate()
    team(world)
    crashed, run = world.at(2).night()["runs"]
    assert (crashed["outcome"], run["outcome"], roles(run)) == ("interrupted", "proposed", list(phases.REVIEWS[2:]))


def test_a_revised_proposal_faces_every_review_again(world):
    team(world)
    new(world, "--track", "quick")
    now(world)
    world.cli("revise", "fix", "One more")
    run = world.one()
    assert (run["outcome"], roles(run)) == ("proposed", ["implement", "code_review", "referee"])
    assert "One more" in world.prompt(run, "implement")


def test_orders_come_before_tasks_and_a_task_takes_a_place(world):
    team(world, maker=EDIT, checker=APPROVE)
    world.charter(night_orders_per_night=1)
    world.orders("N-01 Add a line")
    new(world, "--queue")
    assert world.summary() == {"N-01": "proposed", "fix": "capacity"}


def test_a_task_that_git_tracks_or_that_lacks_a_goal_or_an_artifact_does_not_run(world):
    team(world)
    world.cli("task", "new", "fix", "--queue")
    assert world.summary() == {"fix": "invalid"}
    world.control("tasks/fix/TASK.md", "Add a line")
    world.control("tasks/fix/.state", "referee")
    assert "RESEARCH.md" in world.night()["skipped"][0]["detail"]
    world.commit("chore: share", {".automaton/tasks/fix/.state": "new"})
    assert world.summary() == {"fix": "untrusted"}


def test_two_names_of_one_model_are_not_two_models(world):
    team(world, ["sonnet", "anthropic/claude-sonnet-4.5"])
    new(world, "--track", "quick", "--queue")
    assert world.summary() == {"fix": "no-model"}


def stopped_at_referee(world, names="abcd"):
    team(world, names, code_review=say(verdict="APPROVE", reason="Dear.", cost_usd=0.9))
    new(world, "--track", "quick", "--budget", "1")
    assert now(world)["outcome"] == "over-budget"
    team(world)


def test_words_or_a_new_wording_given_in_review_reach_an_implementer(world):
    stopped_at_referee(world)
    assert world.at(2).summary() == {"fix": "inactive"}
    world.control("tasks/fix/TASK.md", "Add better lines")
    world.cli("revise", "fix", "And a title")
    run = world.one()
    assert roles(run) == ["implement", "code_review", "referee"]
    assert all(text in world.prompt(run, "implement") for text in ("better lines", "And a title"))


def test_a_review_that_a_model_gave_itself_is_done_again_once_there_are_others(world):
    stopped_at_referee(world, "a")
    assert [(call["role"], call["model"]) for call in now(world)["calls"]] == [("code_review", "b"), ("referee", "b")]


def test_the_names_that_answered_in_earlier_reviews_still_count_after_a_break(world):
    team(world, bug_find=say(verdict="APPROVE", reason="Dear.", cost_usd=9.9))
    new(world)
    assert now(world)["outcome"] == "over-budget"
    settings = json.loads(read(world, ".state.task"))
    assert settings["answered"].keys() == set(phases.REVIEWS[:3])
    settings["answered"]["bug_find"] = ["c"]
    world.at(2)
    world.control("tasks/fix/.state.task", json.dumps(settings))
    assert (now(world)["outcome"], world.branches()) == ("inconclusive", [])


def test_a_task_that_was_set_aside_stays_so_when_it_is_reworded_and_its_edits_are_pointed_to(world):
    stopped_at_referee(world)
    world.cli("--transition", "human_intervention", "--task", "fix")
    world.control("tasks/fix/TASK.md", "Add lines\nto the notes")
    assert world.at(2).summary() == {"fix": "parked"}
    world.control("tasks/fix/VERDICT.md", "Verdict: PASS")
    assert "show run-1 --patch" in world.cli("--transition", "complete", "--task", "fix").stderr
    assert world.at(3).summary() == {}


def test_a_new_task_under_an_old_name_is_not_queued(world):
    new(world, "--queue")
    shutil.rmtree(world.root / ".automaton/tasks/fix")
    new(world)
    assert world.summary() == {}
