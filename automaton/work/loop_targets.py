"""A loop's targets. Each is an entry of its own, with its own cursor, breaker and proposal. Pure."""

import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

from msgspec import structs

from automaton.config.entries import TARGET_MARK, Entry, owner
from automaton.config.loops import Loop
from automaton.git.user_repository import PREFIX, Branches
from automaton.project import digest
from automaton.storage.github import Case
from automaton.text import is_utf8

INTEGRATION = "integration"
LONGEST = 48


def expand(entries: Iterable[Entry], branches: Branches, cases: Mapping[str, Case] = {}) -> list[Entry]:
    """The entries, with its targets in the place of each loop that has some."""
    return [each for entry in entries for each in _targets(entry, branches, cases) or [entry]]


def _targets(loop: Entry, branches: Branches, cases: Mapping[str, Case]) -> list[Entry]:
    if not isinstance(loop, Loop) or loop.parent or loop.faults or loop.status != "active":
        return []
    found: list[Entry] = [_of_branch(loop, name) for name in matching(loop.branches, branches)]
    its = sorted((pair for pair in cases.items() if owner(pair[0]) == loop.id), key=lambda pair: pair[1].number)
    its = [(work, case) for work, case in its if case.events is not None or loop.pr_enabled]
    beside = [loop] if not found and any(case.events is None for _, case in its) else []
    return [*found, *beside, *(_of_case(loop, work, case) for work, case in its)]


def _of_branch(loop: Loop, name: str) -> Loop:
    work = loop.id + TARGET_MARK + _safe(name)
    return structs.replace(loop, id=work, parent=loop.id, target=f"{INTEGRATION}:{name}", base=name)


def _of_case(loop: Loop, work: str, case: Case) -> Loop:
    found = structs.replace(loop, id=work, parent=loop.id, target=f"{case.kind}:{case.number}", number=case.number)
    return (
        structs.replace(found, base=case.base_name, head_branch=case.branch, fork=case.fork_point)
        if case.head
        else found
    )


def matching(patterns: Sequence[str], branches: Branches) -> list[str]:
    """The default branch first. The last pattern that matches a name decides, and a proposal is never a target."""

    def is_wanted(name: str) -> bool:
        last = next((each for each in reversed(patterns) if fnmatchcase(name, each.removeprefix("!"))), "!")
        return not last.startswith("!") and not name.startswith(PREFIX) and " " not in name  # nor a pull request

    names = filter(is_utf8, branches.tips if patterns else ())
    return sorted(filter(is_wanted, names), key=lambda name: name != branches.default)


def _safe(name: str) -> str:
    """Fit for a ref, a shell and a file system that ignores case. No branch has `//`, so `++` marks a digest."""
    if re.fullmatch(r"[a-z0-9][a-z0-9._/-]*", name) and len(name) <= LONGEST:
        return name.replace("/", "+")
    words = "-".join(re.findall(r"[a-z0-9]+", name.lower()))[: LONGEST - 12]
    return f"{words}++{digest(name.encode(errors='surrogateescape'))[:10]}"
