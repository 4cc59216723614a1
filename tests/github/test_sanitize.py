"""What may be posted."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from automaton.github import sanitize

PARTS = ["@", "team", "&#64;", "&commat;", "\\", "`", "```", "~~~", "\n", "\r", " ", "> ", "- ", "<b>", "</b>", "<div>"]
PARTS += [
    "fixes",
    "Closed:",
    "#1",
    "GH-1",
    "a/b#1",
    "https://github.com/a/b/issues/1",
    "![x](y)",
    "<img src=x>",
    "*",
    "é",
]


@given(st.lists(st.sampled_from(PARTS), max_size=14).map("".join))
def test_nothing_posted_mentions_closes_or_loads_an_image(text):
    safe = sanitize.safe(text)
    shown = re.sub(r"(?s)<pre><code.*?</code></pre>", "", MarkdownIt().render(safe))
    assert not re.search(r"(?<![a-zA-Z0-9])@team|<img", shown)
    assert not re.search(r"(?i)\b(fixes|closed):?\s*(#1|GH-1|a/b#1|https:)", safe)


def test_code_blocks_and_addresses_keep_their_characters():
    text = "Write to me@example.com.\n\n```python\n@property\ndef x(): ...\n```"
    assert sanitize.safe(text) == text


@pytest.mark.parametrize("piece", ["é", "@a ", "x"])
def test_a_long_text_is_cut_to_fit(piece):
    assert 50_000 < len(sanitize.safe(piece * 100_000).encode()) < sanitize.GITHUB_LIMIT - 1000
