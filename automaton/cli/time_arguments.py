"""`--until`, as people type it."""

import re
from datetime import datetime, time, timedelta

from automaton import clock
from automaton.config import value_parsers
from automaton.errors import BadInput

_UNITS = {"h": "hours", "d": "days", "w": "weeks"}


def until(text: str, hour: time) -> datetime:
    """A date alone means that `hour` of it."""
    now, given = clock.now(), text.strip()
    try:
        if span := re.fullmatch(r"(?i)(\d{1,3}) ?(h|d|w)(?:ours?|ays?|eeks?)?", given):
            found = now + timedelta(**{_UNITS[span[2].lower()]: int(span[1])})
        elif re.fullmatch(r"\d{4}-\d\d-\d\d[T ]\d\d:.*", given):
            found = datetime.fromisoformat(given).astimezone()
        else:
            day = now.date() + timedelta(days=1) if given.lower() == "tomorrow" else value_parsers.day(given)
            found = datetime.combine(day, hour).astimezone()
    except (ValueError, OverflowError) as error:
        ambiguous = isinstance(error, value_parsers.Unreadable) and "first" in error.problem and error.fix
        fix = ambiguous or "write 2027-02-01, 2027-02-01T09:00 or 3d"
        raise BadInput(f"--until {text!r} is not one clear moment: {fix}.") from None
    if found <= now:
        raise BadInput(f"--until {text!r} has passed, so nothing was done. Give a later moment.")
    return found
