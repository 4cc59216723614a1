"""ORDERS.md: one-off work, as a checklist under a heading named Tonight."""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise

from msgspec import Struct

from automaton.config import charter, entries, loops_switch, markdown, order_spans, value_parsers
from automaton.config.entries import Entry
from automaton.config.fields import Fields, Parsers, later_lines
from automaton.config.loops_switch import is_switch
from automaton.config.markdown import Item, Outline
from automaton.config.order_spans import BOX, Span, is_list_item, walk_items
from automaton.errors import Fault
from automaton.text import fenced, one_line, typed

FILE = order_spans.FILE


class Order(Entry, kw_only=True):
    goal: str
    ticked: bool = False
    tonight: bool = True
    definition_of_done: str = "The goal is met in full, changed behaviour has a test, and the check passes."
    budget_usd: float | None = None
    plan: str | None = None
    after: str | None = None
    full_text: str = ""  # all but its settings, as written; empty if `goal` and `notes` say the same in the same order
    heading: str = ""  # the subheading of Tonight that it is listed under


class OrderBook(Struct):
    orders: list[Order] = []
    loops_off_at: int = 0  # the line that says so


def _path(text: str) -> str:
    """Bare, in backticks, or as a link."""
    found = re.match(r"`([^`]+)`|\[[^\]]*\]\(<?([^<>]+?)>?\)", text)
    return found[1] or found[2] if found else value_parsers.word(text).replace("\\_", "_")


def _work(text: str) -> str:
    if not re.fullmatch(r"[^\s,]+", name := value_parsers.word(text).removeprefix("automaton/")):
        raise value_parsers.Unreadable("is not one id", "name one order, as in N-01; for several, chain them")
    return entries.split_id(name)[0] if entries.is_id(name) else name


PARSERS: Parsers = {
    **entries.PARSERS,
    "definition_of_done": value_parsers.prose,
    "budget_usd": value_parsers.money,
    "plan": value_parsers.optional(_path),
    "after": value_parsers.optional(_work),
}


def parse(text: str) -> tuple[OrderBook, list[Fault]]:
    """The orders, each with its own faults; and the faults that leave the whole file in doubt."""
    outline = order_spans.parse_outline(text)
    spans, unowned = order_spans.split_spans(outline)
    off_line, switch_faults = loops_switch.find_off_line(FILE, outline.lines)
    book = OrderBook([order for span in spans for order in _build_orders(span, outline.source)], off_line)
    faults = [*_list_markdown_faults(outline, spans), *switch_faults, *_find_unowned_settings(spans, unowned)]
    first_line = next((span.item.line for span in spans if span.box), len(outline.lines) + 1)
    outside = [item for section in outline.sections for item in section.items if item.line < first_line]
    outside += [item for section in outline.sections for item in section.prose]
    return book, faults + charter.strays(FILE, outside)


def _list_markdown_faults(outline: Outline, spans: list[Span]) -> Iterator[Fault]:
    """Yield the faults of `outline`, except for indented code in an order's text that hides no structure."""
    owned_lines = {number for span in spans for number in range(span.item.line, span.end_line + 1)}
    for fault in outline.faults:
        if fault.message == markdown.INDENTED_CODE_MESSAGE and fault.line in owned_lines:
            text = outline.lines[fault.line - 1].lstrip("-*+# \t")
            is_structure = BOX.match(text) or order_spans.is_schedule_heading(text)
            if not is_structure and not Fields(FILE, PARSERS).misplaced(Item(fault.line, text)):
                continue
        yield fault


def _find_unowned_settings(spans: list[Span], unowned: list[Item]) -> Iterator[Fault]:
    """Yield a fault for each setting that would bind no order."""
    first_line = next((span.item.line for span in spans if span.box), None)
    boxless = [item for span in spans if not span.box for item in (span.item, *span.settings, *span.body)]
    fields = Fields(FILE, PARSERS)
    for item in [*unowned, *boxless]:
        if first_line is None or item.line < first_line:
            is_setting = fields.misplaced(item)
        else:
            is_setting = is_list_item(item) and fields.fits(*(markdown.field(item.text) or ("", "")))
        if is_setting:
            yield Fault(FILE, item.line, "this setting is under no order", "move it under an order, or to CHARTER.md")


def _build_orders(span: Span, source: list[str]) -> Iterator[Order]:
    """Yield the order of `span`. Text that no open order owns becomes an invalid order, so that it is reported."""
    item = span.item
    if span.box or (is_list_item(item) and item.text):
        yield _build_order(span, source)
    elif (
        not Fields(FILE, {**charter.PARSERS, **PARSERS}).misplaced(item) or span.body
    ):  # a setting has a fault of its own
        yield _build_unowned_text(item.line, source)
    if span.is_tonight and span.is_ticked and item.block:
        # To Markdown, an unindented line right below a ticked order continues it.
        for index in range(item.block.start + 1, item.block.end):
            if source[index][:1].isupper() and not is_switch(source[index]):
                yield _build_unowned_text(index + 1, source)
                break


def _build_unowned_text(line: int, source: list[str]) -> Order:
    title = one_line(source[line - 1], 60)
    message = f"{title!r} is under Tonight but belongs to no open order"
    fix = "start it with - [ ], indent it under its order, or move it out of Tonight"
    return Order(
        id=f"line-{line}", title=title, goal=title, file=FILE, line=line, faults=[Fault(FILE, line, message, fix)]
    )


