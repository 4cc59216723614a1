"""Runs as sections of a report. A plan's approved steps share one, however many they are."""

from collections.abc import Sequence
from textwrap import indent

from automaton.domain.run import Evidence, Post
from automaton.reports.run_view import RunView, explain_flag, format_omitted
from automaton.text import cost, counted, duration, fenced, inert, one_line, some

FILES_SHOWN, STEPS_SHOWN, OUTPUT_LINES = 8, 30, 12


def render_runs(runs: list[RunView]) -> list[str]:
    """The steps stand in the place of the last."""
    steps: dict[str, list[RunView]] = {}
    for run in runs:
        if run.is_approved_step:
            steps.setdefault(run.work, []).append(run)
    return [
        _steps(steps[run.work]) if run.is_approved_step and runs[1:] else render_run(run)
        for run in runs
        if not run.is_approved_step or run is steps[run.work][-1]
    ]


def render_run(run: RunView) -> str:
    lines = {
        "Step": inert(run.step.title, 200) if run.step and not run.step.is_last_review else "",
        "Unfinished": run.unfinished,
        "After": f"it stands on {run.after}, so accept that first" if run.after and not run.decision else "",
        "Why": inert(run.reason, 1500),
        "The maker says" if run.models["maker"] and run.attempts else "Summary": _quoted(run.summary),
        "Its next step": inert(run.next, 1000),
        "Change": _diffstat(run),
        "Left out": inert(format_omitted([run]), 4000),
        "Pull request": run.pull_request or "",
        **_post(run.post),
        "Base": inert(run.base_note, 800),
        "New packages": inert(", ".join(run.packages), 2000),
        "Check on the base": _evidence(run.baseline, quote=not run.check),
        "Check": _evidence(run.check),
        "The old tests": _evidence(run.base_tests),
        "Verdict": f"{run.verdict} by {inert(run.models['checker'] or '')}: {inert(run.verdict_reason, 1000)}"
        if run.verdict
        else "",
        **{
            f"Attempt {number} failed": "the same way" if why in run.reason else inert(why, 600)
            for number, why in enumerate(run.earlier_attempts, 1)
        },
        **{f"Flag {flag}": inert(explain_flag(flag, [run]), 800) for flag in run.flags},
        "Cost": _cost(run),
        **{f"Suggested order {number}": inert(text, 1000) for number, text in enumerate(run.observations, 1)},
        "You": run.decision or "",
        **{purpose[0].upper() + purpose[1:]: f"`{command}`" for purpose, command in run.commands.items()},
    }
    where = f" at {run.step}" if run.step else ""
    heading = f"### {run.work} {run.outcome or f'is running ({run.phase})'}{where}"
    heading += f": {inert(run.title, 200)}" if run.title != run.work else ""
    return "\n".join(
        [heading, "", *(f"- {label}: {text}".replace(": \n", ":\n", 1) for label, text in lines.items() if text)]
    )


def _steps(runs: Sequence[RunView]) -> str:
    last = runs[-1]
    lines = [f"- Unfinished: {last.unfinished}"] if last.unfinished else []
    lines += [f"- Base: {inert(note, 800)}" for note in [run.base_note for run in runs if run.base_note][-1:]]
    lines += (
        [f"- {counted(len(runs) - STEPS_SHOWN, 'earlier step')}: see `automaton log`"] if runs[STEPS_SHOWN:] else []
    )
    for run in runs[-STEPS_SHOWN:]:
        assert run.step
        change = f"+{sum(each.added for each in run.files)} -{sum(each.removed for each in run.files)}"
        facts = [run.id, change if run.files else "no change was needed", counted(run.attempts, "attempt")]
        lines.append(f"- Step {run.step.number}: {inert(run.step.title, 100)} ({', '.join(facts)})")
    if omitted := format_omitted(runs):
        lines.append(f"- Left out: {inert(omitted, 4000)}")
    if packages := ", ".join(name for run in runs for name in run.packages):
        lines.append(f"- New packages: {inert(packages, 2000)}")
    for flag in dict.fromkeys(flag for run in runs for flag in run.flags):
        names = [run.id for run in runs if flag in run.flags]
        where = "each step" if len(names) == len(runs) else some(names, 10)
        lines.append(f"- Flag {flag}, in {where}: {inert(explain_flag(flag, runs), 800)}")
    spent = cost(sum(run.cost_usd for run in runs), any(run.cost_estimated for run in runs))
    lines.append(f"- Cost: {spent} in {duration(sum(run.seconds for run in runs))}")
    lines += [f"- You: {last.decision}"] if last.decision else [f"- Review: `automaton show {last.work}`"]
    state = f"{counted(len(runs), 'step')} approved{', unfinished' if last.unfinished else ''}"
    return "\n".join([f"### {last.work} has {state}: {inert(last.title, 200)}", "", *lines])


