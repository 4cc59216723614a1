"""Functions, with their size and complexity as lizard measures them."""

from collections.abc import Iterable, Iterator

import lizard  # type: ignore[import-untyped]
from msgspec import Struct

from automaton.recipes import file_types

MAX_LINES, MAX_COMPLEXITY = 80, 20
FLAT = 10  # a long function with no more branches than this is a table or a template
SHORT = 40  # and a shorter one with many is a plain switch


class Unit(Struct):
    path: str
    name: str
    line: int
    lines: int  # of code
    complexity: int

    def is_oversized(self, max_lines: int = MAX_LINES, max_complexity: int = MAX_COMPLEXITY) -> bool:
        long = self.lines > max_lines and self.complexity > min(FLAT, max_complexity)
        return long or (self.complexity > max_complexity and self.lines > min(SHORT, max_lines))


def of(texts: Iterable[tuple[str, str]]) -> Iterator[Unit]:
    for path, text in texts:
        if not file_types.is_generated(text):
            for found in lizard.analyze_file.analyze_source_code(path, text).function_list:
                yield Unit(path, found.name, found.start_line, found.nloc, found.cyclomatic_complexity)
