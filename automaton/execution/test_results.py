"""Which tests failed and how many passed, read from a runner's output."""

import re

from automaton.text import plain

_FAILED = re.compile(
    r"(?:FAILED|ERROR) (?P<pytest>\S+?\.py(?:::.+?)?)(?: - .*)?"
    r"|(?:FAIL|ERROR): (?P<unittest>\w+ \(.+)"
    r"|\s*--- FAIL: (?P<go>\S+).*"
    r"|FAIL\s+(?P<go_build>\S+ \[(?:build|setup) failed\])"
    r"|test (?P<cargo>.+) \.\.\. FAILED"
    r"|\s*FAIL +(?P<vitest>.+ (?:> .+|\[ .+ \]))"
    r"|  ● (?P<jest>(?!Console$).+)"
    r"|\s*not ok \d+ -? ?(?P<tap>(?!.*# TODO).+)"
)
_PASSED = re.compile(
    r"(?:[= ]*(?:\d+ \w+, )*|\s*Tests:? .*?|test result: \w+\. )(?P<count>\d+) passed\b.*"
    r"|[#ℹ] pass +(?P<node>\d+)"
    r"|  (?P<mocha>\d+) passing \(\w+\)"
    r"|Ran (?P<ran>\d+) tests? in .*"
    r"|(?P<one>ok\s+\S+\s+(?:[\d.]+s|\(cached\))(?!.*\[no tests to run\]).*|\s*--- PASS: .+)"
)
_FAILURES = re.compile(
    r"(?:[= ]*|\s*Tests:? +|test result: \w+\. \d+ passed; )(?P<count>\d+) failed\b.*"
    r"|  (?P<mocha>\d+) failing"
    r"|(?P<one>FAIL\s+\S+\s+[\d.]+s)"
)
_CUT_SHORT = re.compile(r"!+ (stopping after|Interrupted:)")


class Tally:
    def __init__(self) -> None:
        self._failing: set[str] = set()
        self._unittest: set[str] = set()
        self._passed = self._failed = 0
        self._cut_short = False

    def read(self, line: str, _is_error: bool = False) -> None:
        line = plain(line[:1000]).rstrip()
        if found := _FAILED.fullmatch(line):
            (self._unittest if found.lastgroup == "unittest" else self._failing).add(found[found.lastgroup or 0])
        elif found := _PASSED.fullmatch(line):
            self._passed += 1 if found["one"] else int(found[found.lastgroup or 0][:9])
        if found := _FAILURES.fullmatch(line):
            self._failed += 1 if found["one"] else int(found[found.lastgroup or 0][:9])
        self._cut_short |= bool(_CUT_SHORT.match(line))

    @property
    def failing(self) -> list[str]:
        """Empty if the runner gave up early, since the list would then hide later failures."""
        return [] if self._cut_short else sorted(self._failing | self._unittest)

    @property
    def failed(self) -> int:
        """Counted as `passing` is, and never too high."""
        return self._failed + min(len(self._unittest), self._passed)

    @property
    def passing(self) -> int:
        return max(self._passed - len(self._unittest), 0)  # unittest counts what it ran, failures included
