"""The three lists that are polled. Each costs one request while nothing has changed."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from automaton.github import pull_request_body
from automaton.github.api import Api
from automaton.github.schemas import Alert, Issue, WorkflowRuns
from automaton.storage.github import ALERTS, ISSUES, RUNS, FailedRun, Item, Seen

OVERLAP_SECONDS = 120  # GitHub's lists lag a little behind its writes
FAILED = ("failure", "startup_failure", "timed_out")
# Anyone can set off a workflow by an issue, a comment or a fork, and so write into a log of the default branch.
BY_WRITERS = ("push", "pull_request", "merge_group", "schedule", "workflow_dispatch", "release")
RUNS_KEPT = 500
ADVISORY_LIMIT = 4000


def issues(api: Api, seen: Seen) -> None:
    """This list has the pull requests too. A comment, a label or a push moves either to its top."""
    since = f"{datetime.fromtimestamp(seen.since, UTC):%Y-%m-%dT%H:%M:%SZ}"
    query = {"state": "all", "since": since, "sort": "updated"} if seen.since else {"state": "open"}
    began, changed = 0.0, dict[int, Issue]()
    for page, _ in api.pages("issues", list[Issue], **query):
        began, changed = began or api.server_time, changed | {each.number: each for each in page}
    for number, issue in changed.items():
        seen.items.pop(number, None)
        if issue.state == "open":
            seen.items[number] = _item(issue)
    seen.since = max(began - OVERLAP_SECONDS, 1)


def runs(api: Api, seen: Seen) -> None:
    """A failure counts until its workflow has completed again on that branch."""
    known, newest = set(seen.runs), []
    for page, _ in api.pages("actions/runs", WorkflowRuns, status="completed", exclude_pull_requests="true"):
        newest += page.workflow_runs
        if not known or len(newest) >= RUNS_KEPT or known & {run.id for run in page.workflow_runs}:
            break
    for run in sorted(newest, key=lambda each: each.id):
        is_fork = (
            not (run.head_repository and run.repository) or run.head_repository.full_name != run.repository.full_name
        )
        if is_fork or run.event not in BY_WRITERS or run.conclusion not in (*FAILED, "success") or not run.head_branch:
            continue
        lane = (run.workflow_id, run.head_branch)
        seen.failed = {id: it for id, it in seen.failed.items() if id > run.id or (it.workflow, it.branch) != lane}
        if run.conclusion in FAILED:
            seen.failed[run.id] = FailedRun(run.workflow_id, run.name or "", lane[1], run.head_sha, run.html_url)
    seen.runs = sorted(known | {run.id for run in newest})[-RUNS_KEPT:]
    seen.failed = dict(sorted(seen.failed.items())[-RUNS_KEPT:])


def alerts(api: Api, seen: Seen) -> None:
    found: dict[int, dict[str, Any]] = {}
    for page, is_last in api.pages("dependabot/alerts", list[Alert], state="open"):
        found |= {each.number: _alert(each) for each in page}
        if not is_last and page and page[-1].number in seen.alerts:  # the older ones are known
            found |= {number: it for number, it in seen.alerts.items() if number < page[-1].number}
            break
    seen.alerts = found


READERS: dict[str, Callable[[Api, Seen], None]] = {ISSUES: issues, RUNS: runs, ALERTS: alerts}


def _item(issue: Issue) -> Item:
    return Item(
        number=issue.number,
        title=issue.title,
        is_pull=issue.pull_request is not None,
        author=issue.author,
        by_bot=issue.by_bot,
        draft=issue.draft,
        locked=issue.locked,
        labels=sorted((each if isinstance(each, str) else each.name).lower() for each in issue.labels),
        comments=issue.comments,
        closes=pull_request_body.closed_by(issue.body),
        updated=issue.updated_at.timestamp(),
    )


def _alert(alert: Alert) -> dict[str, Any]:
    advisory, weakness = alert.security_advisory, alert.security_vulnerability
    return {
        "url": alert.html_url,
        "package": weakness["package"]["name"],
        "ecosystem": weakness["package"]["ecosystem"],
        "manifest": alert.dependency.get("manifest_path"),
        "scope": alert.dependency.get("scope"),
        "severity": weakness["severity"],
        "vulnerable": weakness["vulnerable_version_range"],
        "patched": (weakness["first_patched_version"] or {}).get("identifier"),
        "advisory": advisory["ghsa_id"],
        "summary": advisory["summary"],
        "description": advisory["description"][:ADVISORY_LIMIT],
    }
