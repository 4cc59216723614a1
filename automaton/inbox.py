"""All that waits for the operator, in every project, as plain data."""

import shlex
from collections.abc import Iterable
from datetime import date, timedelta
from pathlib import Path

from msgspec import Struct

from automaton import secrets
from automaton.delivery import upstream
from automaton.domain.run import RunSummary
from automaton.errors import Refusal
from automaton.git import diff
from automaton.git.merge_detection import fork_of
from automaton.planning.input_loader import Gatherer
from automaton.planning.planner import Facts
from automaton.process import TooMuchOutput
from automaton.project import Project, every
from automaton.proposals.reconcile import notice
from automaton.reports import action_items, revisions, run_view
from automaton.reports.action_items import Need
from automaton.reports.run_view import RunView
from automaton.rules import model_conflicts
from automaton.rules import proposals as rule_proposals
from automaton.storage.rules import RuleProposal
from automaton.text import one_line

SUGGESTED_FOR, SUGGESTIONS = timedelta(days=14), 10
RESUMABLE = ("parked", "circuit-breaker", "stopped", "paused")
# What stops all work comes first; then what one answer sets going; then the rest. Other kinds rank as None does.
_URGENCY = (
    *("fault", "untrusted", "login", "github", "unknown-model", "paused"),
    *("question", "circuit-breaker", "stopped", "proposal"),
    *(None, "parked", "expired", "expiring", "held-up", "notification", "rule", "rule-evidence", "suggestion"),
)


class Item(Struct, kw_only=True):
    project: str
    kind: str
    work: str
    message: str
    command: str
    goal: str = ""
    commit: str | None = None  # a proposal's, as it is now
    flags: list[str] = []
    failed_revision: str | None = None  # what became of the revisions or refreshes since a proposal's last commit
    cost_usd: float | None = None
    runs: list[RunView] = []
    rule: RuleProposal | None = None


def every_project(home: Path, current: Project | None) -> tuple[list[Project], list[Item]]:
    """The current project and the registered ones; and an item for each that cannot be opened."""
    found, broken = every(home, current)
    return found, [fault(*each) for each in broken]


def items(projects: Iterable[Project], current: Project | None) -> list[Item]:
    """One project's fault hides nothing of another's."""
    found = []
    for project in projects:
        try:
            found += _of(project, "" if project is current else f" --project {shlex.quote(str(project.root))}")
        except (Refusal, OSError) as error:
            found.append(fault(project.root, str(error)))
    return found


def by_urgency(found: Iterable[Item]) -> list[Item]:
    """Among equals the oldest comes first, so that nothing is passed over for ever."""

    def rank(item: Item) -> tuple[int, str]:
        return _URGENCY.index(item.kind if item.kind in _URGENCY else None), item.runs[0].started if item.runs else ""

    return sorted(found, key=rank)


def changes(project: Project, item: Item) -> str:
    """What accepting a proposal would bring in, the operator's own commits included."""
    git, branches, base = project.history, project.repo.branches(), item.runs[-1].base
    proposal = project.journal.state(item.work).proposal
    grounds = [branches.tips.get(base), proposal.start if proposal else "", *upstream.unpulled(project, branches, base)]
    assert item.commit
    try:
        fork = fork_of(git, item.commit, *filter(None, grounds)) or f"{item.commit}^"
        return secrets.mask(diff.readable(diff.changes(git, fork, item.commit)))
    except TooMuchOutput:
        return f"The diff is too large to show. `automaton show {item.work} --patch` prints it."


def is_settled(project: Project, item: Item) -> bool:
    """Whether a proposal has been dealt with since the list was made."""
    if item.rule:
        return all(each.id != item.work for each in rule_proposals.waiting(project))
    return bool(item.commit and not notice(project, project.repo.branches())[item.work].proposal)


def dismiss(project: Project, item: Item) -> None:
    project.journal.decide(item.work, "dismissed", why=item.message)


def fault(root: Path, message: str) -> Item:
    return Item(project=str(root), kind="fault", work="", message=message, command="")


def _of(project: Project, elsewhere: str) -> list[Item]:
    facts = Gatherer(project).facts()
    listed = [*action_items.of(project.journal, facts), *model_conflicts.needs(project)]
    found = [_item(project, need, facts) for need in listed if need.kind not in action_items.REMINDERS]
    rules = {each.id: each for each in rule_proposals.waiting(project)}
    found += _suggestions(project, facts)
    for item in found:
        item.rule = rules.get(item.work) if item.kind == "rule" else None
        item.command += elsewhere if item.command else ""
    return found


def _item(project: Project, need: Need, facts: Facts) -> Item:
    item = Item(project=str(project.root), kind=need.kind, work=need.work, message=need.message, command=need.command)
    if need.kind in ("expiring", "expired", "held-up", "invalid", "rule") or not (state := facts.states.get(need.work)):
        return item
    numbers = [state.last_run] if state.last_run else []
    if need.kind == "proposal" and state.proposal:
        numbers, item.commit = state.proposal.runs, facts.terms.branches.tips.get(state.proposal.branch)
    elif need.kind in ("parked", "question") and state.question:
        item.kind, item.message = "question", state.question
        item.command = f"automaton revise {shlex.quote(need.work)} ANSWER"
    elif need.kind in RESUMABLE:
        item.command = f"automaton resume {shlex.quote(need.work)}"
    runs = list(filter(None, map(project.journal.run, numbers)))
    item.runs = [run_view.of_run(project.journal, run) for run in runs]
    item.goal = runs[-1].asked or runs[-1].title if runs else ""
    item.flags = list(dict.fromkeys(flag for run in runs for flag in run.flags))
    item.flags += ["your-commits"] if item.commit and state.proposal and state.proposal.edited else []
    item.cost_usd = round(sum(run.cost_usd for run in item.runs), 6) if runs else None
    if need.kind == "proposal" and (failure := revisions.describe_failed_revisions(project.journal, need.work, state)):
        item.failed_revision = failure
        item.flags.append("revision-failed")
    return item


def _suggestions(project: Project, facts: Facts) -> list[Item]:
    """Makers' observations that are new: neither ordered, dismissed nor said before. They lapse by themselves."""
    runs = project.journal.summaries(str(facts.terms.night - SUGGESTED_FOR), str(date.max))
    noted: dict[str, tuple[str, RunSummary]] = {
        _gist(text): (one_line(text, 2000), run) for run in runs for text in run.observations
    }
    if not noted:
        return []
    known = {_gist(order.goal) for order in facts.terms.control.book.orders}
    known |= {_gist(state.goal) for state in facts.states.values() if state.goal}
    known |= {
        _gist(each.why)
        for work in {run.work for run in runs if run.observations}
        for each in project.journal.decisions(work)
        if each.kind == "dismissed"
    }
    fresh = [each for gist, each in noted.items() if gist not in known][-SUGGESTIONS:]
    return [
        Item(project=str(project.root), kind="suggestion", work=run.work, message=text, command=_ordering(text))
        for text, run in fresh
    ]


def _ordering(text: str) -> str:
    return f"automaton order {shlex.quote(text.lstrip('- '))}"


def _gist(text: str) -> str:
    return "".join(filter(str.isalnum, one_line(text, 2000).lower()))
