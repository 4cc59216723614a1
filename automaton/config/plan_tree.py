"""A plan's sections and list items, with their line ranges, taken from markdown-it's tree."""

import re
from collections.abc import Iterator

from msgspec import Struct

from automaton.config import plan_titles
from automaton.config.blocks import Block, normalize_bullets, parse_blocks, strip_comments, walk_blocks
from automaton.errors import Fault
from automaton.text import typed

_BULLET = r"(?:[-*+]|\d{1,9}[.)])"
_MARKER = re.compile(rf" *(?:{_BULLET}(?: +|$))?")
_BOX = re.compile(r"\\?\[ *+(?P<tick>[xX✓✔✅]?)[-~/>!?.]?\ufe0f? *+\\?\](?!\()|(?:[☐⬜]|(?P<ballot>[☑☒]))\ufe0f?")
# What Markdown leaves in a paragraph: a box with no bullet, or an item that may not interrupt that paragraph.
_ITEM_IN_PARAGRAPH = re.compile(rf" *(?:{_BULLET} *)?(?:{_BOX.pattern})| *\d{{1,3}}[.)] +\S")
_BOLD_LINE = re.compile(r"(?:\*\*|__)(?P<title>.+)(?:\*\*|__):? *")
_UNDERLINE = re.compile(r"(?:=+|--+) *")
_FENCE_LINE = re.compile(r" *(?P<marks>`{3,}+) *(?P<info>[^`]*)")
_PROSE_KINDS = ("paragraph", "quote")  # a line right below a quote continues it, even with no `>`
_BOLD_PHASE_LEVEL = 7
_BOLD_TASK_LEVEL = 8


class Section(Struct):
    start: int  # the index of its heading's line
    level: int
    title: str
    has_hashes: bool = False
    end: int = 0  # the index after its last line, subsections included
    ancestor_titles: tuple[str, ...] = ()  # without the document's title


class ListItem(Struct):
    start: int
    end: int  # the index after its last line, nested items included
    indent: int
    title: str  # its first line, without marker and box
    paragraph: str  # its first paragraph, likewise
    has_box: bool
    is_ticked: bool
    is_numbered: bool
    heading: str = ""  # the nearest `#` heading above it
    context_titles: tuple[str, ...] = ()  # of the sections that it is in, and the label above its list
    parents: tuple["ListItem", ...] = ()


class PlanTree(Struct):
    lines: list[str]
    title: str
    sections: list[Section]  # without the document's title
    items: list[ListItem]
    fences: list[Block]
    faults: list[Fault]


def parse_tree(file: str, text: str) -> PlanTree:
    text = typed(text).expandtabs(4)
    uncommented, faults = strip_comments(file, normalize_bullets(_widen_outer_fences(text)), multiline_inline=False)
    blocks, nesting_faults = parse_blocks(file, uncommented, indented_code=False)
    lines = uncommented.split("\n")
    sections = list(_find_headings(blocks, lines))
    title = ""
    if sections and sections[0].level == 1:
        title = "" if plan_titles.is_task(sections[0].title) else sections[0].title
    is_titled = len(sections) > 1 and sections[0].level == 1 and all(section.level > 1 for section in sections[1:])
    _nest_sections(sections[1:] if is_titled else sections, len(lines))
    items = list(_find_items(blocks, lines, {section.start for section in sections}))
    _nest_items(items, sections, lines)
    fences = [block for block in walk_blocks(blocks) if block.kind == "fence"]
    return PlanTree(
        text.split("\n"), title, sections[1:] if is_titled else sections, items, fences, faults + nesting_faults
    )


def _widen_outer_fences(text: str) -> str:
    """Add a backtick to each ```markdown fence that holds fences of its own length, so that they cannot close it."""
    lines = text.split("\n")
    open_fences: list[tuple[int, str]] = []  # the line index and the marks of each
    is_markdown = False
    has_inner_fence = False
    for index, match in enumerate(map(_FENCE_LINE.fullmatch, lines)):
        if not match:
            continue
        if not open_fences:
            open_fences.append((index, match["marks"]))
            is_markdown = match["info"].strip().lower() in ("markdown", "md")
            has_inner_fence = False
        elif match["info"] and is_markdown and match["marks"] == open_fences[0][1]:
            open_fences.append((index, match["marks"]))
            has_inner_fence = True
        elif not match["info"] and match["marks"].startswith(open_fences[-1][1]):
            start, _ = open_fences.pop()
            if has_inner_fence and not open_fences:
                lines[start] = lines[start].replace("`", "``", 1)
                lines[index] = lines[index].replace("`", "``", 1)
    return "\n".join(lines)


