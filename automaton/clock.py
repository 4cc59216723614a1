"""The calendar clock. Durations use time.monotonic, which stands still while the machine sleeps."""

import os
from datetime import date, datetime, time, timedelta

from automaton.errors import BadInput


def now() -> datetime:
    """Local time with its offset. $AUTOMATON_NOW overrides it, for rehearsals and tests."""
    given = os.environ.get("AUTOMATON_NOW")
    try:
        return (datetime.fromisoformat(given) if given else datetime.now()).astimezone()
    except ValueError:
        raise BadInput(f"AUTOMATON_NOW is {given!r}. Unset it, or give a time such as 2027-01-02T23:00.") from None


def is_set() -> bool:
    return bool(os.environ.get("AUTOMATON_NOW"))


def at(timestamp: float) -> datetime:
    return datetime.fromtimestamp(int(timestamp)).astimezone()


def stamp() -> str:
    return now().isoformat(timespec="seconds")


def night_of(moment: datetime, starts: time) -> date:
    """Nights go by the wall clock, so a clock change makes one longer or shorter and never adds one."""
    return moment.date() - timedelta(days=moment.time() < starts)
