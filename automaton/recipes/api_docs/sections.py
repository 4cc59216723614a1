"""What a page says about an operation. Only an entry of a list or table names a field: prose and examples are loose."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

from msgspec import Struct

from automaton.recipes.api_docs.spec import METHODS, Field

LISTED = 3  # a section with more operations than this describes none of them
ROUTE = re.compile(r"(?:/(?:[\w.~-]*\w|\{[^{}/\s]*\}|<[^<>/\s]*>|:\w+))+")
_OPERATION = re.compile(
    rf"(-X ?|--request )?\b({'|'.join(METHODS).upper()})\b[ \t*`|:'\"\[]{{1,24}}(?:https?://[^/\s]+)?({ROUTE.pattern})"
)
_OF_THE_API = re.compile(r"(?i)(api|reference|endpoint|route|readme)[^/]*$|(^|/)apis?/")
_ENTRY = re.compile(r"\s*(?:\||[-*+] )\s*[*`]*([\w-]+)(?:\[\])?[*`\\]*\s*(?:[|:(–—]|- |$)")
_HISTORY = re.compile(r"(?i)deprecat|\bremoved\b|no longer|legacy|obsolete")
_OPPOSITES = {
    "required": r"(?i)\(optional\b|\|\s*optional\s*\|",
    "optional": r"(?i)\(required\b|\|\s*required\s*\|",
}


class Section(Struct, dict=True):
    page: str
    lines: list[str]  # with its subsections; none if it only lists operations
    words: set[str]  # of the whole page, in lower case

    @cached_property
    def entries(self) -> dict[str, list[str]]:
        """The list items and table rows, by the name that each begins with."""
        found: dict[str, list[str]] = {}
        for line in "".join("\n".join(self.lines).split("```")[::2]).split("\n"):
            if entry := _ENTRY.match(line):
                found.setdefault(entry[1], []).append(line[:1000])
        return found

    @cached_property
    def is_history(self) -> bool:
        return bool(_HISTORY.search("\n".join(self.lines[:6])))

    def lag(self, field: Field) -> str | None:
        """What it has wrong about this field, if that is plain."""
        name, entries = field.name, self.entries.get(field.name, [])
        if field.change == "added":
            shown = field.siblings & self.entries.keys()
            is_complete = len(shown) > 1 and 3 * len(shown) >= 2 * len(field.siblings)
            return f"lists the others, and not {name}" if is_complete and name.lower() not in self.words else None
        if any(map(_HISTORY.search, entries)):
            return None
        if field.change == "removed":
            return f"still has {name}" if entries else None
        if len(entries) != 1:  # several fields have this name
            return None
        if field.need and re.search(_OPPOSITES[field.need], entries[0]):
            return f"does not give {name} as {field.need}"
        for old, new in field.values:
            if _says(entries[0], old) and not _says(entries[0], new):
                return f"gives {old} for {name}, which is {new} now"
        return None


class Mention(Struct):
    operation: str  # as `plain` gives it
    version: str
    in_example: bool
    section: Section


def mentions(page: str, text: str) -> Iterator[Mention]:
    """Each operation that the page gives with its method."""
    lines, starts, fenced = text.split("\n"), [(0, 7)], False
    for number, line in enumerate(lines):
        fenced ^= line.lstrip().startswith(("```", "~~~"))
        starts += [(number, len(found[1]))] if not fenced and (found := re.match(r"(#{1,6}) ", line)) else []
    starts.append((len(lines), 0))
    given = [_OPERATION.findall("\n".join(lines[first:end])) for (first, _), (end, _) in pairwise(starts)]
    own = [{plain(f"{method} {route}") for _, method, route in each} for each in given]
    words = set(re.findall(r"[\w-]+", text.lower())) if any(own) else set()
    for at, (first, level) in enumerate(starts[:-1]):
        is_list = len(own[at]) > LISTED
        if own[at] and (not is_list or _OF_THE_API.search(page)):
            ends = (n for n in range(at + 1, len(starts)) if starts[n][1] <= level or own[n] - own[at])
            section = Section(page, [] if is_list else lines[first : starts[next(ends)][0]], words)
            for option, method, route in dict.fromkeys(given[at]):
                yield Mention(plain(f"{method} {route}"), version(route), bool(option), section)


def plain(route: str) -> str:
    """A route or an operation, without its usual prefix and the names of its parameters."""
    route = re.sub(r"(?<!\S)(/api)?(/v\d+)?(?=/)", "", route)
    return re.sub(r"(?<=/)(\{[^/]*\}|<[^/]*>|:\w+|\d+(?=/|$))", "{}", route).rstrip("/")


def version(route: str) -> str:
    return found[1] if (found := re.search(r"/(v\d+)\b", route)) else ""


def _says(line: str, value: str) -> bool:
    return bool(re.search(rf"(?i)(?<![\w.]){re.escape(value)}(?!\w|\.\d)", line))
