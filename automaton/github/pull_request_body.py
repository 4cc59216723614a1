"""A pull request's title and description."""

import re
from pathlib import Path

from automaton.domain.run import Evidence, Run
from automaton.git.directives import disarm_directives
from automaton.github import sanitize
from automaton.project import Project
from automaton.text import cost, counted, fenced, inert, one_line, some, tail, usd

BEGIN, END = f"{sanitize.MARK} proposal -->", f"{sanitize.MARK} end -->"
RUNS_SHOWN, FILES_SHOWN, OUTPUT_LIMIT = 10, 30, 3000


def title(runs: list[Run]) -> str:
    return sanitize.safe(one_line(runs[0].subject if runs[0].closes else runs[0].title, 200))


def closed_by(text: str | None) -> int:
    found = re.search(rf"{BEGIN}\s+Closes #(\d{{1,9}})", text or "")
    return int(found[1]) if found else 0


def merged_into(current: str | None, ours: str) -> str:
    """What people have written around it stays."""
    before, found, rest = (current or "").partition(BEGIN)
    whole = f"{before}{ours}{rest.partition(END)[2]}" if found else f"{ours}\n\n{before}".strip()
    return whole if len(whole) <= sanitize.GITHUB_LIMIT else current or ours


def description(project: Project, runs: list[Run]) -> str:
    last, calls = runs[-1], {run.id: project.journal.calls(run) for run in runs}
    parts = ["## Goal", fenced(last.asked, "text")]
    parts += [f"{counted(len(runs) - RUNS_SHOWN, 'earlier run')} not shown."] if runs[RUNS_SHOWN:] else []
    for run in runs[-RUNS_SHOWN:]:
        spent = cost(sum(call.cost for call in calls[run.id]), any(call.estimated for call in calls[run.id]))
        parts += [f"## {(run.approved or '')[:12]}, the night of {run.night}", _facts(run, spent)]
    if last.check and last.check.output:
        output = fenced(tail(last.check.output, OUTPUT_LIMIT), "text")
        parts += ["## The check's output", output]
    total = usd(sum(call.cost for each in calls.values() for call in each))
    parts += [f"Total cost: {total}. Made unattended by automaton; `{last.work}` is its id there."]
    text = "\n\n".join(parts)
    for private, shown in ((project.root, "."), (project.store, "~"), (Path.home(), "~")):
        text = re.sub(rf"(?<![\w/]){re.escape(str(private))}(?![\w.-])", shown, text) if private.name else text
    closes = f"Closes #{last.closes}\n\n" if last.closes and last.status != "progress" else ""
    return f"{BEGIN}\n{closes}{sanitize.safe(text)}\n{END}"


def _describe_result(check: Evidence) -> str:
    if check.is_inconclusive:
        return "is inconclusive"
    return "passed" if check.passed else "failed as on the base"


def _facts(run: Run, spent: str) -> str:
    files = [f"{inert(each.path, 120)} (+{each.added} -{each.removed})" for each in run.files]
    check = run.check and f"`{one_line(run.check.command)}` {_describe_result(run.check)}"
    lines = {
        "Summary": inert(disarm_directives(run.summary), 2000),
        "Unfinished": inert(run.next or "more is to come", 500) if run.status == "progress" else "",
        "Files": some(files, FILES_SHOWN),
        "Left out": inert(", ".join(run.omitted), 2000),
        "Check": f"{check} ({run.check.passing} passing)" if run.check and run.check.passing else check or "none",
        "Check note": inert(run.check.note or "") if run.check else "",
        "Verdict": f"{run.verdict}: {inert(run.verdict_reason, 1000)}" if run.verdict else "",
        "Models": inert(f"made by {run.maker}, checked by {run.checker}") if run.maker else "none",
        "Flags": ", ".join(run.flags),
        "Cost": f"{spent}, {counted(run.attempts, 'attempt')}",
    }
    return "\n".join(f"- **{label}:** {text}" for label, text in lines.items() if text)
