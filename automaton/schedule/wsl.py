"""WSL: a Windows task that starts the stub through wsl.exe.

WSL stops a distribution soon after its last terminal closes, and cron and systemd with it. wsl.exe starts it again,
and keeps it running until the poll ends.
"""

import getpass
import os
import re
from contextlib import AbstractContextManager
from pathlib import Path

from automaton import process
from automaton.errors import Refusal
from automaton.schedule import jobs, windows_tasks
from automaton.schedule.base import DOCTOR, Unit, attempt, failure
from automaton.schedule.windows_tasks import Task

STUB = "automaton.sh"
LINUX_SCHEDULER_CAVEAT = "It polls only while a WSL terminal is open. To lift that: automaton install --scheduler wsl"
_SYSTEM_DIRECTORY = r"%SystemRoot%\System32"


def is_wsl() -> bool:
    """Return whether this is a distribution. A container on WSL's kernel has neither the variable nor the program."""
    return bool(os.environ.get("WSL_DISTRO_NAME") or process.which("wslpath"))


def files(unit: Unit) -> dict[Path, bytes]:
    return {_build_task(unit, unit.job.name).xml_path: windows_tasks.encode_xml(_build_xml(unit))}


def load(unit: Unit) -> None:
    _build_task(unit, unit.job.name).create()


def unload(unit: Unit) -> bool:
    return _build_task(unit, unit.job.name).delete()


def is_loaded(unit: Unit) -> bool:
    return _build_task(unit, unit.job.name).is_enabled()


def obstacle() -> tuple[str, str] | None:
    if process.which(_find_schtasks()):
        return None
    return "schtasks.exe cannot be found", "enable [interop] and [automount] in /etc/wsl.conf"


def caveat() -> str:
    return "It polls while you are logged on to Windows; no terminal need be open. Set Windows not to sleep at night."


def doctor(unit: Unit) -> AbstractContextManager[bool]:
    return _build_task(unit, DOCTOR).run_once(_build_xml(unit, DOCTOR))


def _build_xml(unit: Unit, *stub_arguments: str) -> str:
    if re.search(r"%.+%", str(unit.stub)):
        raise Refusal(f"Windows could expand a variable in {unit.stub}. Set an AUTOMATON_HOME without % signs.")
    target = ["--distribution", _get_distribution(), "--user", getpass.getuser()]
    argv = [rf"{_SYSTEM_DIRECTORY}\wsl.exe", *target, "--exec", "/bin/sh", str(unit.stub), *stub_arguments]
    # Started directly, wsl.exe would open a console window at every poll.
    arguments = " ".join(map(_quote_argument, ["--headless", *argv]))
    return windows_tasks.build_xml(unit, rf"{_SYSTEM_DIRECTORY}\conhost.exe", arguments)


def _quote_argument(argument: str) -> str:
    """Quote `argument` for a Windows command line, in which only backslashes before a quote are special."""
    if not re.search(r'[\s"]', argument):
        return argument
    return '"' + re.sub(r'(\\*)"', r'\1\1\\"', argument) + '"'


def _build_task(unit: Unit, job_name: str) -> Task:
    """Return the job's task. All distributions and Windows itself share one namespace of tasks."""
    name = windows_tasks.get_task_name(job_name)
    return Task(
        name=f"{name}-{_get_distribution()}-{getpass.getuser()}",
        xml_path=jobs.folder(unit.home) / f"{name}.xml",
        find_program=_find_schtasks,
        format_path=_format_windows_path,
    )


def _get_distribution() -> str:
    """Return the distribution's name. Under sudo and SSH the variable is unset, and a dry run may be outside WSL."""
    if name := os.environ.get("WSL_DISTRO_NAME"):
        return name
    if not is_wsl():
        return "DISTRIBUTION"
    return _format_windows_path(Path("/")).rstrip("\\").rpartition("\\")[2]


def _find_schtasks() -> str:
    """Return the program's name or, with `appendWindowsPath=false`, its path on the mounted drive."""
    if process.which("schtasks.exe") or not process.which("wslpath"):
        return "schtasks.exe"
    return _convert_path("-u", r"C:\Windows\System32\schtasks.exe")


def _format_windows_path(path: Path) -> str:
    return _convert_path("-w", str(path))


def _convert_path(option: str, path: str) -> str:
    result = attempt("wslpath", option, path)
    if result.code:
        raise failure(["wslpath", option, path], result)
    return os.fsdecode(result.out).removesuffix("\n")
