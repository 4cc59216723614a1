"""A fetched page as items: a feed's entries, or the lines of its visible text."""

import io
import re
from html.parser import HTMLParser
from urllib.parse import urljoin

from automaton.recipes.source_watch.fetch import Page, Unfetched
from automaton.text import decode, one_line

ITEM_LIMIT = 1000
_HIDDEN = ("script", "style", "template", "noscript", "svg", "nav", "footer")
_BLOCK = re.compile(r"p|div|li|tr|br|h\d|title|section|article|pre|dt|dd|blockquote|header|main")


class _Text(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.hidden = 0

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.hidden += tag in _HIDDEN
        self.parts.append("\n" if _BLOCK.fullmatch(tag) else " | " if tag in ("td", "th") else "")

    def handle_endtag(self, tag: str) -> None:
        self.hidden -= bool(self.hidden and tag in _HIDDEN)
        self.parts.append("\n" if _BLOCK.fullmatch(tag) else "")

    def handle_data(self, data: str) -> None:
        self.parts.append("" if self.hidden else data.replace("\n", " "))


def items(page: Page) -> list[str]:
    if re.search(rb"<(rss|feed|rdf:RDF)[\s>]", page.body[:2000]):
        lines = _entries(page)
    else:
        try:
            text = page.body.decode(page.charset or "utf-8-sig", "replace")
        except LookupError:
            text = decode(page.body)
        if "\0" in text:
            raise Unfetched(f"it is not text ({page.media_type})")
        if "json" in page.media_type:  # which often comes on one line
            text = re.sub(r"(?<=[}\]]),", ",\n", text)
        lines = (_visible(text) if "html" in page.media_type else text).split("\n")
        lines = [line[at : at + ITEM_LIMIT] for line in lines for at in range(0, len(line), ITEM_LIMIT)]
    return list(dict.fromkeys(filter(None, (one_line(line, 2 * ITEM_LIMIT) for line in lines))))


def _entries(page: Page) -> list[str]:
    import feedparser  # type: ignore[import-untyped]

    found = []
    for entry in feedparser.parse(io.BytesIO(page.body)).entries:  # bare bytes could be taken for a file's name
        link = entry.get("link", "")
        link = urljoin(page.url, link) if link.startswith("/") and not link.startswith("//") else link
        summary = one_line(_visible(entry.get("summary", "")), ITEM_LIMIT)
        found.append(" | ".join(filter(None, [entry.get("title"), link, entry.get("published"), summary])))
    return found


def _visible(html: str) -> str:
    reader = _Text()
    reader.feed(html)
    reader.close()
    return "".join(reader.parts)
