"""Turning what other parts report, or raise, into checks."""

import re
from collections.abc import Iterable

from automaton.audit.finding import DAMAGE, damage
from automaton.doctor.result import Check, Status
from automaton.errors import BadControl, Refusal

_BEFORE_THE_FIX = (r"\. (?:To fix it,|Fix:) ", r"\. (?=[A-Z])", "; ", ": ")
AGAIN = "mend that, then run `automaton doctor` again"


def told(name: str, subject: str, text: str, status: Status = "failed", otherwise: str = AGAIN) -> Check:
    """From a message that ends in its fix. What is in brackets is another program's words, and is never that."""
    own = re.sub(r"\((?:[^()]|\([^()]*\))*\)", lambda found: "_" * len(found[0]), text)
    if gap := next(filter(None, (re.search(mark, own) for mark in _BEFORE_THE_FIX)), None):
        return Check(name, subject, status, text[: gap.start()], text[gap.end() :].removesuffix("."))
    return Check(name, subject, status, text.removesuffix("."), otherwise)


def guarded(name: str, subject: str, checks: Iterable[Check]) -> list[Check]:
    """What a generator finds, and then whatever stopped it, so that one fault hides no other."""
    found: list[Check] = []
    try:
        found.extend(checks)
    except BadControl as error:
        found += [told("control", subject, str(fault)) for fault in error.faults]
    except DAMAGE as error:
        harm = damage(error)
        found.append(Check("journal", harm.subject, "failed", harm.message, harm.fix))
    except Refusal as error:
        found.append(told(name, subject, str(error)))
    except OSError as error:
        fix = "check that path's rights and the free disk space"
        found.append(Check(name, subject, "failed", f"the system refused: {error}", fix))
    return found
