"""A Markdown checklist. It is read by lines, since `status` and idle polls must not load a Markdown parser."""

import re
from collections import Counter
from collections.abc import Iterator
from hashlib import sha256

from automaton.text import composed, typed

FILE = "BACKLOG.md"
_MARKER = r"[ \t]*(?:[-*+•]|\d+[.)])[ \t]+"
_LISTED = re.compile(_MARKER)
_BOX = re.compile(rf"{_MARKER}\\?\[ *+(?:(?P<tick>[xX✓✔])|[-~/])? *+\\?\](?!\()")
_HEADING = re.compile(r" {0,3}#{1,6}[ \t]+(.*)")
_BREAK = re.compile(r"\s*(?:$|#{1,6} |>|\||(?:[-*_] *){3,}$)")
# A comment spans lines only if it opens one, as in Markdown.
_MATERIAL = re.compile(
    rf"(?m)^(?:{_MARKER}|[ \t]*)(?P<fence>`{{3,}}(?!.*`)|~{{3,}})(?s:.*?)(?:^[ \t]*(?P=fence)|\Z)"
    r"|^[ \t]*<!--(?s:.*?)(?:-->|\Z)|<!--.*?-->"
)


def open_items(text: str) -> Iterator[tuple[str, str]]:
    """A key and the text of each unticked item, with all that is indented under it, and after what it is under.

    The key is of its first paragraph, so it stays when the item is moved, wrapped anew or annotated below. Items that
    begin alike are told apart by what they are under.
    """
    found = list(items(text))
    alike, seen = Counter(words for words, *_ in found), Counter[str]()
    for words, under, item in found:
        name = f"{under}: {words}" if alike[words] > 1 else words
        seen[name] += 1
        if item:
            yield (
                sha256(composed(f"{seen[name]} {name}").encode()).hexdigest()[:16],
                f"Under {under}:\n{item}" if under else item,
            )


def _split_lines(text: str) -> tuple[list[str], list[str]]:
    """Its lines; and the same without fences and comments."""
    text = typed(text).expandtabs(4)
    return text.split("\n"), _MATERIAL.sub(lambda found: "\n" * found[0].count("\n"), text).split("\n")


def items(text: str) -> Iterator[tuple[str, str, str]]:
    """The first words of each box, what it is under, and its whole text unless it is ticked."""
    lines, bare = _split_lines(text)
    heading, parents, at = "", list[tuple[int, str]](), 0
    while at < len(lines):
        first, at = at, at + 1
        if title := _HEADING.match(bare[first]):
            heading, parents = title[1].strip(), []
        if not (marker := _LISTED.match(bare[first])):
            continue
        depth = _depth(lines[first])
        parents = [each for each in parents if each[0] < depth]
        if not (box := _BOX.match(bare[first])):
            parents.append((depth, bare[first][marker.end() :].strip()))
            continue
        while at < len(lines) and not (_BREAK.match(bare[at]) or _LISTED.match(bare[at])):
            at += 1
        words = " ".join(composed(" ".join([bare[first][box.end() :], *bare[first + 1 : at]])).lower().split())
        while words and not box["tick"] and at < len(lines) and (not lines[at].strip() or _depth(lines[at]) > depth):
            at += 1
        if words:
            under = " > ".join(filter(None, [heading, *(name for _, name in parents)]))
            yield words, under, "" if box["tick"] else "\n".join(lines[first:at]).strip()


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())
