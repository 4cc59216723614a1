"""An inbox item, laid out for a terminal. Text is made harmless before any colour is put round it."""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

import click

from automaton.inbox import Item
from automaton.reports.run import check_line
from automaton.reports.run_view import explain_flag, format_omitted
from automaton.text import cost, counted, duration, one_line, visible

LABEL_WIDTH, FIELD_LINES = 9, 6
_WHOLE = ("Asks", "Idea", "Type", "Rule", "Paths", "Example", "Adds")  # the fields that are never cut
_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


class _Field(NamedTuple):
    label: str
    text: str  # with none, it is left out
    colour: str | None = None


def card(item: Item, position: str, width: int) -> list[str]:
    title = one_line(" ".join(filter(None, [Path(item.project).name, item.work])), width - 30)
    head = click.style(f"── {position}  {item.kind}  {title} ".ljust(width, "─"), bold=True)
    fields = [_Field("Goal", item.goal), *(_proposal(item) if item.commit else _other(item))]
    return [head, *(line for field in fields for line in _lines(field, width))]


def coloured(patch: str) -> list[str]:
    lines, in_header = [], False
    for line in visible(patch.replace("\r\n", "\n")).expandtabs(4).removesuffix("\n").split("\n"):
        in_header = line.startswith("diff --git ") or (in_header and not line.startswith("@@"))
        if not in_header:
            lines.append(click.style(line, fg=_COLOURS[line[0]]) if line[:1] in _COLOURS else line)
        elif not line.startswith(("index ", "--- ", "+++ ")):
            lines.append(click.style(re.sub(r"^diff --git (?:a/(.*) b/\1$)?", r"\1", line), bold=True))
    return lines


def wrapped(text: str, width: int) -> list[str]:
    return [part for line in visible(text).split("\n") for part in textwrap.wrap(line, width, break_on_hyphens=False)]


def _proposal(item: Item) -> list[_Field]:
    runs, last = item.runs, item.runs[-1]
    steps = [f"{run.step.number}. {run.step.title}" for run in runs if run.step and run.is_approved_step]
    spent = cost(item.cost_usd or 0, any(run.cost_estimated for run in runs))
    effort = f"{duration(sum(run.seconds for run in runs))}, {counted(sum(run.attempts for run in runs), 'attempt')}"
    made = f", made by {last.models['maker']}" if last.models["maker"] else ""
    check = check_line(last.check) if last.check else "none was run"
    return [
        _Field("State", last.unfinished and f"UNFINISHED: {last.unfinished}", "yellow"),
        _Field("Revision", item.failed_revision or "", "red"),
        _Field("After", runs[0].after, "yellow"),
        _Field("Steps", "\n".join(steps)),
        *(_Field(run.night[5:] if runs[1:] else "Says", run.summary) for run in runs if not run.is_approved_step),
        _Field("Check", check, "green" if last.check and last.check.passed else "yellow"),
        _Field("Verdict", f"{last.verdict} by {last.models['checker']}: {last.verdict_reason}" if last.verdict else ""),
        *(_Field("Flag", f"{flag}: {explain_flag(flag, runs)}", "yellow") for flag in item.flags),
        _Field("Adds", ", ".join(dict.fromkeys(name for run in runs for name in run.packages)), "yellow"),
        _Field("Left out", format_omitted(runs), "yellow"),
        _Field("Cost", f"{spent} in {effort}{made}"),
        _Field("Change", f"{counted(len({each.path for run in runs for each in run.files}), 'file')}, for {last.base}"),
    ]


def _other(item: Item) -> list[_Field]:
    if rule := item.rule:
        shown = {"Title": rule.title, "Rule": rule.text, "Paths": ", ".join(rule.paths), "Example": rule.example}
        shown |= {"Pattern": rule.pattern, "Source": f"{rule.source}, read by {rule.model}"}
        return [_Field(label, text) for label, text in shown.items()]
    label = {"question": "Asks", "suggestion": "Idea"}.get(item.kind)
    fields = [_Field(label or "What", item.message)]
    if item.runs and (last := item.runs[-1]).reason not in item.message and not last.question:
        fields.append(_Field("Last run", last.reason))
    return fields if label else [*fields, _Field("Type", item.command)]


def _lines(field: _Field, width: int) -> list[str]:
    lines = wrapped(field.text, max(width - LABEL_WIDTH, 20))
    if lines[FIELD_LINES:] and field.label not in _WHOLE:
        lines = [*lines[: FIELD_LINES - 1], f"… and {counted(len(lines) - FIELD_LINES + 1, 'more line')}"]
    label = click.style(field.label.ljust(LABEL_WIDTH), dim=True)
    return [
        (" " * LABEL_WIDTH if at else label) + (click.style(line, fg=field.colour) if field.colour else line)
        for at, line in enumerate(lines)
    ]
