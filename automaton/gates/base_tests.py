"""What it takes to put the base's own test suite back into a candidate. No cheat on the tests' side survives that."""

import re

from msgspec import Struct

from automaton.gates import test_changes, test_config, test_parser
from automaton.gates.file_versions import Versions
from automaton.git.diff import Change


class Undoing(Struct):
    edited: list[str] = []  # to have as the base does
    added: list[str] = []  # to leave out
    texts: dict[str, str] = {}  # Rust sources, with the tests that the base has in them

    def __bool__(self) -> bool:
        return bool(self.edited or self.added or self.texts)


def undoing(changes: list[Change], check: str, versions: Versions) -> Undoing:
    found, named = Undoing(), re.findall(r"[\w./-]+", check.replace("./", ""))
    asked_for = {folder + name for folder in test_config.folders(check) for name in named}

    def belongs(path: str) -> bool:
        return test_changes.is_of_suite(path) or test_config.prepares_tests(path, check, versions.old)

    for change in changes:
        if not change.is_new and belongs(change.old_path):
            found.edited.append(change.old_path)
        if belongs(change.path):
            # One that the check names, or that was source before, cannot be done without.
            is_added = change.is_new or (change.path != change.old_path and belongs(change.old_path))
            found.added += [change.path] if is_added and change.path not in asked_for else []
        elif change.path.endswith(".rs") and not change.is_deleted:
            old, new = versions.old(change.old_path), versions.new(change.path)
            restored = test_parser.with_rust_tests(new, [old[start:end] for start, end in test_parser.rust_tests(old)])
            found.texts |= {change.path: restored} if restored != new else {}
    return found
