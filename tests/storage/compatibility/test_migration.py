import sqlite3
from contextlib import closing
from pathlib import Path

from tests.support.project_fixture import loop


def test_a_journal_in_the_first_format_opens_whole(world):
    world.write({".git/automaton-id": "project1\n"})
    world.loops(loop())
    world.home.mkdir()
    with closing(sqlite3.connect(world.home / "journal.sqlite")) as journal:
        journal.executescript(Path(__file__).with_name("journal-1.sql").read_text())
    runs = world.at(4).json("log")["runs"]
    assert [(run["outcome"], run["decision"]) for run in runs] == [
        *(("rejected", None), ("proposed", "rejected"), ("proposed", "accepted"))
    ]
    found = world.json("metrics")["loops"][0]
    assert [found[key] for key in ("runs", "cost_usd", "approval_rate", "merge_rate")] == [3, 0.45, 2 / 3, 0.5]
    assert (world.one()["id"], world.json("status")["spend_usd"]["week"]) == ("run-4", 0.6)
