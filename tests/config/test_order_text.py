"""Text under Tonight reaches an order's agents, or is the subject of a fault."""

import re
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from automaton.config import charter, loops, orders
from tests.support.project_fixture import loop

TRACEBACK = '```\nTraceback (most recent call last):\n  File "app.py", line 3\nKeyError: 7\n```'
ISSUE = """Export crashes on an empty café name

### Describe the bug
<!-- A short description -->
The export stops with `KeyError`.

> It worked in 1.4.

### Steps to reproduce
1. Create a row
2. Run the export

```python
# export.py
\tfor row in rows:
• done
```

### Environment
- Python: 3.12
- OS: Linux

### Checklist
- [x] I searched the open issues
- [ ] I can send a fix"""
SAVED_FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: f"\ufeff{text}",
    "no final newline": str.rstrip,
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "decomposed accents": lambda text: unicodedata.normalize("NFD", text),
}


def parse_tonight(text):
    book, faults = orders.parse(f"## Tonight\n{text}\n")
    assert faults == []
    return book.orders


def get_agent_text(order):
    return order.full_text or "\n".join([order.goal, *order.notes])


@pytest.mark.parametrize(
    "body",
    [
        TRACEBACK,
        "\nIt began with the last release.",
        "> It worked in 1.4.",
        "  > It worked in 1.4.",
        "1. Create a row\n2. Run the export",
        "- only with an empty name",
        "\n### Environment\n- Python: 3.12\n- node: 22",
        "\n| Input | Result |\n|---|---|\n| 7 | crash |",
        "\nRun this:\n\n    # as root\n    make export",
        "  - # of rows is wrong",
        "\n  Expected:\n  - one row\n\n  Actual:\n  - no rows",
        "\n<details>\n<summary>Log</summary>\n\n![screen](shot.png)\n</details>",
        "> ```html\n> <!-- kept -->\n> ```",
        "\n### Checklist\n- [x] Searched the issues\n\nIt is urgent.",
    ],
)
def test_text_below_an_order_belongs_to_it(body):
    first, second = parse_tonight(f"- [ ] Fix this crash:\n{body}\n- [ ] N-02 Next")

    assert first.full_text == f"Fix this crash:\n{body}"
    assert first.faults == []
    assert (second.id, get_agent_text(second), second.faults) == ("N-02", "Next", [])


def test_unindented_text_changes_neither_goal_nor_settings():
    (order,) = parse_tonight(f"- [ ] Fix this crash:\n  - budget_usd: 2\n{TRACEBACK}\n- max_attempts: 1")

    assert (order.id, order.goal) == ("fix-this-crash", "Fix this crash:")
    assert (order.budget_usd, order.max_attempts) == (2, 1)
    assert order.full_text == f"Fix this crash:\n{TRACEBACK}"


def test_maker_and_checker_get_unindented_text_and_the_subheading(world):
    body = f"{TRACEBACK}\n\nIt began on Monday.\n\n> It worked in 1.4."
    world.control("ORDERS.md", f"## Tonight\n### Billing service\n- [ ] Fix this crash:\n{body}\n")

    run = world.one()

    for role in ("maker", "checker"):
        assert body in world.prompt(run, role)
        assert "Billing service" in world.prompt(run, role)


def test_text_below_a_loop_is_a_note_for_its_agents():
    text = f"Keep the old names.\n\n> As agreed.\n\n{TRACEBACK}\n### Style\n- Short lines"

    (first, second), faults = loops.parse(f"{loop()}{text}\n\n---\n{loop('L-02')}## Ideas\nNone.\n")

    assert (first.notes, first.faults) == ([text], [])
    assert (second.notes, faults) == ([], [])


