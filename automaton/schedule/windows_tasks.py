"""Tasks of the Windows Task Scheduler, managed from Windows itself or from WSL."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path

from msgspec import Struct

from automaton import files
from automaton.schedule.base import Unit, attempt, call, fill


class Task(Struct):
    name: str
    xml_path: Path
    find_program: Callable[[], str] = lambda: "schtasks"
    format_path: Callable[[Path], str] = str

    def create(self) -> None:
        """Create or replace the task from `xml_path`."""
        call(self.find_program(), "/create", "/tn", self.name, "/xml", self.format_path(self.xml_path), "/f")

    def delete(self) -> bool:
        """Delete the task, and return whether it existed."""
        exists = self._query_xml() is not None
        if exists:
            call(self.find_program(), "/delete", "/tn", self.name, "/f")
        return exists

    def is_enabled(self) -> bool:
        xml = self._query_xml()
        return xml is not None and b"<Enabled>false</Enabled>" not in xml

    @contextmanager
    def run_once(self, xml: str) -> Iterator[bool]:
        """Create the task without its triggers, yield whether it could be started, and delete it."""
        files.write(self.xml_path, encode_xml(re.sub(r"(?s)<Triggers>.*</Triggers>", "", xml)))
        try:
            self.create()
            yield not attempt(self.find_program(), "/run", "/tn", self.name).code
        finally:
            attempt(self.find_program(), "/delete", "/tn", self.name, "/f")
            files.remove(self.xml_path)

    def _query_xml(self) -> bytes | None:
        """Return the task's XML, which unlike messages is not localized, without the NUL bytes of UTF-16."""
        result = attempt(self.find_program(), "/query", "/tn", self.name, "/xml")
        return None if result.code else result.out.replace(b"\0", b"")


def get_task_name(job_name: str) -> str:
    return f"Automaton{job_name.title().replace('-', '')}"


def build_xml(unit: Unit, command: str, arguments: str) -> str:
    return fill(
        "schedules",
        "schtasks.xml",
        title=unit.job.title,
        label=unit.job.label,
        command=escape(command, quote=False),
        arguments=escape(arguments, quote=False),
        first_minute=f"{unit.minutes.start:02}",
        poll_minutes=unit.poll_minutes,
    )


def encode_xml(xml: str) -> bytes:
    return f"\ufeff{xml}".encode("utf-16-le")
