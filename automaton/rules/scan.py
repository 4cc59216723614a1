"""Proposing rules from what has failed since the last scan. The model answers; only this code writes."""

import re
from functools import partial

from msgspec import Struct

from automaton import clock, model_assignment
from automaton.config import rules, value_parsers
from automaton.errors import Refusal
from automaton.execution import response_parser
from automaton.execution.context import Progress
from automaton.execution.prompts import render as prompts
from automaton.harness.base import Json
from automaton.project import Project
from automaton.rules import evidence, model_conflicts, paths
from automaton.rules import proposals as rule_proposals
from automaton.rules.agent_call import Agents, Ask
from automaton.rules.evidence import Case
from automaton.rules.model_conflicts import SCAN, Waiting
from automaton.storage.rules import RuleJob, RuleLog, RuleProposal
from automaton.text import counted, extended, fenced, inert, one_line, tail

TITLE_LIMIT, RULE_LIMIT, EXAMPLE_LIMIT, CONTEXT_LIMIT = 100, 1200, 1200, 20_000


class Dropped(Struct):
    title: str
    why: str


class Scan(Struct):
    file: str
    scanned: list[str] = []
    proposals: list[RuleProposal] = []
    dropped: list[Dropped] = []
    waiting: list[Waiting] = []
    left: int = 0  # for the next scan, since one call holds only so much
    models: list[str] = []
    cost_usd: float = 0
    errors: list[str] = []


def scan(project: Project, model: str | None, show: Progress, polled: bool = False) -> Scan:
    """One call for each model that is needed."""
    agents, result = Agents(project, SCAN, model, show, polled), Scan(str(paths.of(project) / paths.PROPOSALS))
    paths.read(project, paths.PROPOSALS)  # if it cannot be written, nothing is spent
    if model:
        agents.cast(model_conflicts.opposed_to_scan(agents.control.roster, []))
    with agents.working():
        batches = _batches(agents, model, result)
        if model and result.waiting and not batches:
            raise Refusal(f"{SCAN} did not run: {result.waiting[0].why}.")
        for cast, cases in batches:
            opposed = model_conflicts.opposed_to_scan(agents.control.roster, cases)
            ask = Ask(cast, opposed, _prompt(project, cases), response_parser.SCAN_SCHEMA)
            try:
                agents.ask(ask, partial(_take, project, cases, result))
            except Refusal as error:
                result.errors.append(str(error))
    result.cost_usd = agents.cost
    return result


def _batches(agents: Agents, model: str | None, result: Scan) -> list[tuple[model_assignment.Cast, list[Case]]]:
    roster = agents.control.roster
    scanners, casts = model_conflicts.Scanners(roster, model), dict[str, model_assignment.Cast]()
    found, sizes = dict[str, tuple[model_assignment.Cast, list[Case]]](), dict[str, int]()
    for case in evidence.unscanned(agents.project):
        try:
            if not case.sources:
                continue
            if why := scanners.why_none(case):
                result.waiting.append(Waiting(case.name, why))
                continue
            opposed = model_conflicts.opposed_to_scan(roster, [case])
            cast = casts[repr(opposed)] = casts.get(repr(opposed)) or agents.cast(opposed)
        except Refusal as error:
            result.errors += [str(error)] if str(error) not in result.errors[-5:] else []
            continue
        name = cast.maker.name
        sizes[name] = sizes.get(name, 0) + case.size
        if name in found and sizes[name] > evidence.CALL_LIMIT:
            result.left += 1
            del case.sources
        else:
            found.setdefault(name, (cast, []))[1].append(case)
    return list(found.values())


def _prompt(project: Project, cases: list[Case]) -> str:
    earlier = "\n".join(
        f"- {each.fate}: {each.title}: {each.text}" + (f" The owner said: {one_line(each.why)}" if each.why else "")
        for each in RuleLog(project.journal).proposals()
        if each.fate != "accepted"
    )
    in_force = "\n\n".join(map(str, project.control().rules))
    return prompts.for_rule_agent(
        SCAN,
        rules=in_force and fenced(tail(in_force, CONTEXT_LIMIT)),
        proposals=earlier and fenced(tail(earlier, CONTEXT_LIMIT)),
        evidence=evidence.shown(evidence.sources_of(cases)),
    )


