"""Each agent CLI as the tests set it up: real but for Cursor, with made-up keys, before a scripted model."""

import json
import socket
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tests.support.fake_servers import Model
from tests.support.paths import REPOSITORY_ROOT

TOOLS = REPOSITORY_ROOT / ".tools/node_modules/.bin"
KEY, TOKEN, REFRESH = "made-up-api-key", "made-up-access-token", "made-up-refresh-token"
DONE = {"answer": {"status": "done", "summary": "Greeted."}}
APPROVE = {"answer": {"verdict": "APPROVE", "reason": "It greets."}}
GREET = {"shell": "echo hello >> notes.txt"}


@dataclass
class Cli:
    program: str
    key: str
    maker: str
    checker: str
    rates: tuple  # the maker's dollars for a million tokens: input, output, cache reads, cache writes
    path: Path | None = None  # Of the program, if it is not in TOOLS. Two packages install an `opencode`.
    provider: str | None = None  # In models.json, if that differs from its key in CLIS.


OPENCODE_1 = TOOLS.parent / "opencode-ai/bin/opencode.exe"
OPENCODE_2 = TOOLS.parent / "@opencode/cli/bin/opencode.exe"
OPENCODE_MODELS = ("anthropic/claude-sonnet-4-5", "anthropic/claude-haiku-4-5", (3, 15, 0.3, 3.75))
CURSOR_FAKE = Path(__file__).with_name("cursor-agent")


CLIS = {
    "claude": Cli("claude", "ANTHROPIC_API_KEY", "claude-sonnet-4-5", "claude-haiku-4-5", (3, 15, 0.3, 3.75)),
    "codex": Cli("codex", "OPENAI_API_KEY", "gpt-6.3-astra", "gpt-6.2-sol", (8, 40, 0.4, 0)),
    "opencode": Cli("opencode", "ANTHROPIC_API_KEY", *OPENCODE_MODELS, OPENCODE_1),
    "opencode2": Cli("opencode", "ANTHROPIC_API_KEY", *OPENCODE_MODELS, OPENCODE_2, "opencode"),
    "copilot": Cli("copilot", "COPILOT_PROVIDER_API_KEY", "gpt-4.1", "gpt-4.1-mini", (2, 8, 0.5, 0)),
    "gemini": Cli("gemini", "GEMINI_API_KEY", "gemini-2.5-pro", "gemini-2.5-flash-lite", (1.5, 7.5, 0.15, 0)),
    "cursor": Cli("cursor-agent", "CURSOR_API_KEY", "gpt-4.1", "gpt-4.1-mini", (2, 8, 0.5, 0), CURSOR_FAKE),
    "localhost": Cli("opencode", "UNUSED_KEY", "qwen3-coder:30b", "llama3.3:70b", (0, 0, 0, 0), OPENCODE_1),
}


class Agents:
    def __init__(self, world):
        assert [name for _, name in socket.if_nameindex()] == ["lo"], "scripts/test --all runs these with no network"
        self.world = world
        world.env["CLAUDE_CODE_MAX_RETRIES"] = "1"
        world.orders("N-01 Greet the reader")

    def install(self, provider, key=KEY):
        cli = CLIS[provider]
        program = cli.path or TOOLS / cli.program
        assert program.exists(), "scripts/test --all installs it"
        if not (self.world.bin / cli.program).exists():
            (self.world.bin / cli.program).symlink_to(program)
        self.world.env |= {cli.key: key} if key else {}

    def server(self, made):
        self.world.servers.append(made)
        return made

    def roster(self, *entries):
        self.world.control("models.json", json.dumps({"default": entries[0]["name"], "models": entries}))

    def serve(self, provider, steps, host="127.0.0.1", **more):
        """This CLI both makes and checks, with two models."""
        self.install(provider)
        model, cli = self.server(Model(steps, host)), CLIS[provider]
        entry = {"provider": cli.provider or provider, "location": model.url, **more}
        self.roster({"name": cli.maker, **entry}, {"name": cli.checker, **entry})
        return model


def booked(run):
    return sum((Counter(tokens) for call in run["calls"] for tokens in call["tokens"].values()), Counter())


def served(model):
    return sum(model.served.values(), Counter())


def sent(model):
    return json.dumps([call["body"] for call in model.calls])
