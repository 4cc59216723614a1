import pytest

from tests.harness.conformance.clis import APPROVE, CLIS, DONE, KEY, sent
from tests.support.fake_servers import Model

pytestmark = pytest.mark.agents


def test_one_vendor_plans_and_implements_a_task_and_another_reviews_it(world, agents):
    plan = {"answer": {"status": "done", "summary": "Append a greeting."}}
    scripts = {"claude": [plan, {"shell": "echo hello >> notes.txt"}, DONE, APPROVE], "codex": [APPROVE, APPROVE]}
    servers = {provider: agents.server(Model(steps)) for provider, steps in scripts.items()}
    for provider in scripts:
        agents.install(provider, key=f"{KEY}-{provider}")
    others = [{"name": name, "provider": "command", "command": [str(world.folder / "agents/checker")]} for name in "cd"]
    agents.roster(*({"name": CLIS[p].maker, "provider": p, "location": s.url} for p, s in servers.items()), *others)
    world.orders()
    world.cli("task", "new", "greet", "Greet in the notes", "--queue")
    for name in ("RESEARCH", "DECOMPOSITION", "DESIGN"):
        world.control(f"tasks/greet/{name}.md", "Written by hand.")
    world.control("tasks/greet/.state", "test_design")
    assert world.one()["outcome"] == "proposed"
    assert world.git("show", "automaton/greet:notes.txt") == "first\nhello"
    assert "Append a greeting." in sent(servers["codex"])
