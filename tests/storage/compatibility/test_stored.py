"""What each release stored opens whole, and its work goes on."""

import json
import shutil
import tarfile
from pathlib import Path

import msgspec
import pytest

from automaton.domain import work_state
from automaton.domain.run import Call, Run, RunSummary
from automaton.storage import github, rules
from automaton.storage.database import Database
from automaton.storage.project_store import NightState
from tests.storage.compatibility.snapshot import FOLDER, NOW, PROJECTS
from tests.work.test_plans import MAKE

RECORDS = {
    "projects": work_state.ProjectState,
    "work": work_state.WorkState,
    "runs": Run,
    "calls": Call,
    "nights": NightState,
}
RECORDS |= {
    "decisions": work_state.Decision,
    "plans": work_state.PlanUse,
    "outages": work_state.Outage,
    "summaries": RunSummary,
}
KINDS = {"Link": github.Link, "Case": github.Case, "Pull": github.Pull, "Seen": github.Seen}
KINDS |= {"failure": rules.Failure, "proposal": rules.RuleProposal, "job": rules.RuleJob}
BY_KIND = ("forge", "rule_records")
PROSE = ("message", "detail", "l3_lacks")  # made as it is shown, and free to be reworded


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda path: path.name)
def stored(request, world):
    """Unpacked in another folder than it was made in, so only the paths that the operator wrote are mended."""
    with tarfile.open(request.param) as archive:
        archive.extraction_filter = getattr(tarfile, "tar_filter", None)
        archive.extractall(world.folder)
    for path in (
        world.home / "config.toml",
        world.folder / "said.json",
        *world.folder.glob("*/.automaton/models.json"),
    ):
        path.write_text(path.read_text().replace(str(FOLDER), str(world.folder)))
    shutil.rmtree(world.root)
    world.write({"gh": "#!/bin/sh\necho 'error connecting to api.github.com' >&2; exit 1\n"}, world.bin)
    return world.at(NOW)


def within(world, name):
    world.root = world.folder / name
    return world


def lost(old, new, place=""):
    """Where a value has gone or changed. More keys are no loss."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [each for key in old for each in lost(old[key], new.get(key, "<gone>"), f"{place}.{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [each for at, pair in enumerate(zip(old, new, strict=True)) for each in lost(*pair, f"{place}[{at}]")]
    return [] if old == new else [f"{place}: {old!r} is now {new!r}"]


def test_no_field_of_any_record_is_dropped_in_reading(stored):
    database = Database(stored.home)
    with_records = database.rows("SELECT name FROM sqlite_master WHERE type = 'table' AND sql LIKE '%data BLOB%'")
    assert {name for (name,) in with_records} == {*RECORDS, *BY_KIND}
    for table in (*RECORDS, *BY_KIND):
        rows = database.rows(f"SELECT {'kind' if table in BY_KIND else 0}, data FROM {table}")
        assert rows, table
        for kind, data in rows:
            read = msgspec.json.decode(data, type=RECORDS.get(table) or KINDS[kind])
            assert lost(json.loads(data), json.loads(msgspec.json.encode(read)), table) == []
    database.connection.close()


@pytest.mark.parametrize("name", PROJECTS)
def test_the_commands_say_what_they_said(stored, name):
    def facts(pairs):
        return {key: value for key, value in pairs if key not in PROSE}

    for words, said in json.loads((stored.folder / "said.json").read_text(), object_pairs_hook=facts)[name].items():
        assert lost(said, within(stored, name).json(*words.split()), words) == []


def test_what_waited_can_be_finished(stored):
    world = within(stored, "durations")
    world.cli("accept", "N-01")
    assert "1h30m" in (world.root / "durations.py").read_text()
    world.cli("undo", "L-01")
    world.cli("rules", "accept", "R-1")
    assert "## Name the unit in every error" in (world.root / ".automaton/.rules.md").read_text()
    world = within(stored, "shed")
    world.agents(f"cp part-3 kept\n{MAKE}")
    world.cli("revise", "N-01", "Yes, oak.")
    assert [(run["attempts"], run["outcome"]) for run in world.at(4).night()["runs"]] == [
        (1, "proposed"),
        (0, "proposed"),
    ]
    assert world.git("show", "automaton/N-01:kept") == "half"
