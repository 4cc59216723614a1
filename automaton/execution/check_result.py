"""Decide whether a check failed, from its exit code, its commands' statuses and its runners' summaries."""

import re
from collections.abc import Callable
from functools import cache

from automaton import secrets
from automaton.domain.run import Evidence
from automaton.execution.check_commands import Kind, Policy
from automaton.execution.instrument import STATUS_PREFIX, InstrumentedCheck, Probe
from automaton.text import one_line, plain

NO_COUNT_NOTE = "its output gives no test count, so the count gate is off"
PACKAGE_COUNT_NOTE = "`go test` counts packages; add -v to the check so that the count gate counts tests"
_PYTEST_NO_TESTS_STATUS = 5
_SIGPIPE_STATUS = 141
_STATUS_LINE = re.compile(re.escape(STATUS_PREFIX) + r"(\d{1,9}) (started|\d{1,3})")
# By runner: the summary line of a failed run, and that of any run.
_SUMMARIES = {
    "pytest": (
        r"[= ]*(\d+ [\w ]+, )*[1-9]\d* (failed|errors?)(, \d+ [\w ]+)* in [\d.]+ ?s.*",
        r"[= ]*(\d+ [\w ]+, )*\d+ \w+ in [\d.]+ ?s.*",
    ),
    "unittest": (r"FAILED \((failures|errors|.*unexpected successes)=.*\)", r"OK( \(.*\))?"),
    "jest": (r"(Tests|Test Suites): +[1-9]\d* failed.*", r"Test Suites: .*"),
    "vitest": (r" *(Tests|Test Files) +[1-9]\d* failed.*", r" *Test Files .*"),
    "mocha": (r"  [1-9]\d* failing", r"  \d+ passing.*"),
    "node": (r"[#ℹ] fail +[1-9]\d*", r"[#ℹ] fail +0"),
    "cargo": (r"test result: FAILED\..*", r"test result: ok\..*"),
    "go": (r"FAIL\s+\S+\s+([\d.]+s|\[\w+ failed\])", r"ok\s+\S+\s.*"),
}
_OTHER_FAILURES = (
    r"not ok \d+(?!.*# *(?i:todo|skip)).*",  # TAP
    r"\d+ (examples?|tests?|specs?), [1-9]\d* failures?\b.*",  # RSpec, ExUnit, Jasmine, Bats
    r"\d+ runs, \d+ assertions, (?!0 failures, 0 errors)\d+ failures, \d+ errors.*",  # Minitest
    r"(\[\w+\] )?Tests run: \d+, (?!Failures: 0, Errors: 0)Failures: \d+, Errors: \d+, Skipped: \d+",  # Surefire
    r"\d+ tests completed, [1-9]\d* failed.*",  # Gradle
    r"\d+% tests passed, [1-9]\d* tests failed out of \d+",  # CTest
    r"Failed! +- Failed: .*|FAILED \| \d+ passed.*|Result: FAIL|FAILURES!",  # .NET, Deno, prove, PHPUnit
    r" [1-9]\d* fail|  [1-9]\d* tests? failed",  # Bun, AVA
)


@cache
def _compile_summaries() -> tuple[Callable[[str], re.Match[str] | None], Callable[[str], re.Match[str] | None]]:
    failed = [f"(?P<{runner}>{patterns[0]})" for runner, patterns in _SUMMARIES.items()]
    finished = [f"(?P<{runner}>{patterns[1]})" for runner, patterns in _SUMMARIES.items()]
    failed.append(f"(?P<other>{'|'.join(_OTHER_FAILURES)})")
    return re.compile("|".join(failed)).fullmatch, re.compile("|".join(finished)).fullmatch


