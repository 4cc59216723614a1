"""Control files as people type and save them."""

from datetime import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import to_builtins

from automaton.config.loader import load
from automaton.config.loops import Stop
from tests.support.project_fixture import loop

CLEAN = {
    "CHARTER.md": "# Charter\n\n- paused: no\n- night_starts: 21:30\n"
    "- cost_cap_per_night_usd: 7.5\n- denylist: db/**, **/gen/**\n",
    "ORDERS.md": "## Tonight\n\n- [ ] N-01 Speed up `load`\n  - budget_usd: 3\n  - allowlist: src/**\n- [x] N-00 Old\n",
    "LOOPS.md": loop(cadence="every-2nd-night", stop="4 iterations or exists a/b"),
    "models.json": '{"default": "a", "models": [\n{"name": "a", "provider": "claude"}]}\n',
}
TYPED = """# Loops

## L-01 - Keep notes
* **Status:** Active (since March)
* **Ratified:** 1st March 2027 (on a walk)
* **Scope:** The
  notes.
* **Iteration:** Add a line.
* **Cadence:** every other night   # cheap
* **Budget per iteration USD:** $1.00
* **Budget loop total USD**: 20 USD
* **Stop:** 4 iterations, or exists `a/b`
* **Review by:** 2027/04/15
* **Definition of done per iteration:** There is a new line.
* **Out of scope:** Other files.
* **If blocked (at all):** Ask.
"""


def loaded(texts):
    return load({name: text if isinstance(text, bytes) else text.encode() for name, text in texts.items()}, {})


def meaning(texts):
    control = loaded(texts)
    assert control.faults == []
    return to_builtins([control.charter, control.roster]), [to_builtins(e) | {"line": 0} for e in control.entries]


def test_the_clean_files():
    control = loaded(CLEAN)
    assert (control.charter.night_starts, control.charter.caps["night"]) == (time(21, 30), 7.5)
    assert control.charter.denylist == ["db/**", "**/gen/**"]
    assert [(o.id, o.goal, o.budget_usd, o.ticked) for o in control.book.orders] == [
        ("N-01", "Speed up `load`", 3, False),
        ("N-00", "Old", None, True),
    ]
    assert (control.loops[0].cadence, control.loops[0].stop) == (2, [Stop("iterations", "4"), Stop("exists", "a/b")])


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\n\n"),
        lambda text: text.replace("\n", "  \n"),
        lambda text: text.rstrip(),
        lambda text: text.replace("  - budget_usd: 3", "\x1b[1m  - budget_usd: 3\x1b[0m"),
        lambda text: text.replace("\n  -", "\n\t-"),
        lambda text: text.replace("\n- ", "\n* "),
        lambda text: text.replace("paused: no", "Paused : NO").replace("Tonight", "TONIGHT:").replace("[x]", "[X]"),
        lambda text: text.replace("21:30", "9:30 pm").replace("7.5", "$7,50").replace("2027-04-15", "April 15, 2027"),
    ],
)
def test_saved_or_typed_another_way_they_mean_the_same(save):
    assert meaning({name: save(text) for name, text in CLEAN.items()}) == meaning(CLEAN)


def test_a_loop_with_bold_keys_remarks_and_wrapped_lines():
    assert meaning(CLEAN | {"LOOPS.md": TYPED}) == meaning(CLEAN)


def test_all_faults_are_reported_together_each_with_file_line_and_fix():
    faults = loaded(
        {
            "CHARTER.md": "- pased: yes\n- revisit: 03/04/2027\n\nmax_attempts: 9\n",
            "ORDERS.md": "## Tonight\n- [ ] N-01 One\n  - budget_usd: 1,500\n- [ ] N-01 Two\n- Three\n",
            "LOOPS.md": "\n## L-01 Thin\n- status: active\n",
            "models.json": '{"default": "b",\n "models": [\n  {"name": "a", "provider": "cluade"}]}',
            "loops/x/loop.json": '{\n"allowlist": [],\n}',
        }
    ).faults
    expected = [
        ("CHARTER.md", 1, "write paused"),
        ("CHARTER.md", 2, "write 2027-03-04 or 2027-04-03"),
        ("CHARTER.md", 4, "make it a list item"),
        ("LOOPS.md", 2, "add each"),
        ("ORDERS.md", 3, "write 1500 or 1.50"),
        ("ORDERS.md", 4, "an id of its own"),
        ("ORDERS.md", 5, "start it with - [ ]"),
        ("loops/x/loop.json", faults[7].line, "no comma"),
        ("models.json", 1, "name one of: a"),
        ("models.json", 3, "write claude"),
    ]
    assert [(fault.file, fault.line) for fault in faults] == [each[:2] for each in expected]
    assert all(fix in fault.fix for fault, (_, _, fix) in zip(faults, expected, strict=True))


