"""One summary for each night, and one alert for each thing that stops work. No words of an agent's are in either."""

from collections import Counter
from collections.abc import Iterable
from datetime import date
from pathlib import Path

from automaton import clock, secrets
from automaton.config import home_directory
from automaton.domain.run import Outcome, Reason
from automaton.planning.planner import Facts
from automaton.project import Project
from automaton.state.plan_progress import unfinished
from automaton.state.transitions import BREAKER
from automaton.storage.database import Database
from automaton.storage.project_store import Journal
from automaton.text import counted, one_line, usd
from automaton.work.spec_builder import project_hold


def summary(project: Project, night: date, final: bool) -> None:
    """Until it is `final`, it waits for deferred work."""
    journal, key = project.journal, f"{project.journal.project} summary {night}"
    if journal.was_sent(key) or not (
        runs := [run for run in journal.summaries(str(night), str(night)) if not run.manual]
    ):
        return
    states, last = journal.states(), {run.work: str(run.outcome) for run in runs}
    midway = [
        work for work, how in last.items() if how == Outcome.PROPOSED and work in states and unfinished(states[work])
    ]
    endings = Counter((last | dict.fromkeys(midway, "unfinished")).values())
    if final or Outcome.DEFERRED not in endings:
        waiting = sum(bool(state.proposal or state.question) for state in states.values())
        said = f"{', '.join(f'{count} {outcome}' for outcome, count in endings.items())}."
        said += f" {usd(sum(run.cost for run in runs))} spent."
        said += f" {counted(waiting, 'decision')} for you: automaton inbox" if waiting else ""
        _tell(project, key, f"the night of {night}", said, urgent=False)


def missed(project: Project, nights: list[str]) -> None:
    if nights and project.control().entries:
        said = f"Missed, because the machine was off or nothing polled in its hours: {', '.join(nights[-7:])}."
        _tell(project, f"{project.journal.project} missed {nights[-1]}", "a night did not run", said, urgent=True)


def unreachable(home_folder: Path, root: Path, why: str) -> None:
    """A project that could not even be looked at. Once a day."""
    key = f"unreachable {root} {clock.now().date()}"
    once(Journal(Database(home_folder), ""), key, f"{root.name}: the night cannot run", why)


def once(journal: Journal, key: str, title: str, body: str) -> str | None:
    """An alert for which no project need be open. Returns why it could not be sent, if so."""
    return _send(journal.db.home, title, body, urgent=True) if journal.mark_sent(key) else None


def refusals(project: Project, night: date, problems: Iterable[str]) -> None:
    for problem in problems:
        _tell(project, f"{project.journal.project} github {problem} {night:%G-%V}", "GitHub", problem, urgent=True)


def alerts(project: Project, facts: Facts) -> None:
    own, night = project.journal.project, facts.terms.night
    found = {f"outage {each.since} {each.message}": (str(each.trouble), f"{each.message}.") for each in facts.alerts()}
    for work, state in facts.states.items():
        resume = f"`automaton resume {work}` starts it again."
        if state.failures >= BREAKER:
            found[f"{own} breaker {state.last_run}"] = (
                "circuit breaker",
                f"{work} failed {BREAKER} times in a row. {resume}",
            )
        if state.hold and state.hold.automatic:
            found[f"{own} killed {state.last_run}"] = ("a loop was killed", f"{work}: {state.hold.why}. {resume}")
    control, hold = facts.terms.control, project_hold(facts.terms.control, facts.terms.hold)
    if hold and (hold[0] in (Reason.INVALID, Reason.UNTRUSTED) or (facts.terms.hold and facts.terms.hold.automatic)):
        found[f"{own} held {night} {control.digest}"] = ("the night did not run", hold[1])
    for key, (title, body) in found.items():
        _tell(project, key, title, body, urgent=True)


def _tell(project: Project, key: str, title: str, body: str, urgent: bool) -> None:
    if project.journal.was_sent(key) or not project.journal.mark_sent(key):
        return
    problem = _send(project.home, f"{project.root.name}: {title}", body, urgent)
    with project.journal.changing_own() as own:
        own.unsent = problem or ""


def _send(home_folder: Path, title: str, body: str, urgent: bool) -> str | None:
    from automaton import notifications

    settings = home_directory.notifications(home_folder)
    return notifications.send(settings, one_line(f"automaton, {title}", 120), secrets.mask(one_line(body, 600)), urgent)
