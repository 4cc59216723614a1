"""Applying what a run had to say on an issue or a pull request. It is safe to repeat."""

from urllib.parse import quote

from automaton.domain.run import Outcome, Run
from automaton.github import sanitize
from automaton.github.api import Refused
from automaton.github.client import Hub

_FOOT = "<sub>Written by {model}, through automaton.</sub>"


def send(hub: Hub, run: Run) -> None:
    """The comment comes last, since its mark tells every loop that the matter is dealt with."""
    post = run.post
    assert post
    issue = f"issues/{post.number}"
    try:
        if any(set(post.keys) <= (hub.answers(each) or set()) for each in hub.comments(post.number)):
            return
        if post.add:
            hub.api.do("POST", f"{issue}/labels", labels=post.add)
        for label in post.remove:
            _remove(hub, f"{issue}/labels/{quote(label, safe='')}")
        if text := _outcome(run) if post.tells_outcome else post.comment:
            body = sanitize.safe(f"{_FOOT.format(model=run.maker)}\n\n{text}")
            hub.api.do("POST", f"{issue}/comments", body=sanitize.marked(post.keys, body))
    except Refused as error:
        if error.status != 410 and (error.status != 404 or not hub.repository):  # else the issue is gone
            raise


def _remove(hub: Hub, path: str) -> None:
    try:
        hub.api.do("DELETE", path)
    except Refused as error:
        if error.status != 404:
            raise


def _outcome(run: Run) -> str:
    if run.outcome == Outcome.LANDED:
        return f"Pushed {run.approved}, approved by {run.checker}.\n\n{run.summary}"
    if run.outcome == Outcome.PROPOSED:
        where = f"is in {run.pull_request}" if run.pull_request else "waits on the operator's machine"
        return f"The change {where}.\n\n{run.summary}"
    if run.outcome == Outcome.REJECTED:
        return "Nothing was pushed: no attempt passed the tests and the review."
    return f"Nothing was changed.\n\n{run.summary}"
