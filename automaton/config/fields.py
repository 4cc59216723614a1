"""`key: value` items, read against a table of parsers. Every fault is kept, so that all are reported together."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from automaton.config import markdown, value_parsers
from automaton.config.markdown import Item, Section
from automaton.config.value_parsers import Unreadable
from automaton.errors import Fault
from automaton.text import one_line

Parsers = Mapping[str, Callable[[str], Any]]
LONGEST_KEY = 6  # words; a longer run-up to a colon is a sentence
LONGEST_VALUE = 20_000  # characters
_NEARLY = re.compile(
    r"(?i)(?P<label>[a-z][\w -]{1,50}?)[*`]*"
    r"(?: *[:=|]+[*` ]*\S+( \S+)?|[\s:.?>→⇒—–-]+(?:\$?\d[\d.,:]*( \w+)?|yes|no|true|false|on|off))[ |.]*"
)
_ORNAMENT = re.compile(r"^(?:\[.?\]|\w[.)] |[^\w*`~]|[\ufe0fℹ])*")  # bullets, boxes, arrows, emoji, a table's edge
_MARKUP = re.compile(r"</?(b|i|u|em|strong|code)>|^\| *\d+ *(?=\|)")  # also the number of a table's row
_QUOTED_KEY = re.compile(r"""^_?([A-Za-z][\w -]{1,50}?)["'”’_](?= *:)""")
_ASIDE = re.compile(r"(?:^|[(\[,;|—–]| - ) *([A-Za-z][\w ]{1,40}?) *[:=] *([^()\[\];|]+)")
# A label with one of these words may be meant to restrict an order, so it is never taken for a note.
_LIMIT_WORDS = frozenset(
    {"budget", "cost", "cap", "limit", "max", "spend", "usd", "timeout", "minutes", "attempts", "retries"}
    | {"allow", "allowed", "deny", "only", "paused", "sandbox", "model"}
)
_HELD = re.compile(r"(?i)^~~|(^|[(\[—–:]|- ) *(paused|parked|on hold|disabled)\W*$")


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    import difflib

    return next(iter(difflib.get_close_matches(name, list(known), n=1, cutoff=cutoff)), None)


def suggest_key(key: str, known: list[str]) -> str | None:
    """Return the key in `known` of which `key` is a misspelling, an abbreviation or an extension, if any."""
    words = set(key.split("_"))
    related = [name for name in known if words <= set(name.split("_")) or set(name.split("_")) <= words]
    return nearest(key, known, cutoff=0.8) or nearest(key, related, cutoff=0.5)


def unknown_key(file: str, line: int, key: str, known: Iterable[str]) -> Fault:
    known = list(known)
    near = suggest_key(key, known)
    fix = f"write {near}" if near else f"remove it; the known keys are {', '.join(known)}"
    return Fault(file, line, f"unknown key {key!r}", fix)


def unseen_in(text: str, line: int) -> str | None:
    """The fix for a line of JSON or TOML that looks right, and holds what a word processor or a web page put there."""
    found = re.search("[\xa0\u200b“”‘’]", "".join(text.split("\n")[line - 1 : line]))
    return found and f"type it again: it holds a {unicodedata.name(found[0]).lower()}"