def _post(post: Post | None) -> dict[str, str]:
    if not post:
        return {}
    state = f"on #{post.number}" + ("" if post.sent else ", not sent yet")
    return {
        f"Labels {state}": inert(", ".join(post.add)),
        f"Comment {state}": "" if post.tells_outcome else _quoted(post.comment),
        "Actions that were refused": inert("; ".join(post.refused)),
    }


def _quoted(text: str) -> str:
    """Several lines keep their shape, in a block that nothing in them can leave."""
    return f"\n{indent(fenced(text), '  ')}" if "\n" in text else inert(text, 2 * len(text))


def _diffstat(run: RunView) -> str:
    if not run.files:
        return ""
    names = some([inert(each.path) for each in run.files], FILES_SHOWN)
    added, removed = sum(each.added for each in run.files), sum(each.removed for each in run.files)
    return (
        f"{counted(len(run.files), 'file')}, +{added} -{removed}{f' on {run.branch}' if run.branch else ''} ({names})"
    )


def check_line(check: Evidence) -> str:
    if check.is_inconclusive:
        return f"`{one_line(check.command)}` is inconclusive: {check.note}"
    result = "passed" if check.passed else "timed out" if check.timed_out else f"failed with exit {check.exit_code}"
    if check.timed_out and check.note:  # The note names the resource limit.
        result = "was stopped"
    counts = [f"{n} {word}" for n, word in ((check.passing, "passing"), (len(check.failing), "failing")) if n]
    command = one_line(check.command)
    line = f"`{command}` {result} in {duration(check.seconds)}" + (f" ({', '.join(counts)})" if counts else "")
    return f"{line}; {check.note}" if check.note else line


def _evidence(check: Evidence | None, quote: bool = True) -> str:
    if not check:
        return ""
    line = inert(check_line(check), 1000)
    if check.passed or check.is_inconclusive or not quote or not check.output:
        return line
    end = "\n".join(each[:200] for each in check.output.split("\n")[-OUTPUT_LINES:])
    return f"{line}\n{indent(fenced(end), '  ')}"


def _cost(run: RunView) -> str:
    parts = [f"{cost(run.cost_usd, run.cost_estimated)} in {duration(run.seconds)}"]
    parts += [counted(run.attempts, "attempt")] if run.attempts else []
    made = run.attempts or any(call.role == "maker" for call in run.calls)
    parts += ["no model call"] if not run.calls else [f"made by {inert(run.models['maker'] or '')}"] if made else []
    parts += [f"{run.tokens.total:,} tokens"] if run.tokens.total else []
    payers = {call.model: call.billing for call in run.calls if call.billing in ("login", "key")}
    whose = {
        way: ", ".join(inert(name) for name in payers if payers[name] == way) for way in sorted({*payers.values()})
    }
    paid = [f"{way} ({names})" if whose.keys() - {way} else way for way, names in whose.items()]
    parts += [f"paid by {' and '.join(paid)}"] if paid else []
    return ", ".join(parts)
