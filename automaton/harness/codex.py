"""OpenAI's Codex."""

import json
import re
import time
from base64 import urlsafe_b64encode
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from msgspec import structs

from automaton import secrets
from automaton.harness import credentials
from automaton.harness.base import BadLogin, Json, Request, Unusable
from automaton.harness.base_cli import MIN_TOKEN_LIFETIME_SECONDS, NO_KEY, Cli
from automaton.harness.credentials import Credential
from automaton.proxy.route import Route, get_origin
from automaton.sandbox.base import Job

_EXEC_OPTIONS = ("exec", "--json", "--skip-git-repo-check", "--ignore-rules")
_EXTENSION_FEATURES = ("hooks", "plugins", "apps")
_DISABLED_FEATURES = (
    *_EXTENSION_FEATURES,
    *("multi_agent_v2", "image_generation", "memories", "goals", "shell_snapshot", "unbounded_connection_retries"),
)
# In a file, since there a key that a newer Codex has dropped is only a warning. It trusts no repository's settings.
_SETTINGS: Json = {
    "approval_policy": "never",
    "allow_login_shell": False,
    "project_doc_max_bytes": 0,
    "web_search": "disabled",
    "analytics": {"enabled": False},
    "agents": {"enabled": False},
    "features": dict.fromkeys(_DISABLED_FEATURES, False),
}
_API_URL = "https://api.openai.com/v1"
_CHATGPT_URL = "https://chatgpt.com/backend-api/codex"
# A business workspace's policy is among these, and Codex exits if it cannot load it.
_CHATGPT_METADATA = r"GET /backend-api/wham/(config/\w+|accounts/check|settings/user|usage)"
_AUTH_CLAIM = "https://api.openai.com/auth"


