import re

import pytest

from tests.doctor.test_doctor import doctor, failed, named, only
from tests.harness.conformance.clis import CLIS, KEY

pytestmark = pytest.mark.agents
READY = {"answer": {"ready": True}}


@pytest.mark.parametrize("provider", CLIS)
@pytest.mark.sampled
def test_each_cli_starts_for_nothing_and_each_model_answers_one_live_call(world, agents, provider):
    model = agents.serve(provider, [READY, READY])
    assert re.search(r"version \d+\.\d+", only(doctor(world), "cli", "ok"))
    assert model.calls == []
    live = named(doctor(world, "--live"), "live")
    assert [each["subject"] for each in live] == [CLIS[provider].maker, CLIS[provider].checker]
    assert (len(model.calls), "estimate" in str(live)) == (2, False)


def test_a_refused_key_is_remembered_until_a_live_call_succeeds(world, agents):
    model = agents.serve("claude", [{"status": 401}] * 9)
    found = doctor(world, "--live", code=1)
    assert (set(failed(found)), KEY in str(found)) == ({"live", "login"}, False)
    assert "Fix: put a valid ANTHROPIC_API_KEY" in only(doctor(world, code=1), "login", "failed")
    model.steps[:] = [READY, READY]
    assert failed(doctor(world, "--live")) == []
