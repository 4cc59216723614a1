"""The inbox: as a list, and in a real pseudo-terminal."""

import os
import re
import select
import shutil
import time

import pytest

from tests.support.project_fixture import EDIT, World, loop, say
from tests.support.pty import COLOUR, Terminal

TRICKS = "\x1b]0;owned\x07\x1b[2J\x9b31m\u202eevil\x08"


@pytest.fixture
def morning(world):
    """One of each kind."""
    world.charter(check="true", night_orders_per_night=9, cost_cap_per_night_usd=50, max_attempts=1)
    ideas = say(
        status="done", summary="Added a line.", observations=["Document the flag", "Tidy the notes"], cost_usd=0.1
    )
    maker = f"""case $prompt in
        *'Ask first'*) {say(status="blocked", question="Which line?", cost_usd=0)};;
        *'Fail'*) {say(cost_usd=0)}exit 1;;
        *'Idle'*) {say(cost_usd=0)};;
        *) date +%N > "file-$(date +%N)"; {ideas};;
    esac"""
    world.agents(maker)
    world.orders("N-01 One", "N-02 Two", "N-03 Three", "N-04 Ask first", "N-05 Fail", "N-06 Idle")
    world.loops(loop(review_by="2027-03-08", cadence="weekly", iteration="Idle."))
    for day in (1, 2, 3):
        world.at(day).night(code=1)
    return world


def test_the_list_has_all_that_waits_most_urgent_first(morning):
    found = morning.json("inbox")["items"]
    assert [(item["kind"], item["work"]) for item in found] == [
        *(("question", "N-04"), ("circuit-breaker", "N-05")),
        *(("proposal", work) for work in ("N-01", "N-02", "N-03")),
        *(("parked", "N-06"), ("expiring", "L-01"), ("suggestion", "N-03"), ("suggestion", "N-03")),
    ]
    text = morning.cli("inbox").stdout
    assert "- project N-01 (proposal, $0.15): automaton/N-01 waits" in text
    morning.cli("order", "Document the flag.")
    assert [item["message"] for item in morning.json("inbox")["items"][7:]] == ["Tidy the notes"]
    assert "suggestion" not in morning.at(20).cli("inbox").stdout


def test_one_key_for_each_decision(morning):
    terminal = Terminal(morning)
    assert "Asks     Which line?" in terminal.until()
    terminal.press("v", "> ")
    assert "N-05" in terminal.press("The last one.\n")
    card = terminal.press("u")
    for words in (
        "Goal     One",
        "Added a line.",
        "`true` passed",
        "APPROVE by checker-model",
        "$0.15",
        "@@ -0,0 +1 @@",
    ):
        assert words in card
    assert re.search(r"\x1b\[32m\+\d+", terminal.all)
    assert "N-01 is merged" in terminal.press("a")
    terminal.press("r", "> ")
    assert "Nothing was done" in terminal.press("\n")
    terminal.press("r", "> ")
    terminal.press("Not needed.\n")
    assert "N-03 is merged" in terminal.press("S")
    terminal.press("n"), terminal.press(" ")
    assert "is ordered for tonight" in terminal.press("o")
    assert "7 decisions made, 2 left" in terminal.press("x", "left.")
    assert terminal.ends()
    assert [line for line in COLOUR.sub("", terminal.all).splitlines() if len(line) > 80] == []
    assert (morning.branches(), len(morning.git("ls-files").split())) == ([], 3)
    assert [item["kind"] for item in morning.json("inbox")["items"]] == ["parked", "expiring"]
    assert morning.json("status")["planned"] == ["N-04", "N-05", "document-the-flag"]


def test_arrows_pastes_and_keys_typed_ahead_decide_nothing(world):
    world.order()
    terminal = Terminal(world)
    os.write(terminal.fd, b"a")
    terminal.until()
    for keys in (b"\x1b[A", b"as", b"A"):
        os.write(terminal.fd, keys)
        assert not select.select([terminal.fd], [], [], 0.2)[0]
    terminal.press("q", "1 left")
    assert (terminal.ends(), world.branches()) == (True, ["automaton/N-01"])


def test_what_is_accepted_is_what_was_shown_and_a_refusal_keeps_the_item_open(world):
    world.order("seq 100 > long.txt")
    terminal = Terminal(world)
    assert ("+100" in (card := terminal.until()), "d shows all" in card) == (False, True)
    assert "+100" in terminal.press("d")
    world.git("switch", "-q", "automaton/N-01")
    world.commit("feat: unseen")
    world.git("switch", "-q", "main")
    assert "has moved on" in terminal.press("a")
    terminal.press("q", "1 left")
    assert world.git("rev-list", "--count", "main") == "1"


