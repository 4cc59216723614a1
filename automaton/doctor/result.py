"""What the doctor finds."""

from datetime import date
from typing import Literal

from msgspec import Struct

Status = Literal["ok", "warning", "failed"]


class Check(Struct, frozen=True):
    name: str
    subject: str
    status: Status
    message: str
    fix: str = ""


class Event(Struct, kw_only=True):
    night: date | None  # the first on which it holds; None if that cannot be known
    work: str | None = None  # None for the whole project
    kind: str
    message: str
    nights: int = 1  # on how many it holds


class Outlook(Struct, kw_only=True):
    """The coming nights, under one assumption about what a run costs."""

    costs: Literal["full budgets", "recent costs"]
    runs: int = 0
    cost_usd: float = 0
    events: list[Event] = []


class Forecast(Struct):
    project: str
    first: date
    last: date
    outlooks: list[Outlook]


class Diagnosis(Struct):
    ok: bool
    checks: list[Check]
    forecasts: list[Forecast] = []
