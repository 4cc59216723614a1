"""install and uninstall: the files, and the calls to each scheduler."""

import json
import os
import plistlib
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.fake_cli import WORKING_CLAUDE
from tests.support.fake_schedulers import calls, install, stand_in

ALL = ["launchd", "systemd", "cron", "schtasks"]
JOBS = ["night", "rule-scan", "rule-review", "cleanup"]
ODD = """a b%h 'c' "d" $HOME `e` \\\\ & <é>"""
TABLE = b"# mine\r\nSHELL=/bin/zsh\n\n5 4 * * * backup \xff  \n#0 * * * * /bin/sh old # com.automaton.night\n"


@pytest.fixture
def world(world):
    stand_in(world)
    world.home = world.folder / ODD
    world.env["AUTOMATON_HOME"] = str(world.home)
    return world


def files(world, scheduler, *args):
    shown = world.json("install", *args, "--scheduler", scheduler, "--dry-run")["files"]
    return {Path(path).name: text for path, text in shown.items()}


def snapshot(world):
    paths = [*world.user_home.rglob("*"), *world.folder.glob("table"), *world.folder.glob("loaded-*")]
    return {path: path.is_file() and path.read_bytes() for path in paths}


@pytest.mark.parametrize("scheduler", ALL)
def test_a_dry_run_calls_and_writes_nothing(world, scheduler):
    before = snapshot(world)
    assert len(files(world, scheduler)) == (12 if scheduler == "systemd" else 8)
    assert (snapshot(world), calls(world), world.home.exists()) == (before, [], False)


def test_systemd_service_continues_when_the_kernel_kills_a_test_for_memory(world):
    service = files(world, "systemd")["automaton-night.service"]

    assert "OOMPolicy=continue" in service.partition("[Service]")[2].splitlines()


def test_the_plist_parses_back(world):
    found = plistlib.loads(files(world, "launchd")["com.automaton.rule-scan.plist"].encode())
    assert (found["Label"], found["RunAtLoad"]) == ("com.automaton.rule-scan", True)
    assert found["ProgramArguments"] == ["/bin/sh", str(world.home / "stubs/automaton-rule-scan.sh")]
    assert found["StartCalendarInterval"] == [{"Minute": 1}, {"Minute": 31}]


