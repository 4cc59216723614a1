"""Google's Gemini CLI, with an API key. Google's terms do not let other software use its Google login."""

import json
from pathlib import Path

from msgspec import structs

from automaton.harness import credentials
from automaton.harness.base import BadLogin, Json, Request
from automaton.harness.base_cli import Cli, is_enabled
from automaton.harness.credentials import Credential
from automaton.proxy.route import Route
from automaton.sandbox.base import Job

_KEY_VARIABLE = "GEMINI_API_KEY"
_KEY_FIX = f'set {_KEY_VARIABLE}, and add "env": ["{_KEY_VARIABLE}"] to the model in models.json'
_OPTIONS = (
    *("--output-format", "stream-json", "--skip-trust", "--approval-mode", "yolo"),
    *("--extensions", "none", "--allowed-mcp-server-names", "none"),
)
# Its plan mode is not read-only, since the model can leave it. A list of tools is, and it has no subagents.
_READING_TOOLS = ("read_file", "grep_search", "glob", "list_directory")
_EDITING_TOOLS = (*_READING_TOOLS, "replace", "write_file", "run_shell_command")
_SETTINGS: Json = {
    "general": {"maxAttempts": 3, "enableAutoUpdate": False},
    "advanced": {"ignoreLocalEnv": True},
    "privacy": {"usageStatisticsEnabled": False},
    "experimental": {"enableAgents": False},
    "hooksConfig": {"enabled": False},
    "skills": {"enabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
}
# Gemini 2 takes a number of tokens, and later models take a level. 24,576 is the most that every Gemini 2.5 accepts.
_THINKING_BUDGETS = {"low": 1024, "medium": 8192, "high": 24576, "max": 24576}
_THINKING_LEVELS = {"low": "LOW", "medium": "MEDIUM", "high": "HIGH", "max": "HIGH"}


class Gemini(Cli):
    title = "Gemini CLI"
    program_name = "gemini"
    vendor = "google"
    how_to_install = "npm install -g @google/gemini-cli"
    how_to_log_in = f"set {_KEY_VARIABLE}"
    key_names = (_KEY_VARIABLE,)
    url_name = "GOOGLE_GEMINI_BASE_URL"
    default_model_names = ("gemini-3.1-pro-preview", "gemini-3.8-flash")

    def build_job(self, request: Request) -> Job:
        assert request.gateway
        settings = _SETTINGS | {"tools": {"core": _EDITING_TOOLS if request.writable else _READING_TOOLS}}
        if request.effort:
            settings["modelConfigs"] = {"customOverrides": [self._build_effort_override(request.effort)]}
        return Job(
            argv=[
                *(str(self.program), *_OPTIONS, *self.build_model_option()),
                *("--include-directories", str(request.given)),
            ],
            env={
                _KEY_VARIABLE: request.gateway.credential,
                self.url_name: request.gateway.base_url,
                "GEMINI_CLI_HOME": str(request.state),
                "GEMINI_CLI_NO_RELAUNCH": "true",
                "BASH_ENV": str(request.given / "shell.env"),
            },
            # Or a project's own API tests would find the gateway, and spend the call's budget.
            files={"shell.env": f"unset {_KEY_VARIABLE} {self.url_name}\n".encode()},
            # In a plain prompt it takes each @word for a file, and rewrites the text. A command's text it leaves alone.
            stdin=b"/task\n",
            state={
                ".gemini/settings.json": json.dumps(settings).encode(),
                ".gemini/commands/task.toml": b'prompt = "Your task:"',
            },
            masked=[".gemini", "GEMINI.md"],
            programs=[self.program],
        )

    def _build_effort_override(self, effort: str) -> Json:
        thinking: Json = {"thinkingLevel": _THINKING_LEVELS[effort]}
        if self.name.startswith("gemini-2"):
            thinking = {"thinkingBudget": _THINKING_BUDGETS[effort]}
        match = {"model": self.name} if self.name else {"isChatModel": True}
        return {"match": match, "modelConfig": {"generateContentConfig": {"thinkingConfig": thinking}}}

    def _load_settings(self) -> None:
        super()._load_settings()
        self._config_directory = Path(self.keys.get("GEMINI_CLI_HOME") or Path.home(), ".gemini")
        settings = credentials.read_json_file(self._config_directory / "settings.json", "correct its JSON")
        self._auth_type = settings.get("security", {}).get("auth", {}).get("selectedType")
        if not self._auth_type and is_enabled(self.keys.get("GOOGLE_GENAI_USE_VERTEXAI")):
            self._auth_type = "vertex-ai"
        if self._auth_type in ("vertex-ai", "compute-default-credentials") and not (self.model.url or self.model.env):
            raise BadLogin(f"Gemini CLI is set to use {self._auth_type}, which is not supported; {_KEY_FIX}")

    def _find_login(self) -> Credential | None:
        has_saved_login = not self._auth_type and (self._config_directory / "oauth_creds.json").exists()
        if self._auth_type == "oauth-personal" or has_saved_login:
            raise BadLogin(f"Gemini CLI has a Google login, which Google's terms do not let automaton use; {_KEY_FIX}")
        return None

    def _build_route(self) -> Route:
        base_url = (self.url or "https://generativelanguage.googleapis.com").rstrip("/").removesuffix("/v1beta")
        # Flash models route requests and summarise output. The other compresses history and confirms a loop.
        helper_model_pattern = r"gemini-[\w.-]*flash[\w.-]*|gemini-3-pro-preview"
        return structs.replace(self.build_default_route(base_url, "gemini"), helper_model_pattern=helper_model_pattern)

    def _read_event(self, event_type: str, event: Json) -> bool:
        if event_type == "message" and event["role"] == "assistant":
            self.reply.text += event["content"]
        elif event_type == "tool_use":
            self.reply.text = ""
            self.record_tool_start(event["tool_id"], event["tool_name"], event["parameters"])
        elif event_type == "tool_result":
            self.record_tool_end(event["tool_id"])
        elif event_type == "result":
            self.reply.finished = True
            if event["status"] != "success":
                self.record_failure(event.get("error", {}).get("message", event["status"]))
        return event.get("role") != "user"
