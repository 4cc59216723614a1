"""Claude Code."""

import json
import re

from msgspec import structs

from automaton.harness import claude_settings, credentials
from automaton.harness.base import BadLogin, Json, Request, parse_cost_usd
from automaton.harness.base_cli import Cli, describe_tool_call
from automaton.harness.credentials import Credential
from automaton.proxy.route import Route
from automaton.sandbox.base import Job, PipedSecret

TOKEN_VARIABLE = "CLAUDE_CODE_OAUTH_TOKEN"
SETUP_TOKEN_FIX = f"run `claude setup-token`, and put {TOKEN_VARIABLE}=its token in $AUTOMATON_HOME/env"
_API_KEY_VARIABLE = "ANTHROPIC_API_KEY"
_BEARER_KEY_VARIABLE = "ANTHROPIC_AUTH_TOKEN"
_KEY_COMMAND_SETTING = "apiKeyHelper in Claude Code's settings"
_MODEL_VARIABLES = ("ANTHROPIC_MODEL", *(f"ANTHROPIC_DEFAULT_{name}_MODEL" for name in ("OPUS", "SONNET", "HAIKU")))
# No hooks, plugins, MCP servers or CLAUDE.md, the user's or the repository's.
_BASE_OPTIONS = (
    *("-p", "--setting-sources=", "--strict-mcp-config", "--disable-slash-commands"),
    *("--output-format", "stream-json", "--verbose"),
)
_EDITING_OPTIONS = ("--permission-mode", "bypassPermissions", "--tools", "Bash,Read,Edit,Write,Grep,Glob")
_READING_OPTIONS = ("--permission-mode", "dontAsk", "--tools", "Read,Grep,Glob")
_VARIABLES = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_AUTOUPDATER": "1",
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # Or an @path in a diff would attach that file.
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",  # It would wait for them before it exits.
}
_USAGE_KEYS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


class SetupTokenRequiredError(BadLogin):
    """The operator has a subscription login, but no token from `claude setup-token`."""