def _build_order(span: Span, source: list[str]) -> Order:
    item = span.item
    # A `loops:` line right under an order is, to Markdown, part of it.
    lines = [line for line in _strip_box(item.text).split("\n") if not is_switch(line)]
    text = "\n".join(lines)
    name, goal = entries.split_id(text.strip())
    fields = Fields(FILE, PARSERS, allows_labels=True)
    fields.read(child for child in item.children if not is_switch(child.text))
    _read_body(span, fields)
    fields.refuse_settings(later_lines(Item(item.line, text)))
    fields.refuse_aside(Item(item.line, goal))
    ticked = span.is_ticked or goal.startswith("~~")
    title = goal
    if item.verbatim is not None:
        name, goal = entries.split_id(f"{text}\n{item.verbatim}".strip())
        title = goal.partition("\n")[0].lstrip("# ")
    if not span.box or not is_list_item(item):
        fields.fault(item.line, "this is under Tonight but is not a checklist item", "start it with - [ ]")
    if not goal:
        fields.fault(item.line, "this order has no goal", "say what you want after the box")
    return Order(
        id=name,
        title=one_line(title, 200),
        goal=goal,
        notes=fields.notes,
        full_text=_extract_text(span, fields, source) if _needs_full_text(span) else "",
        heading=span.heading,
        file=FILE,
        line=item.line,
        faults=[] if ticked else [*fields.faults, *span.faults],
        ticked=ticked,
        tonight=span.is_tonight,
        **fields.values,
    )


def _read_body(span: Span, fields: Fields) -> None:
    """Read the settings among the unindented blocks of `span`, and refuse those that are not written as one."""
    for item in span.settings:
        key, _ = markdown.field(item.text) or ("", "")
        is_in_text = bool(span.body) and span.body[0].line < item.line
        if key in PARSERS or not is_in_text:
            fields.read([item])
        else:
            fields.refuse_settings(walk_items([item]))
    for item in walk_items(span.body):
        fields.refuse_settings([item, *later_lines(item)])


def _strip_box(text: str) -> str:
    return text[box.end() :] if (box := BOX.match(text)) else text


def _needs_full_text(span: Span) -> bool:
    """Return whether `goal` and `notes` would omit or reorder some of the text of `span`."""
    if span.body:
        return True
    for item in walk_items([span.item, *span.settings]):
        children = item.block.children if item.block and not order_spans.is_commented_out(item) else []
        if any(markdown.is_omitted(child, is_first=index == 0) for index, child in enumerate(children)):
            return True
        if any(first.kind == "item" and second.kind != "item" for first, second in pairwise(children)):
            return True
        if item.verbatim is not None and item is not span.item:
            return True
    return False


def _extract_text(span: Span, fields: Fields, source: list[str]) -> str:
    """Return the lines of `span` without its box, its settings and the loops switch."""
    lines = {number: source[number - 1] for number in range(span.item.line, span.end_line + 1)}
    excluded: set[int] = set()
    for item in walk_items([span.item, *span.settings, *span.body]):
        if order_spans.is_commented_out(item) or is_switch(item.text):
            excluded.add(item.line)
        elif item.line in fields.lines.values() and item.block:
            excluded.update(range(item.line, item.block.children[0].end + 1))
    first_line = _strip_box(span.item.text).partition("\n")[0]
    if first_line and first_line in lines[span.item.line]:
        lines[span.item.line] = first_line
    return "\n".join(line.rstrip() for number, line in lines.items() if number not in excluded).strip()


def from_text(text: str) -> Order:
    name, goal = entries.split_id(text.strip())
    return Order(id=name, title=one_line(goal, 200), goal=goal)


def with_order(text: str, goal: str, settings: Mapping[str, str]) -> str:
    """The file's text with one more order at the end of Tonight's list. Every other byte stays."""
    newline = "\r\n" if "\r\n" in text else "\n"
    added = [*_format_goal(goal), *(f"  - {key}: {value}" for key, value in settings.items())]
    lines = re.findall(r"[^\r\n]*(?:\r\n?|\n)", text if text.endswith(("\n", "\r")) else text + newline)
    outline = order_spans.parse_outline(text)
    if tonight := order_spans.find_tonight_sections(outline.sections):
        end = next((section.line - 1 for section in outline.sections if section.line > tonight[-1].line), len(lines))
        while not lines[end - 1].strip():
            end -= 1
        spans, _ = order_spans.split_spans(outline)
        follows_text = any(span.body and span.item.line <= end <= span.end_line for span in spans)
        if follows_text or not re.match(r"\s*[-*+] ", lines[end - 1]):
            added.insert(0, "")
    else:
        end = len(lines)
        added = ["", "## Tonight", "", *added]
    return "".join([*lines[:end], *(line + newline for line in added), *lines[end:]])


def _format_goal(goal: str) -> list[str]:
    """Return the lines of the plainest checklist item that is parsed as exactly `goal`."""
    goal = typed(goal).strip()
    first_line, _, rest = goal.partition("\n")
    candidates = [(first_line, rest), (first_line, fenced(rest, markdown.VERBATIM))]
    for item_line, content in candidates:
        lines = _format_item(item_line, content)
        book, faults = parse("\n".join(["## Tonight", *lines, ""]))
        if not faults and not book.loops_off_at and len(book.orders) == 1 and has_goal(book.orders[0], goal):
            return lines
    return _format_item("", fenced(goal, markdown.VERBATIM))


def _format_item(first_line: str, content: str) -> list[str]:
    lines = content.split("\n") if content else []
    return [f"- [ ] {first_line}".rstrip(), *(f"  {line}" if line else "" for line in lines)]


def has_goal(order: Order, text: str) -> bool:
    """Return whether `order` is open and valid, and its goal is all of `text`."""
    is_same = order.goal == from_text(typed(text)).goal
    return is_same and not order.ticked and not order.faults