class ResultReader:
    """Reads the output of one execution of an instrumented check."""

    def __init__(self, check: InstrumentedCheck, continues: bool = False) -> None:
        self._check = check
        self._continues = continues
        self._statuses = [0] * len(check.probes)
        self._running_counts = [0] * len(check.probes)
        self._has_go_summary = False
        self._has_go_test_names = False
        self._first_failure: str | None = None
        self._latest_failures: dict[str, str] = {}  # By runner, unless a later summary of that runner passed.

    def read_line(self, line: str) -> bool:
        """Take in one line, and return whether it is the check's own output and not a status line."""
        if (status := _STATUS_LINE.fullmatch(line.rstrip())) and int(status[1]) < len(self._statuses):
            index = int(status[1])
            if status[2] == "started":
                self._running_counts[index] += 1
            else:
                self._running_counts[index] -= 1
                self._statuses[index] = self._statuses[index] or int(status[2])
            return False
        match_failed, match_finished = _compile_summaries()
        line = plain(line[:300]).rstrip()
        self._has_go_test_names |= line.startswith("=== RUN ")
        if match := match_failed(line):
            self._first_failure = self._first_failure or line
            self._latest_failures[match.lastgroup or ""] = line
        elif match := match_finished(line):
            self._latest_failures.pop(match.lastgroup or "", None)
            self._has_go_summary |= line.startswith("ok  \t")
        return True

    def apply_to(self, evidence: Evidence) -> None:
        """Give `evidence` a non-zero exit code, and the reason, if a test failed although the shell exited with 0."""
        failures = self._list_failures()
        evidence.ignored_failures = {
            _format_probe(probe): status for probe, status in failures if not self._is_required(probe, status)
        }
        if self._continues and self._check.probes:
            evidence.steps = self._list_steps(evidence.exit_code)
        if not evidence.passed:
            return
        required = [(probe, status) for probe, status in failures if self._is_required(probe, status)]
        if required:
            probe, evidence.exit_code = required[0]
            if not self._continues:
                evidence.note = describe_discarded_status(_format_probe(probe), evidence.exit_code)
        elif summary := self._find_failed_summary():
            evidence.exit_code = 1
            evidence.note = f"the shell exited with 0, but the test runner reported: {secrets.mask(one_line(summary))}"
        elif not evidence.passing:
            evidence.note = NO_COUNT_NOTE
        else:
            evidence.note = PACKAGE_COUNT_NOTE if self._has_go_summary and not self._has_go_test_names else None

    def _list_failures(self) -> list[tuple[Probe, int]]:
        """Return each failed probe with its status. One that never ended was stopped by `set -e` or a signal."""
        rows = zip(self._check.probes, self._statuses, self._running_counts, strict=True)
        failures = []
        for probe, status, running_count in rows:
            if status == _SIGPIPE_STATUS and probe.policy != Policy.REQUIRED:
                continue
            if status or (running_count > 0 and not probe.may_be_function):
                failures.append((probe, status or 1))
        return failures

    def _list_steps(self, exit_code: int) -> list[int]:
        """Return the status of each command that execution went on after, and then the shell's."""
        rows = zip(self._check.probes, self._statuses, strict=True)
        return [*(status for probe, status in rows if probe.program.kind != Kind.ASSERTION), exit_code]

    def _is_required(self, probe: Probe, status: int) -> bool:
        if self._continues:
            return True
        collected_nothing = probe.program.name == "pytest" and status == _PYTEST_NO_TESTS_STATUS
        return probe.policy == Policy.REQUIRED and not collected_nothing

    def _find_failed_summary(self) -> str | None:
        """Return a summary line that reports a failure.

        Tests may print the summaries of nested runs. So if every runner is known, only its last summary counts.
        """
        if self._check.expects_failure:
            return None
        programs = self._check.programs
        runners = {program.name for program in programs if program.kind == Kind.RUNNER}
        has_scripts = any(program.kind in (Kind.TEST, Kind.SCRIPT) for program in programs)
        if has_scripts or not runners or not self._check.is_parsed:
            return self._first_failure
        return next((line for runner, line in self._latest_failures.items() if runner in runners), None)


def describe_discarded_status(command: str, status: int) -> str:
    return f"the shell exited with 0, but `{command}` exited with {status}"


def _format_probe(probe: Probe) -> str:
    return secrets.mask(one_line(probe.source, 200))
