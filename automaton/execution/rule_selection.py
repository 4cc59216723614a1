"""Which of the operator's rules a call is given, and which of them a checker saw broken."""

import re
from collections.abc import Sequence

from automaton import secrets
from automaton.config import rules
from automaton.config.rules import Rule
from automaton.execution.context import Context
from automaton.execution.response_parser import Verdict
from automaton.gates.paths import matches
from automaton.git import objects
from automaton.storage.rules import Failure, RuleLog

LIMIT = 8000  # characters in one prompt


def for_maker(ctx: Context) -> str:
    """What it will change is not known yet, so it gets each rule whose scope meets its allowlist."""
    every, allowed = ctx.project.control().rules, tuple(ctx.brief.allowlist)
    if not allowed or not any(rule.paths for rule in every):
        return _capped(ctx, every)
    known = list(objects.entries(ctx.bench.mirror.git, ctx.run.start))
    patterns = [*allowed, *(pattern for rule in every for pattern in rule.paths)]
    known += [_instance(pattern) for pattern in patterns if not pattern.startswith("!")]  # it may make new files
    return _capped(ctx, _covering(every, [path for path in known if matches(allowed, path)]))


def for_checker(ctx: Context) -> str:
    return _capped(ctx, _covering(ctx.project.control().rules, ctx.changed_paths))


def note(ctx: Context, verdict: Verdict) -> None:
    """Count the rules that a rejection names, and keep it for the next scan. A task has its reports for that."""
    if not verdict.rejections:
        return
    run, log, every = ctx.run, RuleLog(ctx.journal), ctx.project.control().rules
    text = "\n".join([verdict.reason, *(f"- {each}" for each in verdict.rejections)]).strip()
    cited = {rule.key for title in verdict.rules if (rule := rules.named(every, title))}
    words = f" {rules.gist(text)} "
    cited |= {rule.key for rule in every if f" rule {rule.key} " in words}  # a title alone turns up in any sentence
    with ctx.journal.db.transaction():
        for key in cited:
            log.cite(key)
        if run.kind != "task":
            log.add(Failure(f"{run.work}/{run.name}/attempt-{run.attempts}", secrets.mask(text), run.answered_as))


def _instance(pattern: str) -> str:
    return re.sub(r"\*+|\?|(?<=/)$", "x", pattern).lstrip("/")


def _covering(every: list[Rule], paths: Sequence[str]) -> list[Rule]:
    return [rule for rule in every if not rule.paths or any(matches(tuple(rule.paths), path) for path in paths)]


def _capped(ctx: Context, chosen: list[Rule]) -> str:
    """Whole rules only: first those for files that have changed, then the general ones, then the rest."""
    touched = {rule.line for rule in _covering(chosen, ctx.changed_paths) if rule.paths}
    room, kept = LIMIT, set()
    for rule in sorted(chosen, key=lambda rule: (rule.line not in touched, bool(rule.paths))):
        if (size := len(str(rule)) + 2) <= room:
            room -= size
            kept.add(rule.line)
        else:
            ctx.run.flag("rules-left-out")
    return "\n\n".join(str(rule) for rule in chosen if rule.line in kept)