class Codex(Cli):
    title = "Codex"
    program_name = "codex"
    vendor = "openai"
    vendor_hosts: tuple[str, ...] = ("chatgpt.com",)
    how_to_install = "npm install -g @openai/codex"
    how_to_log_in = "run `codex login`"
    key_names: tuple[str, ...] = ("OPENAI_API_KEY", "CODEX_API_KEY")
    url_name = "OPENAI_BASE_URL"
    default_model_names = ("gpt-6.2-sol", "gpt-6.3-astra")
    renews_login = True

    def prepare_call(self, call_seconds: float) -> None:
        if self.expires < time.time() + call_seconds + MIN_TOKEN_LIFETIME_SECONDS:
            from automaton.harness.codex_renewal import renew_login

            argv = [str(self.program), *_EXEC_OPTIONS, *(f"--disable={name}" for name in _EXTENSION_FEATURES)]
            renew_login(argv, self.credential.value, self.keys)
            with suppress(Unusable):
                self._use_credential(self._find_login() or self.credential)
                self.account = self._hash_account()
        super().prepare_call(call_seconds)

    def build_job(self, request: Request) -> Job:
        import tomli_w

        assert request.gateway
        # Only a custom provider takes a cap on retries, and uses neither WebSockets nor compression.
        provider = {"name": "automaton", "base_url": request.gateway.base_url, "requires_openai_auth": True}
        provider |= {"request_max_retries": 1, "stream_max_retries": 2}
        settings = _SETTINGS | {
            "model_provider": "automaton",
            "model_providers": {"automaton": provider},
            "chatgpt_base_url": f"{request.gateway.origin}/backend-api",
            "model_reasoning_effort": self._select_effort(request.effort),
        }
        # Its own sandbox cannot nest in every other. There, a read-only call is held by its read-only checkout.
        sandbox_mode = "danger-full-access" if request.writable or request.sandboxed else "read-only"
        return Job(
            argv=[
                *(str(self.program), *_EXEC_OPTIONS, *self.build_model_option(), "--sandbox", sandbox_mode),
                *("--output-schema", str(request.given / "schema.json"), "-"),
            ],
            files={"schema.json": json.dumps(_build_strict_schema(request.schema)).encode()},
            env={"CODEX_HOME": str(request.state)},
            state={
                "config.toml": tomli_w.dumps(settings).encode(),
                "auth.json": json.dumps(self._build_auth_file(request.gateway.credential)).encode(),
            },
            programs=[self.program],
        )

    def _select_effort(self, effort: str | None) -> str:
        """Return Codex's name for `effort`. Its models default to `low`, which is too little for unattended work."""
        if effort:
            return "xhigh" if effort == "max" else effort
        configured_effort = self._config.get("model_reasoning_effort")
        return configured_effort if configured_effort in ("high", "xhigh") else "medium"

    def _build_auth_file(self, placeholder: str) -> Json:
        if self.billing != "login":
            return {"OPENAI_API_KEY": placeholder}
        # Codex checks no signature. It needs the real plan type to know whether a workspace policy applies.
        real_claims = credentials.parse_jwt_claims(self._login_tokens.get("id_token") or "").get(_AUTH_CLAIM) or {}
        claims = {"chatgpt_account_id": "placeholder", "chatgpt_user_id": "placeholder"}
        claims["chatgpt_plan_type"] = real_claims.get("chatgpt_plan_type") or "plus"
        payload = urlsafe_b64encode(json.dumps({_AUTH_CLAIM: claims}).encode()).decode().rstrip("=")
        tokens = {"id_token": f"e30.{payload}.unsigned", "access_token": placeholder}
        tokens |= {"refresh_token": "", "account_id": "placeholder"}
        # In this mode it leaves renewal to whoever gave it the token.
        return {"auth_mode": "chatgptAuthTokens", "tokens": tokens, "last_refresh": datetime.now(UTC).isoformat()}

    def _load_settings(self) -> None:
        self._home = Path(self.keys.get("CODEX_HOME") or Path.home() / ".codex")
        self._config = _read_config(self._home / "config.toml")
        self._provider: Json = {}
        provider_config = self._config if self.follows_cli_settings else {}
        provider_id = provider_config.get("model_provider", "openai")
        if provider_id == "openai":
            self.url = self.model.url or provider_config.get("openai_base_url") or self.keys.get(self.url_name)
            if not self.model.url and (self.url or "").rstrip("/") in (_API_URL, get_origin(_API_URL)):
                self.url = None  # The default address, so a login still outranks a key.
            return
        self._provider = self._config.get("model_providers", {}).get(provider_id, {})
        if not self._provider.get("base_url") or "auth" in self._provider:
            raise BadLogin(
                f"{self._home / 'config.toml'} selects the provider {provider_id}, which is not supported; "
                'give the model a "location" in models.json, and name the variable of its key in "env"'
            )
        self.url = self._provider["base_url"]

    def _find_login(self) -> Credential | None:
        auth_path = self._home / "auth.json"
        self._login_tokens = credentials.read_json_file(auth_path).get("tokens") or {}
        if token := self._login_tokens.get("access_token"):
            secrets.remember(self._login_tokens.get("id_token") or "")
            return Credential("login", token, expires=credentials.get_jwt_expiry(token))
        if not auth_path.exists() and self._config.get("cli_auth_credentials_store") in ("keyring", "auto"):
            raise BadLogin('Codex may keep its login in a keyring; set cli_auth_credentials_store = "file" and log in')
        return None

    def _find_key(self) -> Credential | None:
        if self.model.env:
            return super()._find_key()
        if self._provider and not self._provider.get("requires_openai_auth"):
            if variable := self._provider.get("env_key"):
                self.key_names = (variable,)
                return super()._find_key()
            return Credential("key", self._provider.get("experimental_bearer_token") or NO_KEY.value)
        if key := credentials.find_in_variables(self.keys, "key", ("CODEX_API_KEY", "OPENAI_API_KEY")):
            return key
        saved_key = credentials.read_json_file(self._home / "auth.json").get("OPENAI_API_KEY")
        return Credential("key", saved_key) if saved_key else None

    def _build_route(self) -> Route:
        is_login = self.credential.billing == "login"
        base_url = self.get_versioned_url(_CHATGPT_URL if is_login else _API_URL)
        route = self.build_default_route(base_url, "openai-responses")
        metadata_origins = {f"GET {re.escape(route.base_path)}/models": get_origin(base_url)}
        headers = dict(self._provider.get("http_headers", {}))
        for name, variable in self._provider.get("env_http_headers", {}).items():
            if self.keys.get(variable):
                headers[name] = self.keys[variable]
        if is_login:
            metadata_origins[_CHATGPT_METADATA] = get_origin(_CHATGPT_URL)
            headers["chatgpt-account-id"] = self._login_tokens.get("account_id") or ""
        query = dict(self._provider.get("query_params", {}))
        return structs.replace(route, metadata_origins=metadata_origins, headers=headers, query=query)

    def _read_event(self, event_type: str, event: Json) -> bool:
        if event_type == "turn.completed":
            self.reply.finished = True
        elif event_type == "turn.failed":
            self.record_failure(event["error"]["message"])
        elif event_type.startswith("item."):
            self._read_item(event["item"], is_completed=event_type == "item.completed")
        return True

    def _read_item(self, item: Json, is_completed: bool) -> None:
        if item["type"] == "agent_message":
            self.reply.text = item["text"]
        elif is_completed:
            self.record_tool_end(item["id"])
        elif item["type"] != "todo_list":  # Which stays open for the whole turn.
            self.record_tool_start(item["id"], item["type"].removesuffix("_execution"), item)


def _read_config(path: Path) -> Json:
    """Return Codex's settings, with those of its default profile applied."""
    if not (text := credentials.read_text_file(path)):
        return {}
    import tomllib

    try:
        config = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise BadLogin(f"{path} is not valid TOML ({error}); correct it") from None
    return config | dict(config.get("profiles", {}).get(config.get("profile"), {}))


def _build_strict_schema(schema: Json) -> Json:
    """Return `schema` as OpenAI's API requires it: every key required, and no other allowed."""
    if properties := schema.get("properties"):
        strict_properties = {name: _build_strict_schema(value) for name, value in properties.items()}
        return schema | {"properties": strict_properties, "required": list(properties), "additionalProperties": False}
    if "items" in schema:
        return schema | {"items": _build_strict_schema(schema["items"])}
    return schema