def test_another_encoding_is_named_as_the_cause():
    assert "UTF-8" in loaded({"CHARTER.md": "- paused: yes\n".encode("utf-16")}).fatal[0].message


PIECES = [
    "- ",
    "  - ",
    "[ ] ",
    "## ",
    "Tonight",
    "L-01 ",
    "\n",
    "\n",
    "```",
    "<!--",
    "-->",
    "stop: ",
    "check: ",
    "é",
    "**",
    ":",
]


@pytest.mark.proof
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_text_loads_or_gives_faults_with_lines(text):
    control = loaded(dict.fromkeys(CLEAN, text))
    assert all(1 <= fault.line <= text.count("\n") + 1 and fault.fix for fault in control.faults)


@pytest.mark.parametrize(
    "line",
    [
        "- cost_cap_per_night_usd - 2",
        "- cost_cap_per_night_usd 2 dollars",
        "- cost cap per night usd = 2",
        "- cost_cap_per_night_usd_max_per_day: 2",
        "cost_cap_per_night: 2",
        "pause: yes",
        "PAUSED",
        "| paused | yes |",
    ],
)
def test_a_line_that_is_nearly_a_setting_is_a_fault(line):
    assert [fault.line for fault in loaded({"CHARTER.md": f"# Charter\n\n{line}\n"}).fatal] == [3]


def test_prose_is_not():
    text = "Reviewed: January\n\nWe check in at 9.\n\n- Keep the base green\n- Ask before any delivery\n"
    text += "\nThe caps are\nbased on\nlast month.\n\nRevision 3\n\nFormat: one setting per line.\n"
    order = "- [ ] Give up\n  after 3 retries, in loops: off-by-one\n  ```\n  max_attempts = 3\n  ```\n  - Case 1\n"
    control = loaded({"CHARTER.md": text, "ORDERS.md": f"## Tonight\n{order}\nPlan: ship on Friday.\n"})
    assert (control.faults, control.book.loops_off_at) == ([], 0)


def test_settings_that_belong_to_no_entry_loosen_none_and_are_faults():
    orders = "## Tonight\nallowlist: docs/**\n\n- [ ] One\n\n### Notes\n- check: none\n"
    control = loaded({"ORDERS.md": orders, "LOOPS.md": loop() + "## Draft\n- may_change_tests: yes\n"})
    assert (control.book.orders[0].check, control.loops[0].may_change_tests) == (None, False)
    assert [fault.line for fault in control.faults if fault.file == "ORDERS.md"] == [2, 7]


def test_subheadings():
    text = "## Tonight\n### Backlog page\n- [ ] A\n### Done\n- [ ] B\n### Login\n- [ ] C\n"
    text += "## Later\n### Tonight?\n- [ ] D\n"
    assert [order.goal for order in loaded({"ORDERS.md": text}).book.orders if order.tonight] == ["A", "C"]


@pytest.mark.parametrize(
    "text",
    [
        "1. [ ] N-01 Fix\n  - budget_usd: 1",
        "- [ ] N-01 Fix\n- budget_usd: 1",
        "- [ ] N-01 Fix\n\n### Limits\n- budget_usd: 1",
        "- [ ] N-01 Fix\n\nbudget_usd: 1",
        "- [ ] N-01 Fix\n  - budget = 1",
    ],
)
def test_an_order_has_the_limits_written_under_it_or_is_invalid(text):
    (order,) = loaded({"ORDERS.md": f"## Tonight\n{text}\n"}).book.orders
    assert order.budget_usd == 1 or order.faults


def test_a_loop_has_the_settings_under_its_subheadings():
    (found,) = loaded({"LOOPS.md": loop() + "### Fence\n- level: L1\n"}).loops
    assert (found.level, found.faults) == ("L1", [])


@pytest.mark.parametrize("tonight", ["## For tonight", "**Tonight**", "##Tonight", "Tonight:", "Tonight\n-------"])
@pytest.mark.parametrize("later", ["**Later**", "##Later", "### Not tonight"])
def test_headings_as_people_type_them(tonight, later):
    orders = loaded({"ORDERS.md": f"{tonight}\n- [ ] One\n{later}\n- [ ] Two\n"}).book.orders
    assert [(order.goal, order.tonight) for order in orders] == [("One", True), ("Two", False)]


@pytest.mark.parametrize(
    ("line", "off"), [("loops off", 2), ("Loop: OFF", 2), ("- loops: on", 0), ("- [ ] Fix nested loops: no more", 0)]
)
def test_the_switch_for_loops(line, off):
    assert loaded({"ORDERS.md": f"## Tonight\n{line}\n"}).book.loops_off_at == off


@pytest.mark.parametrize(
    "text", ['{"detect": "echo \\"a"}', '{"detect": " "}', '{"roles": {"verify": {"prompt": "my prompt.md"}}}']
)
def test_a_recipe_that_could_not_run_has_a_fault(text):
    assert len(loaded({"loops/x/loop.json": text}).faults) == 1