class Claude(Cli):
    title = "Claude Code"
    program_name = "claude"
    vendor = "anthropic"
    vendor_hosts = ("api.anthropic.com",)
    how_to_install = "npm install -g @anthropic-ai/claude-code"
    how_to_log_in = f"for a subscription, {SETUP_TOKEN_FIX}"
    key_names = (_API_KEY_VARIABLE, _BEARER_KEY_VARIABLE)
    url_name = claude_settings.BASE_URL_VARIABLE
    default_model_names = ("sonnet", "opus")
    _key_command: str | None = None
    _last_structured_output = ""

    def build_job(self, request: Request) -> Job:
        assert request.gateway
        argv = [str(self.program), *_BASE_OPTIONS, *self.build_model_option()]
        argv += _EDITING_OPTIONS if request.writable else _READING_OPTIONS
        argv += ["--add-dir", str(request.given), "--json-schema", json.dumps(request.schema)]
        if request.effort:
            argv += ["--effort", request.effort]
        credential_variable = self._get_credential_variable()
        job = Job(
            argv=argv,
            # Or a project's own API tests would find the gateway, and spend the call's budget.
            files={"shell.env": f"unset {credential_variable} {self.url_name}\n".encode()},
            env=_VARIABLES | self.forwarded_variables,
            programs=[self.program],
        )
        job.env[self.url_name] = request.gateway.base_url
        job.env["CLAUDE_ENV_FILE"] = str(request.given / "shell.env")
        job.env["CLAUDE_CODE_MAX_RETRIES"] = self.keys.get("CLAUDE_CODE_MAX_RETRIES", "4")
        if not self.has_other_endpoint:  # It turns this off for any other base URL, and a long edit then looks idle.
            job.env["CLAUDE_CODE_ENABLE_FINE_GRAINED_TOOL_STREAMING"] = "1"
        if self.billing == "login" and request.sandboxed:
            job.secret = PipedSecret(f"{TOKEN_VARIABLE}_FILE_DESCRIPTOR", request.gateway.credential)
        else:
            job.env[credential_variable] = request.gateway.credential
        return job

    def describe_login_fix(self) -> str:
        return SETUP_TOKEN_FIX if self.billing == "login" else super().describe_login_fix()

    def _get_credential_variable(self) -> str:
        if self.billing == "login":
            return TOKEN_VARIABLE
        is_gateway_command = self.credential.variable == _KEY_COMMAND_SETTING and self.has_other_endpoint
        if is_gateway_command or self.credential.variable == _BEARER_KEY_VARIABLE:
            return _BEARER_KEY_VARIABLE
        return _API_KEY_VARIABLE

    def _load_settings(self) -> None:
        if not self.model.url:
            settings = claude_settings.load_settings(self.keys, self.project)
            if self.follows_cli_settings:
                self.keys = settings.variables
                self._key_command = settings.key_command
            self.forwarded_variables = {name: self.keys[name] for name in _MODEL_VARIABLES if self.keys.get(name)}
        super()._load_settings()

    def _find_login(self) -> Credential | None:
        token = credentials.find_in_variables(self.keys, "login", [TOKEN_VARIABLE])
        if not token and claude_settings.has_subscription_login(self.keys):
            raise SetupTokenRequiredError(
                "Claude Code's saved login cannot be used unattended; "
                f"{SETUP_TOKEN_FIX} (`automaton doctor` does both), or set billing: key in CHARTER.md to pay by key"
            )
        return token

    def _find_key(self) -> Credential | None:
        # In Claude Code's own order of precedence.
        names = self.model.env or (_BEARER_KEY_VARIABLE, _API_KEY_VARIABLE)
        key = credentials.find_in_variables(self.keys, "key", names)
        if not key and self._key_command:
            return Credential("key", self._key_command, _KEY_COMMAND_SETTING, is_command=True)
        return key

    def _build_route(self) -> Route:
        base_url = (self.url or "https://api.anthropic.com").rstrip("/").removesuffix("/v1")
        headers = {}
        if not self.model.url:
            headers = credentials.parse_header_lines(self.keys.get("ANTHROPIC_CUSTOM_HEADERS", ""))
        if self.credential.variable == _KEY_COMMAND_SETTING:  # Claude Code sends a helper's key in both headers.
            headers["x-api-key"] = self.credential.value
        helper_model = self.keys.get("ANTHROPIC_DEFAULT_HAIKU_MODEL")
        return structs.replace(
            self.build_default_route(base_url, "anthropic"),
            passes_credential_through=self.billing == "login",
            helper_model_pattern=re.escape(helper_model) if helper_model else r"claude-[\w.-]*haiku[\w.-]*",
            headers=headers,
        )

    def _read_stderr_line(self, line: str) -> None:
        if "cannot be used with root" in line:
            self.record_failure("it does not work unattended as root; turn the sandbox on, or use another user")

    def _read_event(self, event_type: str, event: Json) -> bool:
        if event_type in ("assistant", "user"):
            for block in event["message"]["content"]:
                self._read_content_block(block)
        elif event_type == "result":
            self._read_result(event)
        return True

    def _read_content_block(self, block: Json) -> None:
        if block["type"] == "tool_result":
            self.record_tool_end(block["tool_use_id"])
        elif block["type"] == "tool_use" and block["name"] == "StructuredOutput":
            self.reply.asides.append(dict(block["input"]))
            self._last_structured_output = json.dumps(block["input"])
        elif block["type"] == "tool_use":
            self.record_tool_start(block["id"], block["name"], block["input"])

    def _read_result(self, event: Json) -> None:
        reply = self.reply
        text = str(event.get("result") or "")
        subtype = event.get("subtype", "success")
        reply.finished = True
        if subtype == "error_max_structured_output_retries":
            reply.text = self._last_structured_output
            self._ignores_exit_code = True
        elif event.get("is_error") or subtype != "success":  # An API failure also has the subtype "success".
            self.record_failure(text or subtype)
        else:
            reply.text = json.dumps(event["structured_output"]) if event.get("structured_output") else text
        denials = event.get("permission_denials") or []
        reply.refusals = [describe_tool_call(denial["tool_name"], denial["tool_input"]) for denial in denials]
        reply.reported_cost = parse_cost_usd(event.get("total_cost_usd")) or 0
        usages = (event.get("modelUsage") or {}).values()
        reply.reported_token_count = sum(int(usage.get(key, 0)) for usage in usages for key in _USAGE_KEYS)
