"""Reviewing the rules. A model finds contradictions and overlaps; what is stale comes from the journal."""

import re
import time
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from msgspec import Struct

from automaton import clock
from automaton.config import rules
from automaton.config.rules import Rule
from automaton.errors import Refusal
from automaton.execution import response_parser
from automaton.execution.context import Progress
from automaton.execution.prompts import render as prompts
from automaton.harness.base import Json
from automaton.project import Project
from automaton.rules import evidence, paths
from automaton.rules import proposals as rule_proposals
from automaton.rules.agent_call import Agents, Ask
from automaton.rules.model_conflicts import REVIEW, SCAN
from automaton.storage.rules import RuleJob, RuleLog
from automaton.text import counted, decode, fenced, inert, one_line, plain, tail

WINDOW = timedelta(days=30)
CONTEXT_LIMIT, NOTE_LIMIT, RECENT_CASES = 20_000, 1500, 20
_EXAMPLE = re.compile(r"(?im)^\s*(```|~~~)|\bexample\b|\be\.g\.|\bfor instance\b")


class Finding(Struct):
    rules: list[str]
    note: str


class Review(Struct):
    file: str
    contradictions: list[Finding] = []
    stale: list[Finding] = []
    missing_examples: list[Finding] = []
    merges: list[Finding] = []
    model: str | None = None  # None if there was no rule to review
    cost_usd: float = 0

    def __str__(self) -> str:
        counts = [counted(len(self.contradictions), "contradiction"), counted(len(self.stale), "stale rule")]
        counts += [f"{len(self.missing_examples)} without an example", counted(len(self.merges), "merge candidate")]
        return f"{', '.join(counts)}."


def review(project: Project, model: str | None, show: Progress, polled: bool = False) -> Review:
    agents, result = Agents(project, REVIEW, model, show, polled), Review(str(paths.of(project) / paths.REVIEW))
    in_force, log = agents.control.rules, RuleLog(project.journal)
    paths.read(project, paths.REVIEW)  # if it cannot be written, nothing is spent
    with agents.working():
        if not in_force:
            if rules.FILE in agents.control.untrusted:
                raise Refusal(f"{REVIEW} did not run: {rule_proposals.UNTRUSTED}.")
            _write(project, result)
            return result
        jobs = log.jobs()
        last = max((at for at, job in enumerate(jobs) if job.role == REVIEW), default=-1)
        scans = [job for job in jobs[last + 1 :] if job.proposed and _is_recent(job.at)]
        scans += [job for job in jobs if job.role == SCAN][-1:]
        bound = [name for role, name in agents.control.roster.roles.items() if role == SCAN]
        opposed = {SCAN: sorted({*bound, *(name for job in scans for name in job.models)})}
        cast, recent = agents.cast(opposed), _recent(project)
        prompt = prompts.for_rule_agent(
            REVIEW,
            rules=fenced("\n\n".join(map(str, in_force))),
            bare="\n".join(f"- {rule.title}" for rule in in_force if not _EXAMPLE.search(rule.text)),
            proposals=_proposals(project, jobs[last].at[:10] if last >= 0 else ""),
            evidence=evidence.shown(recent),
        )
        agents.ask(
            Ask(cast, opposed, prompt, response_parser.REVIEW_SCHEMA), partial(_take, project, in_force, recent, result)
        )
    result.cost_usd = agents.cost
    return result


def _is_recent(stamp: str | None) -> bool:
    return bool(stamp and clock.now() - datetime.fromisoformat(stamp) <= WINDOW)


def _proposals(project: Project, since: str) -> str:
    """From the file, which the operator may have added to."""
    text = plain(decode(paths.read(project, paths.PROPOSALS)))
    heads = list(re.finditer(r"(?m)^\W?# Rule Proposals\W+(\d{4}-\d\d-\d\d)", text))
    start = next((head.start() for head in heads if head[1] >= since), len(text) if heads else 0)
    return fenced(tail(text[start:], CONTEXT_LIMIT)) if text[start:].strip() else ""


