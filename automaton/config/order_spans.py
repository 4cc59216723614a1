"""Dividing ORDERS.md into line ranges, so that each block under Tonight belongs to an order or to a diagnostic."""

import re
from collections.abc import Iterator

from msgspec import Struct

from automaton.config import entries, markdown
from automaton.config.blocks import normalize_bullets
from automaton.config.fields import says_held
from automaton.config.loops_switch import is_switch
from automaton.config.markdown import Item, Outline, Section
from automaton.errors import Fault

FILE = "ORDERS.md"
BOX = re.compile(r"(?:\\?\[\s*+(?P<tick>[xX✓✔]?)\s*\\?\]|[☐⬜]|(?P<ballot>[☑☒]))\ufe0f?\s*")
_ANY_BOX = re.compile(r"[-*+]?\[.?\](?![(:])")
_BALLOT_LINE = re.compile(r"(?m)^(?=[☐⬜☑☒])")
_POSTPONED = r"not tonight|later|done|tomorrow|next (?:week|month)|backlog|someday|parked|on hold"
# A label that is meant as a heading, though Markdown would not take it for one.
_LABEL = re.compile(rf"(?im)^(?:#+|\*\*|__)?(tonight|{_POSTPONED})[:*_ ]*$(?!\n[-=]{{3}})")
_ISSUE_HEADING = re.compile(
    r"(?i)\W*(?:descri(?:be|ption)|(?:steps |how )?to reproduce|repro|expected|actual|current behaviou?r|what happened"
    r"|additional (?:context|info)|(?:stack ?)?trace|bug (?:report|description)|acceptance criteria|proposed solution"
    r"|motivation|(?:summary|environment(?: details| info\w*)?|logs|problem)\W*$)"
)
_CHECKLIST_LABEL = re.compile(
    r"(?i)[\W_]*(?:(?:[\w-]+ )?(?:checklist|checks)|acceptance criteria|definition of done|prerequisites"
    r"|code of conduct|is there an existing issue.*)[\W_]*"
)
_DECLARATION = re.compile(r"I(?:['’](?:ve|m|d)| have| am| agree| confirm| searched| checked| read)\b")


class Span(Struct):
    """An order with its lines, or text under Tonight that no open order owns."""

    item: Item
    is_tonight: bool
    end_line: int  # inclusive
    heading: str = ""  # the subheading of Tonight that it is listed under
    body: list[Item] = []  # the unindented blocks and headings below it
    settings: list[Item] = []  # those list items below it that may be settings which lack their indentation
    faults: list[Fault] = []

    @property
    def box(self) -> re.Match[str] | None:
        return BOX.match(self.item.text)

    @property
    def is_ticked(self) -> bool:
        box = self.box
        return bool(box and (box["tick"] or box["ballot"]))


def parse_outline(text: str) -> Outline:
    return markdown.outline(FILE, text, _normalize_structure)


def _normalize_structure(text: str) -> str:
    return _LABEL.sub(r"## \1", _BALLOT_LINE.sub("- ", normalize_bullets(text)))


def find_tonight_sections(sections: list[Section]) -> list[Section]:
    """Return each section named Tonight, with its subsections, except those whose titles postpone them."""
    selected: list[Section] = []
    ancestors: list[tuple[int, bool | None]] = []  # each open heading's level, and whether it is for tonight
    for section in sections:
        ancestors = [ancestor for ancestor in ancestors if 0 < ancestor[0] < section.level]
        is_tonight = ancestors[-1][1] if ancestors else None
        if _is_postponed(section.title):
            is_tonight = False
        elif is_tonight is None and _is_tonight_title(section.title):
            is_tonight = True
        ancestors.append((section.level, is_tonight))
        if is_tonight:
            selected.append(section)
    return selected


def is_schedule_heading(title: str) -> bool:
    """Return whether a heading with `title` would begin or end Tonight."""
    return _is_tonight_title(title) or _is_postponed(title)


