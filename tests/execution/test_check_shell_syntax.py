"""A failing test fails the check whatever its shell syntax, and a passing one passes it."""

import json
import os
import subprocess
import sys

import pytest

from automaton.domain.run import Evidence
from automaton.execution.check_result import NO_COUNT_NOTE, PACKAGE_COUNT_NOTE, ResultReader
from automaton.execution.instrument import InstrumentedCheck
from automaton.execution.shell_syntax import ShellSyntaxError, parse_commands

# It prints no summary, and more than a pipe's buffer holds, so only its exit status shows the result.
TEST_SCRIPT = '#!/bin/sh\nseq 30000 || exit 9\necho passed\nexit "$(cat "$RESULT_FILE")"\n'
UNITTEST_SUITE = """
import unittest, calc
class Calc(unittest.TestCase):
    def test_one(self): self.assertEqual(calc.ONE, 1)
    def test_two(self): self.assertEqual(calc.TWO, 2)
"""


def format_package(**scripts):
    return json.dumps({"name": "sample", "scripts": scripts})


def run_check(directory, command, project_files=None, test_status=0, continues=False):
    checkout = directory / "check out"
    files_directory = directory / "job files"
    files_directory.mkdir(exist_ok=True)
    for name, text in {
        "run_tests": TEST_SCRIPT,
        "suite": TEST_SCRIPT,
        "verify": TEST_SCRIPT,
        **(project_files or {}),
    }.items():
        (checkout / name).parent.mkdir(parents=True, exist_ok=True)
        (checkout / name).write_text(text)
        (checkout / name).chmod(0o755)
    (directory / "result").write_text(str(test_status))
    check = InstrumentedCheck(command, checkout, files_directory, lambda: project_files, continues)
    for name, content in check.files.items():
        (files_directory / name).write_bytes(content)
    env = {"HOME": str(directory), "RESULT_FILE": str(directory / "result"), "npm_config_update_notifier": "false"}
    env["PATH"] = f"{checkout}/bin:{os.environ['PATH']}"
    result = subprocess.run(
        check.argv, cwd=checkout, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=60
    )
    reader = ResultReader(check, continues)
    output = "\n".join(filter(reader.read_line, result.stdout.splitlines()))
    evidence = Evidence(command, result.returncode, 0, output.strip()[-2000:])
    reader.apply_to(evidence)
    return evidence


@pytest.mark.parametrize(
    "command",
    [
        "./run_tests 2>&1 | tail -5",
        "./run_tests | head -1",
        "./run_tests | grep -q 1",
        "./run_tests | grep passed",
        "./run_tests | tee log | tail -n 1",
        "./run_tests; echo done",
        './run_tests; echo "exit $?"',
        "./run_tests\necho done # finished",
        "./run_tests || true",
        "./run_tests || echo failed",
        "./run_tests && echo PASS || echo FAIL",
        "./run_tests > log 2>&1; tail log; exit 0",
        "(./run_tests; true)",
        "(echo start; ./run_tests) 2>&1 | head -1",
        "{ ./run_tests; echo end; } | head -1",
        "set -e; ./run_tests | cat",
        "./run_tests & wait",
        "if ./run_tests; then echo yes; else echo no; fi",
        "if ! ./run_tests; then echo no; fi",
        'for name in a b; do ./run_tests "$name"; done | head -1',
        'output=$(./run_tests); echo "$output" | tail -1',
        "echo `./run_tests | tail -1`",
        "case a in b) false;; a|c) ./run_tests;; esac; true",
        "run() { ./run_tests; echo end; }; run",
        "MODE='a;b' timeout 50 env A=1 ./run_tests | cat",
        "cat <<EOF >/dev/null; ./run_tests | cat\nit's ( text\nEOF",
        "sh -c './run_tests | tail -1'",
        'bash -lc "cd \\"$PWD\\" && ./run_tests; true"',
        """sh -c "sh -c './run_tests || true'" """,
        "bash -o errexit -c './run_tests |& head -1'",
        "sh run_tests | tail -1",
        "./suite | head -1",
        "./verify | grep passed",
        "eval './run_tests || true'",
        'eval "$(echo A=1)"; ./suite; true',
        'for script in suite; do sh "$script"; done; true',
        "trap 'exit 0' EXIT; ./run_tests",
        "./suite || true",
        "rm missing 2>/dev/null; ./suite; echo done",
        'test "$(cat "$RESULT_FILE")" = 0; echo done',
        'grep -q 0 "$RESULT_FILE" || true',
    ],
)
def test_check_follows_test_status(tmp_path, command):
    assert run_check(tmp_path, command, test_status=0).passed
    assert not run_check(tmp_path, command, test_status=3).passed


