"""Loops that take one item from a backlog, or one finding from the audit, in each iteration."""

import json

import pytest

from automaton.config.backlog import open_items
from tests.support.project_fixture import APPROVE, EDIT, loop, say

TWO = "# Backlog\n- [x] Old\n- [ ] Paint the shed\n  in green\n- [ ] Mend the gate\n"
REJECT = say(verdict="REJECT", reason="No.", rejections=[{"issue": "The paint runs."}], cost_usd=0.05)


def sourced(world, source, **settings):
    world.control("loops/L-01/loop.json", json.dumps({"work_source": source}))
    world.loops(loop(max_attempts=1, **settings))


def backlog(world, text=TWO, **settings):
    world.commit("Plan", {"docs/TODO.md": text})
    sourced(world, {"kind": "backlog", "path": "./docs/TODO.md"}, **settings)


def taken(world, run, role="maker", among=("shed", "gate")):
    quoted = world.prompt(run, role).partition("What the detector found")[2].partition("\n## ")[0]
    return [word for word in among if word in quoted]


def test_a_checklist_is_read_as_people_write_it():
    text = "\ufeff* [ ] One\r\n\t- [ ] part\r\n\r\n```\n- [ ] code\n```\n<!--\n- [ ] hidden\n-->\n- [ ]\n- [](link)\n"
    found = list(open_items(f"{text}## Later\n1. [X] Done\n   - [] Two\n"))
    assert [text for _, text in found] == ["* [ ] One\n    - [ ] part", "Under Later:\n- [] Two"]
    assert next(open_items("# Moved\n- [ ] One\n  - [x] part"))[0] == found[0][0]


@pytest.mark.parametrize(("stop", "end"), [("review_by", "no-changes"), ("backlog empty", "stopped")])
def test_each_item_gets_one_iteration_even_if_nobody_ticks_it(world, stop, end):
    backlog(world, stop=stop)
    first = world.one()
    assert (taken(world, first), taken(world, first, "checker")) == (["shed"], ["shed"])
    world.cli("accept", "L-01")
    assert taken(world, world.at(2).one()) == ["gate"]
    assert world.at(3).summary() == {"L-01": end}
    world.cli("reject", "L-01", "--why", "Not that gate.")
    assert world.at(4).summary() == {"L-01": end}


def test_an_empty_backlog_costs_nothing_and_a_poll_sees_an_item_added_on_disk(world):
    sourced(world, {"kind": "backlog"})
    night = world.night("--if-due")
    assert (night["runs"], night["skipped"][0]["detail"]) == ([], "BACKLOG.md is missing or empty")
    world.control("BACKLOG.md", TWO.encode("utf-16"))
    assert world.night()["skipped"][0]["detail"] == "BACKLOG.md is not UTF-8 text"
    world.control("BACKLOG.md", TWO)
    assert world.summary("--if-due") == {"L-01": "proposed"}


def test_a_rejected_item_is_tried_again_and_its_reasons_reach_no_other(world):
    backlog(world)
    world.agents(checker=REJECT)
    world.one()
    again = world.at(2).one()
    assert (taken(world, again), "The paint runs." in world.prompt(again, "maker")) == (["shed"], True)
    world.commit("Drop it", {"docs/TODO.md": "- [ ] Mend the gate\n"})
    other = world.at(3).one()
    assert (taken(world, other), "The paint runs." in world.prompt(other, "maker")) == (["gate"], False)


def test_a_watched_item_goes_behind_the_others_and_a_revision_keeps_its_item(world):
    backlog(world)
    world.agents(say(status="watch", summary="Rain.", cost_usd=0.1))
    world.one()
    world.agents(EDIT, APPROVE)
    assert taken(world, world.at(2).one()) == ["gate"]
    world.cli("revise", "L-01", "Use oak.")
    assert taken(world, world.at(3).one()) == ["gate"]
    world.cli("accept", "L-01")
    assert taken(world, world.at(4).one()) == ["shed"]


@pytest.mark.parametrize("path", ["../TODO.md", "/TODO.md", ""])
def test_a_backlog_outside_the_project_is_refused(world, path):
    sourced(world, {"kind": "backlog", "path": path})
    assert world.summary() == {"L-01": "invalid"}


def test_a_report_takes_each_finding_once_and_again_if_it_comes_back(world):
    sourced(world, {"kind": "audit"}, level="L1")
    assert world.summary() == {"L-01": "no-changes"}
    for name in ("shed", "gate"):
        world.control(f"tasks/{name}/.state", "human_intervention\n")
    assert [taken(world, world.at(day).one()) for day in (2, 3)] == [["gate"], ["shed"]]
    world.control("tasks/gate/.state", "new\n")
    assert world.at(4).summary()["L-01"] == "no-changes"
    world.control("tasks/gate/.state", "human_intervention\n")
    assert taken(world, world.at(5).one()) == ["gate"]


def test_a_maker_gets_only_findings_about_code_and_a_rejection_is_not_paid_for_again(world):
    sourced(world, {"kind": "audit"})
    world.control("tasks/gate/.state", "human_intervention\n")
    assert world.summary()["L-01"] == "no-changes"
    world.control("tasks/shed/.state", "human_intervention\n")
    world.control("tasks/shed/.state.models", '{"implement": "a", "referee": "a"}')
    world.agents(checker=REJECT)
    run = world.at(2).one()
    assert (run["outcome"], taken(world, run)) == ("rejected", ["shed"])
    assert world.at(3).summary()["L-01"] == "no-changes"


def test_an_item_keeps_its_wrapped_lines_and_its_parent_and_hides_no_other():
    text = "- [ ] handle <!-- in the\nparser\n- ```\n  - [ ] code\n  ```\n- Auth\n  - [ ] tests\n- [ ] last -->\n"
    found = [text for _, text in open_items(text)]
    assert found == ["- [ ] handle <!-- in the\nparser", "Under Auth:\n- [ ] tests", "- [ ] last -->"]


def test_a_note_keeps_an_items_key_and_a_twin_never_inherits_it():
    assert next(open_items("- [ ] One\n  <!-- merged -->\n  - A note"))[0] == next(open_items("- [ ] One"))[0]
    (first, _), (second, _) = open_items("## A\n- [ ] Add tests\n## B\n- [ ] Add tests\n")
    assert first not in (second, next(open_items("## B\n- [ ] Add tests\n"))[0])


def test_a_reopened_item_is_done_again_and_an_undone_one_is_not(world):
    backlog(world, "- [ ] Paint the shed\n", stop="backlog empty")
    world.agents(f"sed -i 's/\\[ ]/[x]/' docs/TODO.md; {EDIT}")
    for day in (1, 3):
        assert world.at(day).one()["outcome"] == "proposed"
        world.cli("accept", "L-01")
        assert world.at(day + 1).summary() == {"L-01": "stopped"}
        if day == 1:
            world.commit("Reopen", {"docs/TODO.md": "- [ ] Paint the shed\n"})
    world.cli("undo", "L-01")
    assert "had its iteration" in world.at(5).night()["skipped"][0]["detail"]


def test_the_audit_names_a_loop_that_can_do_nothing(world):
    sourced(world, {"kind": "backlog", "path": "TODOO.md"})
    (world.folder / "agents/checker").unlink()
    found = [each["message"] for each in world.json("audit", code=1)["findings"]]
    assert [("TODOO.md is missing" in each, "no model can be" in each) for each in found] == [(1, 0), (0, 1)]
