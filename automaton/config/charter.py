"""CHARTER.md: the project's hours, money and fence."""

import re
from datetime import date, time

from msgspec import Struct

from automaton.config import markdown, value_parsers
from automaton.config.fields import Fields, Parsers, of_another_file, says_held
from automaton.config.markdown import Item
from automaton.config.models import EFFORT_LEVELS
from automaton.errors import Fault

FILE = "CHARTER.md"
NO_CHECK = "none"
CAP_KEYS = {"night": "cost_cap_per_night_usd", "week": "cost_cap_rolling_7day_usd", "month": "monthly_cost_cap_usd"}


class Charter(Struct, frozen=True):
    paused: bool = False
    night_orders_per_night: int = 2
    night_starts: time = time(22)
    night_ends: time = time(7)
    catch_up: bool = True
    revisit: date | None = None
    cost_cap_per_night_usd: float = 15
    cost_cap_rolling_7day_usd: float = 45
    monthly_cost_cap_usd: float = 120
    order_budget_usd: float = 5
    max_attempts: int = 3
    max_unreviewed: int = 5
    timeout_minutes: float = 75
    idle_minutes: float = 10
    check_minutes: float = 30
    memory_limit_mb: int | None = None  # None: half of the machine's memory
    process_limit: int = 2048
    disk_limit_mb: int = 10_240
    check: str | None = None  # None: detect it
    format: str | None = None
    setup: str | None = None
    setup_hosts: list[str] = []
    services: str | None = None
    env: dict[str, str] = {}
    local_ports: list[int] = []
    base: str | None = None
    delivery: str = "branch"
    allowlist: list[str] = []
    denylist: list[str] = []
    sandbox: bool = True
    read_paths: list[str] = []
    billing: str = "auto"
    effort: str | None = None
    plan_floor_percent: float = 20
    battery_floor_percent: float = 30

    @property
    def caps(self) -> dict[str, float]:
        return {period: getattr(self, key) for period, key in CAP_KEYS.items()}


def _check(text: str) -> str | None:
    special = {NO_CHECK: NO_CHECK, "detected": None}
    return special[given] if (given := value_parsers.word(text).lower()) in special else value_parsers.command(text)


def _billing(text: str) -> str:
    synonyms = {"subscription": "login", "plan": "login", "api": "key", "api_key": "key"}
    given = value_parsers.choice("auto", "login", "key", *synonyms)(text)
    return synonyms.get(given, given)


def _parse_megabytes(text: str) -> int:
    """Parse a size in MiB, which may carry the unit MB or GB."""
    match = re.fullmatch(r"(.*?) ?(?:([mg])i?b?)?", value_parsers.word(text).lower(), re.DOTALL)
    assert match
    try:
        number = value_parsers.count(1)(match[1])
    except value_parsers.Unreadable:
        raise value_parsers.Unreadable(
            "is not a whole number of megabytes, 1 or more", "write one such as 4096"
        ) from None
    return number * 1024 if match[2] == "g" else number


# The keys that an order or a loop may also set for itself.
SHARED: Parsers = {
    "allowlist": value_parsers.allowed,
    "denylist": value_parsers.patterns,
    "check": _check,
    "base": value_parsers.branch,
    "delivery": value_parsers.choice("branch", "open_pr", "push", "push_head"),
    "max_attempts": value_parsers.count(1),
    "effort": value_parsers.choice(*EFFORT_LEVELS),
}
PARSERS: Parsers = {
    **SHARED,
    **dict.fromkeys(("paused", "catch_up", "sandbox"), value_parsers.switch),
    **dict.fromkeys(("night_starts", "night_ends"), value_parsers.time_of_day),
    **dict.fromkeys((*CAP_KEYS.values(), "order_budget_usd"), value_parsers.money),
    **dict.fromkeys(("timeout_minutes", "idle_minutes", "check_minutes"), value_parsers.minutes),
    **dict.fromkeys(("format", "setup", "services"), value_parsers.optional(value_parsers.command)),
    **dict.fromkeys(("memory_limit_mb", "disk_limit_mb"), _parse_megabytes),
    "process_limit": value_parsers.count(1),
    "setup_hosts": value_parsers.hosts,
    "local_ports": value_parsers.ports,
    "read_paths": value_parsers.listing,
    **dict.fromkeys(("plan_floor_percent", "battery_floor_percent"), value_parsers.percent),
    "night_orders_per_night": value_parsers.count(0),
    "max_unreviewed": value_parsers.count(1),
    "revisit": value_parsers.optional(value_parsers.day),
    "env": value_parsers.variables,
    "billing": _billing,
}


def strays(file: str, items: list[Item]) -> list[Fault]:
    """The charter's own settings, in another file."""
    return of_another_file(file, items, {key: PARSERS[key] for key in PARSERS.keys() - SHARED.keys()}, FILE)


def loops_switches(file: str, items: list[Item]) -> list[Fault]:
    return of_another_file(file, items, {"loops": value_parsers.switch}, "ORDERS.md")


def parse(text: str) -> tuple[Charter, list[Fault]]:
    outline = markdown.outline(FILE, text)
    fields = Fields(FILE, PARSERS)
    for section in outline.sections:
        fields.read_section(section)
        fields.faults += loops_switches(FILE, section.prose)
    for section in outline.sections:
        if section.level == 1 and says_held(section.title) and not fields.values.get("paused"):
            fields.fault(section.line, "a heading pauses nothing", "write - paused: yes, or take it out of the heading")
    return Charter(**fields.values), outline.faults + fields.faults
