"""A cap, a fence, a pause or a stop, as different people type it, is obeyed or is a fault. It is never passed over."""

import pytest

from automaton.config.loader import load
from tests.support.project_fixture import loop

ORDER = "## Tonight\n- [ ] N-01 Add a line"
IN_CHARTER = {
    "paused is not written": [
        *("- ⏸️ paused: yes", "→ paused: yes", "a) paused: yes", "- “paused”: yes", '"paused": true', "- _paused_: yes"),
        *("- paused → yes", "- paused\tyes", "- Paused? yes", "- <b>paused</b>: yes", "| 1 | paused | yes |"),
        *("## paused: yes", "    paused: yes", "\tpaused: yes", "- While I am away, paused: yes", "## Paused\nyes"),
    ],
    "a heading pauses nothing": ["# Charter (PAUSED)\n- paused: no", "# Charter — on hold"],
    "cost_cap_per_night_usd is not written": [
        "| Cost cap per night | $2 | while away |",
        "- 💰 Cost cap per night: $2",
    ],
    "denylist is not written": ["## Denylist\n- vendor/\n- data/", "- Denylist\n  - vendor/"],
    "move it to ORDERS.md": ["loops: off"],
    "would match no path": [
        f"- denylist: {each}" for each in ("a/, vendor/.", "[vendor/]", "«vendor/»", "a/，b/", "~/shop/a", "[a](a/)")
    ],
    "looks like a full path": ["- denylist: /home/me/shop/vendor/", "- allowlist: /Users/me/shop/src"],
    "write \\[": ["- denylist: app/[id]/page.tsx", "- denylist: pages/[...slug].js"],
    "never closed": ['- denylist: "vendor/lib', "- denylist: `vendor/lib, data/"],
    "one variable or several": ["- env: DB=Server=db;Database=shop"],
    "after its backticks": ["- check: `make test` — and `make lint`", "- check: `make test` (slow) && `make lint`"],
    "is not a number": ["- timeout_minutes: 2 (hours)", "- order_budget_usd: 50 (cents)", "- idle_minutes: 30 - secs"],
    "is not a time": ["- night_starts: 10:00 (pm)", "- night_starts: 22:00 (UTC)"],
}
FAULTS = [("CHARTER.md", text, said) for said, texts in IN_CHARTER.items() for text in texts] + [
    ("ORDERS.md", f"paused: yes\n{ORDER}", "move it to CHARTER.md"),
    ("ORDERS.md", f"- cost_cap_per_night_usd: 2\n{ORDER}", "move it to CHARTER.md"),
    ("ORDERS.md", f"{ORDER}\n  - 💰 budget_usd: 1", "budget_usd is not written"),
    ("ORDERS.md", f"{ORDER} (budget_usd: 1)", "budget_usd is not written"),
    ("ORDERS.md", f"{ORDER} — allowlist: src/**", "allowlist is not written"),
    ("LOOPS.md", f"loops: off\n\n{loop()}", "move it to ORDERS.md"),
    ("LOOPS.md", f"# Loops\n- paused: yes\n\n{loop()}", "move it to CHARTER.md"),
    ("LOOPS.md", loop(stop="9 iterations (or 2027-02-01)"), "cannot be tested"),
    ("LOOPS.md", loop().replace("notes\n", "notes (paused)\n", 1), "write - status: parked"),
    ("LOOPS.md", loop("~~L-01~~"), "write - status: parked"),
]


def read(name, text):
    return load({name: text.encode()}, {})


@pytest.mark.parametrize(("name", "text", "said"), FAULTS)
def test_what_is_not_obeyed_is_one_fault_that_names_the_cause(name, text, said):
    (fault,) = read(name, text).faults
    assert said in str(fault)


@pytest.mark.parametrize("line", ["loops → off", "- [x] loops off", "No loops tonight."])
def test_loops_are_switched_off_in_other_words(line):
    book = read("ORDERS.md", f"{ORDER}\n\n{line}").book
    assert (book.loops_off_at, [order.id for order in book.orders if not order.ticked]) == (4, ["N-01"])


@pytest.mark.parametrize("heading", ["## Tonight (paused)", "### Next week", "**Next week**"])
def test_an_order_under_a_heading_that_puts_it_off_is_not_for_tonight(heading):
    orders = read("ORDERS.md", f"{ORDER}\n\n{heading}\n- [ ] N-02 Wait").book.orders
    assert [order.tonight for order in orders] == [True, False]


def test_a_variables_quotes_are_no_part_of_its_value():
    charter = read("CHARTER.md", """- env: A="x y", B='a=1;b=2'; `C=say "hi"`, D=1""").charter
    assert charter.env == {"A": "x y", "B": "a=1;b=2", "C": 'say "hi"', "D": "1"}


def test_what_is_commented_out_after_its_bullet_has_no_effect():
    assert read("CHARTER.md", "- # sandbox: off").charter.sandbox
    book = read("ORDERS.md", f"{ORDER}\n  - # budget_usd: 9\n- # [ ] N-02 Wait").book
    assert [(order.id, order.budget_usd, order.notes, order.faults) for order in book.orders] == [
        ("N-01", None, [], [])
    ]


def test_quotes_and_tables_that_have_one_meaning_are_read():
    assert read("CHARTER.md", "- denylist: ‘my data/’, *.[ch]").charter.denylist == ["my data/", "*.[ch]"]
    assert read("CHARTER.md", r"- denylist: app/\[id\]/, [Bb]uild").charter.denylist == [r"app/\[id\]/", "[Bb]uild"]
    assert all(
        read("ORDERS.md", line).book.loops_off_at for line in ('loops: "off"', "“Loops”: off", "| loops | off |")
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("CHARTER.md", "To stop it, write `paused: yes`.\n- ~~paused: yes~~\n## Sandbox\nIt stays on.\n- sandbox: on"),
        ("CHARTER.md", "## Denylist\n- denylist: vendor/ \n- timeout_minutes: 120 (two hours)"),
        ("ORDERS.md", f"{ORDER} that says max_attempts: 3, and document (`budget_usd: 1`)\n\nPaused: the old work."),
        ("LOOPS.md", loop().replace("Keep notes", "Tidy jobs that are paused")),
    ],
)
def test_what_only_speaks_of_a_setting_is_no_fault(name, text):
    assert read(name, text).faults == []


def test_a_file_under_nearly_the_right_name_stops_the_night(world):
    world.orders("N-01 Add a line")
    folder = world.root / ".automaton"
    world.write(dict.fromkeys(("CHARTER.md.bak", "CHARTER.md~", "CHARTER.old.md", "notes.txt"), ""), folder)
    world.control("charter.md", "- paused: yes\n")
    assert world.summary("--dry-run") == {"N-01": "paused"}
    names = {"CHARTER.md.txt": "CHARTER.md", "ORDER.md": "ORDERS.md", "rules.md": ".rules.md", "Loops.txt": "LOOPS.md"}
    names |= {"models.jsonc": "models.json", "loops/changelog/Loop.json": "loop.json"}
    for name, proper in (names | {world.home / "config.toml.txt": "config.toml"}).items():
        world.write({name: "{}"}, folder)
        assert f"rename it to {proper}" in world.night("--dry-run", code=2)["error"]
        (folder / name).unlink()


def test_such_a_file_is_an_audits_finding_and_keeps_nobody_from_stopping_the_project(world):
    world.control("CHARTER.md.txt", "- paused: yes\n")
    assert "rename it to CHARTER.md" in world.cli("audit", code=1).stdout
    world.cli("pause")
    world.cli("kill")
