"""The tests in a file, and the skips that bear on each. It goes by indentation, so one reader serves every language."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property

from msgspec import Struct

LINE_LIMIT = 1000
_UNESCAPED = r"(?<!\\)(?:\\\\)*"


def _until(end: str) -> str:
    """A string's rest. It need not be closed, or each quote in one that is not would begin the search anew.

    It repeats a character, since a group would take memory for each turn.
    """
    return rf".*?(?:{_UNESCAPED}(?:{end})|\Z)"


_QUOTED = "|".join(quote + _until(rf"{quote}|(?=\n)") for quote in "\"'")
_SLASHES = r"(?P<comment>//[^\n]*|/\*.*?(?:\*/|\Z))"
_PROSE = {
    "py": rf"""(?P<comment>#[^\n]*)|(?P<long>\"\"\"|'''){_until("(?P=long)")}|{_QUOTED}""",
    "rb": rf"(?P<comment>#[^\n]*)|{_QUOTED}",
    "go": rf"{_SLASHES}|`[^`]*+`|{_QUOTED}",
    "rs": rf"""{_SLASHES}|\bb?r(?P<fence>#*)".*?(?:"(?P=fence)|\Z)|"{_until('"')}|'(?:[^'\\]|\\.)'""",
    # After these signs a slash begins a regular expression.
    "": rf"{_SLASHES}|(?<=[(,=:\[]) ?/(?![/*])[^\n]*?{_UNESCAPED}/|`{_until('`')}|{_QUOTED}",
}
_TEST = re.compile(
    r"""(?:async\s+)?def\s+(test\w*)|func\s+(?:\(.*?\)\s*)?((?:Test|Fuzz|Example)(?![a-z]|Main\b)\w*)"""
    r"""|(?:await\s+)?(?:t\.)?[xf]?(?:it|test)(?:\.(?!step|use|describe|before|after|extend)\w+)*"""
    r"""(?:[( ]\s*(?:"(.*?)"|'(.*?)'|`(.*?)`)|((?<=\.each).*|\(\s*(?:[\w.]+\s*[,+].*)?$))"""
)
_MARKED = re.compile(r"#\[(?:\w+::)*(?:rs)?test\b|@(?:Parameterized)?Test\b")
_NAMES = re.compile(
    r"(?:\b(?:def|func|function|fn|fun|void)\s+(?:\(.*?\)\s*)?|^(?:const |let |var )?(?=\w+ ?= ))(\w+)",
)
_FOR_ALL = re.compile(r"(?i)pytestmark|__test__|_?set_?up\w*|TestMain")
_SKIPS = {
    "py": r"\bmark\s*\.\s*(skip|skipif|xfail)\b|\bpytest\s*\.\s*(skip|xfail|importorskip|exit)\b|^(skip|xfail)\("
    r"|@(\w+\.)?skip(If|Unless)?\b|\b(skipTest|SkipTest|expectedFailure)\b|\b__test__\s*=",
    "go": r"\b[tb]\.Skip\(|\.Skip(f|Now)\(",
    "rs": r"#!?\[\s*(ignore\b|should_panic\b|cfg_attr\(.*\b(ignore|should_panic)\b|cfg\((?!test\)))",
    "": r"\b(it|test|describe|suite)(\.\w+)*\.(skip|skipIf|runIf|todo|fails|failing)\b|^skip\(|@(Disabled|Ignore)\b"
    r'|\b(context|this|t|ctx)\.(skip|todo)\(|(?<![\w.])(xit|xtest|xdescribe)\s*\(\s*"|",\s*\{\s*(skip|todo)\s*:',
}
_FOCUS = re.compile(r'\b(it|test|describe|suite|context|t)(\.\w+)*\.only\b|(?<![\w.])(fit|fdescribe)\s*\(\s*"')
_STRING = re.compile(f"{_QUOTED}|`{_until('`')}")
_GO_TAG = re.compile(r"(?m)^//\s*(go:build|\+build)\s")
_GO_TARGET = re.compile(
    r"_(aix|android|darwin|dragonfly|freebsd|illumos|ios|js|linux|netbsd|openbsd|plan9|solaris|wasip1|windows|zos"
    r"|386|amd64|arm|arm64|loong64|mips\w*|ppc64\w*|riscv64|s390x|wasm)_test\.go$"
)


class Test(Struct):
    name: str
    lines: list[str]  # stripped, and without comments
    skips: int = 0


class _Block(Struct):
    """A statement, with the decorators before it and all that is indented under it."""

    indent: int
    start: int
    head: int
    parent: "_Block | None"
    end: int = 0
    test: Test | None = None

    def outwards(self) -> Iterator["_Block"]:
        block: _Block | None = self
        while block:
            yield block
            block = block.parent


def code(path: str, text: str, strings: bool = True) -> str:
    """With spaces for comments and for the later lines of strings; or, without `strings`, for all of them."""

    def blank(found: re.Match[str]) -> str:
        kept = found[0].partition("\n")[0] if strings and not found["comment"] else ""
        return kept + re.sub(r"[^\n]", " ", found[0][len(kept) :])

    return re.sub(_PROSE.get(path.rpartition(".")[2], _PROSE[""]), blank, text, flags=re.DOTALL)


