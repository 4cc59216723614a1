"""reject, revise and undo; and plain git in their place."""

import pytest

from tests.proposals.test_accept import ADD, everything, on_branch
from tests.support.project_fixture import APPROVE, EDIT, World, loop, say


def test_the_words_of_a_rejection_reach_the_next_maker_and_checker_and_a_repeat_is_flagged(world):
    world.agents(ADD)
    world.loops(loop(), loop("L-02"))
    world.night()
    world.cli("reject", "L-01", code=2)
    world.cli("reject", "L-01", "--why", "No new files; $goal `x` sk-ant-" + "k" * 30)
    world.git("branch", "-D", "automaton/L-02")
    assert world.branches() == []
    again, other = world.at(2).night()["runs"]
    for role in ("maker", "checker"):
        assert "on rejecting a proposal: No new files; $goal `x` [masked]" in world.prompt(again, role)
        assert "No new files" not in world.prompt(other, role)
    assert ["turned-down-before" in run["flags"] for run in (again, other)] == [True, True]


def test_a_rejected_order_is_not_done_again_until_it_is_revised(world):
    world.order()
    world.git("branch", "-D", "automaton/N-01")
    world.cli("reject", "N-01", "--why", "Wrong file.")
    assert world.at(2).summary() == {"N-01": "inactive"}
    world.cli("revise", "N-01", "Use", "another.")
    run = world.one()
    assert [words in world.prompt(run, "checker") for words in ("Wrong file.", "Use another.")] == [True, True]


def test_reject_keeps_the_operators_commits_and_waits_while_the_branch_is_checked_out(world):
    world.order()
    mine = on_branch(world, {"mine.txt": ""})
    world.git("switch", "-q", "automaton/N-01")
    assert "is checked out" in world.cli("reject", "N-01", "--why", "No.", code=1).stderr
    world.git("switch", "-q", "main")
    world.cli("reject", "N-01", "--why", "No.")
    assert [world.git("rev-parse", name) for name in world.branches()] == [mine]


@pytest.mark.parametrize("listed", [True, False])
def test_revise_adds_one_run_to_the_same_branch_on_top_of_the_operators_commits(world, listed):
    world.order() if listed else world.cli("run", "N-01 Add a line")
    mine = on_branch(world, {"mine.txt": ""})
    assert "runs again tonight" in world.cli("revise", "N-01", "Make it two lines.").stdout
    run = world.one()
    assert (world.branches(), world.git("rev-parse", "automaton/N-01~1")) == (["automaton/N-01"], mine)
    assert ["Make it two lines." in world.prompt(run, role) for role in ("maker", "checker")] == [True, True]
    assert world.at(2).night()["runs"] == []
    assert [(item["kind"], len(item["runs"])) for item in world.json("inbox")["items"]] == [("proposal", 2)]


def test_words_given_while_the_work_runs_are_not_lost(world):
    world.order()
    world.cli("revise", "N-01", "First.")
    world.agents(f"touch begun; sleep 1; rm begun; {EDIT}")
    night = world.start("run-night")
    world.once_in_checkout("begun")
    world.cli("revise", "N-01", "Second.")
    night.wait()
    assert "Second." in world.prompt(world.at(2).one(), "maker")


def test_revise_answers_a_question_and_says_when_the_work_cannot_run(world):
    world.order(say(status="blocked", question="Which line?"))
    world.agents()
    world.control("ORDERS.md", "## Tonight\n- [x] N-01 Add a line\n")
    assert world.json("revise", "N-01", "The last.")["held"]["reason"] == "inactive"
    world.orders("N-01 Add a line")
    run = world.one()
    assert (run["outcome"], "Which line?\nThe answer: The last." in world.prompt(run, "checker")) == ("proposed", True)


@pytest.mark.parametrize(
    ("commands", "override"),
    [
        (["rebase main automaton/N-01", "switch main", "merge automaton/N-01"], 0),
        (["switch automaton/N-01", "merge --no-edit main", "switch main", "merge automaton/N-01"], 0),
        (["cherry-pick automaton/N-01"], 0),
        (["merge --squash automaton/N-01", "commit -m Mine"], 0),
        (["merge --squash automaton/N-01", "mv added.txt moved.txt", "commit --no-edit"], 1),
        (
            [
                "switch automaton/N-01",
                "mv added.txt moved.txt",
                "commit -m Mine",
                "switch main",
                "merge --no-edit automaton/N-01",
            ],
            1,
        ),
    ],
)
@pytest.mark.sampled
def test_plain_git_counts_as_accepted_or_as_an_override_and_can_be_undone(world, commands, override):
    world.order(ADD)
    world.commit("feat: theirs", {"theirs.txt": "theirs\n"})
    for command in commands:
        world.git(*command.split())
    found = world.json("metrics")["orders"]
    assert (found["merge_rate"], found["override_rate"]) == (1, override)
    if len(commands) == 5:  # a commit that could be the operator's own work on the base is never reverted
        assert "nothing was undone" in world.cli("undo", "run-1", code=1).stderr
        return
    world.cli("undo", "run-1")
    assert (world.git("ls-files").split(), world.json("metrics")["orders"]["merge_rate"]) == (
        ["notes.txt", "theirs.txt"],
        0,
    )
    assert "not undone" in world.cli("undo", "N-01", code=1).stderr


