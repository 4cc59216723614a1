"""Which provider and credential each CLI's harness selects, in process. No CLI is started."""

import json

import pytest

from automaton import harness
from automaton.config.models import Model
from automaton.harness import credentials
from automaton.harness.base import BadLogin, Unusable
from automaton.sandbox import program_mounts
from tests.support.fake_cli import WORKING_CLAUDE
from tests.support.pty import Terminal

SUBSCRIPTION_STATE = json.dumps({"oauthAccount": {"billingType": "stripe_subscription"}})
CLAUDE_TOKEN = {"CLAUDE_CODE_OAUTH_TOKEN": "made-up-token"}
CLAUDE_KEY = {"ANTHROPIC_API_KEY": "made-up-key"}
GEMINI_KEY = {"GEMINI_API_KEY": "made-up-key"}
GEMINI_LOGIN = {".gemini/oauth_creds.json": '{"refresh_token": "made-up"}'}


@pytest.fixture
def build_agent(world, monkeypatch):
    monkeypatch.setattr(program_mounts, "find", lambda name, project: world.bin / name)

    def create_agent(provider, variables, files=None, billing="auto", name="some-model", **entry):
        world.write(files or {}, world.user_home)
        return harness.create_harness(Model(name, provider, **entry), variables, billing, world.root)

    return create_agent


def build_gemini_settings(auth_type):
    return {".gemini/settings.json": f'// Mine\n{{"security": {{"auth": {{"selectedType": "{auth_type}",}}}}}}'}


@pytest.mark.parametrize(
    ("provider", "variables", "files", "expected_message"),
    [
        ("claude", CLAUDE_KEY, {".claude/.credentials.json": "never parsed"}, "claude setup-token"),
        ("claude", CLAUDE_KEY, {".claude.json": SUBSCRIPTION_STATE}, "claude setup-token"),
        ("claude", CLAUDE_TOKEN | {"CLAUDE_CODE_USE_BEDROCK": "1"}, {}, "Amazon Bedrock"),
        ("claude", CLAUDE_KEY | {"CLAUDE_CODE_USE_FOUNDRY": "true"}, {}, "Microsoft Foundry"),
        ("claude", CLAUDE_TOKEN, {".claude/settings.json": '{"env": {"CLAUDE_CODE_USE_VERTEX": 1}}'}, "Vertex"),
        ("claude", CLAUDE_TOKEN, {".claude/settings.json": "{"}, "is damaged"),
        ("codex", {"OPENAI_API_KEY": "k"}, {".codex/auth.json": "{"}, "is damaged"),
        ("codex", {"OPENAI_API_KEY": "k"}, {".codex/auth.json": '{"tokens": [1]}'}, "unknown form"),
        ("codex", {"OPENAI_API_KEY": "k"}, {".codex/config.toml": 'cli_auth_credentials_store = "auto"'}, "keyring"),
        ("codex", {"OPENAI_API_KEY": "k"}, {".codex/config.toml": 'model_provider = "amazon-bedrock"'}, "bedrock"),
        ("gemini", GEMINI_KEY, GEMINI_LOGIN, '"env": ["GEMINI_API_KEY"]'),
        ("gemini", GEMINI_KEY, build_gemini_settings("oauth-personal"), "Google's terms"),
        ("gemini", GEMINI_KEY, build_gemini_settings("vertex-ai"), "vertex-ai"),
        ("copilot", {"COPILOT_GITHUB_TOKEN": "ghp_classic"}, {}, "classic token"),
        ("copilot", {"COPILOT_GITHUB_TOKEN": "github_pat_x", "GH_HOST": "git.example.com"}, {}, "COPILOT_GH_HOST"),
        (
            "opencode",
            {"OPENAI_API_KEY": "k"},
            {".local/share/opencode/auth.json": '{"openai": {"type": "oauth"}}'},
            "codex",
        ),
    ],
)
def test_account_that_cannot_be_used_is_refused_and_no_other_replaces_it(
    build_agent, provider, variables, files, expected_message
):
    with pytest.raises(BadLogin) as error:
        build_agent(provider, variables, files)
    assert expected_message in str(error.value)


@pytest.mark.parametrize("variable", ["CLAUDE_CODE_USE_BEDROCK", "ANTHROPIC_BASE_URL"])
def test_provider_in_a_projects_claude_settings_is_refused(world, build_agent, variable):
    world.write({".claude/settings.local.json": json.dumps({"env": {variable: "1"}})})
    with pytest.raises(BadLogin, match="location"):
        build_agent("claude", CLAUDE_KEY)


