"""loops/<name>/loop.json: the operator's own recipe."""

import re
import shlex
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct, field

from automaton.config import backlog, value_parsers
from automaton.config.json_file import JsonFile
from automaton.config.models import CHECKER, MAKER, TRIAGE
from automaton.errors import Fault
from automaton.text import decode, typed


class Role(Struct):
    prompt: str = ""  # in the file, the name of a file beside it; once parsed, that file's text
    model: str | None = None


class Roles(Struct):
    implement: Role = field(default_factory=Role)
    verify: Role = field(default_factory=Role)
    orchestrate: Role = field(default_factory=Role)

    @property
    def models(self) -> dict[str, str]:
        named = {MAKER: self.implement.model, CHECKER: self.verify.model, TRIAGE: self.orchestrate.model}
        return {role: name for role, name in named.items() if name}


class Harness(Struct):
    command: list[str] = []


class WorkSource(Struct):
    kind: Literal["single", "backlog", "audit"] = "single"
    path: str = backlog.FILE


class RecipeFile(Struct):
    name: str = ""
    description: str = ""
    extends: str | None = None
    detect: str | list[str] | None = None
    allowlist: str | list[str] = []
    roles: Roles = field(default_factory=Roles)
    harness: Harness = field(default_factory=Harness)
    work_source: WorkSource = field(default_factory=WorkSource)
    settings: dict[str, str | int | bool | list[str]] = {}
    looks_outside: bool = False


class OwnRecipe(Struct):
    file: str
    settings: RecipeFile
    allowlist: list[str]
    files: dict[str, bytes]  # its folder, as it was read and trusted
    faults: list[Fault]


def parse(file: str, text: str, beside: Mapping[str, bytes]) -> OwnRecipe:
    source = JsonFile(file, text)
    settings = source.read(RecipeFile, source.data, ())
    for name in Roles.__struct_fields__:
        role: Role = getattr(settings.roles, name)
        if (prompt := role.prompt.removeprefix("./")) in beside:
            role.prompt = typed(decode(beside[prompt]))
            if b"\0" in beside[prompt]:
                source.fault(("roles", name, "prompt"), f"{prompt} is not UTF-8 text", "save it as UTF-8")
        elif re.fullmatch(r"\S+|(\S+ ){1,3}\S+\.(md|txt)", prompt):  # a sentence is the prompt itself
            source.fault(("roles", name, "prompt"), f"there is no file {prompt}", "put it beside loop.json")
    try:
        words = shlex.split(settings.detect) if isinstance(settings.detect, str) else settings.detect
        if words is not None and not any(words[:1]):
            raise ValueError("it is empty")
    except ValueError as error:
        source.fault(("detect",), f"detect is not a command ({error})", "correct it, or remove it")
    path = settings.work_source.path = settings.work_source.path.removeprefix("./")
    if re.search(r"^$|^[/~]|[\\:\0]|(^|/)\.\.(/|$)|/$", path):
        problem = "work_source.path names no file in the project"
        source.fault(("work_source", "path"), problem, "give a path from the project's root, with / between folders")
    allowlist = []
    try:
        given = settings.allowlist
        allowlist = (
            value_parsers.allowed(given) if isinstance(given, str) else [value_parsers.pattern(item) for item in given]
        )
    except value_parsers.Unreadable as error:
        source.fault(("allowlist",), f"allowlist {error.problem}", error.fix)
    return OwnRecipe(file, settings, allowlist, dict(beside), source.faults)
