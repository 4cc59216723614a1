"""A failed revision is reported, and a verdict names the model that gave it."""

import msgspec
import pytest

from automaton.cli.terminal.inbox_item import card
from automaton.inbox import Item
from tests.support.project_fixture import EDIT, say
from tests.tasks import test_pipeline


@pytest.mark.parametrize(
    ("maker_script", "expected_text"),
    [
        (f"echo bad >> notes.txt; {EDIT}", "(run-2, rejected) and cost $0.30"),
        (say(status="done", cost_usd=0.1), "(run-2, no-op) and cost $0.10"),
    ],
)
def test_inbox_reports_failed_revision(world, maker_script, expected_text):
    world.charter(check="! grep -q bad notes.txt")
    world.order()
    world.cli("revise", "N-01", "Use other words.")
    world.agents(maker_script)
    revision = world.at(2).one()

    (item,) = world.json("inbox")["items"]

    assert item["flags"] == ["revision-failed"]
    assert expected_text in item["message"]
    assert revision["reason"] in item["failed_revision"]
    for command in (["inbox"], ["status"], ["report"], ["show", "N-01"]):
        assert "The revision failed" in world.cli(*command).stdout
    assert "The revision failed" in "".join(card(msgspec.convert(item, Item), "1/1", 200))


def test_successful_revision_clears_failure(world):
    world.order()
    world.cli("revise", "N-01", "Use other words.")
    world.agents(say(status="done"))
    world.at(2).one()
    world.cli("revise", "N-01", "Try again.")
    world.agents()
    world.at(3).one()

    (item,) = world.json("inbox")["items"]

    assert item["failed_revision"] is None


def test_rejection_names_model_of_rejecting_phase(world):
    test_pipeline.team(world, bug_find=test_pipeline.REJECT)
    test_pipeline.new(world, "--queue")

    run = world.one()

    last_call = run["calls"][-1]
    assert last_call["role"] == "bug_find"
    assert run["models"]["checker"] == last_call["model"]
    assert f"REJECT by {last_call['model']}:" in world.cli("report").stdout
