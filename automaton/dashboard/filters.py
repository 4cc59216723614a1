"""What templates call."""

import re
from datetime import date, datetime
from typing import Any
from urllib.parse import quote, urlencode

from flask import request
from markupsafe import Markup, escape

from automaton import text
from automaton.config.entries import owner
from automaton.dashboard.request_context import scope
from automaton.reports import run as run_report
from automaton.reports import run_view

_TONES = {
    "good": ("proposed", "proposal", "landed", "accepted", "APPROVE", "Enabled", "active", "planned"),
    "bad": (
        *("rejected", "error", "undone", "REJECT", "Misconfigured", "fault", "invalid", "untrusted", "login"),
        *("circuit-breaker", "stopped", "unknown-model", "schedule", "github"),
    ),
    "warn": (
        *("blocked", "inconclusive", "over-budget", "timed-out", "interrupted", "question", "parked", "paused"),
        *("expired", "expiring", "held-up", "budget", "no-model"),
    ),
    "info": ("running", "reported", "rule", "watch", "awaiting-review"),
}
TONES = {name: tone for tone, names in _TONES.items() for name in names}


def harmless(value: object) -> object:
    """All that a template prints passes here, so that no text can reorder a line or hide a character."""
    if not isinstance(value, str) or value.isprintable():
        return value
    return type(value)(text.visible(value)) if isinstance(value, Markup) else text.visible(value)


def prose(said: str) -> Markup:
    """Text, in which only `code spans` are marked."""
    parts = re.split(r"(?<!`)`([^`\n]+)`(?!`)", said)
    return Markup().join(Markup("<code>%s</code>") % part if at % 2 else escape(part) for at, part in enumerate(parts))


def day(when: date | str) -> str:
    when = date.fromisoformat(when) if isinstance(when, str) else when
    return f"{when:%A} {when.day} {when:%B}"


def moment(when: datetime | str) -> str:
    when = (datetime.fromisoformat(when) if isinstance(when, str) else when).astimezone()
    return f"{when.day} {when:%b %Y, %H:%M}"


def percent(part: float, whole: float) -> str:
    return f"{min(max(100 * part / whole, 0), 100) if whole else 100 * bool(part):.2f}%"


def link(path: str, **given: object) -> str:
    """Return the URL of `path` under the session's prefix, keeping the chosen project."""
    path = request.script_root + path
    query = {name: value for name, value in ({"project": scope().chosen} | given).items() if value is not None}
    return f"{path}?{urlencode(query, errors='replace')}" if query else path


def here(**changed: object) -> str:
    return link(quote(request.path), **({name: request.args[name] for name in request.args if name in _KEPT} | changed))


_KEPT = ("item", "commit", "diff", "log", "part", "prompt", "before", "night", "page", "nights", "role", "phase")
FILTERS: dict[str, Any] = {
    "prose": prose,
    "day": day,
    "moment": moment,
    "owner": owner,
    "check_line": run_report.check_line,
    "usd": text.usd,
    "duration": text.duration,
    "period": text.period,
    "counted": text.counted,
    "plain": text.plain,
    "one_line": text.one_line,
    "tone": lambda name: TONES.get(name, "quiet"),
    "words": lambda name: re.sub("[-_]", " ", name),
    "sentence": lambda said: said[:1].upper() + said[1:],
}
GLOBALS: dict[str, Any] = {
    "link": link,
    "here": here,
    "percent": percent,
    "scope": scope,
    "explain_flag": run_view.explain_flag,
    "format_omitted": run_view.format_omitted,
}
