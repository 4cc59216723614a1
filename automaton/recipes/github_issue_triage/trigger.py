"""When an issue is triaged. Its labels and its comment, which are posted as the operator, never bring it back."""

from automaton.domain.run_spec import Brief
from automaton.github import sanitize, target_context
from automaton.github.schemas import Event, Issue
from automaton.github.target_discovery import Intake, Look
from automaton.recipes.github_issue_triage import FAILED, NEEDS_INFO, NEEDS_TRIAGE, USUAL
from automaton.storage.github import ISSUE, Case, Item

ROUNDS = 3  # of triage on one issue, after which replies are left to people


def _wants(brief: Brief, item: Item) -> bool:
    unsorted = not item.labels or NEEDS_TRIAGE in item.labels or NEEDS_INFO in item.labels
    return unsorted and not (item.is_pull or item.by_bot or item.locked or FAILED in item.labels)


def _examine(look: Look) -> Case | None:
    hub, item = look.hub, look.item
    comments = hub.comments(item.number) if item.comments else []
    ours = [each for each in comments if any(key.startswith("triage") for key in hub.answers(each) or ())]
    history = hub.api.every(f"issues/{item.number}/events", list[Event]) if item.labels else []

    def labelled(name: str) -> list[Event]:
        return [it for it in history if it.event == "labeled" and it.label and it.label.name.lower() == name]

    # However an issue first comes in, that is one event. The label counts again only after a triage took it off.
    again = labelled(NEEDS_TRIAGE)[-1:] if NEEDS_TRIAGE in item.labels else []
    events: dict[str, object] = {}
    if not ours and (not item.labels or NEEDS_TRIAGE in item.labels):
        events = {"triage": None} | {f"triage-again-{it.id}": None for it in again if labelled(NEEDS_TRIAGE)[1:]}
    elif ours and again and again[0].created_at.timestamp() > ours[-1].at:
        events = {f"triage-again-{again[0].id}": None}
    elif NEEDS_INFO in item.labels and max(len(ours), look.runs) < ROUNDS:
        asked = max([*(each.at for each in ours), *(it.created_at.timestamp() for it in labelled(NEEDS_INFO)), 0])
        replies = [it for it in comments if it.at > asked and not it.by_bot and sanitize.answers(it.body) is None]
        events = {f"triage-reply-{it.id}": target_context.quoted(it) for it in replies if it.author == item.author}
    if not events:
        return None
    issue = hub.api.get(f"issues/{item.number}", Issue)
    subject = {
        "number": item.number,
        "title": target_context.text(issue.title),
        "by": item.author,
        "labels": item.labels,
    }
    subject |= {"body": target_context.text(issue.body), "comments": target_context.thread(comments)}
    subject["allowed_labels"] = [*look.brief.settings.get("labels", USUAL), NEEDS_INFO]
    return Case(kind=ISSUE, subject=subject, events=events)


INTAKE = Intake(wants=_wants, examine=_examine)
