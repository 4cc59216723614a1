"""What counts towards a job's resource limits, in a real sandbox. Every loop is bounded, in case the limit fails."""

import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from automaton.config import charter
from automaton.sandbox import bubblewrap, unsandboxed
from automaton.sandbox.base import Cache, Job, LimitKey, Loan, ResourceLimits, Setting
from automaton.sandbox.resources import cgroup, disk_usage, machine_memory, process_tree
from automaton.sandbox.resources.disk_usage import DiskUsage

MIB = 1 << 20
LIMITS = ResourceLimits(memory_mb=150, process_count=60, disk_mb=20)


@pytest.fixture
def without_cgroup(monkeypatch):
    monkeypatch.setattr(cgroup, "find_enforcing_parent", lambda: None)


def run_job(
    directory,
    script,
    limits=LIMITS,
    home=None,
    loans=None,
    on_line=print,
    back_end=bubblewrap.Bubblewrap,
    **job_options,
):
    store = directory / "store"
    (store / "checkout").mkdir(parents=True, exist_ok=True)
    setting = Setting(
        project=directory / "project",
        checkout=store / "checkout",
        store=store,
        hidden=home or store,
        loans=loans or {},
        limits=limits,
    )
    job = Job(argv=["/bin/sh", "-c", script], **job_options)
    return back_end(setting).run(job, on_line, lambda _: None)


def build_allocation_script(size_mb, seconds):
    return f"python3 -c 'import time; data = b\"x\" * ({size_mb} << 20); time.sleep({seconds})'"


@pytest.mark.usefixtures("without_cgroup")
@pytest.mark.parametrize("directory", [".", "/tmp", "$HOME", "/dev/shm", "/run/agent", "node_modules/.cache", "$CACHE"])
def test_new_data_counts_in_every_writable_directory(tmp_path, directory):
    (tmp_path / "project/node_modules/package").mkdir(parents=True)
    loans = {"node_modules": Loan(tmp_path / "project/node_modules", scratch=True)}
    cache = Cache(tmp_path / "cache")
    script = (
        f"mkdir -p {directory}; for index in $(seq 12); do head -c 5M /dev/zero >> {directory}/big; sleep 0.03; done"
    )

    ended = run_job(tmp_path, f"{script}; sleep 5", loans=loans, state={}, cache=cache, env={"CACHE": str(cache.path)})

    assert ended.stopped == LimitKey.DISK
    assert list(cache.path.iterdir()) == []


def test_upper_layer_of_a_cache_counts_and_its_source_is_kept(tmp_path):
    (tmp_path / "base").mkdir()
    (tmp_path / "base/built").write_text("kept")
    cache = Cache(tmp_path / "check", tmp_path / "base", keep=False)

    ended = run_job(tmp_path, f"head -c 90M /dev/zero > {cache.path}/big; sleep 5", cache=cache)

    assert ended.stopped == LimitKey.DISK
    assert not cache.path.exists()
    assert os.listdir(cache.source) == ["built"]


def test_without_a_sandbox_no_data_stays_in_the_home_or_in_copied_dependencies(tmp_path):
    (tmp_path / "project/node_modules/package").mkdir(parents=True)
    loans = {"node_modules": Loan(tmp_path / "project/node_modules", scratch=True)}
    script = "head -c 40M /dev/zero | tee $HOME/big > node_modules/big; sleep 5"

    ended = run_job(tmp_path, script, loans=loans, back_end=unsandboxed.Off)

    assert ended.stopped == LimitKey.DISK
    assert list(tmp_path.rglob("big")) == []


def test_deleted_open_file_counts_as_new_data(tmp_path):
    ended = run_job(tmp_path, "exec 5>big; rm big; head -c 90M /dev/zero >&5; sleep 5")

    assert ended.stopped == LimitKey.DISK


def test_job_that_passes_the_disk_limit_and_exits_with_zero_has_failed(tmp_path):
    ended = run_job(tmp_path, "fallocate -l 200M big")

    assert ended.stopped == LimitKey.DISK
    assert ended.code != 0


@pytest.mark.usefixtures("without_cgroup")
@pytest.mark.parametrize(
    "script",
    [
        "head -c 200M /dev/zero > /tmp/big; sleep 5",
        "python3 -c 'import mmap, time; m = mmap.mmap(-1, 200 << 20); m[::4096] = bytes(51200); time.sleep(5)'",
        f"for index in 1 2 3 4; do setsid {build_allocation_script(60, 5)} & done; sleep 5",
    ],
    ids=["tmpfs", "shared mapping", "several processes"],
)
def test_memory_limit_counts(tmp_path, script):
    assert run_job(tmp_path, script, ResourceLimits(memory_mb=150)).stopped == LimitKey.MEMORY


@pytest.mark.usefixtures("without_cgroup")
def test_pages_shared_after_fork_count_once(tmp_path):
    script = "python3 -c 'import os, time; data = b\"x\" * (80 << 20); os.fork(); os.fork(); os.fork(); time.sleep(1)'"

    ended = run_job(tmp_path, script)

    assert ended.stopped is None
    assert ended.code == 0


