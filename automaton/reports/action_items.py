"""What needs the operator, as plain data. `status`, the inbox, the report and the digest all list this."""

import shlex
from collections.abc import Iterator
from datetime import timedelta

from msgspec import Struct, structs

from automaton.config import home_directory, rules
from automaton.config.entries import owner
from automaton.domain.run import Outcome, Reason, Skip, Trouble
from automaton.domain.work_state import WorkState
from automaton.planning.planner import WAITING, Facts, Plan, plan
from automaton.planning.step_budget import SPENT
from automaton.reports.revisions import describe_failed_revisions
from automaton.state import plan_progress
from automaton.storage.github import ForgeLog
from automaton.storage.project_store import Journal
from automaton.storage.rules import RuleLog
from automaton.text import counted
from automaton.work.spec_builder import identity, project_hold, untrusted

HELD_UP_NIGHTS = 3
EXPIRING = timedelta(days=7)
REMINDERS = ("no-sandbox", "local-ports")  # needs that every report repeats, and that ask for nothing
_PASSING = (Reason.NOT_DUE, Reason.CAPACITY)
_HELD_UP = (Reason.BUDGET, Reason.CAPACITY, Reason.NO_MODEL)
_URGENT = (Reason.UNTRUSTED, Reason.INVALID, Reason.PARKED, Reason.CIRCUIT_BREAKER, Reason.NO_MODEL, Reason.EXPIRED)


class Need(Struct):
    kind: str
    work: str
    message: str
    command: str = ""


def of(journal: Journal, facts: Facts) -> list[Need]:
    """Most urgent first."""
    control = facts.terms.control
    unheld = structs.replace(facts, terms=structs.replace(facts.terms, hold=None))  # a pause hides no question
    planned = Plan() if project_hold(control, None) else plan(facts.entries, unheld)
    idle = {skip.work for skip in planned.skipped if skip.reason in (Reason.INACTIVE, Reason.STOPPED)}
    found = [*_of_project(journal, facts), *_of_skips(planned.skipped, facts)]
    found += _of_last_runs(journal, facts, {need.work for need in found}, idle)
    found += [*_held_up(journal, facts, planned), *_expiring(facts, idle)]
    if (
        (unsent := journal.settings().unsent)
        and not control.lesser
        and home_directory.notifications(journal.db.home).urls
    ):
        found.append(Need("notification", "", f"the last notification was not sent: {unsent}"))
    return [*found, *_proposals(journal, facts, planned), *_rules(journal, facts)]


def _of_project(journal: Journal, facts: Facts) -> Iterator[Need]:
    control = facts.terms.control
    yield from (Need("fault", "", str(fault)) for fault in control.faults)
    hold = project_hold(control, facts.terms.hold)
    if hold and hold[0] != Reason.INVALID:
        yield Need(hold[0], "", hold[1])
    if not control.charter.sandbox:
        yield Need("no-sandbox", "", "CHARTER.md says sandbox: off, so agents run with all your rights")
    if ports := ", ".join(map(str, control.charter.local_ports)):
        yield Need("local-ports", "", f"CHARTER.md lets makers and checks reach your local ports {ports}")
    yield from (Need(alert.trouble, "", alert.message) for alert in facts.alerts())
    yield from (Need("github", "", each) for each in dict.fromkeys(ForgeLog(journal).link().problems.values()))


def _of_skips(skipped: list[Skip], facts: Facts) -> Iterator[Need]:
    """Those that no night gets past by itself."""
    faulty = {entry.id for entry in facts.terms.control.entries if entry.faults}
    for skip in skipped:
        if owner(skip.work) in faulty or skip.detail.startswith(WAITING):
            continue
        if skip.reason in _URGENT or "budget_loop_total_usd" in skip.detail or skip.detail.startswith(SPENT):
            yield Need(skip.reason, skip.work, skip.detail)
    held = {work for work, state in facts.states.items() if state.hold and state.hold.until is None}
    for skip in skipped:
        if {skip.work, owner(skip.work)} & held and skip.reason in (Reason.STOPPED, Reason.PAUSED):
            yield Need(skip.reason, skip.work, skip.detail)