@pytest.mark.heavy
def test_systemd_accepts_the_units_and_reads_the_path_whole(world):
    install(world, "--scheduler", "systemd")
    units = sorted((world.user_home / ".config/systemd/user").iterdir())
    env = {"PATH": os.defpath, "HOME": str(world.user_home), "XDG_RUNTIME_DIR": str(world.folder)}

    def verify(**more):
        argv = ["systemd-analyze", "--user", "verify", "--recursive-errors=no", *units]
        done = subprocess.run(argv, env=env | more, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    assert (len(units), *verify()) == (8, 0, "")
    dump = verify(SYSTEMD_LOG_LEVEL="debug")[1]
    line = next(line for line in dump.splitlines() if "Command Line" in line and "automaton-night.sh" in line)
    words = subprocess.check_output(["sh", "-c", f"printf '%s\\n' {line.split(': ', 1)[1]}"], text=True)
    # The manager turns $$ into $ only when it starts the command.
    assert words.replace("$$", "$").splitlines() == ["/bin/sh", str(world.home / "stubs/automaton-night.sh")]


def test_the_windows_task_starts_on_battery_and_catches_up(world):
    install(world, "rule-scan", "--scheduler", "schtasks")
    written = (world.folder / "loaded-AutomatonRuleScan").read_bytes()
    assert written.startswith(b"\xff\xfe<\0")
    found = {each.tag.split("}")[1]: each.text for each in ElementTree.fromstring(written).iter()}
    assert (found["DisallowStartIfOnBatteries"], found["StopIfGoingOnBatteries"]) == ("false", "false")
    assert (found["StartWhenAvailable"], found["MultipleInstancesPolicy"]) == ("true", "IgnoreNew")
    assert found["Command"].endswith('pythonw.exe"')
    assert found["Arguments"] == f'-I "{world.home}/stubs/automaton-rule-scan.pyw"'


@pytest.mark.parametrize("scheduler", ALL)
@pytest.mark.sampled
def test_installing_twice_changes_nothing_and_uninstalling_leaves_the_rest(world, scheduler):
    (world.folder / "table").write_bytes(TABLE)
    before = snapshot(world)
    assert [job["changed"] for job in install(world, "--scheduler", scheduler)["jobs"]] == [True] * 4
    installed, records = snapshot(world), {path: path.stat().st_mtime_ns for path in world.home.glob("s*/*.*[hwn]")}
    assert installed != before and calls(world)
    assert [job["changed"] for job in install(world)["jobs"]] == [False] * 4
    assert (snapshot(world), {path: path.stat().st_mtime_ns for path in records}) == (installed, records)
    assert all(any(ask in call for ask in (" print ", " -l", " is-", "/query", "show-user")) for call in calls(world))
    assert [each["job"] for each in world.json("uninstall")["removed"]] == JOBS
    assert snapshot(world) == before
    assert not list(world.home.glob("stubs/*"))
    assert world.json("uninstall", "--scheduler", scheduler)["removed"] == []


@pytest.mark.parametrize(
    ("scheduler", "expected"),
    [
        ("launchd", ["enable gui/UID/com.automaton.night", "bootstrap gui/UID AGENTS/com.automaton.night.plist"]),
        (
            "systemd",
            ["--user daemon-reload", "--user enable automaton-night.timer", "--user restart automaton-night.timer"],
        ),
        ("schtasks", ["/create /tn AutomatonNight /xml HOME/schedule/AutomatonNight.xml /f"]),
    ],
)
def test_the_calls_that_load_a_unit(world, scheduler, expected):
    world.env["AUTOMATON_HOME"] = home = str(world.folder / "home")
    install(world, "night", "--scheduler", scheduler)
    made = [call.split(" ", 1)[1] for call in calls(world) if not call.startswith("loginctl")]
    agents = str(world.user_home / "Library/LaunchAgents")
    expected = [
        each.replace("UID", str(os.getuid())).replace("HOME", home).replace("AGENTS", agents) for each in expected
    ]
    assert made[-len(expected) :] == expected


def test_each_system_gets_its_own_scheduler(world):
    def chosen():
        return world.json("install", "night", "--dry-run")["jobs"][0]["scheduler"]

    assert chosen() == "systemd"
    world.write({"systemctl": "#!/bin/sh\necho 'Failed to connect to bus' >&2; exit 1"}, world.bin)
    assert chosen() == "cron"
    for platform, scheduler in (("darwin", "launchd"), ("win32", "schtasks")):
        world.on_platform(platform)
        assert chosen() == scheduler


def test_a_crontab_that_cannot_be_read_is_not_taken_for_an_empty_one(world):
    world.write({"table": TABLE, "unreadable": ""}, world.folder)
    assert "Permission denied" in install(world, "--scheduler", "cron", code=1)["error"]
    assert (world.folder / "table").read_bytes() == TABLE
    assert set(calls(world)) == {"crontab -l"}
    assert not list(world.home.glob("stubs/*"))


@pytest.mark.parametrize("scheduler", ["cron", "launchd"])
def test_a_refused_install_leaves_nothing(world, scheduler):
    before = snapshot(world)
    world.write({"refusing": ""}, world.folder)
    assert "failed" in install(world, "--scheduler", scheduler, code=1)["error"]
    assert snapshot(world) == before
    assert {job["status"] for job in world.json("status")["jobs"]} == {"Disabled"}


def test_changing_the_scheduler_takes_the_old_unit_away(world):
    before = snapshot(world)
    install(world, "--scheduler", "systemd")
    install(world, "--scheduler", "cron")
    assert not list(world.folder.glob("loaded-*")) and not list(world.user_home.rglob("*.timer"))
    world.cli("uninstall")
    assert snapshot(world) == before


def test_a_unit_that_outlived_its_home_can_be_uninstalled(world):
    install(world, "--scheduler", "cron")
    world.env["AUTOMATON_HOME"] = str(world.folder / "another")
    assert len(world.json("uninstall", "--scheduler", "cron")["removed"]) == 4
    assert not (world.folder / "table").exists()


def test_the_flags_and_the_interval(world):
    (job,) = world.json("--install-rule-scan-schedule", "--interval", "3600", "--no-doctor")["jobs"]
    assert (job["job"], job["interval_seconds"]) == ("rule-scan", 3600)
    assert [job["interval_seconds"] for job in install(world)["jobs"]] == [86_400, 3600, 2_592_000, 86_400]
    for bad in (["--interval", "3600"], ["cleanup", "--interval", "0"], ["night", "--interval", "200000"], ["nite"]):
        install(world, *bad, code=2)


@pytest.mark.parametrize("scheduler", ["cron", "schtasks"])
def test_a_stub_works_from_an_empty_environment_keeps_no_key_and_bounds_its_log(world, scheduler):
    world.write({"own-tool": "#!/bin/sh\necho made > made.txt"}, world.folder / "my 100% tools")
    world.env["PATH"] += f":{world.folder}/my 100% tools"
    world.env |= {"ANTHROPIC_API_KEY": "made-up-secret", "HTTPS_PROXY": "http://me:made-up-secret@127.0.0.2:9"}
    world.charter(night_starts="00:00", night_ends="00:00", check="own-tool")
    world.orders("N-01 One")
    world.write({"env": "KEY=1\n"}, world.home)
    paths = install(world, "night", "--scheduler", scheduler)["jobs"][0]["files"]
    assert not any(b"made-up-secret" in Path(path).read_bytes() for path in paths)
    assert (world.home / "env").stat().st_mode & 0o777 == 0o600
    world.write({"logs/night.log": "x" * (2 << 20)}, world.home)
    subprocess.run(["/bin/sh" if scheduler == "cron" else sys.executable, paths[0]], env={}, check=True)
    assert world.branches() == ["automaton/N-01"]
    log = (world.home / "logs/night.log").read_text()
    assert "proposed" in log and "xxx" not in log


def test_install_says_what_a_closed_lid_does(world):
    said = world.cli("install", "--no-doctor").stdout
    assert "A closed lid stops a night" in said and "caught up until 16:00" in said and "enable-linger" in said


@pytest.mark.parametrize("scheduler", ["launchd", "systemd", "cron"])
@pytest.mark.sampled
def test_install_finds_a_key_that_only_the_terminal_has(world, scheduler):
    world.write({"claude": WORKING_CLAUDE}, world.bin)
    world.control("models.json", json.dumps({"models": [{"name": "sonnet", "provider": "claude"}]}))
    world.env["ANTHROPIC_API_KEY"] = "made-up-key"
    found = world.json("install", "night", "--scheduler", scheduler, code=1)["doctor"]["checks"]
    assert [
        each for each in found if each["status"] == "failed" and "ANTHROPIC_API_KEY" in each["message"] + each["fix"]
    ]
    assert not [each for each in found if "did not start doctor" in each["message"]]
    world.write({"env": "ANTHROPIC_API_KEY=made-up-key\n"}, world.home)
    done = world.start("install", "night", "--json").communicate()[0]
    assert {each["name"] for each in json.loads(done)["doctor"]["checks"] if each["status"] == "failed"} <= {"schedule"}
    assert not (world.folder / "loaded-com.automaton.doctor").exists()
