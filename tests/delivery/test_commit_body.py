"""A commit message describes the whole change, triggers no tooling, and passes the repository's linter."""

import pytest

from automaton.delivery.commit_message import format_message
from tests.support.project_fixture import APPROVE, say

REJECT_WITHOUT_COMMENT = f"if grep -q '#' calc.py; then {APPROVE}; else\n{say(verdict='REJECT', reason='No.')}fi"
FIRST_ATTEMPT = "echo 'def multiply(a, b): return a * b' > calc.py\n" + say(
    status="done", summary="Added multiply, which returns the product.", subject="Add multiply"
)


@pytest.mark.parametrize(
    ("summary", "directive"),
    [
        ("Honour [skip ci] in titles.", "[skip ci]"),
        ("Honour [CI Skip].", "[CI Skip]"),
        ("Honour `[no ci]`.", "[no ci]"),
        ("Honour [skip actions].", "[skip actions]"),
        ("Honour [skip-netlify].", "[skip-netlify]"),
        ("Honour ***NO_CI***.", "***NO_CI***"),
        ("Done.\n\n\nskip-checks: true", "skip-checks:"),
        ("BREAKING CHANGE: none", "BREAKING CHANGE"),
        ("Release-As: 9.0.0", "Release-As:"),
        ("Parses +semver: major.", "+semver:"),
        ("Parses #major.", "#major"),
        ("Implements #12.", "Implements #12"),
        ("Fixes #12.", "Fixes #12"),
        ("Co-authored-by: A <a@example.com>", "Co-authored-by:"),
        ("Signed-off-by: A <a@example.com>", "Signed-off-by:"),
        ("Automaton-Work: N-99", "Automaton-Work:"),
        ("This reverts commit abc1234.", "This reverts commit"),
        ("One.\n---\nTwo.", "\n---"),
        ("One.\n# Two", "\n#"),
    ],
)
def test_summary_carries_no_directive(summary, directive):
    assert directive not in format_message("Subject", [summary], [])


def test_body_is_wrapped_and_keeps_its_words():
    summary = "Read items[index] first. " * 9 + "\n- " + "a long item " * 9

    message = format_message("Subject", [summary], ["Key: value"])

    assert max(map(len, message.split("\n"))) <= 72
    assert message.split() == ["Subject", *summary.split(), "Key:", "value"]


def test_commit_and_squash_do_not_skip_ci(world):
    world.order("echo a >> notes.txt\n" + say(status="done", summary="Reads [skip ci].", subject="fixup! [ci skip]"))
    assert world.git("log", "-1", "--format=%B", "automaton/N-01").startswith("fixup (ci skip)\n\nReads (skip ci).")

    world.cli("accept", "N-01", "--squash")

    assert "[" not in world.git("log", "-1", "--format=%B")


@pytest.mark.parametrize(
    ("config", "expected_subject"),
    [
        ('{"extends": ["@commitlint/config-conventional"]}', "feat: add a line"),
        (
            '{"rules": {"type-enum": [2, "always", ["change"]], "header-max-length": [2, "always", 15]}}',
            "change: Add a …",
        ),
    ],
)
def test_subject_follows_commitlint_config(world, config, expected_subject):
    world.commit("Add the linter", {".commitlintrc.json": config})

    world.order()

    assert world.git("log", "-1", "--format=%s", "automaton/N-01") == expected_subject


@pytest.mark.parametrize(
    ("script", "summary", "expected_message"),
    [
        (
            "echo '# The product.' >> calc.py",
            "Added the comment",
            "Add multiply\n\nAdded multiply, which returns the product.\n\nAdded the comment",
        ),
        (
            "echo '# The product.' >> calc.py",
            "Added multiply, which returns a product, with a comment.",
            "Second\n\nAdded multiply, which returns a product, with a comment.",
        ),
        ("echo 'from operator import mul # Built in.' > calc.py", "Use operator.mul.", "Second\n\nUse operator.mul."),
    ],
)
def test_body_describes_all_attempts_that_remain(world, script, summary, expected_message):
    second_attempt = f"{script}\n{say(status='done', summary=summary, subject='Second')}"

    run = world.order(f"if test -e calc.py; then\n{second_attempt}else\n{FIRST_ATTEMPT}fi", REJECT_WITHOUT_COMMENT)

    assert world.git("log", "-1", "--format=%B", "automaton/N-01").startswith(f"{expected_message}\n\nAutomaton-Work")
    assert "Describe that whole" in world.prompt(run, "maker", 2)


def test_refreshed_commit_describes_original_change(world):
    world.order(FIRST_ATTEMPT)
    world.commit("Conflict", {"calc.py": "ONE = 1\n"})
    world.cli("accept", "N-01", code=1)
    world.agents("sed -i '/^[<=>]/d' calc.py\n" + say(status="done", summary="Resolved the conflict."))

    assert world.at(2).one()["outcome"] == "proposed"
    assert "Added multiply" in world.git("log", "-1", "--format=%B", "automaton/N-01")
