"""A week of nights, in Markdown."""

from collections import Counter
from datetime import date, timedelta

from msgspec import Struct

from automaton import secrets
from automaton.domain import review_statistics
from automaton.planning.planner import Facts
from automaton.project import Project
from automaton.reports import action_items
from automaton.reports import night as night_report
from automaton.reports.action_items import Need
from automaton.reports.metrics import Measures, Metrics, measure
from automaton.text import counted, duration, inert, table, usd

WEEK = timedelta(days=7)
_HEADINGS = {"accepted": "Accepted", "landed": "Landed by itself", "rejected": "Rejected", "undone": "Undone"}
COLUMNS = ("Work", "Runs", "Approval", "Skip", "Time", "Tokens", "Merge", "Override", "Failing", "Cost")
MAKER_COLUMNS = ("Maker", "Runs", "Accepted", "Cost", "Per accepted")


class Settled(Struct):
    work: str
    title: str
    fate: str
    why: str


class Digest(Struct):
    project: str
    first: date
    last: date
    outcomes: dict[str, int]
    cost_usd: float
    cost_week_before_usd: float
    settled: list[Settled]
    metrics: Metrics
    needs_you: list[Need]


def build(project: Project, last: date, facts: Facts) -> Digest:
    """The seven nights that end with `last`, each with the day after it."""
    journal, first, control = project.journal, last - WEEK + timedelta(days=1), facts.terms.control
    starts = control.charter.night_starts
    runs, before = journal.summaries(str(first), str(last)), journal.summaries(str(first - WEEK), str(last - WEEK))
    settled = []
    for work, decisions in journal.all_decisions().items():
        for each in review_statistics.reviews(decisions):
            if each.settled_in(first, last, starts) and (run := journal.run(each.runs[0])):
                said = [d.why for d in decisions if d.runs == each.runs and d.kind in ("explained", "undone")]
                settled.append(
                    (run.id, Settled(work, run.title, each.fate, " ".join(said) if each.turned_down else ""))
                )
    return Digest(
        project.root.name,
        first,
        last,
        dict(Counter(str(run.outcome) for run in runs).most_common()),
        round(sum((run.cost for run in runs), 0.0), 6),
        round(sum((run.cost for run in before), 0.0), 6),
        [each for _, each in sorted(settled, key=lambda pair: pair[0])],
        measure(journal, [loop.id for loop in control.loops if loop.status == "active"], starts, first, last),
        action_items.of(journal, facts),
    )


def write_if_due(project: Project, facts: Facts) -> None:
    """The first night of a week writes up the last week, Monday to Sunday, in which anything ran."""
    night = facts.terms.night
    if latest := project.journal.latest_night_with_runs(before=str(night - timedelta(days=night.weekday()))):
        year, week, _ = date.fromisoformat(latest).isocalendar()
        name = f"digests/{year}-W{week:02}.md"
        if not project.journal.was_sent(key := f"{project.journal.project} {name}"):
            project.folder.write(name, render(build(project, date.fromisocalendar(year, week, 7), facts)).encode())
            project.journal.mark_sent(key)


def render(digest: Digest) -> str:
    endings = ", ".join(f"{count} {outcome}" for outcome, count in digest.outcomes.items())
    spent = f"{usd(digest.cost_usd)} spent, after {usd(digest.cost_week_before_usd)} the week before."
    parts = [
        f"# {inert(digest.project)}: the week from {digest.first} to {digest.last}",
        f"{counted(sum(digest.outcomes.values()), 'run')}{f' ({endings})' if endings else ''}. {spent}",
        "## Needs you",
        night_report.render_needs(digest.needs_you) or "Nothing.",
    ]
    for fate, heading in _HEADINGS.items():
        lines = [
            f"- {each.work}: {inert(each.title, 200)}" + (f". You said: {inert(each.why)}" if each.why else "")
            for each in digest.settled
            if each.fate == fate
        ]
        parts += [f"## {heading}", "\n".join(lines)] if lines else []
    for heading, columns, rows in tables(digest.metrics):
        parts += [f"## {heading}", table(columns, rows)]
    return secrets.mask("\n\n".join(parts)) + "\n"


def tables(metrics: Metrics) -> list[tuple[str, tuple[str, ...], list[list[str]]]]:
    """Those that have rows, each with its heading and columns."""
    work = [_row(each) for each in metrics.loops] + ([_row(metrics.orders)] if metrics.orders.runs else [])
    makers = [
        [each.model, str(each.runs), str(each.accepted), usd(each.cost_usd), "-" if cost is None else usd(cost)]
        for each in metrics.makers
        for cost in [each.cost_per_accepted_usd]
    ]
    return [table for table in (("Loops and orders", COLUMNS, work), ("Makers", MAKER_COLUMNS, makers)) if table[2]]


def _row(each: Measures) -> list[str]:
    def percent(rate: float | None) -> str:
        return "-" if rate is None else f"{rate:.0%}"

    return [
        *(each.id, str(each.runs), percent(each.approval_rate), percent(each.skip_rate)),
        "-" if each.average_runtime_seconds is None else duration(each.average_runtime_seconds),
        "-" if each.token_usage is None else f"{each.token_usage:,.0f}",
        *(percent(each.merge_rate), percent(each.override_rate), str(each.consecutive_failures), usd(each.cost_usd)),
    ]
