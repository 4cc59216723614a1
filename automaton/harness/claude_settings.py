"""Which provider and account Claude Code would use by itself. Its credential file and Keychain item are never read."""

from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from automaton.harness import credentials
from automaton.harness.base import BadLogin, Json
from automaton.harness.base_cli import is_enabled

BASE_URL_VARIABLE = "ANTHROPIC_BASE_URL"
_CLOUD_PROVIDERS = {
    "CLAUDE_CODE_USE_BEDROCK": "Amazon Bedrock",
    "CLAUDE_CODE_USE_MANTLE": "Amazon Bedrock",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS": "Claude Platform on AWS",
    "CLAUDE_CODE_USE_VERTEX": "Google Vertex AI",
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD": "Claude Platform on Google Cloud",
    "CLAUDE_CODE_USE_FOUNDRY": "Microsoft Foundry",
}
_MANAGED_DIRECTORIES = {
    "linux": "/etc/claude-code",
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": "C:/Program Files/ClaudeCode",
}
_LOCATION_FIX = 'give the model a "location" in models.json, the URL of a server that speaks Anthropic\'s Messages API'


class ClaudeSettings(Struct, frozen=True):
    variables: Mapping[str, str]  # The environment, overridden by the `env` of the settings files.
    key_command: str | None  # apiKeyHelper


def load_settings(variables: Mapping[str, str], project: Path) -> ClaudeSettings:
    """Return the operator's settings. Raise BadLogin if they select a provider that the gateway cannot serve."""
    managed_directory = Path(_MANAGED_DIRECTORIES.get(credentials.PLATFORM, _MANAGED_DIRECTORIES["linux"]))
    paths = [
        _get_config_directory(variables) / "settings.json",
        managed_directory / "managed-settings.json",
        *sorted(managed_directory.glob("managed-settings.d/*.json")),
    ]
    merged_variables = dict(variables)
    key_command = None
    for path in paths:
        settings = _read_settings(path)
        merged_variables |= _get_variables(settings)
        key_command = settings.get("apiKeyHelper") or key_command
    _refuse_cloud_provider(merged_variables, "your environment or Claude Code's settings")

    # A repository must not choose where a key is sent, so its settings can only cause a refusal.
    for path in (project / ".claude/settings.json", project / ".claude/settings.local.json"):
        project_variables = _get_variables(_read_settings(path))
        _refuse_cloud_provider(project_variables, str(path))
        if project_variables.get(BASE_URL_VARIABLE) not in (None, "", merged_variables.get(BASE_URL_VARIABLE)):
            problem = f"{path} sets {BASE_URL_VARIABLE}, which is not taken from a project's files"
            raise BadLogin(f"{problem}; {_LOCATION_FIX}")
    return ClaudeSettings(merged_variables, key_command)


def has_subscription_login(variables: Mapping[str, str]) -> bool:
    """Return whether the operator has logged in to Claude Code with a subscription, as opposed to a Console account."""
    state_directory = Path(variables.get("CLAUDE_CONFIG_DIR") or Path.home())
    state = credentials.read_json_file(state_directory / ".claude.json", "run `claude` to repair it")
    account = state.get("oauthAccount") or {}
    if "primaryApiKey" in state or "subscription" not in (account.get("billingType") or "subscription"):
        return False
    return bool(account) or (_get_config_directory(variables) / ".credentials.json").exists()


def _get_config_directory(variables: Mapping[str, str]) -> Path:
    return Path(variables.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def _read_settings(path: Path) -> Json:
    return credentials.read_json_file(path, "correct its JSON")


def _get_variables(settings: Json) -> dict[str, str]:
    return {name: str(value) for name, value in (settings.get("env") or {}).items()}


def _refuse_cloud_provider(variables: Mapping[str, str], source: str) -> None:
    for name, provider in _CLOUD_PROVIDERS.items():
        if is_enabled(variables.get(name)):
            raise BadLogin(f"{name} in {source} selects {provider}, which is not supported; {_LOCATION_FIX}")
