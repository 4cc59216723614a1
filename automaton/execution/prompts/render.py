"""Filling in the prompts. Their words are in the files beside this one."""

import json
import tomllib
from functools import cache
from pathlib import Path
from string import Template
from textwrap import indent

from automaton import secrets
from automaton.config.orders import Order
from automaton.domain.run import Evidence, Rejection
from automaton.execution import rule_selection
from automaton.execution.context import Context
from automaton.execution.prompts import truncation
from automaton.git import diff
from automaton.text import decode, fenced, tail, visible

GUIDES = ("AGENTS.md", "CLAUDE.md")
GUIDE_LIMIT = 40_000
INLINE_DIFF_LIMIT = 100_000
DIFF_FILE = "change.diff"
HISTORY, NOTES = 5, 12
_OCCASIONS = {
    "explained": "on rejecting a proposal",
    "undone": "on undoing a change",
    "revised": "on sending a proposal back",
    "answered": "on a question",
}
REPAIR_LIMIT, NOTES_LIMIT = 30_000, 40_000


def for_maker(ctx: Context, earlier_summary: str = "") -> str:
    brief, run = ctx.brief, ctx.run
    parts = [_instructions(brief.recipe.maker_prompt), _guidance(ctx), _notes(ctx), _history(ctx), _baseline(ctx)]
    parts += [
        _facts(ctx),
        _quoting("triage", ctx.triage_note),
        "" if brief.read_only else _quoting("subjects", "\n".join(ctx.bench.mirror.style(ctx.head).examples)),
        _rules("rules", rule_selection.for_maker(ctx)),
        _owner(ctx),
    ]
    parts += [_quoting("services", brief.charter.services or ""), _quoting("resolution", ctx.resolution)]
    parts.append(_quoting("omitted", "\n".join(f"{path}: {reason}" for path, reason in run.omitted.items())))
    parts.append(_quoting("earlier_summary", earlier_summary))
    if run.refreshes and run.rework:
        parts += [_quoting("refresh", run.rework.misfit), _quoting("conflicts", "\n".join(ctx.conflicts))]
    if run.rejections:
        parts += [_rejections("rejected", run.rejections), _output(run.check)]
    else:
        parts += [
            _fill("resumed") if "resumed" in run.flags else "",
            _rejections("rejected_before", ctx.state.rejections),
        ]
    fence = [_fill("allowlist", patterns=_listed(brief.allowlist))] if brief.allowlist else []
    fence.append(_fill("denylist" if brief.denylist else "denylist_default", patterns=_listed(brief.denylist)))
    return _page(
        "reporter.md" if brief.read_only else "maker.md",
        ctx,
        parts,
        fence=" ".join(fence),
        tests=_fill("tests_open" if brief.entry.may_change_tests else "tests_locked"),
        check=_fill("check", command=brief.check) if brief.check else _fill("no_check"),
        installing=_fill("may_add" if brief.entry.may_add_dependencies else "no_installing"),
        attempt=f"{run.attempts} of {brief.max_attempts}",
    )


def for_checker(ctx: Context, changes: list[diff.Change], edited_tests: list[str]) -> tuple[str, dict[str, bytes]]:
    """The prompt, and the files that come with it. None of the maker's words are in either."""
    run, patch, files = ctx.run, visible(diff.readable(changes).replace("\r\n", "\n")), {}
    parts = [
        _instructions(ctx.brief.recipe.checker_prompt),
        _guidance(ctx),
        _rules("rules_checked", rule_selection.for_checker(ctx)),
        _owner(ctx),
        _fill("step") if run.status == "progress" else "",
        _fill("stacked") if run.stacked and not ctx.review_from else "",
        _quoting("facts", truncation.cut(ctx.detection.verifier_context or "") if ctx.detection else ""),
        _rejections("recheck", run.rejections or ctx.state.rejections),
        _baseline(ctx),
        _output(run.check) if ctx.brief.check else _fill("not_checked"),
        _fill("fewer_tests", count=str(ctx.passing_before)) if "fewer-tests" in run.flags else "",
        _quoting("flagged", "\n".join(f"{flag}: {where}" for flag, where in run.flagged.items())),
        _quoting("packages", "\n".join(run.packages)),
        _quoting("edited_tests", "\n".join(edited_tests)),
        _quoting("base_tests", run.base_tests.output or "(no output)") if run.base_tests else "",
    ]
    if len(patch) > INLINE_DIFF_LIMIT:
        files[DIFF_FILE] = secrets.mask(patch).encode()
        path = ctx.bench.sandbox(ctx.brief, run.start).given / DIFF_FILE
        stat = "\n".join(f"{visible(each.path)} +{len(each.added)} -{len(each.removed)}" for each in changes[:200])
        parts.append(_quoting("diff_file", stat, path=str(path)))
    else:
        parts.append(_quoting("diff", patch) or _fill("plan_nothing" if run.plan else "nothing"))
    return _page("checker.md", ctx, parts), files


def brief_on_plan(ctx: Context) -> None:
    """Fixed for the run, whatever becomes of the file meanwhile."""
    brief, step = ctx.brief, ctx.run.step
    assert brief.plan
    ctx.briefing = _quoting("plan", visible(brief.plan.text), file=visible(brief.plan.file))
    if step and step.is_last_review:
        ctx.part = _fill("plan_last", goal=brief.goal), brief.done_when
    elif step:
        text = visible(brief.plan.steps[step.number - 1].text)
        if carried_texts := [other.text for other in brief.plan.steps if other.key in step.carried]:
            text = _fill("plan_carried", text=text, carried=visible("\n\n".join(carried_texts)))
        ctx.part = (
            _fill("plan_step", goal=brief.goal, step=str(step), text=text),
            _fill("plan_step_done", done_when=brief.done_when),
        )


