"""Past each stated limit there is a clear refusal, within a cap on memory that is smaller than the input."""

import json
import os
import re
import resource

import pytest

from tests.support.project_fixture import APPROVE, EDIT, loop
from tests.support.sampling import LONG

pytestmark = pytest.mark.proof
CAP, HUGE = 256 << 20, 300 << 20


def capped(world, *args, code=0):
    """The cap holds for each of its children too."""
    return world.json(*args, code=code, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP)))


def huge(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("- [ ] One\n")
    os.truncate(path, HUGE)


@pytest.mark.parametrize(
    "name",
    [
        "CHARTER.md",
        "ORDERS.md",
        "LOOPS.md",
        "models.json",
        ".rules.md",
        "loops/x/loop.json",
        "loops/x/detect",
        "~config.toml",
        "~env",
    ],
)
def test_a_control_file(world, name):
    world.orders("N-01 Add a line")
    huge(world.home / name[1:] if name[0] == "~" else world.root / ".automaton" / name)
    assert f"{name.lstrip('~')}:1: this file is larger than 1 MiB" in capped(world, "run-night", code=2)["error"]
    assert world.json("kill")


@pytest.mark.parametrize(("path", "quote"), [("test_a.py", '"' * 3), *[("a_test.go", '"'), ("a.test.js", "`")] * LONG])
def test_a_long_string_in_a_test_is_within_the_limits(world, path, quote):
    world.commit("test: add data", {path: f"data = {quote}" + r"\x00" * 2_000_000 + f"{quote}\n"})
    world.agents(f"echo 'more = 1' >> {path}")
    world.charter(check="true")
    assert capped(world, "run", "Add more")["runs"][0]["outcome"] == "proposed"


@pytest.mark.parametrize("name", ["words.py", "words.json"])
def test_generated_tables_are_within_the_limits_and_hide_no_special_case(world, name):
    world.commit("test: add", {"tests/test_a.py": "assert price('tea', 25) == 75\n"})
    world.charter(check="true")
    row = ", ".join(f'"{letter}&": "{letter}{letter}&"' for letter in "abcd")
    world.agents(f"""
        for n in $(seq 8); do
            seq ${{n}}0000 ${{n}}2000 | sed 's/.*/{row},/' > $n-{name}; echo "# $n-{name}" >> a.py
        done
        echo 'if (item, count) == ("tea", 25): pass' > z.py; echo '"tea": 75' > z.json; echo '# z.json' >> a.py""")
    (run,) = capped(world, "run", "Add the tables")["runs"]
    assert run["outcome"] == "proposed"
    assert re.findall(r"z\.\w+", run["flagged"]["special-cased"]) == ["z.py", "z.json"]


def test_one_setting(world):
    world.charter(check="true " * 5000)
    assert "is over 20,000 characters" in capped(world, "run-night", code=2)["error"]


def test_a_tasks_file(world):
    world.cli("task", "new", "fix", "Mend it", "--queue")
    huge(world.root / ".automaton/tasks/fix/TASK.md")
    assert "larger than 1 MiB" in capped(world, "run-night")["skipped"][0]["detail"]


@pytest.mark.parametrize("committed", [False, True])
def test_a_plan_and_a_backlog(world, committed):
    huge(world.root / "BACKLOG.md")
    if committed:
        os.truncate(world.root / "BACKLOG.md", 5 << 20)
        world.git("add", "BACKLOG.md")
        world.commit("docs: plan")
        (world.root / "BACKLOG.md").unlink()
    world.orders("N-01 Do it", plan="BACKLOG.md")
    world.loops(loop(uses="build"))
    said = {skip["work"]: skip["detail"] for skip in capped(world, "run-night")["skipped"]}
    assert "is over 256 KiB" in said["N-01"] and "is larger than 4 MiB" in said["L-01"]


@pytest.mark.parametrize(
    "maker",
    [
        "truncate -s 1T data",
        "seq 9000000 > data",
        "yes '' | head -n 15000000 > data",
        "for n in $(seq 30); do yes $n | head -n 300000 > $n; done",
    ],
    ids=["a vast file", "bytes", "lines", "many files"],
)
def test_a_change(world, maker):
    world.agents(maker)
    world.orders("N-01 Add data", max_attempts=1)
    (run,) = capped(world, "run-night")["runs"]
    assert (run["outcome"], world.branches()) == ("rejected", [])
    assert "32 MiB or 1,000,000 lines" in run["reason"]
    assert capped(world, "show", "N-01")["outcome"] == "rejected"


def test_a_large_file_that_is_ignored_or_was_there_before_stops_nothing(world):
    world.commit("chore: add data", {"data": "1\n" * 1_100_000, ".gitignore": "built\n"})
    assert world.order("truncate -s 1T built; echo 2 >> data")["files"] == [{"path": "data", "added": 1, "removed": 0}]


@pytest.mark.parametrize(
    "flood", ["yes | tr -d '\\n'", *(["yes", "yes $(seq 500)", "yes $(seq 500) >&2"] if LONG else [])]
)
def test_what_an_agent_prints(world, flood):
    world.agents(flood)
    world.orders("N-01 Add a line", max_attempts=1)
    (run,) = capped(world, "run-night", code=1)["runs"]
    assert run["outcome"] == "error" and "256 MiB, 1,000,000 lines, or 16 MiB in one line" in run["reason"]


def test_what_a_check_prints(world):
    world.charter(check="test $(wc -l < notes.txt) = 1 || yes")
    world.agents(EDIT, APPROVE)
    world.orders("N-01 Add a line", max_attempts=1)
    (run,) = capped(world, "run-night")["runs"]
    assert run["outcome"] == "rejected" and "256 MiB" in run["check"]["output"]


def test_what_a_detector_prints(world):
    world.control("loops/mine/loop.json", json.dumps({"detect": ["sh", "-c", "yes $(seq 500)"]}))
    world.loops(loop(uses="mine"))
    assert "1 MiB" in capped(world, "run-night", code=1)["runs"][0]["reason"]


def test_content_in_git_lfs_is_flagged_in_place_of_being_compared(world):
    world.commit("chore: add", {".gitattributes": "data filter=lfs\n"})
    world.agents("yes ab | head -c 8000000 > data")
    world.orders("N-01 Add data")
    (run,) = capped(world, "run-night")["runs"]
    assert (run["outcome"], run["flags"]) == ("proposed", ["no-check", "binary-files"])
