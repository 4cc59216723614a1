import pytest

from tests.harness.conformance.clis import CLIS, KEY
from tests.rules.test_rules import DATED, task
from tests.support.fake_servers import Model

pytestmark = pytest.mark.agents


@pytest.mark.parametrize("pair", [("claude", "codex"), ("codex", "claude")], ids=" then ".join)
def test_one_vendor_proposes_a_rule_and_the_other_reviews_it(world, agents, pair):
    clash = {"rules": ["Keep notes timeless", DATED["title"]], "resolution": "Drop the first."}
    given = ({"proposals": [DATED]}, {"contradictions": [clash], "merges": [], "examples": []})
    servers = [agents.server(Model([{"answer": each}])) for each in given]
    for provider in pair:
        agents.install(provider, key=f"{KEY}-{provider}")
    agents.roster(
        *({"name": CLIS[p].maker, "provider": p, "location": s.url} for p, s in zip(pair, servers, strict=True))
    )
    task(world)
    world.control(".rules.md", "## Keep notes timeless\nNever put a date in a note.\n")
    assert world.json("rule-scan")["models"] == [CLIS[pair[0]].maker]
    world.cli("rules", "accept", "R-1")
    review = world.json("rule-review")
    assert (review["model"], len(review["contradictions"])) == (CLIS[pair[1]].maker, 1)
