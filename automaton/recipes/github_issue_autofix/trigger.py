"""When an issue is fixed. Others than writers can set labels too, such as by a template, so it matters who did."""

from datetime import datetime

from automaton.domain.run_spec import Brief
from automaton.github import target_context
from automaton.github.schemas import Event, Issue, LastEdit
from automaton.github.target_discovery import Intake, Look
from automaton.recipes.github_issue_autofix import EDITED_KEY
from automaton.recipes.github_issue_triage import HAND_OVER
from automaton.storage.github import ISSUE, Case, Item


def _wants(brief: Brief, item: Item) -> bool:
    return not item.is_pull and any(name in item.labels for name in HAND_OVER)


def _examine(look: Look) -> Case | None:
    hub, item = look.hub, look.item
    issue = hub.api.get(f"issues/{item.number}", Issue)
    history = hub.api.every(f"issues/{item.number}/events", list[Event])
    latest = {each.label.name.lower(): each for each in history if each.event == "labeled" and each.label}
    asking = [latest[name] for name in HAND_OVER if name in item.labels and name in latest]
    asking = [it for it in asking if it.actor and it.actor.type != "Bot" and hub.may_write(it.actor.login)]
    if not asking:
        return None
    events, handed_over = {f"autofix-{each.id}": None for each in asking}, max(each.created_at for each in asking)
    comments = hub.comments(item.number) if item.comments else []
    # What others write or edit after the hand-over is not what was handed over.
    comments = [
        each for each in comments if max(each.at, each.edited) <= handed_over.timestamp() or hub.may_write(each.author)
    ]
    subject = {
        "number": item.number,
        "title": target_context.text(issue.title),
        "body": target_context.text(issue.body),
    }
    if look.before and look.before.events == events and not hub.may_write(item.author):
        subject = look.before.subject
    elif not hub.may_write(item.author) and _has_untrusted_edit(look, history, handed_over):
        subject = {"number": item.number, EDITED_KEY: True}
    subject = subject | {"by": item.author, "comments": target_context.thread(comments)}
    return Case(kind=ISSUE, subject=subject, events=events, once=True)


def _has_untrusted_edit(look: Look, history: list[Event], labeled_at: datetime) -> bool:
    """Return whether someone without write access changed the title or the body at `labeled_at` or later.

    Call it after the issue is read, so that it covers every edit in the text that was read.
    """
    editors = [event.actor for event in history if event.event == "renamed" and event.created_at >= labeled_at]
    last_edit = look.hub.api.query_issue(look.item.number, "lastEditedAt editor { login }", LastEdit)
    if last_edit.last_edited_at and last_edit.last_edited_at >= labeled_at:
        editors.append(last_edit.editor)
    return any(not editor or not look.hub.may_write(editor.login) for editor in editors)


INTAKE = Intake(wants=_wants, examine=_examine)
