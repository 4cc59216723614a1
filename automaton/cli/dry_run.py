"""`run-night --dry-run`."""

from datetime import date, timedelta
from typing import Any

from automaton.cli.context import audited
from automaton.cli.job_options import Said
from automaton.domain.run_spec import Brief
from automaton.planning.input_loader import Gatherer, tonight
from automaton.project import Project
from automaton.reports import night as night_report
from automaton.supervisor.dry_run import rehearse
from automaton.supervisor.github_sync import glance
from automaton.supervisor.poll import moment
from automaton.text import inert, usd


def rehearsal(if_due: bool, project: Project) -> Said:
    control = project.control().sound()
    now = moment(project, today := tonight(control))
    glance(Gatherer(project, today))
    data, text = _plan(project, today, f"The plan for the night of {today}", now.closed if if_due else None)
    if now.closed or now.catching_up:  # outside the night's hours, what the operator wants to see is the coming one
        coming = today + timedelta(days=1)
        title = f"The plan for the coming night, from {control.charter.night_starts:%H:%M} on {coming}"
        data["next_night"], later = _plan(project, coming, title, None)
        text = f"{text}\n\n{later}"
    faults = "\n\nFaults\n" + "\n".join(f"- {fault}" for fault in control.faults) if control.faults else ""
    return Said(data | {"dry_run": True, "faults": control.faults}, text + faults)


def _plan(project: Project, night: date, title: str, closed: str | None) -> tuple[dict[str, Any], str]:
    planned, warnings = rehearse(project, night, closed, audited)
    runs = [_run(brief, warnings.get(brief.id, "")) for brief in planned.runs]
    lines = [_line(number, run) for number, run in enumerate(runs, 1)]
    parts = [title, "\n".join(lines) or "Nothing would run."]
    parts += [f"Left out\n{night_report.render_skips(planned.skipped)}"] if planned.skipped else []
    return {"night": night, "runs": runs, "skipped": planned.skipped}, "\n\n".join(parts)


def _run(brief: Brief, warning: str) -> dict[str, Any]:
    maker, checker = (brief.cast.maker, brief.cast.checker) if brief.cast else (None, None)
    not_yet = {"id": None, "outcome": None, "attempts": 0, "branch": None, "cost_usd": 0, "cost_estimated": False}
    return not_yet | {
        "work": brief.id,
        "title": brief.entry.title,
        "reason": warning,
        "flags": brief.flags,
        "models": {"maker": maker and maker.name, "checker": checker and checker.name},
        "budget_usd": max(brief.budget, brief.left),
        "step": brief.step,
        "after": brief.after,
        "base": brief.base,
        "check": None if brief.read_only else brief.check,
    }


def _line(number: int, run: dict[str, Any]) -> str:
    cast = ", ".join(f"{role} {name}" for role, name in run["models"].items() if name) or "no model"
    check = f"check `{run['check']}`" if run["check"] else "no check"
    where = f"after {run['after']}" if run["after"] else f"on {run['base']}"
    where += f", from {run['step']}" if run["step"] else ""
    cost = f"up to {usd(run['budget_usd'])}" if run["budget_usd"] else "free"
    terms = f"{cost}, {where}, {cast}, {check}. {run['reason']}"
    return f"{number}. {run['work']}: {inert(run['title'])}\n   {inert(terms, 1000)}"
