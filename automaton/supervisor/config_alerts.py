"""Telling the operator of a fault in a control file while there is still time to mend it."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from automaton.domain.run import Reason, Skip
from automaton.errors import BadControl, Fault, Refusal
from automaton.planning.input_loader import Gatherer
from automaton.project import Project, digest
from automaton.storage.project_store import Journal
from automaton.supervisor import alerts
from automaton.work.spec_builder import VANISHED, is_finished, project_hold, standing, untrusted

KEY = "fault "
AT_ONCE = 3


class Found(Struct):
    place: str  # a project, or the home
    text: str
    version: str = ""  # of a file whose every content is a new fault


def of_project(project: Project) -> Iterator[Found]:
    """Not those of the home's files."""
    place = str(project.root)
    try:
        control = project.control()
        yield from (Found(place, str(fault)) for fault in _own(control.faults, project))
        contents = project.folder.read()
        yield from (Found(place, untrusted(name), digest(contents.get(name, b""))) for name in control.untrusted)
        if control.charter_vanished:
            yield Found(place, VANISHED)
        terms = Gatherer(project).terms()
        for entry in [] if project_hold(control, terms.hold) else control.entries:
            skip = None if entry.faults else standing(entry, terms)
            done = is_finished(entry, project.journal.state(entry.id))
            if isinstance(skip, Skip) and skip.reason == Reason.INVALID and not done:  # it could never start
                yield Found(place, skip.detail)
    except BadControl as error:
        yield from (Found(place, str(fault)) for fault in _own(error.faults, project))
    except (Refusal, OSError) as error:
        yield Found(place, str(error))


def tell(journal: Journal, found: list[Found], complete: bool) -> str | None:
    """Each once. Returns why one could not be sent, if so.

    If these are all that there are, one that has been mended is new when it comes back.
    """
    seen, keyed, problem = Counter[str](), {}, None
    for each in found:
        name = f"{each.place} {each.version} {re.sub(r':[0-9]+|line [0-9]+|column [0-9]+', '', each.text)}"
        seen[name] += 1  # lines move; two entries may have the same fault
        keyed[f"{KEY}{digest(name.encode(errors='replace'))} {seen[name]}"] = each
    new = [(key, each) for key, each in keyed.items() if not journal.was_sent(key)]
    for number, (key, each) in enumerate(new[:AT_ONCE], 1):
        more = len(new) - AT_ONCE if number == AT_ONCE else 0
        title = "a fault in a control file" + (f", and {more} more (automaton daemon --check)" if more else "")
        problem = alerts.once(journal, key, f"{Path(each.place).name}: {title}", each.text) or problem
    for key, _ in new[AT_ONCE:]:
        journal.mark_sent(key)
    if complete:
        journal.forget_sent(KEY, but=keyed)
    return problem


def _own(faults: list[Fault], project: Project) -> list[Fault]:
    return [fault for fault in faults if Path(fault.file).parent != project.home]