def test_ballot_boxes_are_orders():
    parsed = parse_tonight("☐ Fix the login bug\n☑ Old work\n☐ Fix the logout bug\n- ☐ Add a flag")

    assert [order.goal for order in parsed if not order.ticked] == [
        "Fix the login bug",
        "Fix the logout bug",
        "Add a flag",
    ]
    assert [order.faults for order in parsed] == [[]] * 4


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("Fix the login bug", 2, "belongs to no open order"),
        ("\t•\tFix the login bug", 2, "belongs to no open order"),
        ("\t• Fix the login bug", 2, "belongs to no open order"),
        ("- [ ] One\n\nText.\n\n    ## Later\n- [ ] Two", 6, "indented so far"),
        ("> Fix the login bug", 2, "belongs to no open order"),
        ("### Fix the login bug", 2, "belongs to no open order"),
        ("- Login: fix the bug", 2, "not a checklist item"),
        ("- [x] Old\n\nFix the login bug", 4, "belongs to no open order"),
        ("- [x] Old\nFix the login bug", 3, "belongs to no open order"),
        ("- [ ] One\n\nText.\n\n- [~] Fix the login bug", 6, "not a checklist item"),
        ("- [ ] One\n\n## Steps to reproduce\nRun it.", 4, "ends Tonight"),
        ("- [ ] One\n\nRun this\n# as root\nmake", 5, "ends Tonight"),
        ("- [ ] One\n\nIt fails\nafter login\n---\nwith 500", 5, "ends Tonight"),
        ("- [ ] One\n\nfor x in 1 2; do\nmake\ndone\nand it hangs", 6, "ends Tonight"),
        ("- [ ] One\n\nAcceptance criteria:\n- [ ] It is fast", 5, "may be an order"),
        ("- [ ] Handle <!-- in titles\n- [ ] Handle --> in titles", 2, "hides all text"),
        ("- [ ] One\n1. Do this\nbudget_usd: 1", 4, "not written as a setting"),
        ("- [ ] One\n  - Max spend: $2", 3, "unknown key"),
        ("- [ ] One\n\n## Limits\n- budget_usd: 1", 5, "under no order"),
        ("- [ ] One\n" + "".join(f"{'  ' * depth}- deeper\n" for depth in range(1, 60)), 51, "nested too deeply"),
    ],
)
def test_text_without_a_certain_owner_is_a_fault(text, line, message):
    book, file_faults = orders.parse(f"## Tonight\n{text}\n")

    faults = [*file_faults, *(fault for order in book.orders for fault in order.faults)]
    assert line in [fault.line for fault in faults if message in fault.message]


def test_unowned_text_is_reported_and_other_orders_run(world):
    world.control("ORDERS.md", "## Tonight\nN-01 comes first.\n\n- [ ] N-01 Add a line\n")

    assert world.summary() == {"line-2": "invalid", "N-01": "proposed"}


def test_ticking_an_order_retires_its_pasted_text():
    (order,) = parse_tonight(f"- [x] Fix the crash\n{TRACEBACK}\n\nIt began on Monday.")

    assert (order.ticked, order.faults) == (True, [])


@pytest.mark.parametrize("save", SAVED_FORMS.values(), ids=SAVED_FORMS)
@pytest.mark.parametrize("indentation", ["", "  "])
def test_pasted_issue_is_the_same_in_each_saved_form(save, indentation):
    issue = ISSUE.replace("- [ ] I can", "- [x] I can").replace("\n", f"\n{indentation}")
    text = f"**Tonight**\n- [ ] N-01 {issue}\n- [ ] N-02 Next\n  - budget_usd: 2\n"

    def summarize(text):
        book, faults = orders.parse(text)
        assert faults == []
        return [
            (order.id, unicodedata.normalize("NFC", order.full_text), order.budget_usd, order.faults)
            for order in book.orders
        ]

    first, second = summarize(save(text))
    assert [first, second] == summarize(text)
    assert "- Python: 3.12" in first[1]
    assert first[3] == []
    assert second == ("N-02", "", 2, [])


@pytest.mark.parametrize(
    ("line", "is_off"),
    [
        ("Write `loops: off` to hold the loops.", False),
        ("- `loops: off` — holds every loop", False),
        ("`loops: off`", True),
        ("This week, loops: `off`", True),
        ("Not `loops: on` but loops: off", True),
    ],
)
def test_a_mention_of_the_loops_switch_is_no_setting(line, is_off):
    book, faults = orders.parse(f"# Orders\n{line}\n\n## Tonight\n")

    assert (bool(book.loops_off_at), faults) == (is_off, [])


@pytest.mark.parametrize(
    ("key", "fix"),
    [
        *((key, "remove it") for key in ("from", "forbid", "platform", "formula", "author")),
        ("fromat", "write format"),
        ("timeout", "write timeout_minutes"),
    ],
)
def test_only_a_near_key_is_suggested(key, fix):
    _, (fault,) = charter.parse(f"- {key}: x\n")

    assert fault.fix.startswith(fix)


def test_order_reads_a_pasted_issue_from_stdin_as_one_whole_goal(world):
    world.write({"issue.md": "\ufeff" + ISSUE.replace("\n", "\r\n")}, world.folder)
    with (world.folder / "issue.md").open("rb") as stdin:
        added = world.json("order", "-", "--budget", "2", stdin=stdin)

    run = world.one()

    assert added["goal"] == ISSUE
    assert ISSUE in world.prompt(run, "maker")
    assert ISSUE in world.prompt(run, "checker")
    assert world.git("log", "-1", "--format=%s", run["branch"]).endswith("on an empty café name")
    assert "The goal is empty" in world.cli("order", "-", code=2).stderr


