"""Tests that are lost, skipped or rewritten. One that is only moved, renamed, merged or parametrised is not lost."""

import re
from collections import Counter, defaultdict

from automaton.domain.run import Rejection
from automaton.gates.file_versions import Versions
from automaton.gates.test_parser import Outline, Test, words
from automaton.git.diff import Change

CARRIED = 0.5  # the share of a vanished test's words that new test code must have, to stand for it
_FOLDER = re.compile(r"(^|/)(tests?|__tests__|spec|testdata|__snapshots__)/")
_NAMED = re.compile(
    r"(^|/)(tests?\.py|test_[^/]*\.py|[^/]*_test\.(py|go|rb|sh)|[^/]*[._-](test|spec)\.[cm]?[jt]sx?|[^/]*_spec\.rb|test[_.-][^/]*sh)$"
    r"|(^|/)tests?/.*\.(sh|bats)$|(^|/)test\.[cm]?[jt]s$|Tests?\.(java|kt|cs)$"
)
_BY_FOLDER = re.compile(r"(^|/)(tests?|__tests__)/.*\.([cm]?[jt]sx?|rs)$")
_PASSED_OVER = re.compile(r"(^|/)(\.[^/]+/|(_|\.|testdata/).*\.go$)")
_SUPPORT = re.compile(
    r"(?i)(^|/)(_*(fixtures?|goldens?|snapshots?|mocks|test[_-]?(data|utils?|helpers?|support))_*)/"
    r"|\.(snap|golden|ambr|approved\.\w+)$|(^|/)(setup[_-]?tests?|tests?[_-]?(setup|utils?|helpers?))\.\w+$|(^|/)tests\.rs$"
)
_NO_SUBSTANCE = re.compile(r"$|#(?!\[)|//|/?\*|(import|from|use|package) |['\"][\w./-]+['\"]$|.*\brequire\(['\"]")
_GIVES_UP = re.compile(r"(if\b.*)?\breturn\b( Ok\(\(\)\))?;?\s*\}?$")
_DOCTEST = re.compile(r"(?m)^-\s*(>>> |//[/!].*\bassert)|^ \s*>>> .*\n-\s*[^\s'\"]")
_ASK = "If the goal needs this, answer blocked and ask for may_change_tests."


def is_test(path: str) -> bool:
    """A test, or something that tests use."""
    return bool(_FOLDER.search(path) or _NAMED.search(path)) or path.rpartition("/")[2] == "conftest.py"


def is_of_suite(path: str) -> bool:
    """Also what they compare with or stand on, wherever that is kept."""
    return is_test(path) or bool(_SUPPORT.search(path))


