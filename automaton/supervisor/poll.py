"""`run-night --if-due`: what a scheduler calls, as often as it likes."""

from contextlib import suppress
from datetime import date, datetime

from automaton import clock
from automaton.config.loops import CONTINUOUS
from automaton.planning import night_window
from automaton.project import Busy, Project
from automaton.supervisor import alerts
from automaton.supervisor.night import Night, Poll


def moment(project: Project, night: date) -> Poll:
    """What a poll may start now."""
    charter, now = project.control().charter, clock.now()
    closed = night_window.why_not(night, charter, now, _first_poll(project), project.journal.plans().values())
    return Poll(closed, catching_up=not closed and night_window.is_over(night, charter, now))


def poll(night: Night) -> str | None:
    """Runs what is due. Returns why nothing was started, if so."""
    project, journal, today = night.project, night.journal, night.result.night
    _reset_premature_night(project, today)
    first_poll = _first_poll(project).isoformat(timespec="seconds")
    if journal.settings().first_poll != first_poll:
        with journal.changing_own() as own:
            own.first_poll = first_poll
    now, control = moment(project, today), project.control()
    if night.rounds.are_needed():
        with suppress(Busy), project.lock():
            # The night's first poll sees all there is, since it may also be its last.
            night.rounds.go(polled=True, frugal=bool(now.closed or journal.night(str(today))))
    if now.closed:
        alerts.summary(project, today, final=True)  # which may have waited for deferred work
        alerts.missed(project, missed(project, today + night_window.DAY))
    if now.closed and not any(loop.cadence == CONTINUOUS and loop.status == "active" for loop in control.loops):
        return now.closed
    if night.is_idle(now):
        if now.catching_up:
            alerts.summary(project, today, final=True)
        return now.closed or "there is nothing to do"
    now.has_closed = lambda: moment(project, today).closed
    night.result.missed = missed(project, today + night_window.DAY if now.closed else today)
    try:
        night.run(now)
    except Busy:
        return "a run is under way"
    return None


def by_hand(night: Night) -> None:
    """It takes the place of a poll, so it must tell of the nights that none made."""
    _reset_premature_night(night.project, night.result.night)
    night.result.missed = missed(night.project, night.result.night)
    night.run()


def missed(project: Project, before: date) -> list[str]:
    journal = project.journal
    last = date.fromisoformat(name) if (name := journal.latest_planned_night(until=str(before))) else None
    unplanned = map(str, night_window.missed(before, project.control().charter, _first_poll(project), last))
    return [each for each in unplanned if all(run.manual for run in journal.runs_of_night(each))]  # or it crashed


def _reset_premature_night(project: Project, current_night: date) -> None:
    """Note the nights that were planned with a future date, and discard that plan when one of them really begins.

    Nothing is deleted sooner, because it may be the present clock that is wrong. Runs always stay: they were paid for.
    """
    journal = project.journal
    name = str(current_night)
    recorded_nights = journal.settings().premature_nights
    # The next night may have begun in another time zone.
    future_nights = journal.list_nights_after(str(current_night + night_window.DAY))
    premature_nights = sorted({*future_nights, *(night for night in recorded_nights if night > name)})
    if premature_nights == recorded_nights:
        return
    with journal.changing_own() as own:
        if name in own.premature_nights:
            journal.delete_night(name)
            journal.forget_sent(f"{journal.project} summary {name}", but=())
        own.premature_nights = premature_nights
        journal.forget_sent(f"{journal.project} digests/{current_night:%G-W%V}", but=())


def _first_poll(project: Project) -> datetime:
    """Return the time of the first poll, or now if there was none or its clock was ahead."""
    now = clock.now().replace(tzinfo=None)
    first = project.journal.settings().first_poll
    return min(datetime.fromisoformat(first), now) if first else now
