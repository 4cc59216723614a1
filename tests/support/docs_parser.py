"""The README and the pages of docs/, parsed."""

import shlex

from markdown_it import MarkdownIt

from tests.support.paths import REPOSITORY_ROOT

ROOT = REPOSITORY_ROOT
_PARSER = MarkdownIt("commonmark").enable("table")
PAGES = {path: _PARSER.parse(path.read_text()) for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}


def blocks(page, *languages):
    return [token for token in PAGES[page] if token.type == "fence" and token.info.partition(" ")[0] in languages]


def typed(page):
    """The arguments of each automaton command in its shell examples. One with [options] is a synopsis."""
    lines = [line.removeprefix("$ ") for block in blocks(page, "sh", "console") for line in block.content.splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("automaton ") and "[" not in line]
