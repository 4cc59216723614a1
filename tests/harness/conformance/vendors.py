"""An operator's account at a vendor. A proxy answers for the vendor's hosts, so the real addresses are used."""

import base64
import json
import time

from tests.harness.conformance.clis import CLIS, KEY, REFRESH, TOKEN
from tests.support.fake_servers import Internet, Model

COPILOT_TOKEN = "github_pat_made_up_access_token"
COPILOT_MODELS = ("gpt-6.1-sol", "claude-sonnet-5.5")  # With a GitHub token it accepts only names that it knows.
CODEX_LOGIN_PATH = ".codex/auth.json"


def build_jwt(signature, **claims):
    payload = base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")
    return f"e30.{payload}.{signature}"


def build_id_token(plan_type="plus"):
    claims = {"chatgpt_account_id": "made-up-account", "chatgpt_plan_type": plan_type}
    return build_jwt("made-up-identity", **{"https://api.openai.com/auth": claims})


def build_copilot_model(name):
    limits = {"max_context_window_tokens": 128000, "max_prompt_tokens": 100000, "max_output_tokens": 8000}
    capabilities = {
        "family": name,
        "type": "chat",
        "limits": limits,
        "supports": {"tool_calls": True, "streaming": True},
    }
    return {"id": name, "name": name, "model_picker_enabled": True, "capabilities": capabilities}


class VendorAccount:
    """The CLI `name` with an API key in the environment. `log_in` adds a subscription."""

    def __init__(self, agents, name, steps):
        self.world = agents.world
        self.name = name
        self.model = agents.server(Model(steps))
        self.internet = agents.server(Internet(self.world.folder, self.build_response))
        self.token = None
        self.renewed_token = build_jwt("made-up-renewed", exp=int(time.time()) + 2 * 86400)
        self.accepts_renewal = True
        agents.install(name)
        self.world.env |= self.internet.env
        cli = CLIS[name]
        model_names = COPILOT_MODELS if name == "copilot" else (cli.maker, cli.checker)
        agents.roster(*({"name": model_name, "provider": cli.provider or name} for model_name in model_names))

    def log_in(self, seconds_left=86400, plan_type="plus"):
        if self.name == "codex":
            self.token = build_jwt(TOKEN, exp=int(time.time() + seconds_left))
            tokens = {"id_token": build_id_token(plan_type), "access_token": self.token, "refresh_token": REFRESH}
            login = {"tokens": tokens | {"account_id": "made-up-account"}}
            login["last_refresh"] = time.strftime("%Y-%m-%dT%H:%M:%SZ")
            self.world.write({CODEX_LOGIN_PATH: json.dumps(login)}, self.world.user_home)
        else:
            variable = {"claude": "CLAUDE_CODE_OAUTH_TOKEN", "copilot": "COPILOT_GITHUB_TOKEN"}[self.name]
            self.token = self.world.env[variable] = COPILOT_TOKEN if self.name == "copilot" else TOKEN
        assert KEY in self.world.env.values()
        return self

    def build_response(self, request):
        path = request["path"].partition("?")[0]
        if REFRESH in request["body"] and path.endswith("/token"):
            if not self.accepts_renewal:
                return 400, {"error": "invalid_grant"}
            tokens = {"access_token": self.renewed_token, "refresh_token": "next-refresh"}
            return 200, tokens | {"id_token": build_id_token()}
        if path == "/models":
            return 200, {"data": [build_copilot_model(name) for name in COPILOT_MODELS]}
        if path == "/copilot_internal/user":
            return 200, {"login": "operator", "copilot_plan": "individual", "chat_enabled": True}
        if path.endswith("/config/bundle"):
            return 200, {}
        if not request["body"].startswith("{"):
            return 404, {}
        return self.model.answer(request["path"], request["headers"], json.loads(request["body"]))

    def list_payers(self):
        """Return each host that got an inference request, with the credential that came with it."""
        return {
            (call["headers"]["host"], call["headers"][name].removeprefix("Bearer "))
            for call in self.model.calls
            for name in ("authorization", "x-api-key", "x-goog-api-key")
            if name in call["headers"]
        }