def for_triage(ctx: Context) -> str:
    return _page(
        "triage.md", ctx, [_instructions(ctx.brief.recipe.triage_prompt), _history(ctx), _facts(ctx), _owner(ctx)]
    )


def for_rule_agent(role: str, **parts: str) -> str:
    return Template(_file(f"{role}.md")).substitute({name: text or "None." for name, text in parts.items()})


def for_planner(ctx: Context) -> str:
    return _page("planner.md", ctx, [_guidance(ctx), _rules("rules", rule_selection.for_maker(ctx)), _owner(ctx)])


def for_repair(message: str, schema: object) -> str:
    return _quoting("repair", tail(message, REPAIR_LIMIT), schema=json.dumps(schema))


def taking_over(prompt: str) -> str:
    return _fill("taking_over") + prompt.removeprefix(_fill("taking_over"))


def _owner(ctx: Context) -> str:
    """The operator's words are instructions, unlike all else that is quoted."""
    asked = ctx.run.rework.note if ctx.run.rework else ""
    said = [each for each in ctx.decisions if each.why and each.kind in _OCCASIONS and each.why not in asked]
    lines = [f"- {each.at[:10]}, {_OCCASIONS[each.kind]}: {indent(each.why, '  ').lstrip()}" for each in said[-NOTES:]]
    parts = [_fill("owner", text="\n".join(lines)) if lines else "", _fill("revision", text=asked) if asked else ""]
    return "\n\n".join(filter(None, parts))


def _facts(ctx: Context) -> str:
    found = ctx.detection.result if ctx.detection else None
    return "" if found is None else _quoting("facts", truncation.as_json(found))


def _page(name: str, ctx: Context, parts: list[str], **values: str) -> str:
    brief, entry = ctx.brief, ctx.brief.entry
    goal, done_when = ctx.part or (brief.goal, brief.done_when)
    if isinstance(entry, Order) and entry.heading:
        goal = _fill("listed_under", goal=goal, heading=entry.heading)
    clauses = {"done_when": done_when, "out_of_scope": entry.out_of_scope, "if_blocked": entry.if_blocked}
    work, context = _fill("work", goal=goal, **clauses), "\n\n".join(filter(None, [ctx.briefing, *parts]))
    # One pass: what is filled in is never itself searched for placeholders.
    return Template(_file(name)).substitute(work=work, context=context, **values)


@cache
def _file(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")


@cache
def _sections() -> dict[str, str]:
    return tomllib.loads(_file("sections.toml"))


def _fill(section: str, **values: str) -> str:
    return Template(_sections()[section]).substitute(values)


def _quoting(section: str, material: str, **values: str) -> str:
    return _fill(section, material=fenced(material), **values) if material else ""


def _listed(patterns: list[str]) -> str:
    return ", ".join(f"`{pattern}`" for pattern in patterns)


def _rules(section: str, text: str) -> str:
    return _fill(section, text=text) if text else ""


def _instructions(text: str) -> str:
    return _fill("instructions", text=text.strip()) if text else ""


def _rejections(section: str, rejections: list[Rejection]) -> str:
    return _quoting(section, "\n".join(f"- {each}" for each in rejections))


def _output(check: Evidence | None) -> str:
    if not check:
        return ""
    return _quoting("check_output", check.output or "(no output)", command=check.command, code=str(check.exit_code))


def _baseline(ctx: Context) -> str:
    if not (red := ctx.run.baseline):
        return ""
    if ctx.brief.must_turn_green:
        return _quoting("must_turn_green", red.output or "(no output)")
    return _quoting("known_failures", "\n".join(red.failing[:100]))


def _guidance(ctx: Context) -> str:
    """From the base, never from the candidate, so that a maker cannot brief its own checker."""
    if ctx.guidance is None:
        guides = ctx.bench.mirror.texts(ctx.head, GUIDES)
        named = {decode(data)[:GUIDE_LIMIT]: name for name, data in reversed(guides.items())}
        ctx.guidance = "\n\n".join(_quoting("guidance", text, name=name) for text, name in reversed(named.items()))
    return ctx.guidance


def _notes(ctx: Context) -> str:
    """The latest, as far as they fit."""
    lines, room = [], NOTES_LIMIT
    for number in reversed(dict.fromkeys(ctx.state.course.done.values() if ctx.state.course else ())):
        if (run := ctx.journal.run(number)) and run.step:
            lines.append(f"- {run.step.title}: {run.summary[:1000]}" + (run.next and f" Next: {run.next[:1000]}"))
            if (room := room - len(lines[-1])) < 0:
                break
    return _quoting("plan_notes", "\n".join(reversed(lines)))


def _history(ctx: Context) -> str:
    if not ctx.state.last_run:
        return ""
    earlier = [run for run in ctx.journal.latest_runs(4 * HISTORY, ctx.run.work) if run.identity == ctx.run.identity]
    earlier = [run for run in earlier if not (run.step and run.approved and run.status != "progress")]  # in the notes
    fates = ctx.journal.fates(ctx.run.work)
    lines = []
    for run in reversed([run for run in earlier if run.outcome and (run.summary or run.question)][:HISTORY]):
        fate = f", then {fates[run.id]} by the owner" if run.id in fates else ""
        lines.append(f"- {run.night}, {run.outcome}{fate}: {run.summary[:2000]}" + (run.next and f" Next: {run.next}"))
        lines += [f"  It asked the owner: {run.question[:2000]}"] if run.question else []
    return _quoting("history", "\n".join(lines))
