"""Windows: a task that runs while the operator is logged on, on battery too."""

import ntpath
import re
from contextlib import AbstractContextManager
from pathlib import Path

from automaton.errors import Refusal
from automaton.schedule import jobs, windows_tasks
from automaton.schedule.base import DOCTOR, Unit
from automaton.schedule.windows_tasks import Task

STUB = "automaton.pyw"


def files(unit: Unit) -> dict[Path, bytes]:
    return {_build_task(unit, unit.job.name).xml_path: windows_tasks.encode_xml(_build_xml(unit))}


def load(unit: Unit) -> None:
    _build_task(unit, unit.job.name).create()


def unload(unit: Unit) -> bool:
    return _build_task(unit, unit.job.name).delete()


def is_loaded(unit: Unit) -> bool:
    return _build_task(unit, unit.job.name).is_enabled()


def obstacle() -> None:
    return None


def caveat() -> str:
    return "It polls while you are logged on; the screen may be locked."


def doctor(unit: Unit) -> AbstractContextManager[bool]:
    return _build_task(unit, DOCTOR).run_once(_build_xml(unit, DOCTOR))


def _build_xml(unit: Unit, *stub_arguments: str) -> str:
    python = str(unit.python.with_name("pythonw.exe"))
    for path in (python, str(unit.stub)):
        if any(ntpath.expandvars(name) != name for name in re.findall(r"(?=(%[^%]+%))", path)):
            raise Refusal(
                f"Windows would expand the variable in {path}, and has no way to quote it. Use another folder."
            )
    return windows_tasks.build_xml(unit, f'"{python}"', " ".join(["-I", f'"{unit.stub}"', *stub_arguments]))


def _build_task(unit: Unit, job_name: str) -> Task:
    name = windows_tasks.get_task_name(job_name)
    return Task(name, jobs.folder(unit.home) / f"{name}.xml")
