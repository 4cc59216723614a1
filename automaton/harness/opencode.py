"""OpenCode 1 and 2, which serve many vendors' models under names such as anthropic/claude-sonnet-4-5."""

import json
import re
from pathlib import Path

from msgspec import structs

from automaton.domain.run import Trouble
from automaton.harness import opencode_settings, opencode_vendors
from automaton.harness.base import BadLogin, Json, Request, parse_cost_usd
from automaton.harness.base_cli import Cli, describe_tool_call
from automaton.harness.credentials import Credential
from automaton.harness.opencode_vendors import CUSTOM_VENDOR_ID
from automaton.proxy.route import ALL_FORMATS, GatewayAccess, Route
from automaton.sandbox import program_mounts
from automaton.sandbox.base import Job

_RUN_OPTIONS = ("run", "--format", "json", "--auto", "--title", "automaton")
_VERSION_1_OPTIONS = ("--pure", "--print-logs", "--log-level", "ERROR")
_VERSION_2_OPTIONS = ("--standalone",)
_DISABLED_FEATURES = (
    *("MODELS_FETCH", "PROJECT_CONFIG", "AUTOUPDATE", "CLAUDE_CODE"),
    *("EXTERNAL_SKILLS", "LSP_DOWNLOAD", "FILEWATCHER"),
)
_VARIABLES = {f"OPENCODE_DISABLE_{name}": "1" for name in _DISABLED_FEATURES}
_VARIABLES["OPENCODE_EXPERIMENTAL_DISABLE_FILEWATCHER"] = "1"
_SETTINGS: Json = {"snapshot": False, "share": "disabled", "lsp": False, "formatter": False}
# Whatever is not listed is denied, subagents and web tools among them.
_READING_TOOLS = ("read", "grep", "glob", "external_directory")
_EDITING_TOOLS = (*_READING_TOOLS, "edit", "bash", "todowrite")


