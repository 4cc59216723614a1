"""The variables that a model needs, and that only this shell has."""

import os
from collections.abc import Mapping
from contextlib import suppress

from msgspec import Struct

from automaton import harness
from automaton.config import home_directory
from automaton.config.models import Model
from automaton.doctor.result import Check, Status
from automaton.harness.base import Unusable
from automaton.harness.command import Command
from automaton.project import Project
from automaton.schedule import stub


class Unsaved(Struct):
    names: list[str]
    lost: bool  # or else another account or address would serve

    def check(self, project: Project, subject: str, scheduled: bool) -> Check:
        status: Status = "failed" if self.lost and scheduled else "warning"
        result = "will lack it" if self.lost else "will use another account or address"
        path, names = project.home / home_directory.KEYS, self.names or ["its key"]
        message = f"{' and '.join(names)} comes from this shell, not from {path}, so scheduled runs {result}"
        fix = f"put {' and '.join(f'{name}=...' for name in names)} in {path}, with mode 600"
        return Check("keys", subject, status, message, fix)


def unsaved(project: Project, model: Model) -> Unsaved | None:
    """Found by leaving variables out, so it needs no list of those that each CLI reads."""
    saved, every = home_directory.saved_keys(project.home) | stub.carried(), home_directory.keys(project.home)
    billing = project.control().charter.billing

    def paid_with(keys: Mapping[str, str]) -> object:
        with suppress(Unusable):
            made = harness.create_harness(model, keys, billing, project.root)
            return made.env if isinstance(made, Command) else made.account
        return None

    def without(name: str) -> dict[str, str]:
        return saved | {key: value for key, value in every.items() if key != name}

    if (later := paid_with(saved)) == (now := paid_with(every)):
        return None
    own = [name for name in os.environ if every.get(name) != saved.get(name)]
    names = [name for name in own if paid_with(without(name)) != now]
    return Unsaved(names, later is None or (model.provider == "command" and any(name not in saved for name in names)))
