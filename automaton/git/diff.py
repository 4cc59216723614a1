"""The difference between two commits, file by file."""

import os
import re

from msgspec import Struct

from automaton.git.command import Git
from automaton.process import TooMuchOutput
from automaton.text import decode

LIMIT, MOST_LINES = 32 << 20, 1_000_000
LIMITS = f"{LIMIT >> 20} MiB or {MOST_LINES:,} lines"
LINK, SUBMODULE, ABSENT = "120000", "160000", "000000"
_BINARY = re.compile(
    r"(?i)\.(png|jpe?g|gif|webp|avif|ico|icns|bmp|tiff?|pdf|woff2?|[ot]tf|eot|mp[34]|wav|ogg|webm|mov|zip|gz|tgz|bz2|xz|zst"
    r"|7z|tar|jar|whl|bin|dat|db|sqlite3?|mo|npy|npz|parquet|wasm|so|dll|exe|[ao]|docx|xlsx|pptx)$"
)


class Change(Struct):
    path: str
    old_path: str  # differs from `path` in a rename
    old_mode: str
    mode: str
    old_object: str
    object: str
    patch: str
    added: list[str] = []
    removed: list[str] = []

    @property
    def is_new(self) -> bool:
        return self.old_mode == ABSENT

    @property
    def is_deleted(self) -> bool:
        return self.mode == ABSENT

    @property
    def is_opaque(self) -> bool:
        """Binary, and of a kind that is. Anything else is shown, since a stray byte must not hide code."""
        return "\0" in self.patch and bool(_BINARY.search(self.path))


def changes(git: Git, old: str, new: str) -> list[Change]:
    """Raises TooMuchOutput past LIMITS. Every file is diffed as text, so a NUL byte hides nothing from the gates."""
    options = ("-r", "-z", "--raw", "-p", "-M", "--text", "--no-ext-diff", "--no-textconv")
    raw, _, patch = git("-c", "core.quotePath=false", "diff-tree", *options, old, new, limit=LIMIT).partition(b"\0\0")
    if patch.count(b"\n") > MOST_LINES:
        raise TooMuchOutput(f"The diff is larger than {LIMITS}.")
    # Lines of content start with a sign or a space, so only a header can match.
    sections = iter(("\n" + decode(patch).removesuffix("\n")).split("\ndiff --git ")[1:])
    fields = iter(os.fsdecode(raw).split("\0") if raw else [])
    found = []
    for header in fields:
        old_mode, mode, was, now, status = header[1:].split()
        old_path = next(fields)
        change = Change(next(fields) if status[0] == "R" else old_path, old_path, old_mode, mode, was, now, "")
        for _ in range(2 if status == "T" else 1):  # a change of type is shown as a deletion and an addition
            section = next(sections)
            change.patch += f"diff --git {section}\n"
            for line in section.partition("\n@@")[2].split("\n"):
                if line.startswith(("+", "-")):
                    (change.added if line[0] == "+" else change.removed).append(line[1:])
        found.append(change)
    return found


def readable(found: list[Change]) -> str:
    """The whole patch. An opaque file is named, not shown."""
    return "".join(
        change.patch.partition("\n--- ")[0] + "\n(binary content)\n" if change.is_opaque else change.patch
        for change in found
    )