GOAL_PIECES = [
    *("word", "N-01 ", "\n", "\n\n", "\t", "  ", "- ", "- [ ] ", "[x] ", "## ", "Later", "> ", "```", "````", "~~~"),
    *("<!--", "-->", "~~", "• ", "☐ ", "loops: off", "budget_usd: 1", "paused: yes", "Python: 3.12", "---", "`"),
]


@given(st.lists(st.sampled_from(GOAL_PIECES), max_size=14).map("".join))
def test_any_text_is_stored_as_exactly_one_goal(text):
    goal = f"{text} end".strip()
    before = "## Tonight\n- [ ] A-1 First\n\nIts text.\n\n## Later\n- [ ] A-2 Last\n"

    book, faults = orders.parse(orders.with_order(before, goal, {"budget_usd": "3"}))

    first, added, last = book.orders
    assert (faults, book.loops_off_at) == ([], 0)
    assert added.goal == orders.from_text(goal).goal
    assert (added.tonight, added.ticked, added.budget_usd, added.faults) == (True, False, 3, [])
    assert (first.full_text, last.goal) == ("A-1 First\n\nIts text.", "Last")


BLOCK_TEMPLATES = [
    *("- [ ] {}", "- [ ] {}:", "1. [ ] {}", "☐ {}", "[ ] {}", "- [-] {}", "- {}", "2. {}", "• {}", "•\t{}", "{}"),
    *("> {}", "> - [ ] {}", "- > {}", "```\n{}\n```", "- ```\n  {}\n  ```", "### {}", "- # {}", "| {} | b |"),
    *("- Python: {}", "- key: {}", "- out_of_scope: {}", "<b>{}</b>", "[{}]: https://example.com", "**{}**"),
    *("### Checklist\n- [ ] {}", "```verbatim\n{}\n```", "{}\n\n***"),
]
BLOCKS = st.tuples(
    st.sampled_from(BLOCK_TEMPLATES), st.sampled_from(["", "", " ", "  ", "    ", "\t"]), st.sampled_from(["", "\n"])
)


@given(st.lists(BLOCKS, min_size=1, max_size=7))
def test_no_text_under_tonight_disappears_without_a_fault(blocks):
    text = "## Tonight\n"
    for index, (template, indentation, gap) in enumerate(blocks):
        text += gap + re.sub("(?m)^", indentation, template.format(f"word{index}")) + "\n"

    book, file_faults = orders.parse(text)

    if file_faults:  # Nothing runs.
        return
    ends = [*(order.line for order in book.orders[1:]), text.count("\n") + 1]
    for line_number, line in enumerate(text.split("\n"), 1):
        for word in re.findall(r"word\d", line):
            is_sent = any(
                word in f"{get_agent_text(order)} {order.out_of_scope} {order.heading}"
                for order in book.orders
                if order.tonight and not order.ticked
            )
            is_reported = any(
                order.faults and order.line <= line_number < end for order, end in zip(book.orders, ends, strict=False)
            )
            assert is_sent or is_reported, text


@pytest.mark.parametrize(
    "text",
    [
        "- [ ] Fix these:\n  - one\n  - two\n\n## Ideas\n- three",
        "- [ ] Fix this:\n  ```\n  KeyError\n  ```\n\n## Ideas",
        "- [ ] Fix it\n\n## Log\n- Monday: nothing",
        "- [ ] Fix it\n\n## Summary of last week",
        "- [ ] Fix it\n\n## Environment notes",
    ],
)
def test_ordinary_heading_ends_tonight_without_a_fault(text):
    book, faults = orders.parse(f"## Tonight\n{text}\n")

    assert faults == []
    assert [order.faults for order in book.orders] == [[]]


def test_text_added_below_a_finished_order_is_reported_until_it_runs(world):
    text = "## Tonight\n- [ ] N-01 Add a line\n\nAt the end.\n"
    world.control("ORDERS.md", text)
    world.one()
    assert world.at(2).summary() == {"N-01": "awaiting-review"}

    world.control("ORDERS.md", f"{text}\nFix the login bug\n")
    assert world.summary() == {"N-01": "invalid"}
    assert "text that was added to it since does not run" in world.cli("status").stdout

    world.cli("revise", "N-01", "See the order.")
    assert "Fix the login bug" in world.prompt(world.at(3).one(), "maker")
    assert world.at(4).summary() == {"N-01": "awaiting-review"}