def _is_tonight_title(title: str) -> bool:
    return bool(re.match(r"(?i)\W*(orders )?(for )?tonight", title))


def _is_postponed(title: str) -> bool:
    return bool(re.fullmatch(rf"(?i)\W*({_POSTPONED})\W*(\(.*)?", title)) or says_held(title)


def split_spans(outline: Outline) -> tuple[list[Span], list[Item]]:
    """Return the spans in file order, and the blocks outside Tonight that are neither owned nor postponed."""
    splitter = _Splitter(outline)
    tonight_lines = {section.line for section in find_tonight_sections(outline.sections) if section.title}
    for section in outline.sections:
        splitter.add_section(section, is_tonight=section.line in tonight_lines)
    splitter.close_span()
    return splitter.spans, splitter.unowned


class _Splitter:
    def __init__(self, outline: Outline) -> None:
        self.spans: list[Span] = []
        self.unowned: list[Item] = []
        self._lines = outline.source
        self._owner: Span | None = None
        self._section = outline.sections[0]
        self._is_tonight = False
        self._pending_headings: list[Item] = []  # they group the orders below them, unless text follows
        self._heading = ""
        self._checklist_end_line = 0

    def add_section(self, section: Section, *, is_tonight: bool) -> None:
        if is_tonight and self._is_tonight and not _is_tonight_title(section.title):
            self._pending_headings.append(Item(section.line, section.title))
        else:
            if self._owner and self._is_tonight and not is_tonight:
                self._validate_end_of_tonight(self._owner, section)
            self.close_span()
            self._heading = ""
        self._section = section
        self._is_tonight = is_tonight
        for item in sorted([*section.items, *section.prose, *section.quoted], key=lambda item: item.line):
            if not _is_blank(item):
                self._add_item(item)

    def close_span(self) -> None:
        self._flush_headings()
        self._owner = None

    def _add_item(self, item: Item) -> None:
        if is_list_item(item) and BOX.match(item.text):
            self._add_box(item)
        elif self._is_tonight and _ANY_BOX.match(item.text):
            self._open_span(Item(item.line, item.text.lstrip("-*+"), item.children, item.block))
        elif self._is_tonight and self._is_order_without_box(item):
            self._open_span(item)
        else:
            self._flush_headings()
            self._add_text(item)

    def _add_box(self, item: Item) -> None:
        span = Span(item, self._is_tonight, get_end_line(item))
        if not self._is_pasted_checklist(span):
            self._open_span(item)
            return
        assert self._owner
        if not span.is_ticked:
            message = f"this box may be an order, or part of the text of the order on line {self._owner.item.line}"
            fix = "indent it to leave it in that text, or give it an id such as N-02 to make it an order"
            span.faults.append(Fault(FILE, item.line, message, fix))
            self.spans.append(span)
        self._flush_headings()
        self._add_text(item)
        self._checklist_end_line = span.end_line if self._lines[span.end_line - 1].strip() else 0

    def _is_pasted_checklist(self, span: Span) -> bool:
        """Return whether the box of `span` reads as part of an issue that is pasted under the open order."""
        if not self._is_tonight or not self._owner or self._owner.is_ticked or not span.box:
            return False
        text = span.item.text[span.box.end() :]
        previous = self._pending_headings or self._owner.body
        if not previous or entries.is_id(text.partition(" ")[0]):
            return False
        follows_label = _CHECKLIST_LABEL.fullmatch(previous[-1].text) and not is_list_item(previous[-1])
        return bool(follows_label or _DECLARATION.match(text) or self._checklist_end_line == span.item.line - 1)

    def _is_order_without_box(self, item: Item) -> bool:
        """Return whether `item` is a list item that stands where an order would."""
        if not is_list_item(item) or not item.text or _may_be_setting(item):
            return False
        owner = self._owner
        if not owner:
            return True
        if owner.body or self._pending_headings or owner.item.text.endswith(":"):
            return False
        return bool(owner.item.block and item.block and owner.item.block.markup == item.block.markup)

    def _open_span(self, item: Item) -> None:
        if self._pending_headings:
            self._heading = " > ".join(heading.text for heading in self._pending_headings)
            self._pending_headings = []
        self._owner = Span(item, self._is_tonight, get_end_line(item), self._heading)
        self.spans.append(self._owner)

    def _flush_headings(self) -> None:
        headings = self._pending_headings
        self._pending_headings = []
        for heading in headings:
            self._add_text(heading)

    def _add_text(self, item: Item) -> None:
        owner = self._owner
        if not owner and not self._is_tonight:
            if not self.spans or not _is_postponed(self._section.title):
                self.unowned.append(item)
        elif not owner or (self._is_tonight and _is_new_text_after_tick(owner, item)):
            self._open_span(item)
        else:
            owner.end_line = get_end_line(item)
            # Past a heading, a setting may be meant for other orders too, so there it is refused.
            if is_list_item(item) and _may_be_setting(item) and owner.item.line > self._section.line:
                owner.settings.append(item)
            else:
                owner.body.append(item)

    def _validate_end_of_tonight(self, owner: Span, section: Section) -> None:
        """Add a fault to `owner` if the heading of `section` reads as part of text that is pasted under it."""
        interrupts_text = bool(owner.body and self._lines[section.line - 2].strip())
        if _is_postponed(section.title):
            is_pasted = interrupts_text and self._lines[section.line - 1] == "done"  # the end of a shell loop
        else:
            is_announced = _ends_with_colon((owner.body or [owner.item])[-1])
            is_separator = section.is_underlined and not self._section.is_underlined and bool(owner.body)
            is_pasted = interrupts_text or is_announced or is_separator or bool(_ISSUE_HEADING.match(section.title))
        if is_pasted:
            message = f"this heading ends Tonight, but may be part of the text of the order on line {owner.item.line}"
            fix = "indent that text or put it in a ``` fence; to end Tonight, write ## Later above this line"
            owner.faults.append(Fault(FILE, section.line, message, fix))


