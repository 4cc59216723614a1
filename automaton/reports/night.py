"""The morning report: what needs the operator, then each run, then what was skipped."""

from datetime import date

from msgspec import Struct

from automaton import clock, secrets
from automaton.config.entries import owner
from automaton.domain.run import Reason, Run, Skip
from automaton.errors import Refusal
from automaton.planning.input_loader import Gatherer, tonight
from automaton.planning.planner import Facts
from automaton.project import Project
from automaton.reports import action_items, run_view
from automaton.reports.action_items import Need
from automaton.reports.run_view import RunView
from automaton.text import counted, inert, usd
from automaton.work.spec_builder import TICKED

_OF_A_LOOP = (Reason.BUDGET, Reason.STOPPED, Reason.EXPIRED, Reason.PARKED)  # skips that its own file keeps


class Report(Struct):
    night: str
    project: str
    needs_you: list[Need]
    runs: list[RunView]
    skipped: list[Skip]
    missed: list[str]
    cost_usd: float
    spend_usd: dict[str, float]  # by period, up to the current night
    caps_usd: dict[str, float]


def build(
    project: Project, night: date, facts: Facts, runs: list[Run], skipped: list[Skip], missed: list[str]
) -> Report:
    shown = [run_view.of_run(project.journal, run) for run in runs]
    return Report(
        night.isoformat(),
        project.root.name,
        action_items.of(project.journal, facts),
        shown,
        skipped,
        missed,
        round(sum((run.cost_usd for run in shown), 0.0), 6),
        facts.spend.project,
        facts.terms.control.charter.caps,
    )


def of_night(project: Project, night: date | None) -> Report:
    """That night's report, or the latest one, with what needs the operator as of now."""
    journal = project.journal
    name = night.isoformat() if night else journal.latest_night(until=str(tonight(project.control())))
    state, runs = journal.night(name or ""), journal.runs_of_night(name or "")
    if not name or not (state or runs):
        raise Refusal(
            f"Nothing ran {f'on the night of {name}' if night else 'here yet'}. `automaton log` lists all runs."
        )
    skipped = [skip for skip in state.skipped if all(run.work != skip.work for run in runs)] if state else []
    facts = Gatherer(project).facts()
    found = build(project, date.fromisoformat(name), facts, runs, skipped, state.missed if state else [])
    found.spend_usd = project.spend(date.fromisoformat(name)).project
    return found


def append(project: Project, night: date, facts: Facts, skipped: list[Skip], missed: list[str]) -> None:
    """Add what has not been written yet to the night's file, and to each loop's."""
    from automaton.reports.run import render_run

    runs = project.journal.unreported_runs()
    report = build(project, night, facts, runs, skipped, missed)
    with project.owed.together():
        project.owed.append(f"nights/{night}.md", f"{render(report)}\nWritten at {clock.now():%Y-%m-%d %H:%M}.\n")
        for run, view in zip(runs, report.runs, strict=True):
            if run.kind == "loop":
                project.owed.append(f"nights/loops/{run.work}.md", f"## {run.night}\n\n{render_run(view)}\n")
        loops = {loop.id for loop in facts.terms.control.loops}
        for skip in skipped:
            if owner(skip.work) in loops and skip.reason in _OF_A_LOOP:
                project.owed.append(f"nights/loops/{skip.work}.md", f"## {night}\n\n{render_skips([skip])}\n")
        project.journal.mark_reported(runs)


def render(report: Report) -> str:
    from automaton.reports.run import render_runs  # which `status` and an idle poll do without

    spend = render_spend(report.spend_usd, report.caps_usd)
    parts = [
        f"# {inert(report.project)}: the night of {report.night}",
        f"{counted(len(report.runs), 'run')}, {usd(report.cost_usd)}. {spend}",
        f"Missed, because nothing polled: {', '.join(report.missed[-14:])}." if report.missed else "",
        "## Needs you",
        render_needs(report.needs_you) or "Nothing.",
        "## Runs",
        *(render_runs(report.runs) or ["None."]),
        *(["## Skipped", render_skips(report.skipped)] if report.skipped else []),
    ]
    return secrets.mask("\n\n".join(filter(None, parts))) + "\n"


def render_spend(spend: dict[str, float], caps: dict[str, float]) -> str:
    names = {"night": "this night", "week": "in 7 days", "month": "this month"}
    return (
        f"Spent: {', '.join(f'{usd(spend[period])} of {usd(caps[period])} {name}' for period, name in names.items())}."
    )


def render_needs(found: list[Need]) -> str:
    return "\n".join(
        f"- **{need.work or 'project'}** ({need.kind}): {inert(need.message, 800)}"
        + (f"\n  `{need.command}`" if need.command else "")
        for need in found
    )


def render_skips(skipped: list[Skip]) -> str:
    lines = [f"- {skip.work} ({skip.reason}): {inert(skip.detail, 800)}" for skip in skipped if skip.detail != TICKED]
    ticked = [skip.work for skip in skipped if skip.detail == TICKED]
    return "\n".join([*lines, *([f"- {', '.join(ticked)} ({Reason.INACTIVE}): ticked"] if ticked else [])])