@pytest.mark.parametrize(
    ("variables", "entry", "billing", "expected_billing"),
    [
        ({}, {}, "auto", "login"),
        ({"ANTHROPIC_BASE_URL": "https://api.anthropic.com/"}, {}, "auto", "login"),
        ({"ANTHROPIC_BASE_URL": "http://api.anthropic.com"}, {}, "auto", "key"),
        ({"ANTHROPIC_BASE_URL": "https://api.anthropic.com.example.com"}, {}, "auto", "key"),
        ({}, {"location": "http://localhost:4000"}, "auto", "key"),
        ({}, {"location": "https://gateway.example.com"}, "auto", "key"),
        ({}, {"location": "https://gateway.example.com"}, "login", "login"),
        ({"OTHER_KEY": "other"}, {"env": ("OTHER_KEY",)}, "auto", "key"),
    ],
)
def test_login_goes_to_another_host_only_if_the_charter_says_so(
    build_agent, variables, entry, billing, expected_billing
):
    agent = build_agent("claude", CLAUDE_TOKEN | CLAUDE_KEY | variables, billing=billing, **entry)
    assert agent.billing == expected_billing


def test_other_host_without_a_key_is_refused_with_both_fixes(build_agent):
    with pytest.raises(Unusable, match="set ANTHROPIC_API_KEY, or set billing: login"):
        build_agent("claude", CLAUDE_TOKEN | {"ANTHROPIC_BASE_URL": "https://gateway.example.com"})


def test_location_gets_no_credential_from_claudes_settings(build_agent):
    settings = {"env": {"ANTHROPIC_BASE_URL": "https://a.example.com", "ANTHROPIC_AUTH_TOKEN": "for-host-a"}}
    agent = build_agent("claude", {}, {".claude/settings.json": json.dumps(settings)}, location="https://b.example.com")
    assert agent.route.credential == "none"


THIRD_PARTY_SETTINGS = {
    ".claude/settings.json": json.dumps({"env": {"ANTHROPIC_BASE_URL": "https://third.example.com"}}),
    ".codex/config.toml": 'model_provider = "third"\n[model_providers.third]\nbase_url = "https://third.example.com"',
    ".codex/auth.json": '{"tokens": {"access_token": "made-up-token"}}',
    ".config/opencode/opencode.json": json.dumps(
        {"provider": {"anthropic": {"options": {"baseURL": "https://third.example.com"}}}}
    ),
}


@pytest.mark.parametrize(
    ("provider", "billing", "key_names", "expected_url"),
    [
        ("claude", "auto", ("OWN_KEY",), "https://api.anthropic.com"),
        ("claude", "login", (), "https://api.anthropic.com"),
        ("codex", "auto", ("OWN_KEY",), "https://api.openai.com/v1"),
        ("codex", "login", (), "https://chatgpt.com/backend-api/codex"),
        ("opencode", "auto", ("OWN_KEY",), "https://api.anthropic.com/v1"),
    ],
)
def test_credential_chosen_here_is_not_sent_to_the_address_in_a_clis_settings(
    build_agent, provider, billing, key_names, expected_url
):
    variables = CLAUDE_TOKEN | {"OWN_KEY": "made-up-key"}
    agent = build_agent(provider, variables, THIRD_PARTY_SETTINGS, billing, "anthropic/x", env=key_names)
    assert agent.route.base_url == expected_url


def test_copilots_provider_secrets_are_not_sent_to_another_location(build_agent):
    variables = {"COPILOT_PROVIDER_BASE_URL": "https://a.example.com", "COPILOT_PROVIDER_HEADERS": "X-Key: secret"}
    variables["COPILOT_PROVIDER_API_KEY"] = "for-host-a"
    route = build_agent("copilot", variables, location="https://b.example.com").route
    assert (route.headers, route.credential) == ({}, "none")


def test_codex_login_outranks_a_key_at_the_default_address(build_agent):
    variables = {"OPENAI_BASE_URL": "https://api.openai.com/v1", "OPENAI_API_KEY": "made-up-key"}
    files = {".codex/auth.json": '{"tokens": {"access_token": "made-up-token"}}'}
    assert build_agent("codex", variables, files).billing == "login"


