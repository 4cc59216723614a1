"""Transcripts and diffs, as they are taken apart for a page. The real CLIs' streams are in the conformance suite."""

import json

import pytest
from flask import Flask
from hypothesis import given
from hypothesis import strategies as st

from automaton.dashboard import diffs
from automaton.queries import transcript

WORDS = st.sampled_from(["type", "message", "content", "part", "item", "data", "tool_call", "subtype", "text", "name"])
KINDS = st.sampled_from(["assistant", "tool_use", "tool_call", "item.completed", "result", "error", "message", "text"])
VALUES = st.recursive(
    st.none() | st.integers() | KINDS, lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner), max_leaves=6
)


@given(KINDS, st.dictionaries(WORDS, VALUES, max_size=3))
def test_any_event_is_read_as_text(kind, event):
    for step in transcript.read(json.dumps(event | {"type": kind})):
        assert all(isinstance(each, str) for each in (step.text, step.title, *step.fields.values()))


def test_unknown_events_stay_and_pieces_of_a_message_are_joined(tmp_path):
    pieces = [{"type": "message", "role": "assistant", "content": text} for text in ("On ", "it.")]
    lines = ["\x1b[31mred\x1b[0m", *map(json.dumps, [*pieces, {"type": "new"}, {"type": "result", "error": "No."}])]
    (path := tmp_path / "log").write_text("\n".join(lines))
    steps = [(step.kind, step.text) for step in transcript.page(path, 1)]
    assert steps == [("output", "red"), ("said", "On it."), ("output", '{"type": "new"}'), ("error", "No.")]


def test_a_line_of_several_pages_is_shown_once_and_said_to_be_cut(tmp_path):
    (path := tmp_path / "log").write_text("x" * 3 * transcript.PAGE_BYTES + "\nlast\n")
    pages = [transcript.page(path, number + 1) for number in range(transcript.pages(path))]
    assert [[(step.text[:4], step.is_cut) for step in page] for page in pages] == [[("xxxx", 1)], [], [], [("last", 0)]]


def shown(patch):
    with Flask(__name__).test_request_context():
        return diffs.page(patch).files


@pytest.mark.parametrize(
    ("header", "name"),
    [("a/x b/y b/x b/y", "x b/y"), (r'"a/q\"t.py" "b/q\"t.py"', r"q\"t.py"), ("a/old.py b/new.py", "old.py → new.py")],
)
def test_a_files_name(header, name):
    assert shown(f"diff --git {header}\nnew file mode 100755\n")[0][0] == name


@given(st.lists(st.tuples(st.sampled_from("+- "), st.text("\"'#\\\r\t\ufeff\x0c-+@ aé<", max_size=12)), min_size=1))
def test_highlighting_changes_no_line(lines):
    lines = [(sign, f"{text}.") for sign, text in lines]
    patch = "diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n" + "".join(f"{a}{b}\n" for a, b in lines)
    rows = shown(patch)[0][1][1:]
    assert ["".join(text for _, text in row.tokens or [("", row.text)]) for row in rows] == [text for _, text in lines]
