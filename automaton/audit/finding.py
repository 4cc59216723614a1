"""One thing that is wrong, and the way in which a file that cannot be read becomes one."""

import sqlite3
from collections.abc import Iterable

import msgspec
from msgspec import Struct

from automaton.errors import BadControl, Fault, Refusal
from automaton.text import one_line

DIVERGENCE, TASK_STATE, STUCK_TASK, ARTIFACT = "model_divergence", "bad_task_state", "stuck_task", "missing_artifact"
CONTROL, LOOP, EXPIRING, SPEND = "invalid_control", "invalid_loop", "expiring_loop", "over_cap"
STALE, BRANCH, SANDBOX = "stale_proposal", "branch_mismatch", "no_sandbox"
SCHEDULE, MISSED = "misconfigured_schedule", "missed_night"
JOURNAL, UNCHECKED = "damaged_journal", "unchecked"
DAMAGE = (sqlite3.Error, msgspec.DecodeError)


class Finding(Struct, frozen=True):
    category: str
    subject: str
    message: str
    fix: str

    def __str__(self) -> str:
        return f"{self.subject}: {self.message}. Fix: {self.fix}."


class InCode(Finding, frozen=True):
    """About a change to the repository's files, which are all that a maker can reach."""


def of_fault(category: str, subject: str, fault: Fault) -> Finding:
    return Finding(category, subject, f"{fault.file}:{fault.line}: {fault.message}", fault.fix)


def damage(cause: object) -> Finding:
    fix = "restore journal.sqlite in automaton's home from a backup; to start afresh, move that home away"
    return Finding(JOURNAL, "journal.sqlite", f"the journal cannot be used ({one_line(str(cause), 200)})", fix)


def guarded(check: Iterable[Finding], subject: str, category: str = CONTROL) -> list[Finding]:
    """What a generator finds, and then whatever stopped it, so that one broken file hides nothing else."""
    found: list[Finding] = []
    try:
        found.extend(check)
    except BadControl as error:
        found += [of_fault(category, subject, fault) for fault in error.faults]
    except DAMAGE as error:
        found.append(damage(error))
    except (Refusal, OSError) as error:
        message = f"it could not be checked ({one_line(str(error))})"
        found.append(Finding(UNCHECKED, subject, message, "mend that, then audit again"))
    return found
