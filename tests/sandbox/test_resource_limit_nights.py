"""Nights in which a job passes a resource limit. Every loop is bounded, in case the limit fails."""

import os

import pytest

from automaton import files
from tests.support.project_fixture import EDIT
from tests.support.unprivileged import UnprivilegedProject

LIMITS = {"memory_limit_mb": 150, "process_limit": 40, "disk_limit_mb": 30}
ALLOCATE = "python3 -c 'import time; data = [(b\"x\" * 10**7, time.sleep(0.01)) for _ in range(40)]; time.sleep(20)'"
FORK = "for index in $(seq 120); do sleep 20 & done; wait"
WRITE = "for index in $(seq 20); do head -c 5000000 /dev/urandom >> {path}; sleep 0.02; done; sleep 20"


@pytest.fixture
def project(tmp_path):
    unprivileged_project = UnprivilegedProject(tmp_path.resolve())
    yield unprivileged_project
    unprivileged_project.stop_started()


@pytest.mark.parametrize("sandbox", ["on", "off"])
def test_agents_that_allocate_fork_or_write_are_stopped_and_the_night_continues(project, sandbox):
    write = WRITE.format(path="big-$index.bin")
    project.charter(**LIMITS, sandbox=sandbox, night_orders_per_night=4)
    project.agents(
        f"""case "$prompt" in
        *Allocate-case*) {ALLOCATE};;
        *Fork-case*) {FORK};;
        *Write-case*) echo '*.log' > .gitignore; head -c 9000000 /dev/zero | tee ignored.log > .git/big; {write};;
        *) {EDIT};;
        esac"""
    )
    project.orders("N-01 Allocate-case", "N-02 Fork-case", "N-03 Write-case", "N-04 Add a line")

    runs = project.night(code=1)["runs"]

    assert [run["outcome"] for run in runs] == ["error", "error", "error", "proposed"]
    assert "memory_limit_mb (150 MiB)" in runs[0]["reason"]
    assert "process_limit (40 processes and threads)" in runs[1]["reason"]
    assert "disk_limit_mb (30 MiB of new data)" in runs[2]["reason"]
    assert files.size(project.home) < 4_000_000  # Neither the checkout nor the mirror holds what N-03 wrote.
    assert os.stat(project.store).st_uid != 0


def test_maker_stopped_for_disk_leaves_no_file(project):
    project.charter(**LIMITS)

    run = project.order(WRITE.format(path="big.bin"), code=1)

    assert "All that this call wrote was discarded" in run["reason"]
    assert files.size(project.home) < 4_000_000


def test_stopped_check_is_rejected_and_names_the_key(project):
    script = f"trap 'exit 0' INT TERM\nif grep -q line notes.txt; then {ALLOCATE}; fi\nexit 0\n"
    project.commit("test: add a check", {"check.sh": script})
    project.charter(**LIMITS, check="sh check.sh", max_attempts=1)

    run = project.order()

    assert run["outcome"] == "rejected"
    assert "memory_limit_mb" in run["reason"]
    assert "went past memory_limit_mb (150 MiB)" in run["check"]["output"]


def test_stopped_baseline_check_names_the_key(project):
    project.commit("test: add a check", {"check.sh": FORK})
    project.charter(**LIMITS, check="sh check.sh")

    run = project.order()

    assert run["outcome"] == "blocked"
    assert "process_limit" in run["reason"]
