import pytest

from automaton.project import Project
from automaton.storage.github import ISSUE, Case, ForgeLog
from tests.support.project_fixture import loop

pytestmark = pytest.mark.agents


@pytest.mark.parametrize("provider", ["claude", "codex", "opencode"])  # by a tool, by a strict schema, and as text
@pytest.mark.sampled
def test_actions_come_back_through_a_clis_answer(world, agents, provider):
    world.orders()
    world.loops(loop(uses="github-issue-triage"))
    case = Case(number=1, kind=ISSUE, subject={"labels": []}, events={"triage": None})
    ForgeLog(Project(world.root, world.home).journal).put(case, "L-01@issue=1")
    actions = [{"type": "label", "value": "bug"}, {"type": "comment", "value": "See notes.txt."}]
    agents.serve(provider, [{"answer": {"status": "done", "summary": "Sorted.", "actions": actions}}])
    post = world.one()["post"]
    assert (post["add"], post["comment"]) == (["bug"], "See notes.txt.")
