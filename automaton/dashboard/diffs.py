"""A patch, as pages of numbered and highlighted rows. Nothing in it is left out."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby

from msgspec import Struct
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_for_filename
from pygments.token import Comment, Generic, Keyword, Name, Number, String
from pygments.util import ClassNotFound

from automaton.dashboard.request_context import page_number

PAGE_ROWS, PAGE_CHARACTERS, ROW_CHARACTERS = 800, 100_000, 2000
LEXED_CHARACTERS = 400  # some lexers take very long over a long line
_KINDS = {"+": "add", "-": "del", " ": "same"}
_STYLES = (
    *((Comment, "comment"), (Keyword, "keyword"), (String, "string"), (Number, "number")),
    *((each, "name") for each in (Name.Function, Name.Class, Name.Tag, Name.Decorator, Generic.Heading)),
)


class Row(Struct, gc=False):
    file: str
    kind: str  # add, del, same; hunk; note
    text: str
    old: int | None = None
    new: int | None = None
    tokens: list[tuple[str, str]] | None = None  # style and text


class Page(Struct):
    files: list[tuple[str, list[Row]]]
    number: int
    last: int


def page(patch: str) -> Page:
    last = max((number for number, _ in _paged(patch)), default=1)
    wanted = page_number("diff", last)
    rows = [row for number, row in _paged(patch) if number == wanted]
    files = [(name, list(its)) for name, its in groupby(rows, lambda row: row.file)]
    for name, its in files:
        if all(len(row.text) <= LEXED_CHARACTERS for row in its):
            with suppress(ClassNotFound):
                _highlight(get_lexer_for_filename(name, stripnl=False), its)
    return Page(files, wanted, last)


def _paged(patch: str) -> Iterator[tuple[int, Row]]:
    number, rows, characters = 1, 0, 0
    for row in _rows(patch):
        if rows >= PAGE_ROWS or characters >= PAGE_CHARACTERS:
            number, rows, characters = number + 1, 0, 0
        rows, characters = rows + 1, characters + len(row.text)
        yield number, row


def _rows(patch: str) -> Iterator[Row]:
    file, in_header, old, new = "", True, 0, 0
    for line in (found[1].removesuffix("\r") for found in re.finditer(r"([^\n]+)", patch)):
        if line.startswith("diff --git "):
            file, in_header = _name(line.removeprefix("diff --git ")), True
        elif hunk := line[:1] == "@" and re.match(r"@@ -(\d+)\S* \+(\d+)", line):
            in_header, old, new = False, int(hunk[1]), int(hunk[2])
            yield Row(file, "hunk", line)
        elif in_header or line[:1] not in _KINDS:
            if not line.startswith(("index ", "--- ", "+++ ", "similarity ")):
                yield Row(file, "note", line.replace(" mode 100644", "") if " file mode" in line else line)
        else:
            kind = _KINDS[line[0]]
            yield Row(
                file, kind, line[1:ROW_CHARACTERS], old if kind != "add" else None, new if kind != "del" else None
            )
            for at in range(ROW_CHARACTERS, len(line), ROW_CHARACTERS):
                yield Row(file, kind, line[at : at + ROW_CHARACTERS])
            old, new = old + (kind != "add"), new + (kind != "del")


def _name(both: str) -> str:
    """An odd name keeps git's escapes. A rename shows both."""
    same = re.fullmatch(r'("?)a/(.*)\1 \1b/\2\1', both)
    return same[2] if same else re.sub(r'^"?a/(.*?)"? "?b/(.*?)"?$', r"\1 → \2", both)


def _highlight(lexer: Lexer, rows: list[Row]) -> None:
    """Each side of each hunk is lexed whole, for strings and comments of several lines."""
    for _, group in groupby(rows, lambda row: row.kind == "hunk"):
        hunk = list(group)
        for kinds in (("del", "same"), ("add", "same")):
            side = [row for row in hunk if row.kind in kinds]
            lines: list[list[tuple[str, str]]] = [[]]
            for token, text in lexer.get_tokens("".join(f"{row.text}\n" for row in side)) if side else ():
                style = next((name for kind, name in _STYLES if kind in token.split()), "")
                first, *rest = text.split("\n")
                lines[-1].append((style, first))
                lines += [[(style, part)] for part in rest]
            for row, tokens in zip(side, lines, strict=False):
                if "".join(text for _, text in tokens) == row.text:  # a lexer may drop or change characters
                    row.tokens = [each for each in tokens if each[1]]
