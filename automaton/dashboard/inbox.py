"""The inbox: what waits on one side, and one item in full on the other."""

from collections import Counter
from hashlib import sha256

from flask import Blueprint, render_template, request

from automaton import clock, error_handler, inbox
from automaton.actions import inbox_actions
from automaton.dashboard import diffs, nights
from automaton.dashboard.request_context import scope
from automaton.errors import Refusal
from automaton.inbox import Item
from automaton.schedule import job_status
from automaton.supervisor import schedule_status

page = Blueprint("morning", __name__)


def key_of(item: Item) -> str:
    """A proposal is told apart by its commit, which its form names."""
    return key_for(item.project, item.kind, item.work, "" if item.commit else item.message)


def key_for(project: str, kind: str, work: str, message: str = "") -> str:
    return sha256(ascii((project, kind, work, message)).encode()).hexdigest()[:16]


def _headline(item: Item) -> str:
    return item.rule.title if item.rule else item.runs[-1].title if item.commit else item.message


@page.get("/")
def show() -> str:
    found = scope().each(lambda project: inbox.items([project], None))
    owners = {item.project: key for key, items in found.items() for item in items}
    items = {key_of(item): item for item in inbox.by_urgency(item for items in found.values() for item in items)}
    keys = list(items)
    at = keys.index(wanted) if (wanted := request.args.get("item", "")) in items else 0
    item, diff, unread = items[keys[at]] if keys else None, None, ""
    # The later pages of a diff name the commit of its first.
    seen = request.args.get("commit", item.commit) if item and item.commit else None
    if item and item.commit:
        try:
            diff = diffs.page(inbox.changes(scope().one(owners[item.project]), item))
        except (Refusal, OSError) as error:
            unread = error_handler.told(scope().home, error)
    return render_template(
        "morning.html",
        now=clock.now(),
        items=items,
        owners=owners,
        kinds=Counter(each.kind for each in items.values()),
        headline=_headline,
        keys=keys,
        at=at,
        item=item,
        choices=inbox_actions.of(item) if item else [],
        diff=diff,
        unread=unread,
        seen=seen,
        night=next(iter(nights.sheets(nights.latest(1))), None),
        schedule=schedule_status.needs(job_status.of_home(scope().home)),
    )