class Fields:
    def __init__(self, file: str, parsers: Parsers, *, allows_labels: bool = False) -> None:
        self.file, self.parsers = file, parsers
        self.allows_labels = allows_labels  # whether an item such as `Python: 3.12` is a note, and no unknown key
        self.values: dict[str, Any] = {}
        self.lines: dict[str, int] = {}
        self.faults: list[Fault] = []
        self.notes: list[str] = []  # the items that are not settings

    def fault(self, line: int, message: str, fix: str) -> None:
        self.faults.append(Fault(self.file, line, message, fix))

    def read(self, items: Iterable[Item]) -> None:
        for item in items:
            key, value = markdown.field(item.text) or ("", "")
            if key in self.parsers:
                self._take(item, key, value)
                continue
            is_key = key.count("_") < LONGEST_KEY or " " not in item.text.partition(":")[0].strip()
            is_key = is_key and not self._is_label(key, item.text)
            if key and is_key and (value or not item.children or "_" in item.text):
                fault = unknown_key(self.file, item.line, key, self.parsers)
                aside = "" if "_" in key or len(value.split()) < 2 else "; if it is a note, leave out the colon"
                self.fault(item.line, fault.message, fault.fix + aside)
                continue
            if not self.misplaced(item) and not self._labels(item, item.children):
                self.notes += [item.text] if item.text else []
                self.refuse_settings(later_lines(item))
            self.read(item.children)

    def _is_label(self, key: str, text: str) -> bool:
        """Return whether the unknown `key` that opens `text` is capitalized like prose and resembles no setting."""
        label = text.partition(":")[0].strip("*_` ")
        if not self.allows_labels or not key or label.islower() or "_" in label:
            return False
        return not _LIMIT_WORDS.intersection(key.split("_")) and not nearest(key, self.parsers, cutoff=0.75)

    def refuse_settings(self, prose: Iterable[Item]) -> None:
        """A setting that lost its bullet or its colon must not pass for prose."""
        for item in prose:
            self.misplaced(item)

    def read_section(self, section: Section) -> None:
        self.read(section.items)
        self.refuse_settings(section.prose)
        title = Item(section.line, section.title)
        if not self._labels(title, section.items + section.prose):
            self.refuse_aside(title)

    def refuse_aside(self, item: Item) -> bool:
        """A setting that is part of a sentence, a heading or a goal. In backticks it is only spoken of."""
        line = re.sub(r"`[^`]*`|~~.*?~~", "", item.text.partition("\n")[0][:LONGEST_VALUE])
        for label, value in _ASIDE.findall(line):
            if self.fits(key := markdown.key_of(label), value):
                self._refuse(item, key)
                return True
        return False

    def _labels(self, label: Item, below: list[Item]) -> bool:
        """A key with no colon, and its values listed under it."""
        key = markdown.key_of(label.text)
        if found := any(self.fits(key, each.text) for each in below if not markdown.field(each.text)):
            self._refuse(label, key)
        return found

    def fits(self, key: str, value: str) -> bool:
        """Whether this pair could hardly be anything but a setting."""
        if key not in self.parsers or not _is_telling(key) or self.parsers[key] is value_parsers.prose:
            return False
        try:
            self.parsers[key](value.strip()[:LONGEST_VALUE])
        except Unreadable:
            return False
        return True

    def _refuse(self, item: Item, key: str) -> None:
        self.fault(item.line, f"{key} is not written as a setting", f"make it a list item: - {key}: VALUE")

    def misplaced(self, item: Item) -> bool:
        text = _QUOTED_KEY.sub(r"\1", _ORNAMENT.sub("", _MARKUP.sub("", item.text)))
        text = "|".join(text.split("|")[:2]) if item.text.startswith("|") else text  # later columns are remarks
        key, value = markdown.field(text) or ("", "")
        if key not in self.parsers:
            key = self._meant(text.lstrip("*`")) or ""
        elif not _is_telling(key) and (value.endswith(".") or (text[0].isupper() and len(value.split()) > 2)):
            key = ""  # a sentence that opens with an everyday word, such as "Plan: ship on Friday."
        if key:
            self._refuse(item, key)
        return bool(key) or self.refuse_aside(item)

    def _meant(self, text: str) -> str | None:
        """The key that a line of a setting's shape comes close to."""
        telling = [key for key in self.parsers if _is_telling(key)]
        opening = re.match(r"(\w+)[*`]* *(=|\||$| \S+$)", text)
        key = markdown.key_of(opening[1]) if opening else ""
        if key in telling and ("_" in key or key == "paused"):
            return key
        found = _NEARLY.fullmatch(text) if len(text) < 200 else None
        return nearest(markdown.key_of(found["label"]), telling, cutoff=0.75) if found else None

    def _take(self, item: Item, key: str, value: str) -> None:
        first_line = self.lines.setdefault(key, item.line)
        # A sloppy indent nests one setting under another; any other child is part of the value.
        nested = [child for child in item.children if (markdown.field(child.text) or ("", ""))[0] in self.parsers]
        rest = [text for child in item.children if child not in nested for text in _texts(child)]
        value = "\n".join([value, *rest]).strip()
        self.refuse_settings(later_lines(item))
        self.read(nested)
        try:
            if not value or value.startswith("# "):
                raise Unreadable("is empty", "give it a value, or remove the line")
            if len(value) > LONGEST_VALUE:
                raise Unreadable(f"is over {LONGEST_VALUE:,} characters", "put it in a file, and name that")
            parsed = self.parsers[key](value)
        except Unreadable as error:
            self.fault(item.line, f"{key}: {one_line(value, 60)!r} {error.problem}", error.fix)
            return
        if self.values.setdefault(key, parsed) != parsed:
            self.fault(item.line, f"{key} was already set on line {first_line}", "keep one of the two")


def of_another_file(file: str, items: Iterable[Item], parsers: Parsers, home: str) -> list[Fault]:
    """The settings among these that would count only in the file `home`."""
    fields, found = Fields(file, parsers), []
    for item in items:
        key, value = markdown.field(_ORNAMENT.sub("", item.text)) or ("", "")
        if fields.fits(key, value):
            found.append(Fault(file, item.line, f"{key} has no effect in this file", f"move it to {home}"))
    return found


def says_held(title: str) -> bool:
    """Whether a heading is struck out, or ends in a word such as paused."""
    return bool(_HELD.search(title))


def _is_telling(key: str) -> bool:
    """Whether it is unlikely in prose."""
    return "_" in key or key in ("paused", "loops", "allowlist", "denylist", "sandbox")


def _texts(item: Item) -> list[str]:
    return [item.text, *(text for child in item.children for text in _texts(child))]


def later_lines(item: Item) -> list[Item]:
    lines = item.text.partition("```")[0].split("\n")
    return [Item(number, text.strip()) for number, text in enumerate(lines[1:], item.line + 1)]
