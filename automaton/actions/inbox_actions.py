"""What the operator can do with an inbox item. The terminal and the dashboard offer the same keys."""

from collections.abc import Callable
from dataclasses import dataclass

from automaton import inbox
from automaton.cli.commands import accept, order, reject, revise
from automaton.cli.commands.resume import resumed
from automaton.inbox import Item
from automaton.project import Project
from automaton.proposals import decisions
from automaton.rules import proposals as rule_proposals
from automaton.state import resume
from automaton.text import inert


@dataclass(frozen=True)
class Choice:
    key: str
    name: str
    do: Callable[[Project, Item, str], str]  # it gets the operator's words, and returns what it did
    asks: str = ""  # if it needs words


def of(item: Item) -> list[Choice]:
    sending_back, resuming = Choice("v", "revise", _revise, "What should change?"), Choice("u", "resume", _resume)
    if item.commit:
        return [
            Choice("a", "accept", lambda project, item, _: _accept(project, item, squash=False)),
            Choice("S", "squash", lambda project, item, _: _accept(project, item, squash=True)),
            Choice("r", "reject", _reject, "Why? Its next maker will read this"),
            sending_back,
        ]
    if item.rule:
        return [
            Choice("a", "accept", lambda project, item, _: rule_proposals.accept(project, item.work).said),
            Choice("r", "reject", lambda project, item, _: rule_proposals.reject(project, item.work, "").said),
        ]
    if item.kind == "question":
        return [Choice("v", "answer", _revise, "Your answer"), resuming]
    if item.kind == "suggestion":
        return [Choice("o", "order it", _order), Choice("x", "dismiss", _dismiss)]
    if item.kind in inbox.RESUMABLE:
        return [resuming, *([sending_back] if item.runs else [])]
    return []


def _accept(project: Project, item: Item, squash: bool) -> str:
    return accept.said(accept.accept(project, item.work, squash, True, item.commit))


def _reject(project: Project, item: Item, why: str) -> str:
    return reject.said(reject.reject(project, item.work, why, item.commit))


def _revise(project: Project, item: Item, words: str) -> str:
    done = decisions.revise(project, item.work, words)
    if item.kind in ("stopped", "paused"):
        resume.work(project.journal, item.work, spare=False)
    return revise.said(done, revise.why_not(project, item.work))


def _resume(project: Project, item: Item, _: str) -> str:
    return resumed(project, item.work or None)[1]


def _order(project: Project, item: Item, _: str) -> str:
    base = project.journal.state(item.work).base
    usual = project.repo.branches().base(project.control().charter.base)
    added, held = order.add(
        project, order.goal_of((inert(item.message, 2000),)), {"base": base if base != usual else None}
    )
    inbox.dismiss(project, item)
    return order.said(added, held)


def _dismiss(project: Project, item: Item, _: str) -> str:
    inbox.dismiss(project, item)
    return "Dismissed."
