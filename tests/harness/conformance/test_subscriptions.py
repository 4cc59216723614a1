"""Subscriptions and the choice of account, with the real CLIs."""

import json
import subprocess
import time

import pytest

from tests.harness.conformance.clis import APPROVE, DONE, GREET, KEY, REFRESH, TOKEN, booked, served
from tests.harness.conformance.vendors import CODEX_LOGIN_PATH, VendorAccount

pytestmark = pytest.mark.agents
STEPS = [GREET, DONE, APPROVE]


def build_plan_headers(provider, used_percent, reset_time, status="allowed"):
    if provider == "codex":
        # The second bucket is another model's, and comes last.
        buckets = {"x-codex-primary": used_percent, "x-codex-other-primary": 0}
        return {
            f"{prefix}-{name}": value
            for prefix, percent in buckets.items()
            for name, value in {"used-percent": percent, "window-minutes": 300, "reset-at": reset_time}.items()
        }
    if provider == "copilot":
        reset_date = time.strftime("%Y-%m-%dT%H%%3A%M%%3A%SZ", time.gmtime(reset_time))
        return {"x-quota-snapshot-premium_interactions": f"ent=300&ov=0.0&rem={100 - used_percent}&rst={reset_date}"}
    fields = {"status": status, "reset": reset_time, "5h-utilization": used_percent / 100, "5h-reset": reset_time}
    fields["representative-claim"] = "five_hour"
    return {f"anthropic-ratelimit-unified-{name}": value for name, value in fields.items()}


@pytest.mark.parametrize(("provider", "host"), [("claude", "api.anthropic.com"), ("codex", "api.openai.com")])
@pytest.mark.sampled
def test_billing_key_uses_the_key_and_not_the_login(world, agents, provider, host):
    account = VendorAccount(agents, provider, STEPS).log_in()
    world.charter(billing="key")

    assert "paid by key" in world.cli("run-night").stdout
    assert account.list_payers() == {(host, KEY)}


@pytest.mark.parametrize("source", ["environment", "settings.json"])
def test_company_gateway_gets_its_own_key_and_not_the_subscription_token(world, agents, source):
    account = VendorAccount(agents, "claude", STEPS).log_in()
    variables = {"ANTHROPIC_BASE_URL": "https://llm.example.com/anthropic", "ANTHROPIC_AUTH_TOKEN": "company-key"}
    variables["ANTHROPIC_CUSTOM_HEADERS"] = "X-Team: platform"
    if source == "environment":
        world.env |= variables
    else:
        world.write({".claude/settings.json": json.dumps({"env": variables})}, world.user_home)

    assert world.one()["outcome"] == "proposed"
    assert account.list_payers() == {("llm.example.com", "company-key")}
    assert {(call["path"], call["headers"]["x-team"]) for call in account.model.calls} == {
        ("/anthropic/v1/messages", "platform")
    }
    assert TOKEN not in json.dumps(account.internet.seen)


def test_api_key_helper_supplies_the_key(world, agents):
    account = VendorAccount(agents, "claude", STEPS)
    del world.env["ANTHROPIC_API_KEY"]
    world.write({".claude/settings.json": json.dumps({"apiKeyHelper": "echo key-from-helper"})}, world.user_home)

    assert world.one()["outcome"] == "proposed"
    assert account.list_payers() == {("api.anthropic.com", "key-from-helper")}


def test_codex_uses_the_provider_of_its_own_config_and_its_certificate_variable(world, agents):
    account = VendorAccount(agents, "codex", STEPS).log_in()
    config = """model_provider = "company"
[model_providers.company]
base_url = "https://llm.example.com/openai/v1"
env_key = "COMPANY_KEY"
query_params = { tenant = "platform" }
"""
    world.write({".codex/config.toml": config}, world.user_home)
    world.env["COMPANY_KEY"] = "company-key"
    world.env["CODEX_CA_CERTIFICATE"] = world.env.pop("SSL_CERT_FILE")
    del world.env["NODE_EXTRA_CA_CERTS"]

    assert world.one()["outcome"] == "proposed"
    assert account.list_payers() == {("llm.example.com", "company-key")}
    assert account.internet.seen[-1]["path"] == "/openai/v1/responses?tenant=platform"


def test_codex_business_plan_loads_its_workspace_policy_with_the_real_account_id(world, agents):
    account = VendorAccount(agents, "codex", STEPS).log_in(plan_type="business")

    assert world.one()["outcome"] == "proposed"
    assert "/backend-api/wham/config/bundle" in [request["path"] for request in account.internet.seen]
    assert {request["headers"]["chatgpt-account-id"] for request in account.internet.seen} == {"made-up-account"}


def test_copilot_on_ghe_com_reaches_only_that_tenant(world, agents):
    account = VendorAccount(agents, "copilot", STEPS).log_in()
    world.env["GH_HOST"] = "example.ghe.com"

    assert world.one()["outcome"] == "proposed"
    assert {request["host"] for request in account.internet.seen} == {
        "api.example.ghe.com",
        "copilot-api.example.ghe.com",
    }