class OpenCode(Cli):
    title = "OpenCode"
    program_name = "opencode"
    how_to_install = "npm install -g @opencode/cli"
    how_to_log_in = "save an API key with `opencode auth login`"
    default_model_names: tuple[str, ...] = (
        "anthropic/claude-sonnet-5-5",
        "openai/gpt-6.1-sol",
    )  # Until it has a credential.

    def build_job(self, request: Request) -> Job:
        assert request.gateway
        allowed_tools = dict.fromkeys(_EDITING_TOOLS if request.writable else _READING_TOOLS, "allow")
        settings = _SETTINGS | {
            "permission": {"*": "deny"} | allowed_tools,
            "enabled_providers": [self._vendor.id],
            "provider": {self._vendor.id: self._build_provider_settings(request.gateway)},
        }
        env = _VARIABLES | {"OPENCODE_CONFIG_CONTENT": json.dumps(settings), "XDG_DATA_HOME": str(request.state)}
        state = {}
        if (catalogue_path := self._cache_directory / "models.json").is_file():  # Newer than the built-in one.
            state["models.json"] = catalogue_path.read_bytes()
            env["OPENCODE_MODELS_PATH"] = str(request.state / "models.json")
        # Its search tools need ripgrep, which it would otherwise download.
        ripgrep_names = ("rg", str(self._cache_directory / "bin/rg"), str(self._data_directory / "bin/rg"))
        ripgrep_paths = [path for name in ripgrep_names if (path := program_mounts.find(name, self.project))]
        return Job(
            argv=[str(self.program), *_RUN_OPTIONS, *self._build_version_options(request.effort)],
            env=env,
            state=state,
            masked=[".opencode", "opencode.json", "opencode.jsonc"],  # It imports their plugins, whatever it is told.
            programs=[self.program, *ripgrep_paths[:1]],
        )

    def _build_version_options(self, effort: str | None) -> list[str]:
        variant = "xhigh" if effort == "max" and self._vendor.id == "openai" else effort
        is_version_1 = opencode_settings.get_major_version(self.program) < 2
        options = list(_VERSION_1_OPTIONS if is_version_1 else _VERSION_2_OPTIONS)
        model = f"{self._vendor.id}/{self._model_name}"
        if variant and is_version_1:
            options.append(f"--variant={variant}")
        elif variant:
            model += f"#{variant}"
        if self._model_name:
            options.append(f"--model={model}")
        return options

    def _build_provider_settings(self, gateway: GatewayAccess) -> Json:
        settings: Json = {"options": {"baseURL": gateway.base_url, "apiKey": gateway.credential}}
        if self._model_name:  # Listing the model lets one through that is newer than OpenCode's catalogue.
            model_settings = {}
            if window := self.model.context_window:
                model_settings["limit"] = {"context": window, "output": min(window // 4, 32_000)}
            settings["models"] = {self._model_name: model_settings}
        if self._vendor.id == CUSTOM_VENDOR_ID:
            settings["npm"] = "@ai-sdk/openai-compatible"
        return settings

    def _load_settings(self) -> None:
        self._data_directory = Path(self.keys.get("XDG_DATA_HOME") or Path.home() / ".local/share", "opencode")
        self._cache_directory = Path(self.keys.get("XDG_CACHE_HOME") or Path.home() / ".cache", "opencode")
        saved_credentials = opencode_settings.load_saved_credentials(self._data_directory)
        self._vendor, self._model_name = opencode_vendors.find_vendor(
            self.model, self.keys, saved_credentials, self._cache_directory
        )
        self._saved_credential = saved_credentials.get(self._vendor.id) or {}
        self._options: Json = {}
        if self.follows_cli_settings:
            self._options = opencode_settings.load_provider_options(self.keys, self._vendor.id)
        self.url = self.model.url or self._options.get("baseURL") or self.keys.get(self._vendor.url_name)
        self.key_names = self._vendor.key_names
        self.vendor = self._vendor.price_table_id
        self.default_model_names = tuple(f"{self._vendor.id}/{name}" for name in self._vendor.default_models)

    def _find_login(self) -> Credential | None:
        if self._saved_credential.get("type") != "oauth":
            return None
        # It sends a login to a fixed address, so the gateway can neither hold nor meter one.
        vendor_cli = "the provider codex, which uses the same subscription"
        if self._vendor.id != "openai":
            vendor_cli = "that vendor's own CLI"
        raise BadLogin(
            f"OpenCode's {self._vendor.id} login cannot be kept from an agent; "
            f'use {vendor_cli}, or name the variable of an API key in the model\'s "env" in models.json'
        )

    def _find_key(self) -> Credential | None:
        if self.model.env:
            return super()._find_key()
        # In OpenCode's own order of precedence.
        key = self._options.get("apiKey") or self._saved_credential.get("key")
        return Credential("key", key) if key else super()._find_key()

    def _build_route(self) -> Route:
        base_url = self.get_versioned_url(self._vendor.base_url, "v1beta" if self._vendor.id == "google" else "v1")
        return structs.replace(self.build_default_route(base_url, *ALL_FORMATS), model_name=self._model_name)

    def _read_event(self, event_type: str, event: Json) -> bool:
        reply = self.reply
        part = event.get("part", {})
        if event_type == "step_start":
            reply.text = ""
            reply.finished = False
            reply.may_run_tool = True
        elif event_type == "text":
            reply.text = f"{reply.text}\n{part['text']}".strip()
        elif event_type == "tool_use":
            reply.action = describe_tool_call(part["tool"], part["state"]["input"])
        elif event_type == "step_finish":
            reply.finished = part["reason"] != "tool-calls"
            reply.may_run_tool = False
            tokens = part["tokens"]
            token_count = tokens["input"] + tokens["output"] + tokens["reasoning"] + sum(tokens["cache"].values())
            reply.reported_token_count += int(token_count)
            reply.reported_cost += parse_cost_usd(part.get("cost")) or 0
        elif event_type == "error" and reply.trouble != Trouble.UNKNOWN:
            error = event["error"]
            self.record_failure(error.get("data", error).get("message") or error.get("name"))
        return True

    def _read_stderr_line(self, line: str) -> None:
        # It looks the model up in its catalogue, and so fails without a request for it.
        if match := re.match(r'timestamp=\S+ level=ERROR .*? error="ProviderModelNotFoundError: ([^"]*)', line):
            self.record_failure(match[1], Trouble.UNKNOWN)
