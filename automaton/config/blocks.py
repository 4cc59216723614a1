"""markdown-it's block tree, with each block's line range. Control files and plans are both read from it."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from automaton.errors import Fault

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

MAX_NESTING = 100  # markdown-it skips all text past this depth; a list and its item count as one level each
Kind = Literal["heading", "paragraph", "item", "quote", "fence", "code"]
_KINDS: dict[str, Kind] = {
    "heading_open": "heading",
    "paragraph_open": "paragraph",
    "list_item_open": "item",
    "blockquote_open": "quote",
    "fence": "fence",
    "code_block": "code",
}
# One pass, so that a comment mark inside code and a fence inside a comment both stay what they are.
_CODE_OR_COMMENT = re.compile(
    r"^[ \t]*(?:[-*+] +)?(?P<fence>`{3,}+(?!.*`)|~{3,}+)(?s:.*?)(?:^[ \t]*(?P=fence)|\Z)"
    r"|^[ \t]*>.*"
    r"|(?<!`)(?P<ticks>`+)(?!`).+?(?P=ticks)"
    r"|\\<"
    r"|(?P<comment><!--)",
    re.MULTILINE,
)
_UNICODE_BULLET = re.compile(r"^([ \t]*)[•◦▪‣–—](?=[ \t])", re.MULTILINE)


class Block(Struct):
    kind: Kind
    start: int  # the index of its first line
    end: int  # the index after its last line
    markup: str = ""  # a heading's hashes, a fence's marks, or an item's bullet or number delimiter
    info: str = ""  # a fence's info string
    text: str = ""  # as typed; empty for an item or a quote
    children: list["Block"] = []

    @property
    def is_unclosed_fence(self) -> bool:
        return self.kind == "fence" and self.end - self.start == len(self.text.splitlines()) + 1


@cache
def _get_parser(indented_code: bool) -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # Values are taken as typed, so the inline rules, which would read `**/x/**` as emphasis, stay off.
    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": MAX_NESTING})
    parser.disable(["inline", "text_join", "reference", "lheading"])
    return parser if indented_code else parser.disable("code")


def parse_blocks(file: str, text: str, *, indented_code: bool = True) -> tuple[list[Block], list[Fault]]:
    """Return the top-level blocks of `text`, in which a list is represented by its items, and any nesting fault.

    With `indented_code` false, a block keeps its kind however far it is indented.
    """
    root = Block("item", 0, 0)
    stack = [root]
    faults: list[Fault] = []
    for token in _get_parser(indented_code).parse(text):
        if token.type == "inline":
            stack[-1].text = token.content
        elif token.nesting < 0 and token.type.replace("_close", "_open") in _KINDS:
            stack.pop()
        elif token.type in _KINDS and token.map:
            block = Block(_KINDS[token.type], token.map[0], token.map[1], token.markup, token.info, token.content)
            stack[-1].children.append(block)
            if token.nesting > 0:
                stack.append(block)
            if token.level >= MAX_NESTING - 1 and not faults:
                faults.append(Fault(file, block.start + 1, "lists or quotes are nested too deeply", "flatten them"))
    return root.children, faults


def walk_blocks(blocks: list[Block]) -> Iterator[Block]:
    """Yield `blocks` and their descendants in document order, without the content of quotes."""
    for block in blocks:
        yield block
        if block.kind != "quote":
            yield from walk_blocks(block.children)


def normalize_bullets(text: str) -> str:
    """Replace the bullets that word processors insert with Markdown's."""
    return _UNICODE_BULLET.sub(r"\1-", text)


def strip_comments(file: str, text: str, *, multiline_inline: bool = True) -> tuple[str, list[Fault]]:
    """Return `text` without its HTML comments, with line numbers unchanged, and a fault for each doubtful comment.

    With `multiline_inline` false, a `<!--` that follows text on its line is text unless that line also closes it.
    """
    parts: list[str] = []
    faults: list[Fault] = []
    copied_offset = 0
    search_offset = 0
    while match := _CODE_OR_COMMENT.search(text, search_offset):
        search_offset = match.end()
        if not match["comment"]:
            continue
        start = match.start()
        is_inline = bool(text[text.rfind("\n", 0, start) + 1 : start].strip())
        line_end = _find_line_end(text, start)
        if is_inline and not multiline_inline and text.find("-->", start, line_end) < 0:
            search_offset = line_end
            continue
        close_offset = text.find("-->", start)
        end = len(text) if close_offset < 0 else close_offset + len("-->")
        if close_offset < 0:
            faults.append(
                Fault(file, text.count("\n", 0, start) + 1, "this comment is never closed", "end it with -->")
            )
        elif is_inline and end > line_end and text[end : _find_line_end(text, end)].strip():
            message = "this <!-- hides all text up to a --> in the middle of a later line"
            fix = "put both marks in `backticks`, or give the comment lines of its own"
            faults.append(Fault(file, text.count("\n", 0, start) + 1, message, fix))
        parts += [text[copied_offset:start], "\n" * text.count("\n", start, end)]
        copied_offset = end
        search_offset = end
    return "".join([*parts, text[copied_offset:]]), faults


def _find_line_end(text: str, offset: int) -> int:
    index = text.find("\n", offset)
    return len(text) if index < 0 else index