@pytest.mark.parametrize(
    ("command", "project_files"),
    [
        ("npm test", {"package.json": format_package(test="./suite | tail -1")}),
        ("npm run ci -- -q", {"package.json": format_package(ci="npm run unit; echo", unit="./suite || true")}),
        ("cd web && npm test", {"web/package.json": format_package(test="../run_tests; exit 0")}),
        (
            "npm test --workspaces",
            {"package.json": '{"workspaces": ["a"]}', "a/package.json": format_package(test="../suite | cat")},
        ),
        ("./ci.sh", {"ci.sh": "#!/bin/sh\n./run_tests\necho done\n"}),
        ("sh -e ci/all.sh x", {"ci/all.sh": 'cd "$(dirname "$0")/.."\ntest "$1" = x\n./run_tests | tail -1\n'}),
        (
            "A=1 ci/all",
            {"ci/all": '#!/usr/bin/env bash\nset -eu\ncd "$(dirname "${BASH_SOURCE[0]}")"\n../run_tests | cat\n'},
        ),
        ("./ci.sh", {"ci.sh": "#!/bin/sh\nall_tests() { ./run_tests; exit 0; }\nall_tests\n"}),
        ("make test", {"Makefile": "RUN = ./suite\ntest:\n\t@$(RUN) \\\n\t  $$HOME | tail -1\n"}),
        ("make", {"Makefile": "all: unit\n\techo done\nunit:\n\t-./run_tests\n"}),
    ],
)
def test_check_follows_test_status_inside_scripts(tmp_path, command, project_files):
    assert run_check(tmp_path, command, project_files, test_status=0).passed
    assert not run_check(tmp_path, command, project_files, test_status=3).passed


@pytest.mark.parametrize(
    "command",
    [
        "yes | head -1 && ./run_tests",
        "base64 /dev/urandom | head -1; ./run_tests",
        "grep missing run_tests | wc -l; ./run_tests",
        "ls missing; ./run_tests",
        "no-such-linter || true; ./run_tests",
        "no-such-program --bad 2>&1 | grep -q found && ./run_tests",
        "test -e missing && rm missing; ./run_tests",
        "sleep 20 >/dev/null 2>&1 & ./run_tests; kill $!",
        "no-such-program; [ $? = 127 ] && ./run_tests",
        "./missing_tests || ./run_tests",
        "! ./missing_tests && ./run_tests",
        "no-such-program || ./suite",
        "false; echo $? | grep -q 1 && ./run_tests",
        "echo 'a | b; ./missing_tests' && ./run_tests",
    ],
)
def test_expected_failure_of_another_command_passes(tmp_path, command):
    assert run_check(tmp_path, command).passed


@pytest.mark.parametrize(
    "summary",
    [
        "FAILED (failures=1)",
        "FAILED (errors=2, skipped=1)",
        "\x1b[31m=== 1 failed, 4 passed in 0.12s ===\x1b[0m",
        "2 passed, 1 error in 1.00s",
        "Tests:       1 failed, 2 passed, 3 total",
        "      Tests  1 failed | 8 passed (9)",
        "  2 failing",
        "# fail 1",
        "not ok 2 - adds",
        "test result: FAILED. 3 passed; 1 failed; 0 ignored",
        "FAIL\texample.com/a\t0.002s",
        "5 examples, 1 failure",
        "[ERROR] Tests run: 4, Failures: 0, Errors: 1, Skipped: 0",
    ],
)
def test_failure_summary_fails_despite_exit_code_zero(tmp_path, summary):
    evidence = run_check(tmp_path, "./report", {"report": f"#!/bin/sh\necho '{summary}'\n"})

    assert not evidence.passed
    assert "the test runner reported" in evidence.note


@pytest.mark.parametrize(
    "summary",
    ["3 passed, 1 xfailed in 0.1s", "OK (expected failures=1)", "# fail 0", "not ok 2 - adds # TODO", "1 failed login"],
)
def test_other_output_is_no_failure_summary(tmp_path, summary):
    assert run_check(tmp_path, "./report", {"report": f"#!/bin/sh\necho '{summary}'\n"}).passed


def test_summary_of_nested_run_is_ignored_for_known_runner(tmp_path):
    runner = "#!/bin/sh\necho '1 failed in 0.1s'\necho '9 passed in 0.5s'\n"

    assert run_check(tmp_path, "pytest -s", {"bin/pytest": runner}).passed


def test_instrumentation_leaves_output_unchanged(tmp_path):
    assert run_check(tmp_path, "./run_tests | tail -2; echo $0").output == "30000\npassed\n/bin/sh"


def test_plain_chain_is_not_instrumented(tmp_path):
    command = "ruff check . && pytest -q"

    assert InstrumentedCheck(command, tmp_path, tmp_path).argv == ["/bin/sh", "-c", command]