def _of_last_runs(journal: Journal, facts: Facts, named: set[str], idle: set[str]) -> Iterator[Need]:
    live = {entry.id: identity(entry) for entry in facts.entries if entry.file and entry.id not in named}
    for work, state in facts.states.items():
        if state.undelivered or (live.get(work) == state.identity and work not in idle):
            yield from _stuck(journal, work, state)
        elif state.goal and state.question and work not in named:
            yield Need("question", work, f"it asks: {state.question}", f'automaton revise {shlex.quote(work)} "..."')


def _proposals(journal: Journal, facts: Facts, planned: Plan) -> Iterator[Need]:
    # What was sent back waits for a night, and not for the operator.
    coming = _planned_or(planned, _PASSING)
    for work, state in facts.states.items():
        if not (proposal := state.proposal) or (state.rework and work in coming and not state.failures):
            continue
        remains, parent = plan_progress.unfinished(state), facts.states.get(proposal.after)
        how = f"is unfinished ({remains})" if remains else f"waits for review ({counted(len(proposal.runs), 'run')})"
        how += f", after {proposal.after}" if parent and parent.proposal else ""
        how += f": {proposal.title}" if proposal.title != work else ""
        if failure := describe_failed_revisions(journal, work, state):
            how += f". {failure}"
        yield Need("proposal", work, f"{proposal.url or proposal.branch} {how}", f"automaton show {shlex.quote(work)}")


def _rules(journal: Journal, facts: Facts) -> Iterator[Need]:
    if rules.FILE in facts.terms.control.untrusted:
        yield Need("untrusted", "", untrusted(rules.FILE))
    for each in RuleLog(journal).waiting(facts.terms.control.rules):
        yield Need("rule", each.id, f"{each.title}: {each.text}", f"automaton rules accept {each.id}")


def _planned_or(planned: Plan, reasons: tuple[Reason, ...]) -> set[str]:
    """The work that is planned, or is left out for one of these reasons."""
    return {brief.id for brief in planned.runs} | {skip.work for skip in planned.skipped if skip.reason in reasons}


def _expiring(facts: Facts, idle: set[str]) -> list[Need]:
    night = facts.terms.night
    return [
        Need(
            "expiring", loop.id, f"its review_by is {loop.review_by}; give it a new date in {loop.file}, or let it end"
        )
        for loop in facts.terms.control.loops
        if loop.status == "active" and loop.id not in idle and loop.review_by
        if night <= loop.review_by <= night + EXPIRING
    ]


def _stuck(journal: Journal, work: str, state: WorkState) -> list[Need]:
    if not state.undelivered and state.last_outcome not in (Outcome.BLOCKED, Outcome.ERROR, Outcome.INCONCLUSIVE):
        return []
    if not state.undelivered and not state.last_run_night:  # the operator has sent it on its way again
        return []
    run = journal.run(state.undelivered or state.last_run or 0)
    if not run or run.question or run.trouble == Trouble.UNKNOWN:  # listed as parked work, or as the model's alert
        return []
    if run.outcome == Outcome.INCONCLUSIVE and not run.trouble:  # the breaker brings those to the operator
        return []
    return [Need(str(run.outcome), work, run.reason, f"automaton show {run.name}")]


def _held_up(journal: Journal, facts: Facts, planned: Plan) -> list[Need]:
    due = _planned_or(planned, _HELD_UP)  # it may have been run by hand since, or taken out
    nights = [journal.night(str(facts.terms.night - timedelta(days=days))) for days in range(HELD_UP_NIGHTS + 1)]
    nights = nights[:-1] if nights[0] else nights[1:]  # tonight may not have begun
    held = [{skip.work: skip for skip in night.skipped if skip.reason in _HELD_UP} if night else {} for night in nights]
    return [
        Need("held-up", work, f"due but held up {HELD_UP_NIGHTS} nights running: {skip.detail}")
        for work, skip in held[0].items()
        if work in due and all(work in night for night in held)
    ]