def is_list_item(item: Item) -> bool:
    return bool(item.block and item.block.kind == "item")


def get_end_line(item: Item) -> int:
    return item.block.end if item.block else item.line


def walk_items(items: list[Item]) -> Iterator[Item]:
    for item in items:
        yield item
        yield from walk_items(item.children)


def is_commented_out(item: Item) -> bool:
    """Return whether `item` is a setting or an order with a `#` after its bullet."""
    children = item.block.children if item.block and is_list_item(item) and not item.text else []
    if not children or children[0].kind != "heading":
        return False
    return bool(markdown.field(children[0].text) or BOX.match(children[0].text))


def _is_blank(item: Item) -> bool:
    """Return whether `item` has nothing for an order: it is empty, a rule, commented out or the loops switch."""
    if not item.block:
        return not item.text.strip("=") or is_switch(item.text)
    if not is_list_item(item):
        return False
    is_only_switch = len(item.block.children) == 1 and is_switch(item.text)
    return not item.block.children or is_only_switch or is_commented_out(item)


def _ends_with_colon(item: Item) -> bool:
    """Return whether the last nested item of `item` ends with a colon that no block follows."""
    *_, last_item = walk_items([item])
    has_further_blocks = last_item.block and len(last_item.block.children) > 1
    return last_item.text.endswith(":") and not has_further_blocks


def _may_be_setting(item: Item) -> bool:
    return bool(markdown.field(item.text)) or "=" in item.text


def _is_new_text_after_tick(owner: Span, item: Item) -> bool:
    """Return whether `item` would be ignored with the ticked order `owner`, with no sign that it is part of it."""
    if not owner.is_ticked or owner.body or owner.item.text.endswith(":"):
        return False
    if is_list_item(item):
        return not _may_be_setting(item)
    return not item.block and not _ISSUE_HEADING.match(item.text)
