"""GitHub's Copilot CLI. With a `location` it calls that server, and GitHub not at all."""

from msgspec import structs

from automaton.domain.run import Trouble
from automaton.harness import credentials
from automaton.harness.base import BadLogin, Json, Request
from automaton.harness.base_cli import Cli
from automaton.harness.credentials import Credential
from automaton.proxy.route import ALL_FORMATS, Route
from automaton.sandbox.base import Job

_TOKEN_VARIABLE = "COPILOT_GITHUB_TOKEN"
_KEY_VARIABLE = "COPILOT_PROVIDER_API_KEY"
_BEARER_KEY_VARIABLE = "COPILOT_PROVIDER_BEARER_TOKEN"
_KEY_COMMAND_VARIABLE = "COPILOT_PROVIDER_API_KEY_COMMAND"
_PROVIDER_VARIABLES = tuple(
    f"COPILOT_PROVIDER_{name}"
    for name in (
        *("TYPE", "WIRE_API", "AZURE_API_VERSION", "MODEL_ID", "WIRE_MODEL"),
        *("MAX_PROMPT_TOKENS", "MAX_OUTPUT_TOKENS"),
    )
)
# It loads a repository's hooks and MCP servers only in a directory that it was told to trust.
_OPTIONS = (
    *("--output-format", "json", "--allow-all", "--no-ask-user", "--no-auto-update", "--disable-builtin-mcps"),
    *("--no-custom-instructions", f"--secret-env-vars={_TOKEN_VARIABLE},{_KEY_VARIABLE},{_BEARER_KEY_VARIABLE}"),
)
_READING_TOOLS = "view,grep,rg,glob"  # The names depend on the model.
_EDITING_TOOLS = (
    f"{_READING_TOOLS},create,edit,apply_patch,bash,read_bash,stop_bash,powershell,read_powershell,stop_powershell"
)
_COPILOT_METADATA = r"GET /models|POST /models/session(/intent)?"
_GITHUB_METADATA = r"GET /copilot_internal/(user|managed_settings)"  # The plan, and the organisation's policy.


class Copilot(Cli):
    title = "Copilot"
    program_name = "copilot"
    how_to_install = "npm install -g @github/copilot"
    how_to_log_in = f"set {_TOKEN_VARIABLE} to a fine-grained token with the Copilot Requests permission"
    key_names: tuple[str, ...] = ()
    url_name = "COPILOT_PROVIDER_BASE_URL"
    default_model_names = ("gpt-6.1-sol", "claude-sonnet-5.5")

    def build_job(self, request: Request) -> Job:
        assert request.gateway
        tools = _EDITING_TOOLS if request.writable else _READING_TOOLS
        argv = [str(self.program), *_OPTIONS, f"--available-tools={tools}", *self.build_model_option()]
        if request.effort:
            argv += ["--reasoning-effort", request.effort]
        env = {"COPILOT_HOME": str(request.state)}
        if self.url:
            key_variable = _BEARER_KEY_VARIABLE if self.credential.variable == _BEARER_KEY_VARIABLE else _KEY_VARIABLE
            env |= self.forwarded_variables
            env |= {"COPILOT_OFFLINE": "true", self.url_name: request.gateway.base_url}
            env[key_variable] = request.gateway.credential
        else:
            env |= dict.fromkeys(("COPILOT_API_URL", "COPILOT_DEBUG_GITHUB_API_URL"), request.gateway.origin)
            env[_TOKEN_VARIABLE] = request.gateway.credential
        return Job(argv=argv, env=env, state={}, programs=[self.program])

    def _load_settings(self) -> None:
        super()._load_settings()
        if self.model.url and self.keys.get(self.url_name) not in (None, self.model.url):
            # The provider variables, with their key and headers, describe another server than the model's.
            self.keys = {
                name: value
                for name, value in self.keys.items()
                if name in self.model.env or not name.startswith("COPILOT_PROVIDER_")
            }
        if self.url:
            self.key_names = (_KEY_VARIABLE, _BEARER_KEY_VARIABLE)
            self.forwarded_variables = {name: self.keys[name] for name in _PROVIDER_VARIABLES if self.keys.get(name)}

    def _find_login(self) -> Credential | None:
        """Return the token that the operator set for Copilot; never the login of `gh`, which is for their own use."""
        token = None if self.url else credentials.find_in_variables(self.keys, "login", [_TOKEN_VARIABLE])
        if token and token.value.startswith("ghp_"):
            raise BadLogin(f"{_TOKEN_VARIABLE} is a classic token, which Copilot refuses; {self.how_to_log_in}")
        return token

    def _find_key(self) -> Credential | None:
        if not self.url:
            return None
        if self.model.env:
            return super()._find_key()
        if token := credentials.find_in_variables(self.keys, "key", [_BEARER_KEY_VARIABLE]):
            return token
        if command := self.keys.get(_KEY_COMMAND_VARIABLE):
            return Credential("key", command, _KEY_COMMAND_VARIABLE, is_command=True)
        return super()._find_key()

    def _build_route(self) -> Route:
        if self.url:
            # For the other provider types, Copilot appends the version itself.
            is_openai = self.keys.get("COPILOT_PROVIDER_TYPE", "openai") == "openai"
            base_url = self.get_versioned_url(self.url) if is_openai else self.url.rstrip("/")
            headers = credentials.parse_header_lines(self.keys.get("COPILOT_PROVIDER_HEADERS", ""))
            return structs.replace(self.build_default_route(base_url, *ALL_FORMATS), headers=headers)
        host = (self.keys.get("COPILOT_GH_HOST") or self.keys.get("GH_HOST") or "github.com").lower()
        host = host.removeprefix("https://").rstrip("/")
        if host != "github.com" and not host.endswith(".ghe.com"):
            raise BadLogin(f"Copilot is not served by {host}; set COPILOT_GH_HOST to github.com or your *.ghe.com host")
        copilot_url = "https://api.githubcopilot.com" if host == "github.com" else f"https://copilot-api.{host}"
        return structs.replace(
            self.build_default_route(copilot_url, *ALL_FORMATS),
            placeholder_prefix="github_pat_",
            metadata_origins={_COPILOT_METADATA: copilot_url, _GITHUB_METADATA: f"https://api.{host}"},
        )

    def _read_event(self, event_type: str, event: Json) -> bool:
        data = event.get("data", {})
        if event_type == "assistant.message":
            self.reply.text = data["content"]
        elif event_type == "tool.execution_start":
            self.record_tool_start(data["toolCallId"], data["toolName"], data["arguments"])
        elif event_type == "tool.execution_complete":
            self.record_tool_end(data["toolCallId"])
        elif event_type == "session.error":
            self.record_failure(data["message"])
        elif event_type == "result":
            self.reply.finished = True
        return not event.get("ephemeral") or event_type == "model.call_failure"

    def _read_stderr_line(self, line: str) -> None:
        # It looks the model up in GitHub's list, and so fails without a request for it.
        if line.startswith("Error: Model ") and "not available" in line:
            self.record_failure(line, Trouble.UNKNOWN)
