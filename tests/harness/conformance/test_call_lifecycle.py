"""With each real CLI: streams that are cut or slow, servers left running, and the reasoning effort."""

import json

import pytest

from tests.harness.conformance.clis import APPROVE, DONE, GREET, booked, served

pytestmark = pytest.mark.agents
GATEWAY_CLIS = ["claude", "codex", "opencode", "opencode2", "copilot", "gemini"]
EFFORT_CASES = [
    ("claude", "sonnet", "max", '"effort": "max"'),
    ("codex", "gpt-6.2-sol", None, '"effort": "medium"'),
    ("codex", "gpt-6.2-sol", "max", '"effort": "xhigh"'),
    ("opencode", "openai/gpt-5.5", "high", '"effort": "high"'),
    ("opencode2", "anthropic/claude-sonnet-5-5", "high", '"effort": "high"'),
    ("copilot", "gpt-6.1-sol", "high", 'effort": "high"'),
    ("gemini", "gemini-3.1-pro-preview", "low", '"thinkingLevel": "LOW"'),
    ("gemini", "gemini-2.5-pro", "low", '"thinkingBudget": 1024'),
]


@pytest.mark.parametrize("provider", GATEWAY_CLIS)
@pytest.mark.sampled
def test_stream_cut_in_the_middle_books_what_was_served(world, agents, provider):
    cut_step = GREET | {"cut_after": 0 if provider == "gemini" else 1}  # Gemini's whole reply is one event.
    model = agents.serve(provider, [GREET, cut_step, DONE, APPROVE])

    run = world.one()

    assert run["outcome"] in ("proposed", "deferred")  # Depending on whether the CLI retries.
    assert booked(run) == served(model)
    assert run["cost_estimated"]


@pytest.mark.parametrize("provider", ["codex", "claude", "gemini"])
@pytest.mark.sampled
def test_long_reasoning_on_a_live_stream_is_not_idle(world, agents, provider):
    world.charter(idle_minutes=0.2)
    agents.serve(provider, [GREET, DONE | {"reasoning_seconds": 15}, APPROVE])

    assert world.one()["outcome"] == "proposed"


@pytest.mark.parametrize("provider", GATEWAY_CLIS)
@pytest.mark.sampled
def test_maker_that_leaves_a_server_running_is_proposed(world, agents, provider):
    world.charter(timeout_minutes=3)
    server_step = {"shell": "nohup python3 -m http.server 8123 > /dev/null 2>&1 &"}
    if provider == "claude":
        server_step = {"tool": "Bash", "input": {"command": "python3 -m http.server 8123", "run_in_background": True}}
    agents.serve(provider, [GREET, server_step, DONE, APPROVE])

    assert world.one()["outcome"] == "proposed"


@pytest.mark.parametrize(("provider", "model_name", "effort", "expected_setting"), EFFORT_CASES)
@pytest.mark.sampled
def test_effort_reaches_the_model(world, agents, provider, model_name, effort, expected_setting):
    model = agents.serve(provider, [{"answer": {"status": "nothing", "summary": "Nothing to do."}}])
    agents.roster({"name": model_name, "provider": provider.removesuffix("2"), "location": model.url})
    if effort:
        world.charter(effort="medium")
        world.orders("N-01 Greet the reader", effort=effort)

    world.one()

    assert expected_setting in json.dumps(model.calls[0]["body"])


@pytest.mark.parametrize("provider", [*GATEWAY_CLIS, "localhost"])
@pytest.mark.long
def test_effort_is_harmless_for_a_model_without_that_level(world, agents, provider):
    world.charter(effort="max")
    agents.serve(provider, [GREET, DONE, APPROVE])

    assert world.one()["outcome"] == "proposed"
