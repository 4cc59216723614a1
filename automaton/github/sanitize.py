"""Text made fit to post: no secret, no mention, no closed issue, no image, and not too long."""

import re
from collections.abc import Iterable

from automaton import secrets
from automaton.text import plain, unclosing

GITHUB_LIMIT, LIMIT = 65_536, 60_000
MARK = "<!-- automaton:"
_BREAK = "\u200b"  # shows as nothing
# The first character of each of these is parted from the rest.
_LIVE = re.compile(r"(?i)(?<![a-z0-9])@(?=[\w\\*<&])|&(?=#|commat)|!(?=\[)|<(?=[!?]|/?(?:img|picture|source|video)\b)")


def safe(text: str) -> str:
    """Code blocks keep their characters, since GitHub acts on nothing in them."""
    from markdown_it import MarkdownIt

    text = unclosing(secrets.mask(plain(text)))
    lines, code = text.split("\n"), set[int]()
    tokens = MarkdownIt().parse(text[:LIMIT])
    # Only fences that stand outside all else, with no HTML about, where every Markdown parser agrees on them.
    for token in tokens if all(each.type != "html_block" for each in tokens) else ():
        if token.type == "fence" and token.level == 0 and token.map:
            code.update(range(token.map[0] + 1, token.map[1] - 1))
    data = "\n".join(
        line if at in code else _LIVE.sub(rf"\g<0>{_BREAK}", line) for at, line in enumerate(lines)
    ).encode()
    return data[:LIMIT].decode(errors="ignore") + ("\n\n[cut: it was too long to post]" if data[LIMIT:] else "")


def marked(keys: Iterable[str], text: str) -> str:
    """The mark says what a comment answers. No loop takes a marked comment for a person's."""
    return f"{MARK} {' '.join(keys)} -->\n{text}"


def answers(body: str | None) -> set[str] | None:
    """None if it has no mark."""
    found = re.match(rf"{MARK}(.*?)-->", body or "")
    return set(found[1].split()) if found else None