def test_reserved_address_space_does_not_count(tmp_path):
    script = "const memory = new WebAssembly.Memory({initial: 16384}); setTimeout(() => memory, 500)"  # 1 GiB
    node = Path(shutil.which("node")).resolve()

    ended = run_job(tmp_path, f"{node} -e '{script}'", programs=[node])

    assert ended.stopped is None
    assert ended.code == 0


def test_sandbox_has_kernel_limits_above_the_configured_ones(tmp_path):
    lines = []
    script = "awk '/^Max processes/ {print $3}' /proc/self/limits; df -BM --output=size /tmp | tail -1"

    run_job(tmp_path, script, on_line=lambda line, _: lines.append(line.strip()))

    assert lines == ["1084", "276M"]


@pytest.mark.parametrize(
    ("script", "expected_key"),
    [
        (build_allocation_script(300, 0), LimitKey.MEMORY),
        ("(for index in $(seq 120); do sleep 5 & done; sleep 1)", LimitKey.PROCESSES),
    ],
    ids=["memory", "processes"],
)
def test_cgroup_violation_is_reported_although_the_job_exits_with_zero(tmp_path, script, expected_key):
    parent = cgroup.find_enforcing_parent()
    if os.getuid() != 0 or not (cgroup.MOUNT_DIRECTORY / "pids").is_dir():
        pytest.skip("needs root and cgroup v1")

    ended = run_job(tmp_path, f"{script}; exit 0")

    assert parent
    assert ended.stopped == expected_key


def test_cgroup_is_removed_after_use():
    with cgroup.create_job_cgroup(64 * MIB, 10) as job_cgroup:
        if not job_cgroup:
            pytest.skip("needs root and cgroup v1")
        membership = subprocess.check_output(job_cgroup.wrap_command(["cat", "/proc/self/cgroup"]), text=True)

    assert membership.count(job_cgroup.pids_directory.name) == 2
    assert not job_cgroup.memory_directory.exists()
    assert not job_cgroup.pids_directory.exists()


def test_largest_job_is_stopped_when_all_jobs_pass_three_quarters_of_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(machine_memory, "get_total_bytes", lambda: 320 * MIB)  # 240 MiB for all jobs.
    limits = ResourceLimits(memory_mb=220)

    def run_allocation(size_mb):
        return run_job(tmp_path / str(size_mb), build_allocation_script(size_mb, 3), limits, home=tmp_path)

    with ThreadPoolExecutor() as executor:
        smaller, larger = executor.map(run_allocation, [90, 170])

    assert smaller.stopped is None
    assert "memory_limit_mb (all live jobs together may use 240 MiB" in str(larger.violation)
    assert list((tmp_path / machine_memory.DIRECTORY_NAME).iterdir()) == []


def test_usage_of_another_supervisor_counts_only_while_it_lives(tmp_path):
    code = (
        "import sys, pathlib; from automaton.sandbox.resources.machine_memory import UsageRecord\n"
        "UsageRecord(pathlib.Path(sys.argv[1])).publish_usage(12345); print(flush=True); sys.stdin.read()"
    )
    record = machine_memory.UsageRecord(tmp_path)
    with subprocess.Popen(
        [sys.executable, "-c", code, tmp_path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        other.stdout.readline()
        assert record.list_other_usages() == [12345]

    assert record.list_other_usages() == []


def test_other_writers_and_old_files_do_not_count(tmp_path):
    checkout = tmp_path / "checkout"
    checkout.mkdir()
    (checkout / "old").write_bytes(bytes(8 * MIB))
    time.sleep(0.05)
    usage = DiskUsage([checkout], limit_bytes=4 * MIB)

    (tmp_path / "other").write_bytes(bytes(40 * MIB))
    (checkout / "link").symlink_to(tmp_path)
    (checkout / "new").write_bytes(bytes(3 * MIB))
    os.link(checkout / "new", checkout / "hard-link")

    assert not usage.exceeds_limit(0, list)
    assert usage.exceeds_limit(2 * MIB, list)


def test_job_far_under_the_disk_limit_causes_no_directory_walk(tmp_path, monkeypatch):
    monkeypatch.setattr(disk_usage, "_walk_directories", lambda _: pytest.fail("walked"))

    assert run_job(tmp_path, "head -c 5M /dev/zero > file; sleep 0.3", ResourceLimits()).code == 0


def test_psutil_measures_a_process():
    usage = process_tree.measure_with_psutil([psutil.Process()], exact_above_bytes=0)

    assert usage.thread_count >= 1
    assert MIB < usage.anonymous_bytes <= psutil.Process().memory_info().rss


@pytest.mark.parametrize(("text", "expected_mb"), [("512", 512), ("2,048 MB", 2048), ("4GB", 4096), ("4 GiB", 4096)])
def test_size_may_have_a_unit(text, expected_mb):
    parsed, faults = charter.parse(f"- memory_limit_mb: {text}\n")

    assert faults == []
    assert parsed.memory_limit_mb == expected_mb


@pytest.mark.parametrize(
    "line", ["disk_limit_mb: 0", "disk_limit_mb: 4 (GB)", "memory_limit_mb: 50%", "process_limit: -1"]
)
def test_invalid_limit_is_a_fault(line):
    (fault,) = charter.parse(f"- {line}\n")[1]

    assert "is not a whole number" in str(fault)
