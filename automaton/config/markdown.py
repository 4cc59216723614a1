"""A control file as sections of nested list items, prose and quoted blocks. Comments are left out."""

import re
from collections.abc import Callable

from msgspec import Struct

from automaton.config.blocks import Block, normalize_bullets, parse_blocks, strip_comments, walk_blocks
from automaton.errors import Fault
from automaton.text import typed

VERBATIM = "verbatim"  # the info string of a fence whose content continues its list item's text
INDENTED_CODE_MESSAGE = "this line is indented so far that Markdown reads it as code"
_INDENTED_STRUCTURE = re.compile(r"\s*(?:[-*+]|#+) ")
_FIELD = re.compile(
    r"(?P<mark>\*\*|__|[*`]|)(?P<key>[A-Za-z][\w\\ -]{0,60}?)\s*+(?:\([^()\n]*\))?\s*+"
    r"(?:[:：](?P=mark)|(?P=mark)\s*+(?:\([^()\n]*\))?\s*+[:：])(?!//)\s*(?P<value>.*)",
    re.DOTALL,
)


class Item(Struct):
    """A list item, a line of prose, or a quoted block."""

    line: int
    text: str = ""
    children: list["Item"] = []
    block: Block | None = None  # None for a line of prose
    verbatim: str | None = None  # the content of its `verbatim` fence


class Section(Struct):
    line: int
    level: int
    title: str
    items: list[Item] = []
    prose: list[Item] = []
    quoted: list[Item] = []  # fences and quotes, which hold no entry and no setting
    is_underlined: bool = False


class Outline(Struct):
    sections: list[Section]
    lines: list[str]  # the text without its fences and comments
    faults: list[Fault]
    uncommented: list[str]  # the same lines, with their fences
    source: list[str]  # `uncommented`, before bullets and labels were normalized


def outline(file: str, text: str, normalize: Callable[[str], str] = normalize_bullets) -> Outline:
    """Parse `text`. `normalize` rewrites informal structure as Markdown, and must keep the line numbers."""
    source, faults = strip_comments(file, typed(text))
    normalized = normalize(source)
    blocks, nesting_faults = parse_blocks(file, normalized)
    result = Outline(
        sections=[Section(1, 0, "")],
        lines=normalized.split("\n"),
        faults=faults + nesting_faults,
        uncommented=normalized.split("\n"),
        source=source.split("\n"),
    )
    for block in walk_blocks(blocks):
        if block.kind == "code" and _INDENTED_STRUCTURE.match(block.text):
            fix = "indent it less, or put an example in a ``` fence"
            result.faults.append(Fault(file, block.start + 1, INDENTED_CODE_MESSAGE, fix))
    _blank_fences(blocks, result.lines)
    for block in blocks:
        if block.is_unclosed_fence:
            fix = f"end it with {block.markup}"
            result.faults.append(Fault(file, block.start + 1, "this code fence is never closed", fix))
        _add_block(result, block)
    return result


def _blank_fences(blocks: list[Block], lines: list[str]) -> None:
    for block in blocks:
        if block.kind == "fence":
            lines[block.start : block.end] = [""] * (block.end - block.start)
        _blank_fences(block.children, lines)


def _add_block(result: Outline, block: Block) -> None:
    section = result.sections[-1]
    if block.kind == "heading":
        result.sections.append(Section(block.start + 1, len(block.markup), block.text.strip("*_ ")))
    elif block.kind == "item":
        section.items.append(_build_item(block, result.source))
    elif block.kind in ("fence", "quote") or (block.kind == "code" and _INDENTED_STRUCTURE.match(block.text)):
        section.quoted.append(Item(block.start + 1, block=block))
    else:
        _add_paragraph(result, block)


def _add_paragraph(result: Outline, block: Block) -> None:
    """Add each line of `block` as prose, or as a heading if it is underlined and no setting."""
    for number, line in enumerate(block.text.strip("\n").split("\n"), block.start + 1):
        next_line = result.lines[number].strip() if number < len(result.lines) else ""
        if re.fullmatch("={3,}|-{3,}", next_line) and not field(line):
            level = 1 if next_line[0] == "=" else 2
            result.sections.append(Section(number, level, line.strip("*_ "), is_underlined=True))
        else:
            result.sections[-1].prose.append(Item(number, line.strip()))


def _build_item(block: Block, source: list[str]) -> Item:
    item = Item(block.start + 1, block=block)
    parts: list[str] = []
    for child in block.children:
        if child.kind == "item":
            item.children.append(_build_item(child, source))
        elif child.kind == "fence" and child.info == VERBATIM and item.verbatim is None:
            item.verbatim = _read_fence(child, source)
        elif child.kind == "fence":
            parts.append(f"{child.markup}{child.info}\n{child.text}{child.markup}")
        elif not is_omitted(child, is_first=not parts):
            parts.append(child.text.strip("\n").rstrip())
    item.text = "\n\n".join(filter(None, parts)).strip()
    return item


def is_omitted(block: Block, *, is_first: bool) -> bool:
    """Return whether `block`, a child of a list item, is left out of `Item.text`."""
    if block.kind == "heading":
        return is_first and block.markup == "#"  # `- # key: value` is commented out
    return block.kind == "quote" or (block.kind == "code" and bool(_INDENTED_STRUCTURE.match(block.text)))


def _read_fence(block: Block, source: list[str]) -> str:
    """Return the content of the fence `block` as typed, without the fence's own indentation."""
    indentation = re.compile(rf"^(?:\t| {{0,{source[block.start].find(block.markup)}}})")
    end = block.end if block.is_unclosed_fence else block.end - 1
    return "\n".join(indentation.sub("", line, count=1) for line in source[block.start + 1 : end])


def key_of(label: str) -> str:
    return "_".join(re.findall(r"[a-z0-9]+", label.lower()))


def field(text: str) -> tuple[str, str] | None:
    """The key and value of `key: value`, however the key is capitalised, spaced, emphasised or annotated."""
    found = _FIELD.match(text)
    return (key_of(found["key"]), found["value"].strip()) if found else None
