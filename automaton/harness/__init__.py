"""Agent CLIs, one file each, behind the contract in base.py. Each is imported when a roster names it."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path

from automaton.config.models import Model
from automaton.harness.base import Harness

HARNESSES = {
    "claude": "Claude",
    "codex": "Codex",
    "opencode": "OpenCode",
    "copilot": "Copilot",
    "gemini": "Gemini",
    "cursor": "Cursor",
    "localhost": "Localhost",
    "command": "Command",
}


def get_harness_class(provider: str) -> type[Harness]:
    harness_class: type[Harness] = getattr(import_module(f"{__name__}.{provider}"), HARNESSES[provider])
    return harness_class


def create_harness(model: Model, keys: Mapping[str, str], billing: str, project: Path) -> Harness:
    return get_harness_class(model.provider)(model, keys, billing, project)