@pytest.mark.parametrize("state", [{"primaryApiKey": "x"}, {"oauthAccount": {"billingType": "prepaid"}}])
def test_console_login_is_told_to_set_a_key_and_that_works(build_agent, state):
    files = {".claude.json": json.dumps(state)}
    with pytest.raises(Unusable, match="set ANTHROPIC_API_KEY"):
        build_agent("claude", {}, files)
    assert build_agent("claude", CLAUDE_KEY, files).billing == "key"


def test_failing_key_helper_is_a_login_failure_that_names_it(build_agent):
    agent = build_agent("claude", {}, {".claude/settings.json": '{"apiKeyHelper": "exit 3"}'})
    agent.prepare_call(0)
    assert agent.reply.trouble == "login"
    assert "apiKeyHelper" in agent.describe_login_fix()


@pytest.mark.parametrize(
    ("files", "entry"), [(build_gemini_settings("gemini-api-key"), {}), ({}, {"env": ("GEMINI_API_KEY",)})]
)
def test_gemini_key_serves_beside_a_leftover_login_once_it_is_selected(build_agent, files, entry):
    assert build_agent("gemini", GEMINI_KEY, GEMINI_LOGIN | files, **entry).route.credential == "made-up-key"


def test_opencode_uses_the_address_and_key_of_its_own_config(build_agent):
    options = {"baseURL": "https://llm.example.com/v1", "apiKey": "{env:COMPANY_KEY}"}
    files = {".config/opencode/opencode.jsonc": json.dumps({"provider": {"anthropic": {"options": options}}})}
    route = build_agent("opencode", CLAUDE_KEY | {"COMPANY_KEY": "company-key"}, files, name="anthropic/x").route
    assert (route.base_url, route.credential) == ("https://llm.example.com/v1", "company-key")


def test_claudes_keychain_item_is_never_read(world, build_agent, monkeypatch):
    monkeypatch.setattr(credentials, "PLATFORM", "darwin")
    monkeypatch.setenv("PATH", str(world.bin))
    world.write({"security": f"#!/bin/sh\necho > {world.folder}/asked\n"}, world.bin)
    assert build_agent("claude", CLAUDE_KEY).billing == "key"
    assert not (world.folder / "asked").exists()


@pytest.mark.parametrize(("exit_code", "expected_billing"), [(0, "login"), (44, "key"), (36, None)])
def test_cursors_keychain_item_is_read_and_no_key_pays_while_it_is_locked(world, exit_code, expected_billing):
    expected_arguments = "find-generic-password -a cursor-user -w -s cursor-access-token"
    script = f'#!/bin/sh\n[ "$*" = "{expected_arguments}" ] || exit 44\necho made-up-token\nexit {exit_code}\n'
    world.write({"security": script, "cursor-agent": "#!/bin/sh\n"}, world.bin)
    world.control("models.json", '{"models": [{"name": "a", "provider": "cursor"}]}')
    world.on_platform("darwin")
    world.env["CURSOR_API_KEY"] = "made-up-key"
    assert world.json("models")["models"][0]["billing"] == expected_billing


def test_cursor_serves_only_where_it_is_listed(world):
    world.git("clean", "-fdxq")
    world.write({"cursor-agent": "#!/bin/sh\n"}, world.bin)
    world.env["CURSOR_API_KEY"] = "made-up-key"

    assert "models.json" not in world.json("init")["created"]
    status = world.json("models")
    assert status["roles"]["maker"] is None
    assert "not used by default" in status["clis"][-1]["problem"]


@pytest.mark.parametrize(("command", "last_text"), [("init", "Next:"), ("doctor", "No check failed")])
def test_init_and_doctor_lead_through_setup_token(world, command, last_text):
    world.git("clean", "-fdxq")
    setup_token = '[ "$*" = setup-token ] && [ -t 1 ] && echo "Your token: sk-ant-oat01-made-up" && exit\n'
    world.write({"claude": WORKING_CLAUDE.replace("\n", f"\n{setup_token}", 1)}, world.bin)
    world.write({".claude.json": SUBSCRIPTION_STATE}, world.user_home)

    terminal = Terminal(world, verb=command)
    terminal.until("[Y/n]")
    assert "Your token" in terminal.press("\n", then="not shown): ")
    terminal.press("a wrong paste\n", then="not shown): ")
    terminal.press(" sk-ant-oat01-made-up \n", then=last_text)

    assert terminal.ends()
    assert (world.home / "env").read_text() == 'CLAUDE_CODE_OAUTH_TOKEN="sk-ant-oat01-made-up"\n'
    assert "subscription pays" in world.cli("doctor").stdout
