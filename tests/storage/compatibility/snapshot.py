"""Store a home and its projects as this version leaves them, with what the commands say of them.

scripts/snapshot runs this once for each release. A snapshot is never rewritten after its release.
"""

import json
import sys
import tarfile
from importlib.metadata import version
from pathlib import Path

from automaton.domain.run import Trouble
from automaton.domain.work_state import Outage, PlanUse
from automaton.storage.database import Database
from automaton.storage.project_store import Journal
from tests.dashboard import scenario
from tests.support.fake_github import serving
from tests.support.project_fixture import EDIT, World, loop, say
from tests.tasks.test_pipeline import ONCE, new, team
from tests.work.test_plans import MAKE, at_step, planned

FOLDER = Path("/srv/example")
PROJECTS = ("durations", "handbook", "shed", "shop")
ASKED = ("log", "metrics", "status", "report", "task list", "rules list")
NOW = "2027-03-04T07:30"


def shed():
    """A pruned run, a task, a rule that is cited, a loop's cursor, a plan that is stuck, kept edits and a pause."""
    world = World(FOLDER, "shed")
    world.charter(check="test -s notes.txt", night_orders_per_night=5, max_attempts=2)
    world.control(".rules.md", "## Lines are straight\npaths: *.txt\n\nNo line may be crooked.\n")
    broken = say(verdict="REJECT", reason="No.", rules=["Lines are straight"], rejections=[{"issue": "Crooked."}])
    world.at("2027-01-10T23:00").order(EDIT, broken, budget_usd=1)
    world.at(1).orders()
    world.cli("cleanup")
    team(world, bug_find=ONCE)
    new(world)
    world.cli("run", "fix")
    world.cli("accept", "fix")
    world.commit("feat: add a door")
    world.loops(loop(uses="changelog"))
    world.cli("run", "L-01")
    world.cli("accept", "L-01")
    planned(world.at(3), maker=at_step(3, f"echo half > part-3\n{say(status='blocked', question='Oak?')}", MAKE))
    world.night()
    world.cli("pause", "L-01", "--until", "2027-03-20")
    return world


def shop():
    """A pull request that waits, and an issue that was seen."""
    world = World(FOLDER, "shop")
    with serving(world) as hub:
        hub.open_issue()
        world.loops(loop(uses="github-issue-triage", level="L1"))
        world.orders("N-01 Add a line", delivery="open_pr")
        world.at(3).night()
    return world


def says(world):
    found = {words: world.at(NOW).json(*words.split()) for words in ASKED}
    for run in found["log"]["runs"]:
        found[f"show {run['id']}"] = world.json("show", run["id"])
    return found


if __name__ == "__main__":
    first = scenario.build(FOLDER)
    scenario.register(shed(), shop())
    journal = Journal(Database(first.home), "")
    journal.set_plan("claude", PlanUse(42, 1_804_300_000))
    journal.set_outage("claude", Outage(Trouble.LIMIT, "its plan is spent", 1_804_300_000))
    journal.db.connection.close()
    said = {}
    for name in PROJECTS:
        first.root = FOLDER / name
        said[name] = says(first)
    (FOLDER / "said.json").write_text(json.dumps(said))

    def anonymous(member):
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return None if member.name.endswith(".sample") else member

    with tarfile.open(Path(sys.argv[1], f"{version('automaton-night')}.tar.xz"), "w:xz") as archive:
        for name in ("said.json", "user/.automaton", "agents", *PROJECTS):
            archive.add(FOLDER / name, name, filter=anonymous)
