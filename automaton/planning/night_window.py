"""Whether a poll should start the night. Pure; times are the wall clock's."""

from collections.abc import Iterable
from datetime import date, datetime, timedelta

from automaton.config.charter import Charter
from automaton.domain.work_state import PlanUse

CATCH_UP_PLAN_PERCENT = 50
CATCH_UP_MARGIN = timedelta(hours=6)
DAY = timedelta(days=1)


def end_of(night: date, charter: Charter) -> datetime:
    return datetime.combine(night + DAY * (charter.night_ends <= charter.night_starts), charter.night_ends)


def is_over(night: date, charter: Charter, now: datetime) -> bool:
    return now.replace(tzinfo=None) >= end_of(night, charter)


def why_not(night: date, charter: Charter, now: datetime, first_poll: datetime, plans: Iterable[PlanUse]) -> str | None:
    wall, end = now.replace(tzinfo=None), end_of(night, charter)
    if not is_over(night, charter, now):
        return None
    over = f"the night of {night} ended at {charter.night_ends:%H:%M}"
    if first_poll >= end:
        return f"{over}, before this project's first poll"
    if not charter.catch_up:
        return f"{over}, and catch_up is off"
    if datetime.combine(night + DAY, charter.night_starts) - wall <= CATCH_UP_MARGIN:
        return f"{over}, and the next one starts within six hours"
    if any(use.left_percent <= CATCH_UP_PLAN_PERCENT and use.resets_at > now.timestamp() for use in plans):
        return f"{over}, and no more than half of the plan is left"
    return None


def missed(night: date, charter: Charter, first_poll: datetime, last_night: date | None) -> list[date]:
    """The owed nights before this one on which nothing ran."""
    first = max(first_poll.date() - DAY, last_night + DAY if last_night else date.min)
    earlier = (first + DAY * days for days in range((night - first).days))
    return [each for each in earlier if end_of(each, charter) > first_poll]
