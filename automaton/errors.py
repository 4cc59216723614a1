"""Errors that are the operator's to fix. Anything else that is raised is a bug."""

from collections.abc import Iterable

from msgspec import Struct


class Refusal(Exception):
    """The command cannot do its job. The message says why, and what to do."""

    exit_code = 1


class BadInput(Refusal):
    exit_code = 2


class Fault(Struct, frozen=True):
    """One mistake in a control file."""

    file: str
    line: int
    message: str
    fix: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}. Fix: {self.fix}."


class BadControl(BadInput):
    def __init__(self, faults: Iterable[Fault]) -> None:
        self.faults = list(faults)
        super().__init__("\n".join(map(str, self.faults)))


class TooLarge(Refusal):
    """A file, or a program's output, is past its limit."""
