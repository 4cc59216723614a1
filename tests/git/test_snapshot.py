"""What a maker changed is in the proposal, or named in the report."""

import pytest

from automaton import secrets
from tests.support.project_fixture import EDIT
from tests.work.test_plans import MAKE, at_step, planned

TEXT = "".join(f"line {number}\n" for number in range(20))
BASE_FILES = {
    ".gitignore": "lib/\nbuild/\n*.local\n",
    "src/lib/old.txt": TEXT,
    "src/tool.py": TEXT.upper(),
}
# The maker's script, the proposal's `git diff --name-status`, and the paths that are named as left out.
CASES = [
    ("mv src/lib/old.txt src/lib/new.txt", ["R src/lib/old.txt src/lib/new.txt"], []),
    ("git mv src/lib/old.txt 'src/lib/é *.md'", ["R src/lib/old.txt src/lib/é *.md"], []),
    ("mkdir app; mv src/lib app/lib", ["R src/lib/old.txt app/lib/old.txt"], []),
    ("mv src/tool.py src/lib/; echo more >> src/lib/tool.py", ["R src/tool.py src/lib/tool.py"], []),
    ("echo new > src/lib/new.txt", ["A src/lib/new.txt"], []),
    ("rm src/lib/old.txt; echo other > src/lib/new.txt", ["A src/lib/new.txt", "D src/lib/old.txt"], []),
    ("rm src/tool.py; echo key > my.local", ["D src/tool.py"], ["my.local"]),
    ("mkdir build; cp src/tool.py build; rm src/tool.py", ["D src/tool.py"], ["build/"]),
    ("cp src/tool.py tool.local; mv src/tool.py app.py", ["R src/tool.py app.py"], ["tool.local"]),
    ("echo '*.csv' >> .gitignore; echo 1 > data.csv", ["M .gitignore"], ["data.csv"]),
    ("echo 1 > my.local; git add -f my.local", ["A my.local"], []),
    ("echo '*.py' >> .gitignore; git rm -q --cached src/tool.py", ["M .gitignore", "D src/tool.py"], []),
    ("echo '*.py' >> .gitignore", ["M .gitignore"], []),
    ("echo '*.py' >> .gitignore; head -c 90 .git/index > .git/a; mv .git/a .git/index", ["M .gitignore"], []),
    ("git init -q inner; echo 1 > inner/a; mkfifo pipe", ["A inner/a"], ["inner/.git", "pipe"]),
    ("mkdir __pycache__; touch __pycache__/a.pyc; echo 1 > a", ["A a"], []),
]


def list_changes(project, work):
    rows = project.git("-c", "core.quotePath=off", "diff", "--name-status", "main", f"automaton/{work}").split("\n")
    return [" ".join([row[0], *row.split("\t")[1:]]) for row in rows]


def test_ignored_files_are_proposed_or_named(world):
    world.commit("chore: add", BASE_FILES)
    branches = "".join(f'*"Case {index}."*) {script};;\n' for index, (script, _, _) in enumerate(CASES))
    world.agents(f'case "$prompt" in\n{branches}esac')
    world.charter(night_orders_per_night=len(CASES), order_budget_usd=0.5)
    world.orders(*(f"N-{index} Case {index}." for index in range(len(CASES))), max_attempts=1)

    runs = world.night()["runs"]

    actual = [(list_changes(world, run["work"]), sorted(run["omitted"])) for run in runs]
    assert actual == [(changes, omitted) for _, changes, omitted in CASES]
    assert "Left out: my.local (git ignores it" in world.cli("report").stdout


def test_ignored_rename_survives_line_ending_conversion(world):
    world.commit("chore: add", BASE_FILES | {".gitattributes": "*.txt text eol=crlf\n"})

    world.order("mv src/lib/old.txt src/lib/new.md")

    assert world.git("ls-tree", "-r", "--name-only", "automaton/N-01", "src/lib") == "src/lib/new.md"


def test_next_maker_is_told_what_was_left_out(world):
    world.commit("chore: add", BASE_FILES)
    world.charter(check="test $(wc -l < notes.txt) = 1 || test -e my.local", max_attempts=2)

    run = world.order(f"touch my.local; {EDIT}")

    assert "my.local: git ignores it" in world.prompt(run, "maker", 2)


@pytest.mark.parametrize(
    ("script", "expected_paths", "expected_omitted"),
    [
        ("mkdir done; sed 's/\\[ ]/[x]/' PLAN.md > done/PLAN.md; rm PLAN.md", ["done/PLAN.md"], []),
        ("rm PLAN.md", [], []),
        ("echo Finished >> PLAN.md; echo 2 > part-2", ["PLAN.md"], ["PLAN.md"]),
    ],
)
def test_last_step_may_move_but_not_edit_plan(world, script, expected_paths, expected_omitted):
    planned(world, 2, maker=at_step(2, script, MAKE))
    world.commit("Plan", {"PLAN.md": (world.root / "PLAN.md").read_text()})

    runs = world.night()["runs"]
    world.cli("accept", "N-01")

    assert world.git("ls-files", "*PLAN.md").split() == expected_paths
    assert list(runs[1]["omitted"]) == expected_omitted
    assert world.at(2).json("inbox")["items"] == []


def test_key_that_is_an_ordinary_word_changes_no_file(world):
    world.env["LOCAL_API_KEY"] = "placeholder"
    world.agents("""echo '<input placeholder="Search">' > page.html""", env=["LOCAL_API_KEY"])
    world.orders("N-01 Add a search box")

    assert world.one()["outcome"] == "proposed"
    assert world.git("show", "automaton/N-01:page.html") == '<input placeholder="Search">'


@pytest.mark.parametrize(
    "value",
    [
        *("placeholder", "Anything", "PASSWORD", "disabled", "not-needed", "lm-studio", "sk-no-key-required"),
        *("dummy_key", "your-api-key-here", "12345678", "sk-xxxxxxxx", "-----BEGIN PRIVATE KEY-----"),
    ],
)
def test_dummy_value_is_not_masked(value):
    secrets.remember(value)

    assert secrets.mask(f"<{value}>") == f"<{value}>"


@pytest.mark.parametrize(
    "value",
    ["hunter2hunter2", "correct-horse-battery", "test-key-8f3a9c", "qwfpgjluyarstdhneio", "aBcDeFgH", "83920174"],
)
def test_real_credential_is_no_dummy_value(value):
    assert not secrets.is_dummy_value(value)
