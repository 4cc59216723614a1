"""LOOPS.md: standing orders, one section each."""

import re
from datetime import date
from typing import Literal

from msgspec import Struct

from automaton.config import charter, entries, markdown, value_parsers
from automaton.config.blocks import walk_blocks
from automaton.config.entries import Entry
from automaton.config.fields import Fields, Parsers, says_held
from automaton.config.markdown import Item, Section
from automaton.config.value_parsers import Unreadable
from automaton.errors import Fault

FILE = "LOOPS.md"
CONTINUOUS = 0


class Stop(Struct, frozen=True):
    kind: Literal["date", "iterations", "exists", "command", "backlog", "review_by"]
    value: str = ""


class Loop(Entry, kw_only=True):
    status: str = "active"
    ratified: date | None = None
    scope: str = ""
    iteration: str = ""
    cadence: int = 1  # nights from one iteration to the next, or CONTINUOUS
    budget_per_iteration_usd: float = 0
    budget_loop_total_usd: float | None = None
    stop: list[Stop] = []
    review_by: date | None = None
    definition_of_done_per_iteration: str = ""
    level: str = ""  # or else its recipe's
    uses: str | None = None
    max_runs_per_day: int | None = None
    max_tokens_per_day: int | None = None
    branches: list[str] = []  # patterns
    settings: dict[str, str] = {}  # for its recipe
    pr_enabled: bool = False
    pr_include_bots: list[str] = []
    pr_exclude: tuple[str, ...] = ("draft", "label:no-loop")
    number: int = 0  # of a target that is an issue or a pull request
    head_branch: str = ""  # that pull request's, if the work is on it
    fork: str = ""  # where that parts from its base
    parent: str = ""  # of a target: its loop's id
    target: str = ""  # and its key, such as integration:main


def cadence(text: str) -> int:
    given = re.sub(r"[\s_-]+", " ", value_parsers.word(text).lower())
    named = {"nightly": 1, "every night": 1, "weekly": 7, "every week": 7, "continuous": CONTINUOUS}
    named |= {"every other night": 2, "every second night": 2, "every third night": 3, "daily": 1, "every day": 1}
    if given in named:
        return named[given]
    if found := re.fullmatch(r"every ([1-9]\d{0,2})(?:st|nd|rd|th)? (?:night|day)s?", given):
        return int(found[1])
    raise Unreadable("is not a cadence", "write nightly, every-2nd-night, weekly or continuous")


def stops(text: str) -> list[Stop]:
    parts, start = [], 0
    for found in re.finditer(r"""(?i)`[^`]*`|'[^']*'|"[^"]*"|(,?\s+or\s+)""", text):
        if found[1]:
            parts.append(text[start : found.start()])
            start = found.end()
    return [_stop(part.strip()) for part in [*parts, text[start:]]]


def _stop(text: str) -> Stop:
    if found := re.fullmatch(r"(?is)command:?\s+(.+)", re.sub(r"^`(command [^`]*)`$", r"\1", text)):
        return Stop("command", value_parsers.command(found[1]))
    given = value_parsers.word(text)
    if found := re.fullmatch(r"""(?i)exists:?\s+(?:[`"']([^`"']+)|(\S+))""", given):
        path = (found[1] or found[2]).removeprefix("./")
        if path.startswith(("/", "~")) or ".." in path.split("/") or "*" in path:
            raise Unreadable("names no single path in the project", "give one path from the project's root")
        return Stop("exists", path.rstrip("/"))
    if found := re.fullmatch(r"(?i)(?:after )?([1-9]\d{0,5}) iterations?", given):
        return Stop("iterations", found[1])
    if markdown.key_of(given) in ("backlog_empty", "review_by"):
        return Stop("backlog" if given.lower().startswith("b") else "review_by")
    try:
        return Stop("date", value_parsers.day(given).isoformat())
    except Unreadable as error:
        if "-first" in error.problem:
            raise
        fix = "use a date, N iterations, exists PATH, command CMD, backlog empty or review_by, joined by or"
        raise Unreadable(f"has a condition that cannot be tested ({given!r})", fix) from None


def branches(text: str) -> list[str]:
    found = [re.sub(r"\\([*_])", r"\1", each).removeprefix("refs/heads/") for each in value_parsers.listing(text)]
    if all(each.startswith("!") for each in found):
        raise Unreadable("names no branch", "write names or patterns, such as main, release/*")
    return found


def exclusions(text: str) -> tuple[str, ...]:
    """A fork is left out whatever this says."""
    found = [each.lower() for each in value_parsers.listing(re.sub(r"(?i)\b(label|author): +", r"\1:", text))]
    if any(not re.fullmatch(r"fork|draft|wip_title|(label|author):.+", each) for each in found):
        raise Unreadable("has an unknown filter", "choose from draft, wip_title, label:NAME and author:LOGIN")
    return tuple(found)


