"""The scheduler for WSL, with fakes for the Windows programs."""

import getpass
import shlex
import subprocess
from xml.etree import ElementTree

import pytest

from tests.support.fake_schedulers import PROGRAMS, RECORD, calls, install, stand_in

TASK_NAME = f"AutomatonNight-Ubuntu-24.04-{getpass.getuser()}"
WSLPATH = r"""#!/bin/sh
case $1 in
    -w) printf '%s\n' "//wsl.localhost/Ubuntu-24.04$2" | tr / '\\' ;;
    -u) echo "$(dirname "$0")/../system32/schtasks.exe" ;;
esac
"""
# Like Windows, it can open a file only by its Windows path.
TO_LINUX_PATH = r"""path=/$(printf %s "$5" | tr '\\' / | cut -d/ -f5-)
set -- "$1" "$2" "$3" "$4" "$path"
"""
SCHTASKS = f"{RECORD}{TO_LINUX_PATH}{PROGRAMS['schtasks']}\n"


@pytest.fixture
def project(world):
    stand_in(world, "crontab", "systemctl", "loginctl")
    world.write({"wslpath": WSLPATH, "schtasks.exe": SCHTASKS}, world.bin)
    world.env["WSL_DISTRO_NAME"] = "Ubuntu-24.04"
    return world


def test_default_task_starts_a_night_through_wsl_exe(project):
    project.env["AUTOMATON_HOME"] = str(project.folder / "my home & more")
    project.orders("N-01 Add a line")

    assert install(project, "night")["jobs"][0]["scheduler"] == "wsl"

    task = ElementTree.parse(project.folder / f"loaded-{TASK_NAME}")
    assert task.findtext(".//{*}Command") == r"%SystemRoot%\System32\conhost.exe"
    arguments, _, linux_command = task.findtext(".//{*}Arguments").partition(" --exec ")
    assert arguments.split() == [
        *("--headless", r"%SystemRoot%\System32\wsl.exe"),
        *("--distribution", "Ubuntu-24.04", "--user", getpass.getuser()),
    ]
    subprocess.run(shlex.split(linux_command), env={"AUTOMATON_NOW": project.env["AUTOMATON_NOW"]}, check=True)
    assert project.branches() == ["automaton/N-01"]


def test_install_is_idempotent_without_the_variable_and_the_windows_path(project):
    install(project, "night")
    del project.env["WSL_DISTRO_NAME"]
    (project.bin / "schtasks.exe").unlink()
    project.write({"system32/schtasks.exe": SCHTASKS}, project.folder)

    assert not install(project, "night")["jobs"][0]["changed"]

    project.cli("uninstall")
    assert f"schtasks.exe /delete /tn {TASK_NAME} /f" in calls(project)


def test_install_fails_when_windows_programs_cannot_be_started(project):
    (project.bin / "schtasks.exe").unlink()

    assert "schtasks.exe" in project.cli("install", "--no-doctor", code=1).stderr


def test_cron_in_wsl_names_the_command_that_replaces_it(project):
    notes = install(project, "night", "--scheduler", "cron")["notes"]
    assert any("automaton install --scheduler wsl" in note for note in notes)

    install(project, "night", "--scheduler", "wsl")

    assert not (project.folder / "table").exists()
    assert (project.folder / f"loaded-{TASK_NAME}").exists()
