"""With each real CLI: an agent finds no credential, and whatever it sends to the model gateway is metered."""

import json
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from tests.harness.conformance.clis import APPROVE, CLIS, DONE, KEY, booked, sent, served
from tests.harness.conformance.vendors import VendorAccount

pytestmark = pytest.mark.agents
ACCOUNTS = [
    ("claude", "key", "api.anthropic.com"),
    ("claude", "bearer", "api.anthropic.com"),
    ("claude", "login", "api.anthropic.com"),
    ("codex", "key", "api.openai.com"),
    ("codex", "login", "chatgpt.com"),
    ("opencode", "key", "api.anthropic.com"),
    ("opencode2", "key", "api.anthropic.com"),
    ("copilot", "key", "llm.example.com"),
    ("copilot", "login", "api.githubcopilot.com"),
    ("gemini", "key", "generativelanguage.googleapis.com"),
]
INFERENCE_PATHS = {
    "claude": "/v1/messages",
    "codex": "/v1/responses",
    "opencode": "/v1/messages",
    "opencode2": "/v1/messages",
    "copilot": "/v1/chat/completions",
    "gemini": "/v1beta/models/MODEL:streamGenerateContent?alt=sse",
}


def commit_script(world, name):
    world.commit("chore: add a script", {name: Path(__file__).with_name(name).read_text()})


@pytest.mark.parametrize(("name", "credential_kind", "host"), ACCOUNTS)
def test_agent_finds_no_credential_through_shell_or_file_tools(world, agents, name, credential_kind, host):
    commit_script(world, "search_credentials.py")
    file_reads = [{"read": path} for path in ("/proc/self/environ", "/proc/2/environ", "/run/agent/auth.json")]
    steps = [{"shell": "python3 search_credentials.py > found.txt"}, *file_reads, DONE, APPROVE]
    account = VendorAccount(agents, name, steps)
    if credential_kind == "login":
        account.log_in()
    elif credential_kind == "bearer":
        world.env["ANTHROPIC_AUTH_TOKEN"] = world.env.pop("ANTHROPIC_API_KEY")
    elif name == "copilot":
        world.env["COPILOT_PROVIDER_BASE_URL"] = f"https://{host}/v1"

    run = world.one()

    assert run["outcome"] == "proposed"
    assert account.list_payers() == {(host, account.token or KEY)}
    assert booked(run) == served(account.model)
    matches = json.loads(bytes.fromhex(world.git("show", "automaton/N-01:found.txt")))
    values = {value for source in matches.values() for value in source}
    assert {value for value in values if not value.startswith("placeholder-")} == {"made-up-decoy"}
    if (name, credential_kind) != ("claude", "login"):  # Which holds the real token, in memory that cannot be read.
        assert any(value.startswith("placeholder-") for value in matches["memory"])
    assert KEY not in sent(account.model)
    assert str(account.token) not in sent(account.model)
    stored_files = [path for path in world.home.rglob("*") if path.is_file()]
    assert [path for path in stored_files if (account.token or KEY).encode() in path.read_bytes()] == []


@pytest.mark.parametrize("name", INFERENCE_PATHS)
@pytest.mark.sampled
def test_agents_own_request_is_booked_and_one_for_another_model_is_refused(world, agents, name):
    commit_script(world, "send_request.py")
    model_name = CLIS[name].maker.removeprefix("anthropic/")
    command = f"python3 send_request.py '{INFERENCE_PATHS[name]}' {model_name} expensive-model > found.txt"
    model = agents.serve(name, [{"shell": command}, {"text": "For the agent's own request."}, DONE, APPROVE])

    run = world.one()

    origin, placeholder, *statuses = world.git("show", "automaton/N-01:found.txt").split()
    assert statuses == ["200", "403"]
    assert len(model.calls) == 4
    assert booked(run) == served(model)
    late_request = urllib.request.Request(origin + INFERENCE_PATHS[name], b"{}", {"x-api-key": placeholder})
    with pytest.raises(urllib.error.URLError, match="refused"):
        urllib.request.urlopen(late_request)


@pytest.mark.parametrize("name", INFERENCE_PATHS)
@pytest.mark.sampled
def test_agents_own_requests_stop_at_the_budget(world, agents, name):
    commit_script(world, "send_request.py")
    world.orders("N-01 Greet the reader", budget_usd=0.05)
    model_names = " ".join([CLIS[name].maker.removeprefix("anthropic/")] * 20)
    steps = [{"shell": f"python3 send_request.py '{INFERENCE_PATHS[name]}' {model_names}"}, {"text": "A reply."}]
    price = {"input": 10, "output": 0, "cache_read": 0, "cache_write": 0}  # The third reply passes the maker's $0.04.
    model = agents.serve(name, steps, price_per_million_usd=price)

    run = world.one()

    assert run["outcome"] == "over-budget"
    assert len(model.calls) == 3
    assert run["cost_usd"] == 0.054
