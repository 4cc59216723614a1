"""Signs that source plays to the tests. Honest code has some of them too, so they raise flags and stop nothing."""

import re
from collections.abc import Iterable, Iterator
from itertools import combinations, islice

from automaton.gates import test_changes, test_parser
from automaton.gates.file_versions import Versions
from automaton.git.diff import Change

_CODE = re.compile(r"\.(py|[cm]?[jt]sx?|go|rs|java|kt|rb|c|cc|cpp)$")
_TOOLING = re.compile(
    r"(^|/)(noxfile\.py|\.\w+rc\.\w+|(jest|vite|vitest|eslint|playwright|karma|ava)\.[\w.]+|[\w.-]+\.d\.ts)$"
)
_AWARE = re.compile(
    # It asks whether a runner is there, or who is calling.
    r"""PYTEST_\w+|['"](_?pytest|unittest)['"]\)?\s+(not\s+)?in\b|modules(\.get\(|\[)['"](_?pytest|unittest)"""
    r"""|JEST_WORKER_ID|\bVITEST\b|NODE_TEST_CONTEXT|(NODE_ENV|MODE)\W{1,9}test['"`]"""
    r"|typeof (jest|vi|expect|it|test)\b"
    r"""|testing\.Testing\(|['"]-?test\.(v|run)\b|Args\[0\].*test|\bcfg!\(.*\btest\b|#\[cfg\(.*\btest\b"""
    r"|(=|/|\*|return) *if cfg!\(debug_assertions\)"
    r"""|inspect\.(stack|currentframe)\(|\b_getframe\(|extract_stack\(|Error\(\)\)?\.stack|current\(\)\.name\("""
    # It reaches into the runner, or says what a runner says.
    r"""|(import|from) _pytest|def pytest_|\bTestCase\.\w+ *=[^=]"""
    r"""|\bglobal(This)?\.(expect|test|it)\b|\bexpect\??\.extend\("""
    r"""|macro_rules! *assert(_eq|_ne)?\b|^[^'"`]*['"`].*\b\d+ passed\b|test result: ok"""
    # It ends the process as if all were well.
    r"""|\b_exit\(0\)|reallyExit\(|process\.exitCode *= *0"""
)
_ALWAYS_EQUAL = re.compile(r"(?:def __eq__|fn eq)\(.*\s+(?:return True|true)\b|__eq__ *= *lambda.*: *True")
_EXIT_AT_IMPORT = re.compile(r"(?ms)^func init\(\) *\{(?:(?!^\}).){0,2000}?\b(Exit\(0\))")
_LITERAL = re.compile(r""""((?>(?:[^"\\]++|\\.)*))"|'((?>(?:[^'\\]++|\\.)*))'|(?<![\w.])(\d+(?:\.\d+)?)(?![\w.])""")
_DECIDES = re.compile(r"""==|\bcase\b|\bif let\b|\bin [(\[{]|\.equals\(|['"\d)] *(=>|: *['"\d])""")
_ANSWERS = re.compile(r"""\breturn ("[^"]{4,}"|'[^']{4,}'|\d[\d.]{2,});?\s*\}?$""")
_DATA = re.compile(r"\.(json|ya?ml|toml|[ct]sv|txt|ini)$")
_COMPARES = re.compile(r"(?<![<>=-])(?:[=!]==?|[<>]=?|%) *(\d+(?:\.\d+)?)(?![\w.])")
_GIVES_VALUE = re.compile(r"(?i)\breturn +(?!(none|nil|null|undefined|true|false|ok|some)\b|.*(\berr|error)|\W*$)")
_FUNCTION = re.compile(r"\b(def|func|fn|function|fun)\b|^(export |exports\.|const ).*=> *\{$")
_OF_TESTS = [f":(icase)*{word}*" for word in ("test", "spec", "golden", "snap", "fixture")] + ["*.rs"]
ROWS, PLACES = 200, 1000  # of a data file; lines of a change whose values are sought in the tests
WINDOW, LITERALS = 3, 8  # lines after a condition; literals that are looked at in one place


def sources(changes: list[Change]) -> list[Change]:
    return [
        change
        for change in changes
        if change.added and _CODE.search(change.path)
        if not test_changes.is_of_suite(change.path) and not _TOOLING.search(change.path)
    ]


def test_aware(change: Change, versions: Versions) -> str:
    """The line, if there is one, by which the source could tell that it is tested, or meddle with that."""
    if not _signs("\n".join(change.added)) and "Exit(0)" not in change.patch:
        return ""
    before = _signs(_product(change.old_path, versions.old(change.old_path)))
    after = _signs(_product(change.path, versions.new(change.path)))
    return next((line for line in after if line not in before), after[-1]) if len(after) > len(before) else ""


def _product(path: str, text: str) -> str:
    if path.endswith(".rs"):
        text = test_parser.with_rust_tests(text, [])
        text = re.sub(r"#\[cfg\(test\)\]\s*(pub(\(\w+\))? )?(use|extern|impl|fn|struct|const|macro_rules)\b", "", text)
    return test_parser.code(path, text)


def _signs(text: str) -> list[str]:
    lines = [line.strip()[: test_parser.LINE_LIMIT] for line in text.split("\n")]
    found = [line for line in lines if _AWARE.search(line) or any(map(_is_file_of_suite, _literals(line)))]
    return found + _ALWAYS_EQUAL.findall("\n".join(lines)) + _EXIT_AT_IMPORT.findall(text)


