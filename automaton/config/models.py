"""models.json: the models that may be called."""

import re
from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct, structs

from automaton.config.fields import nearest
from automaton.config.json_file import JsonFile
from automaton.config.value_parsers import LARGEST
from automaton.errors import Fault

FILE = "models.json"
# With no file, the first usable one serves. Cursor bypasses the model gateway, so it serves only where it is listed.
DEFAULT_CLIS = ("claude", "codex", "opencode", "copilot", "gemini")
CLIS = (*DEFAULT_CLIS, "cursor")
PROVIDERS = (*CLIS, "localhost", "command")
MAKER, CHECKER, TRIAGE = "loop-implement", "loop-verify", "loop-orchestrate"
TASK_ROLES = ("implement", "code_review", "bug_find", "adversarial_bug_find", "referee")
RULE_ROLES = ("rule-scan", "rule-review")
_UNOPPOSED = ("research", "decomposition", "design", "test_design", "doc_review")
_ROLES = {role.replace("_", "-"): role for role in (MAKER, CHECKER, TRIAGE, *TASK_ROLES, *_UNOPPOSED, *RULE_ROLES)}
_ROLES |= {
    "maker": MAKER,
    "checker": CHECKER,
    "triage": TRIAGE,
    "rule-proposer": "rule-scan",
    "rule-reviewer": "rule-review",
}
Effort = Literal["low", "medium", "high", "max"]
EFFORT_LEVELS = get_args(Effort)
Dollars = Annotated[float, Meta(ge=0, le=LARGEST)]
_HOST = r"(\*\.)?(\w[\w.-]*|\[[\da-fA-F:]+\])(:([1-9]\d{0,3}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d))?"


class Price(Struct, frozen=True, forbid_unknown_fields=True):
    """Dollars for a million tokens. Cached ones cost what input does, unless they have their own price."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None


class Model(Struct, frozen=True):
    name: str = ""
    provider: str = ""
    location: str = "remote"
    context_window: Annotated[int, Meta(ge=0)] | None = None
    command: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    cost_per_call_usd: Dollars | None = None
    price_per_million_usd: Price | None = None
    effort: Effort | None = None

    @property
    def url(self) -> str | None:
        return self.location if "://" in self.location else None


class Roster(Struct, frozen=True):
    default: str | None = None
    advised: bool = False
    models: list[Model] = []
    roles: dict[str, str] = {}

    @property
    def possible(self) -> list[Model]:
        """Those that it lists; or else each CLI, with its own choice of model."""
        return self.models or [Model(name, name) for name in DEFAULT_CLIS]


def parse(file: str, text: str) -> tuple[Roster, list[Fault]]:
    source = JsonFile(file, text)
    listed = source.data.get("models", []) if isinstance(source.data, dict) else []
    if not isinstance(listed, list):
        source.fault(("models",), "models is not a list", 'write "models": [{"name": ..., "provider": ...}]')
        listed = []
    models = [_model(source, index, entry) for index, entry in enumerate(listed)]
    roster = source.read(Roster, source.data, (), {"models": models})
    names = [model.name for model in models]
    for index, name in enumerate(names):
        if name and name.lower() in map(str.lower, names[:index]):
            source.fault(("models", index), f"{name} is listed twice", "keep one; a model cannot review itself")
    for place, wanted in [(("default",), roster.default), *((("roles", r), n) for r, n in roster.roles.items())]:
        if wanted is not None and wanted not in names:
            source.fault(place, f"{wanted!r} is not in models", f"list it, or name one of: {', '.join(names)}")
    roles = {}
    for role, name in roster.roles.items():
        if known := role_named(role):
            roles[known] = name
        else:
            source.fault(
                ("roles", role), f"unknown role {role!r}", f"write {nearest(role, _ROLES) or 'maker or checker'}"
            )
    return structs.replace(roster, roles=roles), source.faults


def role_named(name: str) -> str | None:
    return _ROLES.get(name.lower().replace("_", "-"))


def _model(source: JsonFile, index: int, entry: object) -> Model:
    place = ("models", index)
    model = source.read(Model, entry, place)
    model = structs.replace(model, provider=model.provider.lower())
    if not re.fullmatch(r"[^\s-][^\x00-\x1f]*", model.name):
        source.fault((*place, "name"), "this model has no usable name", 'add "name": the name that its CLI knows')
    if model.provider not in PROVIDERS:
        fix = f"write {nearest(model.provider, PROVIDERS) or 'one of ' + ', '.join(PROVIDERS)}"
        source.fault((*place, "provider"), f"unknown provider {model.provider!r}", fix)
    if model.provider == "command" and not model.command:
        source.fault(place, f"{model.name} has no command", 'add "command": ["program", "argument"]')
    if not re.fullmatch(rf"(?i:remote|local)|https?://{_HOST}(/\S*)?", model.location):
        source.fault((*place, "location"), f"{model.location!r} is not a location", "write remote, or an http(s) URL")
    for host in model.hosts:
        if not re.fullmatch(rf"(https?://)?{_HOST}/?", host):
            source.fault((*place, "hosts"), f"{host!r} is not a host", "write a name or name:port")
    return model