def _recent(project: Project) -> dict[str, str]:
    """The latest rejections and reasons, and the tasks that were completed within the window."""
    cases, since = list(evidence.cases(project)), time.time() - WINDOW.total_seconds()
    ages = {case: case.task.path.stat().st_mtime for case in cases if case.task}
    tasks = sorted((case for case in ages if ages[case] >= since), key=ages.__getitem__)
    found, room = dict[str, str](), CONTEXT_LIMIT
    for case in reversed([*[case for case in cases if not case.task][-RECENT_CASES:], *tasks[-RECENT_CASES:]]):
        with suppress(Refusal):
            for source, text in case.sources.items():
                if (room := room - len(text[:NOTE_LIMIT])) >= 0:
                    found[source] = text[:NOTE_LIMIT]
    return found


def _take(
    project: Project, every: list[Rule], recent: dict[str, str], result: Review, given: Json, job: RuleJob
) -> str:
    def among_rules(key: str, note: str) -> list[Finding]:
        found = []
        for entry in response_parser.entries(given, key):
            named = [rule.title for title in entry.texts("rules") if (rule := rules.named(every, title))]
            if named and len(named) == len(entry.texts("rules")):
                found.append(Finding(named, one_line(entry.text(note), NOTE_LIMIT)))
        return found

    examples = {
        rules.gist(entry.text("rule")): f"{one_line(entry.text('example'))} (from {source})"
        for entry in response_parser.entries(given, "examples")
        for source, text in recent.items()
        if evidence.quotes(text, entry.text("example"))
    }
    result.contradictions = among_rules("contradictions", "resolution")
    result.merges = [each for each in among_rules("merges", "text") if each.rules[1:]]
    result.missing_examples = [
        Finding([rule.title], examples.get(rule.key, "")) for rule in every if not _EXAMPLE.search(rule.text)
    ]
    result.stale, result.model = _stale(project, every), job.models[0]
    _write(project, result)
    return str(result)


def _stale(project: Project, every: list[Rule]) -> list[Finding]:
    """An instance is a checker's citation, or the failure that a rule was accepted for."""
    log = RuleLog(project.journal)
    cited = {key: each.last or "" for key, each in log.citations().items()}
    accepted = {rules.gist(each.title): each.settled_at for each in log.proposals() if each.fate == "accepted"}
    return [
        Finding([rule.title], f"Last cited on {cited[rule.key][:10]}" if rule.key in cited else "Never cited")
        for rule in every
        if not _is_recent(cited.get(rule.key)) and not _is_recent(accepted.get(rule.key))
    ]


def _write(project: Project, found: Review) -> None:
    def names(finding: Finding, joint: str = "") -> str:
        return joint.join(f'Rule "{inert(title)}"' for title in finding.rules)

    def note(finding: Finding) -> str:
        return f"{inert(finding.note, NOTE_LIMIT).rstrip('.') or 'none was found'}."

    sections = {
        "Contradictions Found": [
            f"{names(each, ' contradicts ')}{'' if each.rules[1:] else ' contradicts itself'}. "
            f"Suggested resolution: {note(each)}"
            for each in found.contradictions
        ],
        f"Stale Rules (no observed instance in last {WINDOW.days} days)": [
            f"{names(each)}. {note(each)} Suggested action: drop or annotate as low-priority." for each in found.stale
        ],
        "Rules Missing Examples": [
            f"{names(each)}. Suggested example: {note(each)}" for each in found.missing_examples
        ],
        "Merge Candidates": [
            f"{names(each, ' and ')} overlap. Suggested merged text: {note(each)}" for each in found.merges
        ],
    }
    parts = [
        f"## {title}\n" + ("\n".join(f"- {line}" for line in lines) or "None.") for title, lines in sections.items()
    ]
    paths.write(project, paths.REVIEW, "\n\n".join([f"# Rule Review — {clock.now().date()}", *parts, "---\n"]).encode())
    paths.write_state(
        project,
        REVIEW,
        last_review_at=clock.stamp(),
        contradictions_found=len(found.contradictions),
        stale_rules=len(found.stale),
        merges_suggested=len(found.merges),
        model=found.model,
    )
