"""Blocks of lines that stand word for word in several places, but for indentation, comments and imports."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

_PROSE = re.compile(r'''(?ms)^[ \t]*(?:/\*.*?(?:\*/|\Z)|r?""".*?(?:"""|\Z))|""".*?(?:"""|\Z)''')
_NOISE = re.compile(r"\W*$|#|//|import\b|from \S+ import\b|(use|using|package) \S+$|.*= require\(")
_LOGIC = re.compile(r"\b(if|for|while|switch|match|try|catch|except|return|raise|throw)\b.*[^,]$")
_ASYNC = re.compile(r"(?i)async|\bawait\b")
Line = tuple[int, str]


class Place(Struct):
    path: str
    first_line: int
    last_line: int


class Clone(Struct):
    lines: list[str]
    places: list[Place]


def significant(text: str) -> list[Line]:
    bare = _PROSE.sub(lambda found: "\n" * found[0].count("\n"), text)
    lines = (" ".join(line.split()) for line in bare.split("\n"))
    return [(number, line) for number, line in enumerate(lines, 1) if not _NOISE.match(line)]


def windows(lines: list[str], size: int) -> Iterator[int]:
    return (hash(tuple(lines[at : at + size])) for at in range(len(lines) - size + 1))


def find(texts: Iterable[tuple[str, str]], size: int) -> list[Clone]:
    """Each block of at least `size` lines, with the first place that has it and those that repeat it."""
    files: dict[str, list[Line]] = {}
    first: dict[int, tuple[str, int]] = {}
    found: dict[tuple[str, int, int], Clone] = {}
    for path, text in texts:
        own = files[path] = significant(text)
        covered = 0
        for at, key in enumerate(windows([line for _, line in own], size)):
            source, begin = first.setdefault(key, (path, at))
            if at < covered or (source == path and at - begin < size):
                continue
            other = files[source]
            most = min(len(own) - at, (at if source == path else len(other)) - begin)
            length = next((n for n in range(most) if own[at + n][1] != other[begin + n][1]), most)
            covered, lines = at + length, [line for _, line in own[at : at + length]]
            edges = [
                (own[at + n][1], other[begin + n][1]) for n in (-1, length) if n < most and min(at, begin) + n >= 0
            ]
            if length >= size and _is_logic(lines) and not any(_are_twins(*pair) for pair in edges):
                original = Place(source, other[begin][0], other[begin + length - 1][0])
                clone = found.setdefault((source, begin, length), Clone(lines, [original]))
                clone.places.append(Place(path, own[at][0], own[covered - 1][0]))
    return list(found.values())


def _are_twins(one: str, other: str) -> bool:
    """Blocking and async versions of one thing cannot share their code."""
    return bool(_ASYNC.search(one)) != bool(_ASYNC.search(other))


def _is_logic(lines: list[str]) -> bool:
    """Signatures, arguments that are passed on, and tables repeat by their nature."""
    listed = sum(line.endswith(",") for line in lines)
    return 2 * listed < len(lines) and any(map(_LOGIC.search, lines))
