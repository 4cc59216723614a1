"""When a pull request is stale. The loop's own comment is no activity, and gets no second one."""

from automaton import clock
from automaton.domain.run_spec import Brief
from automaton.github import target_context, target_discovery
from automaton.github.target_discovery import Intake, Look
from automaton.storage.github import PULL_REQUEST, Case, Item

DAYS, DAY = 30, 86_400
_MOMENT_SECONDS = 60  # a comment and the update that it causes may be stamped a little apart


def _idle_days(item: Item) -> int:
    return int((clock.now().timestamp() - item.updated) // DAY)


def _wants(brief: Brief, item: Item) -> bool:
    return (
        target_discovery.admits(brief.loop, item)
        and not item.locked
        and _idle_days(item) >= brief.settings.get("days", DAYS)
    )


def _examine(look: Look) -> Case | None:
    hub, item = look.hub, look.item
    comments = hub.comments(item.number) if item.comments else []
    last = comments[-1] if comments and comments[-1].at >= item.updated - _MOMENT_SECONDS else None
    if last and any(key.startswith("stale") for key in hub.answers(last) or ()):
        return None
    pull = hub.pull(item.number)
    subject = {
        "number": item.number,
        "title": target_context.text(pull.title),
        "by": item.author,
        "into": pull.base.ref,
    }
    subject |= {
        "idle_days": _idle_days(item),
        "description": target_context.text(pull.body),
        "comments": target_context.thread(comments),
    }
    return Case(kind=PULL_REQUEST, subject=subject, events={f"stale-{item.updated:.0f}": None})


INTAKE = Intake(wants=_wants, examine=_examine)