def settings(text: str) -> dict[str, str]:
    """One `name: value` to an item. What is listed under a name is its value."""
    before, *parts = re.split(r"(?m)^[*`]*([A-Za-z][\w -]{0,40}?)[*`]*:[*`]*(?:[ \t]+|$)", text)
    names = [markdown.key_of(name) for name in parts[::2]]
    if before.strip() or len(set(names)) < len(names):
        raise Unreadable("is not a list of settings", "put each once under it, indented, as - name: value")
    return {name: value.strip() for name, value in zip(names, parts[1::2], strict=True)}


REQUIRED: Parsers = {
    "status": value_parsers.choice("active", "parked", "done"),
    "ratified": value_parsers.day,
    "scope": value_parsers.prose,
    "iteration": value_parsers.prose,
    "cadence": cadence,
    "budget_per_iteration_usd": value_parsers.money,
    "budget_loop_total_usd": value_parsers.money,
    "stop": stops,
    "review_by": value_parsers.day,
    "definition_of_done_per_iteration": value_parsers.prose,
    "out_of_scope": value_parsers.prose,
    "if_blocked": value_parsers.prose,
}
PARSERS: Parsers = {
    **entries.PARSERS,
    **REQUIRED,
    "level": value_parsers.choice("L1", "L2", "L3"),
    "uses": value_parsers.word,
    "branches": branches,
    "settings": settings,
    "pr_enabled": value_parsers.switch,
    "pr_include_bots": value_parsers.listing,
    "pr_exclude": exclusions,
    "max_runs_per_day": value_parsers.count(0),
    "max_tokens_per_day": value_parsers.count(0),
}


def parse(text: str) -> tuple[list[Loop], list[Fault]]:
    """The loops, each with its own faults; and the faults that leave the whole file in doubt."""
    outline = markdown.outline(FILE, text)
    found: list[Section] = []
    outside: list[Item] = []
    texts: dict[int, list[str]] = {}  # by the line of a loop's heading: the blocks under it that are no list items
    owner: Section | None = None
    ends = [*(section.line - 1 for section in outline.sections[1:]), len(outline.source)]
    for section, end_line in zip(outline.sections, ends, strict=True):
        keys = {field[0] for item in section.items + section.prose if (field := markdown.field(item.text))}
        named = entries.is_id(section.title.partition(" ")[0]) or "status" in keys
        deeper = bool(found) and section.level > found[-1].level
        if deeper and not named and keys & PARSERS.keys():
            found[-1].items += section.items  # more settings of the loop above, under a heading of their own
            found[-1].prose += section.prose
        elif named or keys & PARSERS.keys():
            found.append(section)
        else:
            outside += section.items
        outside += section.prose
        if found and found[-1] is section:
            owner = section
        elif not deeper:
            owner = None
        if owner:
            has_settings = owner is section or bool(keys & PARSERS.keys())
            items = section.items if has_settings else []
            first_line = section.line + 1 if has_settings else section.line
            texts.setdefault(owner.line, []).extend(_extract_text(outline.source, first_line, end_line, items))
    strays = charter.strays(FILE, outside) + charter.loops_switches(FILE, outside)
    return [_loop(section, texts.get(section.line, [])) for section in found], outline.faults + strays


def _extract_text(source: list[str], first_line: int, end_line: int, items: list[Item]) -> list[str]:
    """Return the lines from `first_line` to `end_line`, inclusive, that are outside `items` or quoted in them."""
    blocks = list(walk_blocks([item.block for item in items if item.block]))
    item_indexes = {index for block in blocks for index in range(block.start, block.end)}
    quote_indexes = {index for block in blocks if block.kind == "quote" for index in range(block.start, block.end)}
    skipped_indexes = item_indexes - quote_indexes
    return [source[index] for index in range(first_line - 1, end_line) if index not in skipped_indexes]


def _loop(section: Section, text_lines: list[str]) -> Loop:
    name, title = entries.split_id(section.title)
    fields = Fields(FILE, PARSERS)
    fields.read_section(section)
    if text := re.sub(r"(?m)^(?:-{3,}|={3,}|\*{3,}) *$", "", "\n".join(text_lines)).strip():
        fields.notes.append(text)
    if says_held(section.title) and fields.values.get("status") == "active":
        fields.fault(section.line, "a heading holds no loop", "write - status: parked, or take it out of the heading")
    if not section.title:
        fields.fault(section.line, "these settings are under no heading", "put one above them, such as ## L-01 — Name")
    if missing := [key for key in REQUIRED if key not in fields.lines]:
        fields.fault(section.line, f"{name} lacks {', '.join(missing)}", "add each as - key: value")
    if "branches" in fields.lines and "base" in fields.lines:
        fields.fault(fields.lines["base"], "base and branches both say where it works", "keep one of the two")
    return Loop(
        id=name, title=title or name, file=FILE, line=section.line, faults=fields.faults, notes=fields.notes,
        **fields.values,
    )  # fmt: skip
