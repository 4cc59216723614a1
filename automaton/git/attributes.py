"""What a commit's `.gitattributes` files ask git to do to files on their way in and out."""

import re

from automaton.git import objects
from automaton.git.command import Git

FILE = ".gitattributes"
# Most repositories ask for nothing on the way out, and their files are checked out and snapshotted byte for byte.
OVERRULED = b"* -text -ident -filter -working-tree-encoding !eol !diff\n"
OBEYED = b"* !diff\n"
Line = list[bytes]  # a pattern or a macro's name, and its attributes


class Rules:
    def __init__(self, git: Git, commit: str) -> None:
        self.files = objects.files_named(git, commit, FILE)
        texts = objects.read(git, self.files.values())
        self._lines = {path: _lines(text or b"") for path, text in zip(self.files, texts, strict=True)}
        words = {word for lines in self._lines.values() for line in lines for word in line[1:]}
        self.filters = {word.removeprefix(b"filter=") for word in words if word.startswith(b"filter=")}
        self.lfs = b"lfs" in self.filters
        encodes = any(word.startswith(b"working-tree-encoding=") for word in words)
        self.converts = bool(self.filters or encodes or words & {b"eol=crlf", b"ident"})
        self.normalises = bool(words & {b"text", b"text=auto", b"eol=lf"})  # on the way in alone

    def filtering(self) -> dict[str, list[Line]]:
        """By file, the lines that say which files are filtered or re-encoded, in their own words or by a macro."""
        names = {b"filter", b"working-tree-encoding"}

        def has_one(line: Line) -> bool:
            return any(re.sub(rb"^[-!]|=.*", b"", word) in names for word in line[1:])

        macros = [line for line in self._lines.get(FILE, []) if line[0].startswith(b"[attr]")]
        while more := {line[0].removeprefix(b"[attr]") for line in macros if has_one(line)} - names:
            names |= more
        return {path: found for path, lines in self._lines.items() if (found := [*filter(has_one, lines)])}


def _lines(text: bytes) -> list[Line]:
    return [words for words in map(bytes.split, text.split(b"\n")) if words and not words[0].startswith(b"#")]