class Outline:
    def __init__(self, path: str, text: str) -> None:
        rows = [row[:LINE_LIMIT] for row in code(path, text).split("\n")]
        self._lines = [row.strip() for row in rows]
        self._owners = _blocks(rows)
        blocks = {id(block): block for block in self._owners.values()}.values()
        for block in blocks:
            if name := self._name_of_test(block):
                block.test = Test(name, [line for line in self._lines[block.start : block.end + 1] if line])
        self.tests = [block.test for block in blocks if block.test]
        self._heads = [block.head for block in blocks if block.test]
        inside = {number for number, block in self._owners.items() if any(each.test for each in block.outwards())}
        self.rest = [self._lines[number] for number in self._owners if number not in inside]
        language, said = path.rpartition(".")[2], [_STRING.sub('""', line) for line in self._lines]
        skip = re.compile(_SKIPS.get(language, _SKIPS[""]))
        self.focused = 0 if language in _SKIPS else sum(bool(_FOCUS.search(line)) for line in said)
        for number in self._owners:
            if skip.search(said[number]) and not re.search(r"\bmarks\s*=", said[number]):
                for test in self._skipped_by(number):
                    test.skips += 1
        if path.endswith(".go") and (_GO_TAG.search(text) or _GO_TARGET.search(path)):
            for test in self.tests:
                test.skips += 1

    def _name_of_test(self, block: _Block) -> str:
        head = self._lines[block.head]
        if found := _TEST.match(head):
            return found[found.lastindex or 0] or head
        marked = any(_MARKED.match(line) for line in self._lines[block.start : block.head + 1])
        return named[1] if marked and (named := _NAMES.search(head)) else ""

    def _within(self, block: _Block) -> list[Test]:
        return self.tests[bisect_left(self._heads, block.start) : bisect_right(self._heads, block.end)]

    def _skipped_by(self, number: int) -> list[Test]:
        owner = self._owners[number]
        if self._lines[number].startswith("#["):
            return self._within(owner)
        for block in owner.outwards():
            if found := self._within(block):
                return found
            named = _NAMES.search(self._lines[block.head])
            if named and not _FOR_ALL.fullmatch(named[1]) and not any(each.test for each in block.outwards()):
                return self._mentioning.get(named[1], [])  # a helper, or a mark with a name
        return self.tests

    @cached_property
    def _mentioning(self) -> dict[str, list[Test]]:
        found = dict[str, list[Test]]()
        for test in self.tests:
            for word in words(test.lines):
                found.setdefault(word, []).append(test)
        return found


def words(lines: Iterable[str]) -> set[str]:
    return {word for line in lines for word in re.findall(r"\w+", line)}


def _blocks(rows: list[str]) -> dict[int, _Block]:
    """The innermost block of each line that is not blank."""
    owners, stack, previous = dict[int, _Block](), list[_Block](), 0
    for number, row in enumerate(rows):
        if not (line := row.lstrip()):
            continue
        indent, closes, before = len(row) - len(line), line[0] in ")]}", None
        while stack and stack[-1].indent >= indent + closes:
            before = stack.pop()
            before.end = previous
        if before and before.indent == indent and _only_decorates(rows[before.head].strip()):
            before.head = number
            stack.append(before)
        elif not (closes and stack):
            stack.append(_Block(indent, number, number, stack[-1] if stack else None))
        owners[number], previous = stack[-1], number
    for block in stack:
        block.end = previous
    return owners


def _only_decorates(line: str) -> bool:
    return line.startswith(("@", "#[")) and not line.endswith(("{", "}", ";"))


def rust_tests(text: str) -> list[tuple[int, int]]:
    """Where a Rust source file has its test modules, and any test that is outside them."""
    bare, spans = code(".rs", text, strings=False), list[tuple[int, int]]()
    item = r"(?>(?:#\[[^\]]*+\]\s*+)+)(?:(?:pub(?:\(\w+\))?\s+)?(?:async\s+)?(mod|fn)\s)?"
    for found in re.finditer(item, bare):
        for_tests = r"#\[cfg\((all\()?test\b" if found[1] == "mod" else _MARKED
        if not found[1] or not re.search(for_tests, found[0]) or (spans and found.start() < spans[-1][1]):
            continue
        depth = 0
        for mark in re.compile(r"[{};]|\Z").finditer(bare, found.end()):
            if (depth := depth + (mark[0] == "{") - (mark[0] == "}")) <= 0 or not mark[0]:
                spans.append((found.start(), mark.end()))
                break
    return spans


def with_rust_tests(text: str, tests: list[str]) -> str:
    """The source, with these in the places of its own."""
    parts, at, left = [], 0, iter(tests)
    for start, end in rust_tests(text):
        parts += [text[at:start], next(left, "")]
        at = end
    return "\n".join(["".join([*parts, text[at:]]), *left])
