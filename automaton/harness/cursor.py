"""Cursor's CLI, going by its documentation.

Its protocol is private, so it bypasses the model gateway: it holds its own credential, shows usage only at the end,
and reports failures only on stderr.
"""

import json
import re
from math import ceil
from pathlib import Path

from automaton.domain.run import Tokens, Trouble
from automaton.harness import credentials, pricing
from automaton.harness.base import Json, Request
from automaton.harness.base_cli import Cli
from automaton.harness.credentials import Credential
from automaton.sandbox.base import Job

_TOKEN_VARIABLE = "CURSOR_AUTH_TOKEN"
_USAGE_KEYS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
_MAX_STANDARD_REQUEST_TOKENS = 100_000  # Longer requests cost more at some vendors.
_NO_SUBAGENTS = {"version": 1, "hooks": {"subagentStart": [{"command": "exit 2", "failClosed": True}]}}
_ERROR_PATTERNS = {
    Trouble.UNKNOWN: r"cannot use this model",
    Trouble.LOGIN: r"authentication required|not (authenticated|logged in)|unauth|key is invalid|\b401\b",
    Trouble.LIMIT: r"(usage|rate) limit|resource_exhausted|\b429\b",
    Trouble.BUSY: r"\[(unavailable|internal|deadline_exceeded)\]|connection (lost|failed|stalled)|\b50\d\b",
}


class Cursor(Cli):
    title = "Cursor's CLI"
    program_name = "cursor-agent"
    vendor_hosts = ("api2.cursor.sh",)
    how_to_install = "curl https://cursor.com/install -fsS | bash"
    how_to_log_in = "run `cursor-agent login`"
    key_names = ("CURSOR_API_KEY",)
    url_name = "CURSOR_API_ENDPOINT"
    default_model_names = ("composer-2.5", "gpt-5.5")
    _answered_name = ""
    _has_used_subagent = False
    _last_error: tuple[str, Trouble] | None = None

    def build_job(self, request: Request) -> Job:
        argv = [str(self.program), "-p", "--output-format", "stream-json", "--trust"]
        if self.name:
            argv += ["--model", self.name]
        argv += ["--force"] if request.writable else ["--mode", "ask"]
        env = {"HOME": str(request.state), "AGENT_CLI_CREDENTIAL_STORE": "file"}
        env[_TOKEN_VARIABLE if self.billing == "login" else self.key_names[0]] = self.credential.value
        if self.url:
            env[self.url_name] = self.url
        return Job(
            argv=argv,
            env=env,
            state={".cursor/hooks.json": json.dumps(_NO_SUBAGENTS).encode()},
            masked=[".cursor", ".claude", ".mcp.json"],  # It has no flag to ignore them, and runs Claude's hooks too.
            programs=[self.program],
            hosts=[self.url or "https://*.cursor.sh", *self.model.hosts],
        )

    def finish_reply(self, exit_code: int) -> None:
        if self._last_error and (exit_code or self.reply.failure or not self.reply.finished):
            self.record_failure(*self._last_error)
        super().finish_reply(exit_code)

    def _build_route(self) -> None:
        return None

    def _find_login(self) -> Credential | None:
        if credential := credentials.find_in_variables(self.keys, "login", [_TOKEN_VARIABLE]):
            return credential
        config_directory = Path(self.keys.get("XDG_CONFIG_HOME") or Path.home() / ".config", "cursor")
        token = (
            credentials.read_json_file(config_directory / "auth.json").get("accessToken")
            or credentials.read_json_file(Path.home() / ".cursor/auth.json").get("accessToken")
            or credentials.read_keychain_item(
                "cursor-access-token", "cursor-user", fix="set CURSOR_API_KEY and billing: key"
            )
        )
        return Credential("login", token, expires=credentials.get_jwt_expiry(token)) if token else None

    def _read_event(self, event_type: str, event: Json) -> bool:
        if event_type == "system":
            self._answered_name = event["model"]
            self.reply.models.add(event["model"])
        elif event_type == "tool_call" and event["subtype"] == "started":
            tool_name = next(name for name in event["tool_call"] if name.endswith(("ToolCall", "function")))
            self._has_used_subagent |= tool_name == "taskToolCall"
            arguments = event["tool_call"][tool_name].get("args", {})
            self.record_tool_start(event["call_id"], tool_name.removesuffix("ToolCall"), arguments)
        elif event_type == "tool_call":
            self.record_tool_end(event["call_id"])
        elif event_type == "result":
            self.reply.finished = True
            self.reply.text = str(event.get("result") or "")
            if event.get("is_error"):
                self.record_failure(self.reply.text)
                self._read_stderr_line(self.reply.text)
            self._record_usage(Tokens(*(max(int(event["usage"].get(key) or 0), 0) for key in _USAGE_KEYS)))
        return event_type not in ("user", "thinking")

    def _record_usage(self, tokens: Tokens) -> None:
        """Price the call's total as several requests of standard length, since their real lengths are not known."""
        if not tokens.total:
            return
        name = self._answered_name or self.model.name
        request_count = max(ceil((tokens.total - tokens.output) / _MAX_STANDARD_REQUEST_TOKENS), 1)
        tokens_per_request = Tokens(*(ceil(getattr(tokens, kind) / request_count) for kind in Tokens.__struct_fields__))
        request_cost_usd = pricing.calculate_cost(self.model, self.vendor, name, tokens_per_request)
        self.reply.tokens = {name: tokens}
        self.reply.guess = pricing.apply_price(pricing.FALLBACK_PRICE, tokens)
        if self._has_used_subagent:  # Its totals are not known to include a subagent's.
            self.reply.cost = None
        elif request_cost_usd is not None:
            self.reply.cost = max(request_cost_usd * request_count, self.price or 0)

    def _read_stderr_line(self, line: str) -> None:
        for kind, pattern in _ERROR_PATTERNS.items():
            if re.search(pattern, line, re.IGNORECASE):
                self._last_error = (line, kind)
                return