def test_copilot_uses_the_operators_wire_api(world, agents):
    model = agents.serve("copilot", STEPS)
    world.env["COPILOT_PROVIDER_WIRE_API"] = "responses"

    assert booked(world.one()) == served(model)
    assert {call["path"] for call in model.calls} == {"/v1/responses"}


def test_refused_copilot_token_is_a_free_login_failure(world, agents):
    account = VendorAccount(agents, "copilot", STEPS).log_in()
    account.internet.respond = lambda request: (401, {"message": "Bad credentials"})

    run = world.one()

    assert (run["outcome"], run["trouble"], run["cost_usd"]) == ("deferred", "login", 0)


def test_opencode_2_key_is_read_from_its_database(world, agents):
    account = VendorAccount(agents, "opencode2", STEPS)
    del world.env["ANTHROPIC_API_KEY"]
    saved = [{"id": "cred_1", "integrationID": "anthropic", "label": "work", "active": True}]
    saved[0]["value"] = {"type": "key", "key": "saved-key"}
    world.write({"export.json": json.dumps(saved)}, world.folder)
    import_command = [world.bin / "opencode", "auth", "import", "--standalone", world.folder / "export.json"]
    subprocess.run(import_command, env=world.env, cwd=world.folder, check=True, capture_output=True)

    assert world.one()["outcome"] == "proposed"
    assert account.list_payers() == {("api.anthropic.com", "saved-key")}


def test_codex_renews_a_token_that_would_expire_during_the_run(world, agents):
    account = VendorAccount(agents, "codex", STEPS).log_in(seconds_left=1800)

    assert world.one()["outcome"] == "proposed"
    assert account.list_payers() == {("chatgpt.com", account.renewed_token)}
    assert len([request for request in account.internet.seen if REFRESH in request["body"]]) == 1
    assert "next-refresh" in (world.user_home / CODEX_LOGIN_PATH).read_text()


def test_login_that_cannot_be_renewed_is_one_alert_and_no_key_pays_instead(world, agents):
    account = VendorAccount(agents, "codex", STEPS).log_in(seconds_left=-60)
    account.accepts_renewal = False
    world.orders("N-01 One", "N-02 Two")

    night = world.night()

    assert [(run["outcome"], run["calls"]) for run in night["runs"]] == [("deferred", [])]
    assert [(need["kind"], "codex login" in need["message"]) for need in night["needs_you"]] == [("login", True)]
    assert account.model.calls == []


@pytest.mark.parametrize(("provider", "has_headers"), [("claude", True), ("codex", True), ("codex", False)])
@pytest.mark.sampled
def test_spent_plan_defers_the_work_until_its_reset_and_never_uses_the_key(world, agents, provider, has_headers):
    del world.env["AUTOMATON_NOW"]
    reset_time = int(time.time()) + 7200
    step = {"status": 429, "error": {"type": "usage_limit_reached", "code": None, "resets_at": reset_time}}
    step["headers"] = build_plan_headers(provider, 100, reset_time, "rejected") if has_headers else {}
    account = VendorAccount(agents, provider, [step]).log_in()
    world.orders("N-01 One", "N-02 Two")

    assert world.summary() == {"N-01": "deferred", "N-02": "deferred"}
    assert len(account.model.calls) <= (1 if has_headers else 2)
    assert world.target("N-01")["consecutive_failures"] == 0
    assert {token for _, token in account.list_payers()} == {account.token}
    for timestamp, is_due in ((reset_time - 120, False), (reset_time + 120, True)):
        plan = world.at(time.strftime("%Y-%m-%dT%H:%M", time.gmtime(timestamp))).night("--dry-run")
        assert bool(plan["runs"]) == is_due


@pytest.mark.parametrize("provider", ["claude", "codex", "copilot"])
def test_call_that_passes_the_plan_floor_is_stopped_and_no_other_starts(world, agents, provider):
    del world.env["AUTOMATON_NOW"]
    reset_time = int(time.time()) + 7200
    steps = [GREET | {"headers": build_plan_headers(provider, percent, reset_time)} for percent in (70, 95)]
    account = VendorAccount(agents, provider, steps).log_in()
    world.orders("N-01 One", "N-02 Two")

    first, second = world.night()["runs"]

    assert (first["outcome"], first["files"][0]["path"]) == ("deferred", "notes.txt")
    assert len(account.model.calls) == 2
    assert booked(first) == served(account.model)
    assert (second["outcome"], second["calls"]) == ("deferred", [])
    assert "5% of the" in second["reason"]


def test_reply_on_overage_credits_defers_the_work(world, agents):
    del world.env["AUTOMATON_NOW"]
    headers = build_plan_headers("claude", 100, int(time.time()) + 7200, "rejected")
    headers["anthropic-ratelimit-unified-overage-status"] = "allowed"
    account = VendorAccount(agents, "claude", [GREET | {"headers": headers}, DONE, APPROVE]).log_in()
    world.charter(plan_floor_percent=0)

    run = world.one()

    assert (run["outcome"], run["trouble"]) == ("deferred", "limit")
    assert len(account.model.calls) == 1