def _take(project: Project, cases: list[Case], result: Scan, given: Json, job: RuleJob) -> str:
    log, sources = RuleLog(project.journal), evidence.sources_of(cases)
    said, kept, dropped = _said_before(project), [], []
    for entry in response_parser.entries(given, "proposals"):
        proposal = RuleProposal(
            title=one_line(entry.text("title"), TITLE_LIMIT).strip("#*_ "),
            source=entry.text("source").strip("` "),
            pattern=one_line(entry.text("pattern")),
            example=entry.text("example")[:EXAMPLE_LIMIT],
            text=one_line(entry.text("rule"), RULE_LIMIT),
            paths=[one_line(each) for each in entry.texts("paths")],
            model=job.models[0],
            at=job.at,
        )
        if why := _fault(proposal, sources, said):
            dropped.append(Dropped(proposal.title, why))
            continue
        log.save(proposal)
        kept.append(proposal)
        said |= dict.fromkeys(_marks(proposal.title, proposal.text), proposal.id)
    log.mark_scanned(case.key for case in cases)
    job.proposed = len(kept)
    tasks = [
        name.removeprefix("tasks/") for name in (*result.scanned, *(c.name for c in cases)) if name[:6] == "tasks/"
    ]
    paths.write_state(
        project,
        SCAN,
        last_scan_at=job.at,
        last_scanned_task=tasks[-1] if tasks else None,
        proposals_count=len(result.proposals) + len(kept),
        model=job.models[0],
    )
    if kept:
        text = "\n".join([f"# Rule Proposals — {clock.now().date()}\n", *map(_entry, kept)])
        paths.write(project, paths.PROPOSALS, extended(paths.read(project, paths.PROPOSALS), text))
    result.scanned += [case.name for case in cases]
    result.proposals += kept
    result.dropped += dropped
    result.models.append(job.models[0])
    return f"It proposed {counted(len(kept), 'rule')}; `automaton rules list` shows what waits."


def _marks(title: str, text: str) -> list[str]:
    """Only equal words count as a repeat. A rule and its negation are nearly the same text."""
    return [mark for each in (title, text) if (mark := rules.gist(each))]


def _said_before(project: Project) -> dict[str, str]:
    found: dict[str, str] = {}
    for each in RuleLog(project.journal).proposals():
        if each.fate != "accepted":
            found |= dict.fromkeys(_marks(each.title, each.text), f"the {each.fate} proposal {each.id}")
    for rule in project.control().rules:
        parts = [rule.text, *re.split(r"\n\s*\n", rule.text), *re.split(r"\n|(?<=[.!])\s", rule.text)]
        found |= {mark: f'the rule "{rule.title}"' for part in parts for mark in _marks(rule.title, part)}
    return found


def _fault(proposal: RuleProposal, sources: dict[str, str], said: dict[str, str]) -> str:
    marks = _marks(proposal.title, proposal.text)
    if len(marks) < 2:
        return "it has no title or no text"
    if proposal.source not in sources:  # it may name the task or the run, and not the file
        within = (each for each in sources if each.startswith(f"{proposal.source.rstrip('/')}/"))
        proposal.source = next((each for each in within if evidence.quotes(sources[each], proposal.example)), "")
    if not proposal.source:
        return "its source is not in the evidence"
    if not evidence.quotes(sources[proposal.source], proposal.example):
        return "its example is not in its source"
    if repeated := next((said[mark] for mark in marks if mark in said), None):
        return f"it repeats {repeated}"
    try:
        proposal.paths = [value_parsers.pattern(each) for each in proposal.paths]
    except value_parsers.Unreadable:  # the evidence is not read again, and the operator can still give the rule a scope
        proposal.paths = []
    return (
        ""
        if rule_proposals.reads_back(proposal, rule_proposals.section(proposal))
        else "it cannot be written as a rule"
    )


def _entry(proposal: RuleProposal) -> str:
    scope = f"**Paths**: {inert(', '.join(f'`{each}`' for each in proposal.paths), 2000)}\n" if proposal.paths else ""
    return (
        f"## Proposed Rule: {inert(proposal.title)}\n"
        f"**Source**: {inert(proposal.source)}\n"
        f"**Pattern**: {inert(proposal.pattern)}\n"
        f"**Example**:\n{fenced(proposal.example)}\n"
        f"**Proposed rule text**:\n{rule_proposals.paragraph(proposal.text)}\n\n"
        f"{scope}**Id**: {proposal.id}\n\n---\n"
    )
