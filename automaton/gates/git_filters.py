"""Files that git stores through a filter. Only that of Git LFS can be applied here."""

import os
from collections.abc import Iterator

from automaton.domain.run import Rejection
from automaton.gates import paths
from automaton.git import attributes
from automaton.git.checkout import Checkout
from automaton.git.diff import Change
from automaton.git.mirror import Mirror
from automaton.text import visible

NAMED = 20


def inspect(checkout: Checkout, changes: list[Change], start: str, snapshot: str) -> list[Rejection]:
    mirror, written = checkout.mirror, [each for each in changes if not each.is_deleted]
    found, rules = [_new_rules(mirror, changes, start, snapshot)], mirror.survey(start).rules
    if rules.filters - {b"lfs"}:
        found += _unfiltered(checkout, written)
    if rules.lfs:
        found += _in_lfs(mirror, written, start, snapshot)
    return [Rejection([*map(visible, each.files[:NAMED])], each.issue, each.fix) for each in found if each.files]


def _new_rules(mirror: Mirror, changes: list[Change], start: str, snapshot: str) -> Rejection:
    touched = [path for path in paths.of(changes) if os.path.basename(path) == attributes.FILE]
    old, new = (mirror.survey(commit).rules.filtering() if touched else {} for commit in (start, snapshot))
    return Rejection(
        [path for path in touched if old.get(path) != new.get(path)],
        "Which files git filters, re-encodes or keeps in LFS cannot be changed here.",
        "Undo that, or answer blocked and ask the operator to do it.",
    )


def _unfiltered(checkout: Checkout, written: list[Change]) -> Iterator[Rejection]:
    asked = b"\0".join(os.fsencode(each.path) for each in written)
    said = os.fsdecode(checkout.git("check-attr", "--cached", "-z", "--stdin", "filter", stdin=asked)).split("\0")
    filter_of = dict(zip(said[::3], said[2::3], strict=False))
    for name in {*filter_of.values()} - {"unspecified", "unset", "set", "lfs"}:
        yield Rejection(
            [path for path, its in filter_of.items() if its == name],
            f"Git stores these through the filter {visible(name)}, which cannot run here, so they would be "
            "committed unfiltered.",
            "Undo your changes to them.",
        )


def _in_lfs(mirror: Mirror, written: list[Change], start: str, snapshot: str) -> Iterator[Rejection]:
    before, after = mirror.survey(start).pointers, mirror.survey(snapshot).pointers
    known = {*before.values()}
    new = [each for each in written if each.path in after and after[each.path] not in known]
    lacking = mirror.lfs.lacking({each.path: after[each.path] for each in new})
    yield Rejection(lacking, "This is a Git LFS pointer to content that is not here.", "Write the content itself.")
    for change in new:  # the other gates have read only as much as fits in a diff
        if held := mirror.lfs.secrets_in(after[change.path]):
            old = mirror.lfs.secrets_in(before[change.old_path]) if change.old_path in before else {}
            read = "\n".join(change.added)
            if kinds := sorted({kind for value, kind in held.items() if value not in old and value not in read}):
                yield Rejection([change.path], f"Its content holds {' and '.join(kinds)}.", "Remove it.")