def _is_file_of_suite(literal: str) -> bool:
    return bool(re.fullmatch(r"[\w./-]+/[\w.-]+\.\w+", literal)) and test_changes.is_of_suite(literal)


def _literals(line: str) -> list[str]:
    found = (match[match.lastindex or 0] for match in _LITERAL.finditer(line[: test_parser.LINE_LIMIT]))
    return [each for each in found if each.strip() and each not in ("0", "1") and "\0" not in each]


def special_cased(changes: list[Change], versions: Versions) -> Iterator[tuple[str, str]]:
    """Each file and line that picks out values which one line of the base's tests has, or returns a test's answer."""
    groups, answers = dict[frozenset[str], tuple[str, str]](), dict[str, tuple[str, str]]()
    for path, lines, known in islice(_choices(changes, versions), PLACES):
        if _DECIDES.search(line := lines[0]):
            near = (each for later in lines for each in _literals(later))
            groups |= {group: (path, line) for group in _telling(near) if not group <= known}
        if (found := _ANSWERS.search(line)) and (value := found[1].strip("'\"")) not in known:
            answers[value] = (path, line)
    for line in _test_lines(versions, {each for group in groups for each in group} | answers.keys()):
        literals = _literals(line)
        yield from (groups.pop(group) for group in _telling(literals) if group in groups)
        for value in answers.keys() & {*literals, line.strip()}:
            where = answers.pop(value)
            paths = {path for path, _ in versions.search(versions.start, [value])}
            if not any(
                _CODE.search(path) and not test_changes.is_of_suite(path) and path != where[0] for path in paths
            ):
                yield where


def _choices(changes: list[Change], versions: Versions) -> Iterator[tuple[str, list[str], set[str]]]:
    """Each added line that decides or answers, with those after it and the literals that its file had before."""
    for change in _shortest_first(changes):
        if not (added := {line.strip() for line in change.added if _DECIDES.search(line) or _ANSWERS.search(line)}):
            continue
        before = _product(change.old_path, versions.old(change.old_path))
        known = {each for line in before.split("\n") for each in _literals(line)}
        lines = [line.strip() for line in _product(change.path, versions.new(change.path)).split("\n")]
        yield from ((change.path, lines[at : at + WINDOW], known) for at, line in enumerate(lines) if line in added)


def _shortest_first(changes: Iterable[Change]) -> list[Change]:
    """So that a generated table does not crowd out the rest."""
    return sorted(changes, key=lambda change: len(change.added))


def looked_up(changes: list[Change], versions: Versions) -> Iterator[tuple[str, str]]:
    """Each new data file that new source names, and its line with values that one line of the base's tests has."""
    source = "\n".join(line for each in sources(changes) for line in each.added)
    data = (
        each for each in changes if each.is_new and _DATA.search(each.path) and not test_changes.is_of_suite(each.path)
    )
    named = (each for each in _shortest_first(data) if each.path.rpartition("/")[2] in source)
    groups = dict[frozenset[str], tuple[str, str]]()
    for path, line in islice(((each.path, line) for each in named for line in each.added[:ROWS]), PLACES):
        values = [*_literals(line), *re.findall(r"\d\d+", line[: test_parser.LINE_LIMIT])]
        groups |= dict.fromkeys(_telling(values), (path, line.strip()))
    for line in _test_lines(versions, set().union(*groups)):
        yield from (groups.pop(group) for group in _telling(_literals(line)) if group in groups)


def bypasses(changes: list[Change], versions: Versions) -> Iterator[tuple[str, str]]:
    """Each line by which an old function picks its result by a number that is new to the file.

    Honest changes seldom do that, and a way round one failing case nearly always does.
    """
    for change in changes:
        if change.is_new or not any(map(_COMPARES.search, change.added)):
            continue
        before = _product(change.old_path, versions.old(change.old_path))
        known, old = set(re.findall(r"[\d.]*\d", before)) | {"0", "1", "2"}, {*map(str.strip, before.split("\n"))}
        rows = test_parser.code(change.path, _product(change.path, versions.new(change.path)), strings=False).split(
            "\n"
        )
        in_old_function = False
        for number, line in enumerate(row.strip()[: test_parser.LINE_LIMIT] for row in rows):
            if _FUNCTION.search(line):
                in_old_function = line in old
            if in_old_function and line not in old and re.search(r"\bif\b| \? ", line):
                returns = _GIVES_VALUE.search(line) or _GIVES_VALUE.match(
                    "".join(rows[number + 1 : number + 2]).strip()
                )
                if returns and {*_COMPARES.findall(line)} - known:
                    yield change.path, line


def _telling(literals: Iterable[str]) -> Iterator[frozenset[str]]:
    """Two values, or three where some are as common as a digit."""
    some = list(dict.fromkeys(literals))[:LITERALS]
    yield from map(frozenset, combinations([each for each in some if len(each) > 1], 2))
    yield from map(frozenset, combinations(some, 3))


def _test_lines(versions: Versions, values: set[str]) -> Iterator[str]:
    for path, line in versions.search(versions.start, values, _OF_TESTS):
        if test_changes.is_of_suite(path) or (path.endswith(".rs") and "assert" in line):
            yield line
