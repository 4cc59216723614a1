"""What orders and loops have in common."""

import re
from collections.abc import Sequence

from msgspec import Struct

from automaton.config import charter, value_parsers
from automaton.config.fields import Parsers
from automaton.errors import Fault
from automaton.text import slug

_ID = re.compile(r"[*_`\[]*(?P<id>(?P<letters>[A-Za-z]{1,10})[-‐‑–]\d{1,9}[a-z]?)[*_`\]:.]*(?:\s+[—–-]+\s|—|\s|$)\s*")
TARGET_MARK = "@"  # between a loop's id and the name of one of its targets
_STANDARDS = ("UTF", "SHA", "ISO", "RFC", "PEP", "AES", "GPT", "HTTP", "TLS", "IEEE")  # UTF-8 is no id


class Entry(Struct, kw_only=True):
    id: str
    title: str
    file: str = ""  # empty for work given on the command line
    line: int = 0
    faults: list[Fault] = []
    notes: list[str] = []
    out_of_scope: str = "Anything that the goal does not need."
    if_blocked: str = "Stop and ask."
    answer: str = ""  # to a maker's question
    allowlist: list[str] = []
    denylist: list[str] = []
    check: str | None = None
    base: str | None = None
    delivery: str | None = None
    max_attempts: int | None = None
    effort: str | None = None
    maker: str | None = None
    checker: str | None = None
    may_change_tests: bool = False
    may_add_dependencies: bool = False


PARSERS: Parsers = {
    **charter.SHARED,
    **dict.fromkeys(("out_of_scope", "if_blocked", "answer"), value_parsers.prose),
    **dict.fromkeys(("maker", "checker"), value_parsers.word),
    **dict.fromkeys(("may_change_tests", "may_add_dependencies"), value_parsers.switch),
}


def owner(work: str) -> str:
    """The loop that a target belongs to. Any other work is its own."""
    return work.partition(TARGET_MARK)[0]


def target_id(loop: str, kind: str, number: str) -> str:
    """Of an issue or a pull request."""
    return f"{loop}{TARGET_MARK}{kind}={number}"


def is_id(text: str) -> bool:
    return bool(_ID.fullmatch(text))


def split_id(text: str) -> tuple[str, str]:
    """The id that the text opens with, or else its slug; and the rest."""
    found = _ID.match(text)
    if not found or found["letters"] in _STANDARDS or not (len(found["letters"]) == 1 or found["letters"].isupper()):
        return slug(text), text
    # A longer prefix may be a ticket, so it stays in the text.
    return re.sub("[‐‑–]", "-", found["id"]).upper(), text[found.end() :] if len(found["letters"]) == 1 else text


def refuse_twins(entries: Sequence[Entry]) -> None:
    """An id names a branch and a history, so two entries cannot share one. The first keeps it."""
    first: dict[str, Entry] = {}
    for entry in entries:
        if (other := first.setdefault(entry.id.lower(), entry)) is not entry:
            message = f"the id {entry.id} is already used at {other.file}:{other.line}"
            entry.faults.append(Fault(entry.file, entry.line, message, "give this one an id of its own"))
