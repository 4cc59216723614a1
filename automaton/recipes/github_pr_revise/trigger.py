"""When a pull request is revised."""

import re
from datetime import datetime, time

from automaton.domain.run_spec import Brief
from automaton.github import sanitize, target_context, target_discovery
from automaton.github.schemas import Comment
from automaton.github.target_discovery import Intake, Look
from automaton.storage.github import Case, Item

_QUOTED = re.compile(r"(?ms)^ {0,3}(```|~~~).*?(?:^ {0,3}\1|\Z)|`[^`\n]*`|^ {0,3}>[^\n]*|<!--.*?(?:-->|\Z)")
_CALL = re.compile(r"(?i)(?<![\w/])@loop(?![\w/-])")


def _wants(brief: Brief, item: Item) -> bool:
    return target_discovery.admits(brief.loop, item) and item.updated >= _began(brief)


def _began(brief: Brief) -> float:
    """A call from before the loop was ratified was not meant for it."""
    return datetime.combine(brief.loop.ratified, time()).timestamp() if brief.loop and brief.loop.ratified else 0


def _examine(look: Look) -> Case | None:
    hub, number, began = look.hub, look.item.number, _began(look.brief)
    general = hub.comments(number) if look.item.comments else []
    found = {f"comment-{each.id}": each for each in general}
    for kind, path in (("line", "comments"), ("review", "reviews")):
        found |= {f"{kind}-{each.id}": each for each in hub.api.every(f"pulls/{number}/{path}", list[Comment])}
    answered = {key for each in general for key in hub.answers(each) or ()}
    events = {
        key: target_context.quoted(each)
        for key, each in sorted(found.items(), key=lambda pair: pair[1].at)
        if key not in answered and began <= each.at < float("inf") and _calls(each) and hub.may_write(each.author)
    }
    return target_discovery.head_of(look, dict(list(events.items())[: target_context.COMMENTS])) if events else None


def _calls(comment: Comment) -> bool:
    """Quoting a call, or talking about one in code, is none."""
    is_persons = not comment.by_bot and sanitize.answers(comment.body) is None
    return is_persons and bool(_CALL.search(_QUOTED.sub(" ", comment.body or "")))


INTAKE = Intake(wants=_wants, examine=_examine)