def _find_headings(blocks: list[Block], lines: list[str]) -> Iterator[Section]:
    for block in walk_blocks(blocks):
        if block.kind == "heading" and lines[block.start].lstrip().startswith("#"):
            yield Section(block.start, len(block.markup), block.text, has_hashes=True)
        elif block.kind in _PROSE_KINDS:
            yield from filter(None, (_parse_informal_heading(lines, index) for index in range(block.start, block.end)))


def _parse_informal_heading(lines: list[str], index: int) -> Section | None:
    """Return the section that the paragraph line `lines[index]` opens by being bold or underlined, if any."""
    line = lines[index]
    next_line = lines[index + 1] if index + 1 < len(lines) else ""
    if bold := _BOLD_LINE.fullmatch(line):
        if plan_titles.is_task(bold["title"]):
            return Section(index, _BOLD_TASK_LEVEL, bold["title"])
        if plan_titles.is_phase(bold["title"]):
            return Section(index, _BOLD_PHASE_LEVEL, bold["title"])
    if line[:1].isalnum() and not _ITEM_IN_PARAGRAPH.match(line) and _UNDERLINE.fullmatch(next_line):
        return Section(index, 1 if next_line[0] == "=" else 2, line.strip())
    return None


def _nest_sections(sections: list[Section], line_count: int) -> None:
    """Set each section's `end` and `ancestor_titles`."""
    stack: list[Section] = []
    for section in sections:
        while stack and stack[-1].level >= section.level:
            stack.pop().end = section.start
        section.end = line_count
        section.ancestor_titles = tuple(ancestor.title for ancestor in stack)
        stack.append(section)


def _find_items(blocks: list[Block], lines: list[str], heading_starts: set[int]) -> Iterator[ListItem]:
    item_starts: set[int] = set()
    for block in walk_blocks(blocks):
        if block.kind == "item" and block.start not in item_starts:
            item_starts.add(block.start)
            first = block.children[0] if block.children else None
            paragraph_end = first.end if first and first.kind == "paragraph" else block.start + 1
            yield _parse_item(lines, block.start, paragraph_end, block.end)
        elif block.kind in _PROSE_KINDS:
            for index in range(block.start, block.end):
                if index not in item_starts and index not in heading_starts and _ITEM_IN_PARAGRAPH.match(lines[index]):
                    yield _parse_item(lines, index, block.end, None)


def _parse_item(lines: list[str], start: int, paragraph_end: int, end: int | None) -> ListItem:
    """Return the item on `lines[start]`. `end` is None if it ends with its first paragraph."""
    line = lines[start]
    marker = re.match(rf" *{_BULLET}(?=\\?\[)", line) or _MARKER.match(line)
    assert marker
    box = _BOX.match(line, marker.end())
    title = line[box.end() if box else marker.end() :].strip()
    next_items = (index for index in range(start + 1, paragraph_end) if _ITEM_IN_PARAGRAPH.match(lines[index]))
    paragraph_end = next(next_items, paragraph_end)
    return ListItem(
        start=start,
        end=end or paragraph_end,
        indent=len(line) - len(line.lstrip()),
        title=title,
        paragraph=" ".join([title, *lines[start + 1 : paragraph_end]]).strip(),
        has_box=bool(box),
        is_ticked=bool(box and (box["tick"] or box["ballot"])),
        is_numbered=line.lstrip()[:1].isdigit(),
    )


def _nest_items(items: list[ListItem], sections: list[Section], lines: list[str]) -> None:
    """Set each item's parents, end and headings. Any deeper indentation nests, even where Markdown needs more."""
    stack: list[ListItem] = []
    heading = ""
    titles: tuple[str, ...] = ()
    label: tuple[str, ...] = ()
    previous_end = 0
    nodes: list[Section | ListItem] = [*sections, *items]
    for node in sorted(nodes, key=lambda node: node.start):
        if isinstance(node, Section):
            heading = node.title if node.has_hashes else heading
            titles = (*node.ancestor_titles, node.title) if node.end else ()
            stack = []
            label = ()
            previous_end = node.start + 1
            continue
        if text_above := [line for line in lines[previous_end : node.start] if line[:1].strip()]:
            label = (text_above[-1],)
        while stack and stack[-1].indent >= node.indent:
            sibling = stack.pop()
            sibling.end = min(sibling.end, node.start)
        for parent in stack:
            parent.end = max(parent.end, node.end)
        node.heading = heading
        node.context_titles = (*titles, *label, *(parent.title for parent in stack if not parent.has_box))
        node.parents = tuple(stack)
        stack.append(node)
        previous_end = max(previous_end, node.end)