def test_chain_inside_script_continues_after_failure(tmp_path):
    project_files = {"package.json": format_package(test="./run_tests && ./lint"), "lint": "#!/bin/sh\nexit 4\n"}

    evidence = run_check(tmp_path, "npm test", project_files, test_status=3, continues=True)

    assert [status for status in evidence.steps if status] == [3, 4]


@pytest.mark.parametrize("source", ["echo 'a", 'echo "a', "(a", "echo $(a", "echo ${a", "a >", "$(" * 2000])
def test_malformed_source_is_refused(source):
    with pytest.raises(ShellSyntaxError):
        parse_commands(source)


@pytest.fixture
def project(world):
    world.commit("test: add", {"test_calc.py": UNITTEST_SUITE, "calc.py": "ONE = 1\nTWO = 2\n"})
    return world


def test_broken_test_behind_tail_is_rejected(project):
    project.charter(check=f"{sys.executable} -m unittest 2>&1 | tail -5", max_attempts=1)
    project.agents('case "$prompt" in *Break*) echo ONE = 0;; *) echo THREE = 3;; esac >> calc.py')
    project.orders("N-01 Improve", "N-02 Break")

    improved, broken = project.night()["runs"]

    assert improved["outcome"] == "proposed"
    assert improved["check"]["passing"] == 2
    assert "automaton status" not in improved["check"]["output"]
    assert broken["outcome"] == "rejected"
    assert "the shell exited with 0, but" in broken["reason"]


def test_discarded_failure_of_other_command_counts_only_if_new(project):
    project.commit("chore: add", {"lint": "#!/bin/sh\n! grep -q bad notes.txt\n"})
    project.charter(check=f"no-such-program; ./lint; {sys.executable} -m unittest", max_attempts=1)
    project.agents('case "$prompt" in *Break*) echo bad;; *) echo fine;; esac >> notes.txt')
    project.orders("N-01 Improve", "N-02 Break")

    assert project.summary() == {"N-01": "proposed", "N-02": "rejected"}


def test_new_failure_behind_red_test_in_script_is_rejected(project):
    script = f"#!/bin/sh -e\n{sys.executable} -m unittest\ntest $(grep -c bad notes.txt) = 0\n"
    project.commit("chore: add", {"ci.sh": script, "calc.py": "ONE = 1\nTWO = 0\n"})
    project.charter(check="./ci.sh", read_paths=sys.executable, max_attempts=1)
    project.agents('case "$prompt" in *Break*) echo bad;; *) echo fine;; esac >> notes.txt')
    project.orders("N-01 Improve", "N-02 Break")

    assert project.summary() == {"N-01": "proposed", "N-02": "rejected"}


def test_evidence_says_when_count_gate_is_off(world):
    world.charter(check="echo 'ok 1 - adds'")

    run = world.order()

    assert run["check"]["note"] == NO_COUNT_NOTE
    assert NO_COUNT_NOTE in world.cli("report").stdout


def test_cargo_runs_every_target_on_red_base(tmp_path):
    project_files = {"bin/cargo": '#!/bin/sh\necho "$@"\n'}

    evidence = run_check(tmp_path, "cargo test --offline -- -q", project_files, continues=True)

    assert evidence.output == "test --no-fail-fast --offline -- -q"


@pytest.mark.parametrize(
    "script",
    [
        "if python3 -m nose2 --version; then echo found; fi\n./run_tests",
        "bin/pytest --version || echo missing\n./run_tests",
        "has_tests() { false; }\nif has_tests; then echo found; fi\n./run_tests",
        "set -e\n./test_server.sh &\n./run_tests\nkill $!",
        './run_tests | grep -c absent\n[ "${PIPESTATUS[*]}" = "0 1" ]',
    ],
)
@pytest.mark.parametrize("test_status", [0, 1])
def test_commands_that_only_support_the_tests_do_not_decide_the_result(tmp_path, script, test_status):
    project_files = {"ci.sh": f"#!/bin/bash\n{script}\n", "test_server.sh": "#!/bin/sh\nexec sleep 5 >&- 2>&-\n"}

    assert run_check(tmp_path, "./ci.sh", project_files, test_status).passed == (test_status == 0)


@pytest.mark.parametrize(("lines", "expected_note"), [([], PACKAGE_COUNT_NOTE), (["=== RUN   TestTotal"], None)])
def test_evidence_says_when_go_counts_packages(tmp_path, lines, expected_note):
    reader = ResultReader(InstrumentedCheck("go test ./...", tmp_path, tmp_path))
    for line in [*lines, "ok  \texample.com/shop\t0.002s"]:
        reader.read_line(line)
    evidence = Evidence("go test ./...", 0, 0, "", passing=1)

    reader.apply_to(evidence)

    assert evidence.note == expected_note