def test_control_codes_in_agent_text_never_reach_the_terminal(world):
    answer = say(status="done", summary=f"Done{TRICKS}", observations=[f"Idea{TRICKS}"], cost_usd=0.1)
    world.agents(f"printf '%s\\rx\\n' '{TRICKS}' > 'name{TRICKS}'; {answer}", say(verdict="APPROVE", reason=TRICKS))
    world.orders("N-01 Add a line")
    world.night()
    terminal = Terminal(world)
    terminal.until(), terminal.press("d"), terminal.press("a"), terminal.press("o", "left.")
    printed = [COLOUR.sub("", terminal.all).replace("\r\n", "\n"), *world.notified()]
    printed += [world.cli(*args).stdout for args in (["digest"], ["metrics"], ["show", "N-01"], ["undo", "N-01"])]
    assert "evil" in printed[0]
    assert re.findall("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", "".join(printed)) == []


def test_it_covers_every_project_from_anywhere_and_one_that_is_gone_hides_no_other(world):
    other, gone = World(world.folder, "other"), World(world.folder, "gone")
    for each in (world, other, gone):
        each.cli("init")
        each.order(EDIT)
    shutil.rmtree(gone.root)
    found = world.json("inbox", cwd=world.folder)["items"]
    assert [(item["kind"], os.path.basename(item["project"])) for item in found] == [
        *(("fault", "gone"), ("proposal", "project"), ("proposal", "other"))
    ]
    assert world.json("inbox")["items"][2]["command"] == f"automaton show N-01 --project {other.root}"
    assert len(world.json("inbox", "--project", ".")["items"]) == 1
    assert len(world.json("metrics", "--all")["projects"]) == 2
    terminal = Terminal(world)
    terminal.until(), terminal.press("n"), terminal.press("n"), terminal.press("a", "left.")
    assert (other.branches(), world.branches()) == ([], ["automaton/N-01"])


def test_a_key_that_is_held_down_decides_one_item(world):
    world.agents('touch "file-$(date +%N)"')
    world.orders("N-01 One", "N-02 Two")
    world.night()
    terminal = Terminal(world)
    terminal.until()
    for pause in (0.5, *[0.03] * 40):
        os.write(terminal.fd, b"a")
        time.sleep(pause)
    terminal.until(), terminal.press("q", "1 left")
    assert world.branches() == ["automaton/N-02"]


def test_a_pause_hides_no_question_and_one_with_no_end_is_listed_until_a_key_lifts_it(world):
    world.orders("N-01 One", "N-02 Two")
    world.agents(say(status="blocked", question="Which?"))
    world.night(), world.cli("pause"), world.cli("pause", "N-02")
    assert [(item["kind"], item["work"]) for item in world.json("inbox")["items"]] == [
        *(("paused", ""), ("paused", "N-02"), ("question", "N-01"))
    ]
    terminal = Terminal(world)
    terminal.until(), terminal.press("u"), terminal.press("u"), terminal.press("q", "left.")
    assert [item["kind"] for item in world.json("inbox")["items"]] == ["question", "question"]


@pytest.mark.parametrize("entry", ['path = "~nobody-here/x"', 'pth = "/x"'])
def test_a_bad_list_of_projects_is_an_item(world, entry):
    world.write({"config.toml": f"[[projects]]\n{entry}\n"}, world.home)
    assert [item["kind"] for item in world.json("inbox")["items"]] == ["fault"]


def test_work_is_no_longer_held_up_once_it_has_run_or_is_taken_out(world):
    world.charter(night_orders_per_night=0)
    world.orders("N-01 Run by hand", "N-02 Left", "N-03 Taken out")
    for day in (1, 2, 3):
        world.at(day).night()
    world.cli("run", "N-01")
    world.orders("N-01 Run by hand", "N-02 Left")
    assert [item["work"] for item in world.json("inbox")["items"] if item["kind"] == "held-up"] == ["N-02"]


def test_a_card_says_where_a_flag_points(world):
    world.order("echo 'Be lax.' > AGENTS.md")
    (flagged,) = world.json("log")["runs"][0]["flagged"].values()
    assert f"({flagged})" in " ".join(COLOUR.sub("", Terminal(world).until()).split())


def test_sending_paused_work_back_lifts_its_pause_and_not_the_projects_kill(world):
    world.loops(loop())
    world.night()
    world.cli("pause", "L-01")
    world.cli("kill")
    terminal = Terminal(world)
    terminal.until()
    terminal.press("v", "> ")
    assert "cannot run yet (stopped)" in terminal.press("More\n")
    assert world.at(2).summary() == {"L-01": "stopped"}
