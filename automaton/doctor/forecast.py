"""`--until`: what stops while the operator is away, and whether they would hear of it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path

from msgspec import structs

from automaton import clock, notifications
from automaton.config import home_directory
from automaton.config.charter import Charter
from automaton.doctor import agents, config
from automaton.doctor.errors import told
from automaton.doctor.result import Check, Event, Forecast, Outlook
from automaton.doctor.simulation import Simulation, recent_costs
from automaton.harness.base import Unusable
from automaton.harness.base_cli import Cli
from automaton.planning import night_window
from automaton.planning.input_loader import coming_night
from automaton.project import Project
from automaton.storage.database import Database
from automaton.text import counted, one_line

_UNDATED = {"exists": "{} exists", "command": "`{}` succeeds", "backlog": "its backlog is empty"}
_TITLE = "automaton: a test"


def forecasts(replicas: Sequence[Project], last: date) -> list[Forecast]:
    """The projects share one journal, and each night in turn, as they share the machine's caps."""
    if not replicas:
        return []
    found = [Forecast(str(each.root), coming_night(each.control()), last, []) for each in replicas]
    recent = [recent_costs(each) for each in replicas]
    for at_recent in [False, True] if any(recent) else [False]:
        with _undone(replicas[0].journal.db):
            plays = [
                Simulation(
                    each, Outlook(costs="recent costs" if at_recent else "full budgets"), costs if at_recent else {}
                )
                for each, costs in zip(replicas, recent, strict=True)
            ]
            first = min(play.first for play in plays)
            for night in (first + night_window.DAY * days for days in range((last - first).days + 1)):
                for play in (play for play in plays if play.first <= night):
                    play.play(night)
        for forecast, play, costs in zip(found, plays, recent, strict=True):
            play.finish(last)
            events = [*play.outlook.events, *_foreseen(play.project, play.first, last)]
            play.outlook.events = sorted(events, key=lambda event: (event.night or date.max, event.kind == "idle"))
            forecast.outlooks += [play.outlook] if costs or not at_recent else []
    return found


@contextmanager
def _undone(database: Database) -> Iterator[None]:
    database.connection.execute("BEGIN")
    try:
        yield
    finally:
        database.connection.rollback()


def _foreseen(project: Project, first: date, last: date) -> Iterator[Event]:
    """What the plan does not know of."""
    control = project.control()
    charter, active = control.charter, [loop for loop in control.loops if loop.status == "active"]
    if charter.revisit and charter.revisit < last:
        message = f"the charter's revisit ({charter.revisit}) has passed, and no loop's review_by may be later"
        yield Event(night=max(charter.revisit + night_window.DAY, first), kind="revisit", message=message)
    for loop in active:
        for stop in (stop for stop in loop.stop if stop.kind in _UNDATED):
            message = f"it stops once {_UNDATED[stop.kind].format(one_line(stop.value, 100))}"
            yield Event(night=None, work=loop.id, kind="may-stop", message=message)
    listed = agents.serving(project) if config.in_force(control) else []
    for model in {model.provider: model for model in listed}.values():
        with suppress(Unusable):
            agent = project.agent(model)
            if isinstance(agent, Cli) and agent.expires < night_window.end_of(last, charter).timestamp():
                yield _expiry(agent, first, charter)


def _expiry(agent: Cli, first: date, charter: Charter) -> Event:
    if agent.renews_login:
        message = f"{agent.title} renews its own login; if that is ever refused, work waits until you log in"
        return Event(night=None, kind="login", message=message)
    ends = clock.at(max(agent.expires, 0))
    message = f"{agent.title}'s login expires at {ends:%Y-%m-%d %H:%M}; before you go, {agent.how_to_log_in}"
    return Event(night=max(clock.night_of(ends, charter.night_ends), first), kind="login", message=message)


def notification(home: Path, last: date) -> Iterator[Check]:
    settings, body = (
        home_directory.notifications(home),
        f"Alerts and summaries will come this way. You are away until {last}.",
    )
    config_path = home / home_directory.CONFIG
    add = f'add urls = ["ntfy://..."], or any address that apprise knows, under [notifications] in {config_path}'
    if settings.desktop and notifications.desktop(_TITLE, body, urgent=False):
        yield Check("notification", "desktop", "ok", "a test was shown")
    elif settings.desktop:
        fix = f"install notify-send and log in to a desktop, or set desktop = false in {home / home_directory.CONFIG}"
        yield Check("notification", "desktop", "warning", "a test could not be shown", fix)
    if not settings.urls:
        message = "there is none, and the desktop reaches nobody who is away"
        yield Check("notification", "addresses", "warning", message, add)
        return
    # The rest of an address is a secret.
    services = ", ".join(url.partition("://")[0] if "://" in url else "?" for url in settings.urls)
    subject = f"{counted(len(settings.urls), 'URL')} ({services})"
    if problem := notifications.send(structs.replace(settings, desktop=False), _TITLE, body, urgent=False):
        yield told(
            "notification",
            subject,
            f"a test was not sent, since {problem}",
            otherwise=f"correct `urls` in {home / home_directory.CONFIG}, or try again",
        )
    else:
        yield Check("notification", subject, "ok", "a test was sent; see that it has arrived")
