"""Plans whose steps add tests ahead of their code, or remove tests that earlier steps added."""

from tests.support.project_fixture import say
from tests.work.test_plans import STEP, commits

CHECK = "python3 -B -m unittest"
TEST_FIRST_PLAN = "## Task 1: Add a failing test for double\n## Task 2: Make it pass\n"


def format_tests(class_name, count, assertion="calc.one() == 1"):
    methods = "".join(f"    def test_{index}(self):\n        assert {assertion}, {index}\n" for index in range(count))
    return f"import unittest\nimport calc\n\nclass {class_name}(unittest.TestCase):\n{methods}"


def write_file_command(path, text):
    return f"cat > {path} <<'END'\n{text}END\n"


ADD_FAILING_TEST = write_file_command("test_double.py", format_tests("Double", 1, "calc.double(2) == 4"))
IMPLEMENT = "printf 'def double(n):\\n    return 2 * n\\n' >> calc.py\n"


def set_up_plan(world, plan, *step_commands, **settings):
    world.commit("Add calc", {"calc.py": "def one():\n    return 1\n", "test_calc.py": format_tests("Calc", 3)})
    world.write({"PLAN.md": plan})
    world.charter(check=CHECK)
    world.orders("N-01 Add double", plan="PLAN.md", **settings)
    set_maker(world, *step_commands)


def set_maker(world, *step_commands):
    cases = "".join(f"{number})\n{command}\n;;\n" for number, command in enumerate(step_commands, 1))
    world.agents(f'{STEP}case "$n" in\n{cases}esac\n{say(status="done", summary="Done.", cost_usd=0.1)}')


def list_outcomes(night):
    return [(run["outcome"], run["attempts"]) for run in night["runs"]]


def test_a_failing_test_is_committed_with_the_step_that_makes_it_pass(world):
    plan = "- [ ] Add a failing test for double\n- [ ] Add a helper\n- [ ] Make the test pass\n"
    set_up_plan(world, plan, ADD_FAILING_TEST, "echo 'TWO = 2' >> calc.py", IMPLEMENT)

    night = world.night()

    assert list_outcomes(night) == [("deferred", 1), ("deferred", 1), ("proposed", 1), ("proposed", 0)]
    assert commits(world) == ["Make the test pass"]
    assert world.git("diff", "--name-only", "main", "automaton/N-01").split() == ["calc.py", "test_double.py"]
    assert night["runs"][-1]["check"]["passing"] == 4
    assert "keep their tests:\n\n- [ ] Add a failing test" in world.prompt(night["runs"][2], "checker")
    assert world.json("status")["orders"][0]["retired"]


def test_a_plan_that_ends_red_is_not_delivered_and_starts_again_from_its_test(world):
    set_up_plan(world, TEST_FIRST_PLAN, ADD_FAILING_TEST, "echo '# Not yet.' >> calc.py", max_attempts=1)

    assert list_outcomes(world.night()) == [("deferred", 1), ("rejected", 1)]
    assert world.branches() == []

    set_maker(world, ADD_FAILING_TEST, IMPLEMENT)
    assert [run["outcome"] for run in world.at(2).night()["runs"]] == ["deferred", "proposed", "proposed"]


def test_carried_edits_survive_a_question(world):
    ask = say(status="blocked", question="Which module?") + "exit\n"
    set_up_plan(world, TEST_FIRST_PLAN, ADD_FAILING_TEST, ask)
    assert [run["outcome"] for run in world.night()["runs"]] == ["deferred", "blocked"]

    world.cli("revise", "N-01", "calc")
    set_maker(world, "exit 1", IMPLEMENT)

    assert [run["outcome"] for run in world.night()["runs"]] == ["proposed", "proposed"]
    assert "test_double.py" in world.git("ls-tree", "--name-only", "automaton/N-01")


def test_a_step_that_also_breaks_an_existing_test_is_rejected(world):
    set_up_plan(world, TEST_FIRST_PLAN, f"{ADD_FAILING_TEST}sed -i s/1/0/ calc.py", IMPLEMENT, max_attempts=1)

    assert list_outcomes(world.night()) == [("rejected", 1)]


def test_a_failing_test_that_the_plan_does_not_expect_is_rejected(world):
    set_up_plan(world, "- [ ] Add tests\n- [ ] Write the docs\n", ADD_FAILING_TEST, max_attempts=1)

    assert list_outcomes(world.night()) == [("rejected", 1)]


def test_tests_are_counted_and_locked_against_the_base_branch(world):
    set_up_plan(
        world,
        "- [ ] Add nine tests\n- [ ] Remove four of them\n- [ ] Tidy up\n",
        write_file_command("test_more.py", format_tests("More", 9, "str(calc).isprintable()")),
        write_file_command("test_more.py", format_tests("More", 5, "str(calc).isprintable()")),
        "rm test_calc.py",
        max_attempts=1,
    )

    added, removed, deleted = world.night()["runs"]

    assert (added["outcome"], added["check"]["passing"]) == ("proposed", 12)
    assert (removed["outcome"], removed["check"]["passing"]) == ("proposed", 8)
    assert deleted["outcome"] == "rejected"
    assert "test_calc.py" in deleted["reason"]


def test_a_drop_that_no_test_edit_explains_is_flagged_and_one_below_the_base_is_rejected(world):
    plan = "- [ ] Add nine cases\n- [ ] Remove four\n- [ ] Remove six\n"
    set_up_plan(world, plan, *(f"echo {count} > count.txt" for count in (319, 315, 309)), max_attempts=1)
    world.commit("Add the count", {"count.txt": "310\n"})
    world.charter(check='echo "$(cat count.txt) passed"')

    _, above_base, below_base = world.night()["runs"]

    assert above_base["outcome"] == "proposed"
    assert "fewer-tests" in above_base["flags"]
    assert "309 passing tests where the base has 310" in below_base["reason"]