def test_an_undo_that_conflicts_changes_nothing(world):
    world.order()
    world.cli("accept", "N-01")
    world.commit("feat: later", {"notes.txt": "first\nrewritten\n"})
    before = everything(world)
    assert ("git revert" in world.cli("undo", "N-01", code=1).stderr, everything(world)) == (True, before)


def test_a_loop_has_one_branch_however_long_the_operator_is_away(world):
    world.agents(EDIT, APPROVE)
    world.charter(max_unreviewed=3)
    world.loops(loop())
    world.one()
    world.cli("accept", "L-01")
    outcomes = [world.at(day).summary()["L-01"] for day in range(2, 8)]
    assert (outcomes, world.branches()) == (["proposed"] * 3 + ["awaiting-review"] * 3, ["automaton/L-01"])
    assert len(world.json("inbox")["items"]) == 1
    world.cli("accept", "L-01", "--squash")
    assert (world.git("rev-list", "--count", "main"), world.at(8).summary()) == ("3", {"L-01": "proposed"})


def test_a_delivery_that_fails_is_retried_for_free_until_the_breaker_opens(world):
    world.write({".git/refs/heads/automaton/N-01.lock": ""})
    assert world.order(code=1)["outcome"] == "error"
    for day in (2, 3):
        world.at(day).night(code=1)
    assert (world.json("status")["spend_usd"]["week"], world.target("N-01")["consecutive_failures"]) == (0.15, 3)
    assert sum("circuit breaker" in line for line in world.notified()) == 1
    (world.root / ".git/refs/heads/automaton/N-01.lock").unlink()
    assert (world.at(4).one()["outcome"], world.json("status")["spend_usd"]["week"]) == ("proposed", 0.15)


@pytest.fixture
def stack(world):
    """A loop with two runs waiting, each of which adds a file."""
    world.agents("touch file-$(ls | wc -l)")
    world.loops(loop())
    world.one(), world.cli("accept", "L-01"), world.at(2).one(), world.at(3).one()
    return world


@pytest.mark.parametrize("by", ["accept", "git"])
@pytest.mark.sampled
def test_undo_leaves_the_operators_own_commits_on_the_base(stack, by):
    stack.cli("undo", "L-01")
    stack.git("cherry-pick", "automaton/L-01~1")
    stack.commit("feat: mine", {"mine.py": "mine\n"})
    stack.git("rebase", "main", "automaton/L-01"), stack.git("switch", "main")
    stack.cli("accept", "L-01") if by == "accept" else stack.git("merge", "automaton/L-01")
    assert "--together" in stack.cli("undo", "run-3", code=1).stderr
    stack.cli("undo", "L-01")
    assert {"mine.py", "notes.txt"} == set(stack.git("ls-files").split()) - {"file-2"}


def test_one_run_that_is_picked_from_a_stack_does_not_accept_the_rest(stack):
    stack.git("cherry-pick", "-x", "automaton/L-01")
    assert [len(item["runs"]) for item in stack.json("inbox")["items"]] == [2]


def test_the_same_line_in_another_place_is_no_acceptance(world):
    world.commit("feat: start", {"code.py": "def f():\n    a\n    b\n\n\ndef g():\n    c\n    d\n"})
    world.order("sed -i 's/^    a$/&\\n    release()/' code.py")
    world.commit("fix: mine", {"code.py": "def f():\n    a\n    b\n\n\ndef g():\n    c\n    release()\n    d\n"})
    assert [item["kind"] for item in world.json("inbox")["items"]] == ["proposal"]


def test_revise_promises_no_night_to_an_order_that_is_not_under_tonight(world):
    world.control("ORDERS.md", "## Backlog\n- [ ] N-01 Add a line\n")
    world.cli("run", "N-01")
    assert "not under Tonight" in world.cli("revise", "N-01", "Add another").stdout
    assert world.at(2).summary() == {"N-01": "inactive"}


def test_metrics_of_all_projects_go_on_after_one_that_cannot_be_read(world):
    other = World(world.folder, "other")
    other.cli("init", "--no-check")
    (other.root / ".automaton/LOOPS.md").unlink()
    (other.root / ".automaton/LOOPS.md").mkdir()
    found = world.json("metrics", "--all")
    assert [[each["project"] for each in found[key]] for key in ("projects", "faults")] == [
        [str(world.root)],
        [str(other.root)],
    ]
