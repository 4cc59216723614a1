"""An OpenAI-style server of the operator's own, such as Ollama or llama.cpp, driven by OpenCode."""

import ipaddress
import socket
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from msgspec import structs

from automaton.config.models import Model, Price
from automaton.domain.run import Trouble
from automaton.harness.base import Unusable
from automaton.harness.opencode import OpenCode
from automaton.proxy import egress

PROBE_SECONDS = 3
FREE = Price(0, 0)


class Localhost(OpenCode):
    def __init__(self, model: Model, keys: Mapping[str, str], billing: str, project: Path) -> None:
        if not model.url:
            raise Unusable('it has no address; give it "location": "http://localhost:11434" or the like in models.json')
        self.is_local = _is_local(urlsplit(model.url).hostname or "")
        free = self.is_local and model.price_per_million_usd in (None, FREE) and not model.cost_per_call_usd
        priced = structs.replace(model, price_per_million_usd=FREE, cost_per_call_usd=0) if free else model
        super().__init__(priced, keys, "key", project)
        self.model, self.name, self.billing = priced, model.name, "local" if free else "key"

    def prepare_call(self, call_seconds: float) -> None:
        try:
            if self.is_local:
                socket.create_connection(egress.parse_addresses(self.url or "")[0], PROBE_SECONDS).close()
        except OSError:
            self.record_failure(f"nothing answers at {self.url}; start the server", Trouble.BUSY)

    def describe_login_fix(self) -> str:
        return 'name the variable that holds the server\'s key in its "env" in models.json'


def _is_local(host: str) -> bool:
    """On this machine or its own network. Any other server is taken to cost money."""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".local", ".localhost", ".lan", ".internal", ".home.arpa"))
