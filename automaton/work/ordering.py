"""Orders that build on other work. Pure."""

from collections.abc import Callable, Collection, Mapping, Sequence

from automaton.config.entries import Entry
from automaton.config.value_parsers import Unreadable
from automaton.domain.review_statistics import turned_down
from automaton.domain.run import Outcome, Reason, Skip
from automaton.domain.work_state import WorkState

BEHIND = "it comes after "


def named_by(entry: Entry) -> str:
    return getattr(entry, "after", None) or ""


def find(name: str, entries: Sequence[Entry]) -> Entry | None:
    alike = (each for each in entries if each.id.lower() == name.lower())
    return min(alike, key=lambda each: getattr(each, "ticked", False), default=None)


def line_of(entry: Entry, entries: Sequence[Entry], is_known: Callable[[str], bool]) -> list[Entry]:
    """The entry, what it comes after, and so on. Raises Unreadable."""
    line = [entry]
    while (name := named_by(line[-1])) and not getattr(line[-1], "ticked", False):
        if name.lower() in (each.id.lower() for each in line):
            circle = " after ".join([*(each.id for each in line), name])
            raise Unreadable(f"it could never start, since it has {circle}", "remove one `after`")
        if not (parent := find(name, entries)):
            if line[1:] or is_known(name):
                break
            raise Unreadable(f"after names {name}, and there is no such work", "give the id of an order, loop or task")
        line.append(parent)
    return line


def parents_first(entries: Sequence[Entry]) -> list[Entry]:
    """Otherwise in their own order."""
    found, waiting, unplaced = [], dict[str, list[Entry]](), {each.id.lower() for each in entries}
    for entry in entries:
        if (parent := named_by(entry).lower()) in unplaced:
            waiting.setdefault(parent, []).append(entry)
            continue
        ready = [entry]
        for each in ready:
            found.append(each)
            unplaced.discard(each.id.lower())
            ready += waiting.pop(each.id.lower(), [])
    return [*found, *(each for circle in waiting.values() for each in circle)]


def footing(
    work: str,
    base: str,
    name: str,
    parent: Entry | None,
    state: WorkState,
    fates: Mapping[int, str],
    coming: Collection[str],
) -> str | Skip:
    """The work whose branch to build on; nothing, if the base has its change; or why not yet."""
    proposal, is_loop = state.proposal, state.last_run and not state.identity
    settled = (state.retired or is_loop or getattr(parent, "ticked", False)) and not (state.rework or state.undelivered)
    if proposal and proposal.base != base:
        return Skip(
            work, Reason.INVALID, f"it comes after {name}, which is for {proposal.base}. Fix: give it that base."
        )
    if name in coming or (proposal and settled):
        return name
    if not proposal and not state.rework and not getattr(parent, "ticked", False) and turned_down(fates):
        fix = f"`automaton revise {name} TEXT` redoes that; or take `after` out of this order"
        return Skip(work, Reason.PARKED, f"it comes after {name}, which you turned down; {fix}")
    if settled and (fates or not is_loop or state.last_outcome == Outcome.LANDED):
        return ""
    return Skip(work, Reason.NOT_DUE, f"{BEHIND}{name}, which is not finished")
