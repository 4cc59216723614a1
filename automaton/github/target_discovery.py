"""Which issues and pull requests are a loop's cases. Only those that have changed cost a request."""

from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from importlib import import_module
from typing import TYPE_CHECKING, Any

from msgspec import Struct, structs

from automaton.config.entries import owner, target_id
from automaton.config.loops import Loop
from automaton.domain.run_spec import Brief
from automaton.domain.work_state import WorkState
from automaton.project import digest
from automaton.serialization import StoredRepr
from automaton.state.transitions import BREAKER
from automaton.storage.github import ISSUE, ISSUES, PULL_REQUEST, Case, Item, Pull, Seen

if TYPE_CHECKING:
    from automaton.github.client import Hub

WAITING_LIMIT = 20  # cases of one loop that are ready to run; the rest are taken in as those are dealt with
HEADS_LIMIT = 50
LOOKS_LIMIT = 60  # for one loop in one poll


class Look(Struct):
    """One item before one loop."""

    hub: "Hub"
    brief: Brief
    item: Item
    before: Case | None
    runs: int  # that it has had


class Intake(Struct, frozen=True, kw_only=True):
    """What a recipe needs from GitHub. `wants` is asked first, and `examine` only after it, so the two cannot drift."""

    feed: str = ISSUES
    applies: Callable[[Brief], bool] = lambda _: True
    wants: Callable[[Brief, Item], bool] | None = None
    examine: Callable[[Look], Case | None] = lambda _: None


def of(brief: Brief) -> list[Intake]:
    own: list[Intake] = [import_module(brief.recipe.intake).INTAKE] if brief.recipe.intake else []
    has_heads = brief.loop and brief.loop.pr_enabled and not any(each.wants for each in own)
    return [each for each in own if each.applies(brief)] + ([HEADS] if has_heads else [])


def take_in(hub: "Hub", brief: Brief, intake: Intake, seen: Seen, states: Mapping[str, WorkState]) -> bool:
    """Returns whether any case is new or has changed."""
    from automaton.github.api import Refused

    assert intake.wants and brief.loop
    wanted = sorted((it for it in seen.items.values() if intake.wants(brief, it)), key=lambda it: -it.updated)
    items = {target_id(brief.owner, PULL_REQUEST if it.is_pull else ISSUE, str(it.number)): it for it in wanted}
    cases = {work: case for work, case in hub.log.all(Case).items() if owner(work) == brief.owner}
    # A run's own labels can end a case before its comment is posted, and nothing is posted for work that is gone.
    owed = {work for work in cases if (state := states.get(work)) and state.unposted and not state.proposal}
    spent = {work: structs.replace(cases[work], events={}, stamp="") for work in owed}
    for work in cases.keys() - items.keys():
        if work in spent and cases[work].number in seen.items:
            hub.log.put(spent[work], work)
        else:
            hub.log.drop(Case, work)
    limit, looks = HEADS_LIMIT if intake is HEADS else WAITING_LIMIT, LOOKS_LIMIT
    ready = {work for work in cases.keys() & items.keys() if _is_ready(cases[work], states.get(work))}
    for work, item in items.items():
        inputs = (StoredRepr("Item", item), brief.recipe.name, brief.settings, brief.loop.ratified)
        stamp = digest(repr(inputs).encode())[:16]
        before = cases.get(work)
        if (before and before.stamp == stamp) or (work not in ready and (len(ready) >= limit or looks <= 0)):
            continue
        looks -= 1
        runs = states[work].iterations if work in states else 0
        try:
            case = intake.examine(Look(hub, brief, item, before, runs)) or spent.get(work) or Case()
        except Refused as error:
            if error.status not in (404, 410):  # it was deleted, or moved to another repository
                raise
            case = Case()
        case.stamp, case.number = stamp, item.number
        case.fork_point = before.fork_point if before and (before.head, before.into) == (case.head, case.into) else ""
        hub.log.put(case, work)
        ready = ready | {work} if _is_ready(case, states.get(work)) else ready - {work}
    return looks < LOOKS_LIMIT


def _is_ready(case: Case, state: WorkState | None) -> bool:
    return case.is_open(state.ledger if state else {}) and not (state and (state.failures >= BREAKER or state.question))


def admits(loop: Loop | None, item: Item) -> bool:
    """By the loop's filters for pull requests."""
    assert loop
    if not item.is_pull or (item.by_bot and not any(_is_bot(name, item.author) for name in loop.pr_include_bots)):
        return False
    title = item.title.lower().lstrip("[( ")
    marks = {"draft": item.draft, "wip_title": title[:3] == "wip" and not title[3:4].isalpha()}
    traits = [*(name for name, holds in marks.items() if holds), f"author:{item.author.lower()}"]
    traits += [f"label:{label}" for label in item.labels]
    return not any(trait == each or fnmatchcase(trait, each) for trait in traits for each in loop.pr_exclude)


def _is_bot(name: str, login: str) -> bool:
    return name == "*" or name.lower().removesuffix("[bot]") == login.lower().removesuffix("[bot]")


def head_of(look: Look, events: dict[str, Any] | None = None) -> Case | None:
    """A fork's code is never run."""
    pull = look.hub.pull(look.item.number)
    if pull.is_fork or pull.state != "open":
        return None
    subject = {"number": pull.number, "title": pull.title, "description": (pull.body or "")[:4000]}
    return Case(
        kind=PULL_REQUEST, branch=pull.head.ref, head=pull.head.sha, into=pull.base.ref, subject=subject, events=events
    )


def _head(look: Look) -> Case | None:
    """Not of a pull request that this very loop opened. Anyone can open one from a branch that is not theirs."""
    own = (pull.number for work, pull in look.hub.log.all(Pull).items() if owner(work) == look.brief.owner)
    item = look.item
    return head_of(look) if item.number not in own and (item.by_bot or look.hub.may_write(item.author)) else None


HEADS = Intake(wants=lambda brief, item: admits(brief.loop, item), examine=_head)
