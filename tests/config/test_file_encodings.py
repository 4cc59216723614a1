"""Each other kind of file that the operator writes, as editors, terminals and accidents leave it."""

import json
import unicodedata

import pytest

from automaton.config import backlog, home_directory, plan_file, rules
from automaton.config.loader import load
from automaton.errors import BadControl
from automaton.tasks import phases
from automaton.tasks.store import Shelf
from tests.support.project_fixture import loop

SAVED = {
    "accents apart": lambda text: unicodedata.normalize("NFD", text),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: f"\ufeff{text}",
    "colours": lambda text: "".join(f"\x1b[32m{line}\x1b[0m\n" for line in text.splitlines()),
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
}
saved = pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
STEPS = "# Café\n\n- [ ] Lay the café floor\n- [ ] Raise the roof\n"


@saved
def test_steps_items_and_rules_keep_their_keys(save):
    assert [step.key for step in plan_file.parse("P", save(STEPS)).steps] == [
        "café: lay the café floor",
        "café: raise the roof",
    ]
    assert dict(backlog.open_items(save(STEPS))).keys() == dict(backlog.open_items(STEPS)).keys()
    assert [rule.key for rule in rules.parse("R", save("## Café hours\n\nIn UTC.\n"))[0]] == ["café hours"]


@saved
def test_a_verdict_and_the_keys(save, world):
    world.write(
        {"tasks/fix/VERDICT.md": save("# Fix\n\nVerdict: PASS\n"), "env": save("A=1\nexport B='2'\n")}, world.home
    )
    assert phases.passed(Shelf(world.home).find("fix").text("VERDICT.md"))
    assert home_directory.saved_keys(world.home) == {"A": "1", "B": "2"}


def test_an_order_that_is_saved_with_its_accents_apart_is_not_paid_for_again(world):
    world.orders("Mend the café door", "N-02 Paint the café")
    assert world.summary() == {"mend-the-café-door": "proposed", "N-02": "proposed"}
    world.cli("accept", "N-02")
    world.orders(*map(SAVED["accents apart"], ("Mend the café door", "N-02 Paint the café")))
    assert world.at(2).night()["runs"] == []


def test_a_charter_that_has_gone_blank_stops_all_runs_until_it_is_restored(world):
    world.charter(cost_cap_per_night_usd=6)
    world.loops(loop())
    world.cli("status")
    world.control("CHARTER.md", "")
    assert world.summary() == {"L-01": "untrusted"}
    assert (world.json("init")["restored"], world.json("status")["caps_usd"]["night"]) == (["CHARTER.md"], 6)
    world.control("CHARTER.md", "\n")
    world.cli("trust")
    assert world.summary() == {"L-01": "proposed"}


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("models.json", "{“models”: []}", "left double quotation mark"),
        ("config.toml", "\nmonthly_cost_cap_usd =\xa05", "config.toml:2: .*no-break space"),
        ("models.json", '{"a": ' + "1" * 9000 + "}", "not valid JSON"),
        ("config.toml", "a = " + "[" * 9000, "not valid TOML"),
        ("CHARTER.md", "- paused: no" + " (" * 200_000, "is over 20,000 characters"),
        ("ORDERS.md", "\n\n- [ ] One\0", "ORDERS.md:3: this is not UTF-8"),
    ],
    ids=range(6),
)
def test_the_cause_is_named(name, text, said):
    with pytest.raises(BadControl, match=said):
        load({name: text.encode()}, {}).sound()


def test_a_prompt_and_keys_in_another_encoding_are_faults(world):
    recipe = json.dumps({"roles": {"implement": {"prompt": "do.md"}}}).encode()
    (fault,) = load({"loops/x/loop.json": recipe, "loops/x/do.md": "Do it.".encode("utf-16")}, {}).faults
    world.write({"env": "A=1\n".encode("utf-16")}, world.home)
    assert (
        fault.message == "do.md is not UTF-8 text"
        and "env:1: this is not UTF-8" in world.cli("run-night", code=2).stderr
    )


def test_a_misspelt_role_hides_no_conflict_and_a_project_needs_its_full_path(world):
    world.write(
        {"tasks/fix/.state.models": '{"implementer": "a"}', "config.toml": '[[projects]]\npath = ""\n'}, world.home
    )
    with pytest.raises(BadControl, match=r"unknown role 'implementer'. Fix: write implement"):
        Shelf(world.home).find("fix").filled()
    with pytest.raises(BadControl, match="/its/full/path"):
        home_directory.registered(world.home)


def test_settings_and_keys_that_are_linked_from_elsewhere_stay_links(tmp_path):
    (kept := tmp_path / "dotfiles").mkdir()
    for name in (home_directory.CONFIG, home_directory.KEYS):
        (kept / name).write_text("# mine\n")
        (tmp_path / name).symlink_to(kept / name)
    home_directory.register(tmp_path, tmp_path / "old")
    home_directory.follow(tmp_path, tmp_path / "old", tmp_path / "new")
    home_directory.save_keys(tmp_path, {"A_KEY": "1"})
    assert (home_directory.registered(kept), home_directory.saved_keys(kept)) == ([tmp_path / "new"], {"A_KEY": "1"})