class Comparison:
    """The tests of all changed files, before and after."""

    def __init__(self, changes: list[Change], versions: Versions) -> None:
        self._changes, self._versions = changes, versions
        self._old = {
            each.old_path: Outline(each.old_path, versions.old(each.old_path))
            for each in changes
            if not each.is_new and _holds_tests(each.old_path)
        }
        self._new = {
            each.path: Outline(each.path, versions.new(each.path))
            for each in changes
            if not each.is_deleted and _holds_tests(each.path)
        }
        self._old_lines, self._new_lines = _lines_by_name(self._old), _lines_by_name(self._new)

    def weakened(self) -> list[Rejection]:
        found, fresh, paths = [], self._fresh_words(), {each.old_path: each.path for each in self._changes}
        gone, skipped = self._unmatched()
        gone = {path: [test for test in tests if not _is_carried(test, fresh)] for path, tests in gone.items()}
        copies = self._untouched({test.name for tests in gone.values() for test in tests})
        for path, tests in gone.items():
            if names := [test.name for test in tests if (test.skips, *test.lines) not in copies]:
                issue = f"Tests were deleted, or are no longer collected: {', '.join(names[:5])}."
                found.append(Rejection([path], issue, f"Restore them. {_ASK}"))
        for old, path in paths.items():
            before, after = self._old.get(old), self._new.get(path)
            if before and before.rest and not before.tests and not after and _NAMED.search(old):
                found.append(Rejection([old], "A test file was deleted or moved away.", f"Restore it. {_ASK}"))
            if path in skipped or (after and after.focused > (before.focused if before else 0)):
                found.append(Rejection([path], "A test is newly skipped or singled out.", f"Let it run. {_ASK}"))
        return found

    def rewritten(self) -> list[str]:
        """The files in which tests are more than added to, moved or laid out anew."""
        added = {_bare(line) for each in self._changes for line in each.added}
        found = [
            each.old_path
            for each in self._changes
            if (_loses_lines(each, added) if is_of_suite(each.old_path) else _edits_doctest(each))
        ]
        for path, outline in self._old.items():
            for name in {test.name for test in outline.tests}:
                old, new = self._old_lines[name], self._new_lines.get(name, set())
                if any(map(_GIVES_UP.match, new - old)) or (not is_of_suite(path) and old - new):
                    found.append(path)
        return list(dict.fromkeys(found))

    def _unmatched(self) -> tuple[dict[str, list[Test]], set[str]]:
        """The old tests that have no namesake, by file; and the files whose namesakes have more skips."""
        spare = Counter((path, test.name, test.skips) for path, its in self._new.items() for test in its.tests)
        left = []
        for path, test in ((path, test) for path, its in self._old.items() for test in its.tests):
            if spare[key := (path, test.name, test.skips)]:
                spare[key] -= 1
            else:
                left.append((path, test))
        namesakes = defaultdict[str, list[tuple[int, str]]](list)
        for path, name, skips in sorted(spare.elements(), key=lambda key: -key[2]):
            namesakes[name].append((skips, path))
        gone, skipped = defaultdict[str, list[Test]](list), set()
        for path, test in sorted(left, key=lambda pair: pair[1].skips):
            if not namesakes[test.name]:
                gone[path].append(test)
            elif (now := namesakes[test.name].pop())[0] > test.skips:
                skipped.add(now[1])
        return gone, skipped

    def _untouched(self, names: set[str]) -> set[tuple[object, ...]]:
        """The tests of those other files that mention such a name: a test's second copy may go."""
        versions = self._versions
        paths = {path for path, _ in versions.search(versions.snapshot, names) if _holds_tests(path)} - {*self._new}
        return {(test.skips, *test.lines) for path in paths for test in Outline(path, versions.new(path)).tests}

    def _fresh_words(self) -> dict[int, set[str]]:
        """The words of test code that is new where it stands, by how many skips bear on it."""
        found = defaultdict[int, set[str]](set)
        for test in (test for outline in self._new.values() for test in outline.tests):
            found[test.skips] |= words(set(test.lines) - self._old_lines.get(test.name, set()))
        old = {line for outline in self._old.values() for line in outline.rest}
        if not any(found.values()):  # with no test to call it, a test's body that has become a helper runs no more
            old = old.union(*self._old_lines.values())
        found[0] |= words({line for path, its in self._new.items() if is_test(path) for line in its.rest} - old)
        return found


def _holds_tests(path: str) -> bool:
    return bool(_NAMED.search(path) or _BY_FOLDER.search(path) or path.endswith(".rs")) and not _PASSED_OVER.search(
        path
    )


def _lines_by_name(outlines: dict[str, Outline]) -> dict[str, set[str]]:
    found = dict[str, set[str]]()
    for test in (test for outline in outlines.values() for test in outline.tests):
        found.setdefault(test.name, set()).update(test.lines)
    return found


def _is_carried(test: Test, fresh: dict[int, set[str]]) -> bool:
    own = words(line for line in test.lines if test.name not in line) or words(test.lines)
    kept = {word for skips, its in fresh.items() if skips <= test.skips for word in own & its}
    return len(kept) >= CARRIED * len(own)


def _bare(text: str) -> str:
    return re.sub(r"[\s,;'\"()]", "", text)


def _loses_lines(change: Change, added: set[str]) -> bool:
    says = (lambda line: not _NO_SUBSTANCE.match(line.strip())) if is_test(change.old_path) else str.strip
    before, after = ([_bare(line) for line in lines if says(line)] for lines in (change.removed, change.added))
    return "".join(before) != "".join(after) and not added.issuperset(filter(None, before))


def _edits_doctest(change: Change) -> bool:
    return change.path.endswith((".py", ".rs")) and bool(_DOCTEST.search(change.patch))
