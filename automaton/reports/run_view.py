"""A run as plain data. Text, JSON, the report and the dashboard all render this."""

import shlex
from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from automaton.domain.plan_progress import Step
from automaton.domain.run import Call, Evidence, FileStat, Outcome, Post, Rejection, Run, Tokens, Trouble
from automaton.serialization import get_encoded_fields
from automaton.state import plan_progress
from automaton.state.transitions import CUT_SHORT
from automaton.storage.project_store import Journal
from automaton.text import one_line

FLAGS = {
    "no-check": "no test command was run; set `check` in CHARTER.md",
    "no-sandbox": "it ran with no sandbox",
    "same-model": "one model made and checked it; list a second in models.json",
    "flaky": "the check failed once, then passed",
    "red-baseline": "some tests already failed on the base; it adds no failure",
    "tests-edited": "it changes existing tests, or how tests are run",
    "base-tests-fail": "the tests, as they were, fail on this change",
    "test-aware-code": "its source can tell that it is being tested, or meddles with the tests",
    "special-cased": "its source singles out a case, as one fitted to a test would",
    "hidden-changes": "a diff would fold some of it away, or show it in another order",
    "guides-edited": "it changes what later agents are told",
    "fewer-tests": "fewer tests pass than on the base",
    "binary-files": "it changes binary files, which the checker could not read",
    "lfs-missing": "some Git LFS files were only pointers, since you lack their content; run `git lfs fetch`",
    "format-failed": "the format command failed",
    "lent-binaries": "your compiled extensions were lent, so the check saw them as you last built them",
    "new-dependencies": "it adds packages; look them up before you install them",
    "resolved-dependencies": "it was checked with dependencies that automaton fetched; yours are as they were",
    "unchecked-versions": "it asks for package versions that could not be installed, so the check saw the old ones",
    "revision-failed": "a later revision or refresh did not succeed, so this is the earlier commit",
    "local-ports": "its maker and check could reach the ports in local_ports",
    "resumed": "it went on from an earlier run's edits",
    "kept-edits-conflict": "an earlier run's edits no longer applied, so it started afresh",
    "empty-report": "the agent ended without saying anything",
    "runs-as-L2": "it has not earned L3, so it waits for you; `automaton metrics` says what it lacks",
    "not-landed": "it has earned L3, but its base could not simply be moved forward",
    "turned-down-before": "you rejected or undid this very change before",
    "your-commits": "the branch holds changes of yours",
    "triage-not-run": "its recipe's orchestrate role was not called",
    "triage-failed": "the triage call gave no answer, so the maker went ahead",
    "stand-in": "the usual model for a role could not be called, so another had it",
    "repaired-answer": "an answer was malformed, and its model restated it",
    "rules-left-out": "not every rule fitted in a prompt; shorten .rules.md, or give rules a `paths:` line",
    "history-rewritten": "its branch was rewritten, so it looked from where the old and the new history part",
    "cursor-lost": "its cursor is no longer in the repository's history, so it looked ten commits back",
    "kept-edits-dropped": "its checker had made an earlier run's edits, so it started afresh",
}


class RunView(Struct, kw_only=True):
    id: str
    work: str
    title: str
    night: str
    started: str
    outcome: Outcome | None
    phase: str
    reason: str
    trouble: Trouble | None
    attempts: int
    earlier_attempts: list[str]
    branch: str | None
    base: str
    base_note: str
    after: str
    step: Step | None
    unfinished: str  # what remains of its order, as of now
    commit: str | None
    flags: list[str]
    flagged: dict[str, str]
    cost_usd: float
    cost_estimated: bool
    seconds: float
    tokens: Tokens
    models: dict[str, str | None]
    calls: list[Call]
    files: list[FileStat]
    omitted: dict[str, str]
    packages: list[str]
    baseline: Evidence | None
    check: Evidence | None
    base_tests: Evidence | None
    verdict: str | None
    verdict_reason: str
    open_rejections: list[Rejection]
    summary: str
    next: str
    observations: list[str]
    question: str
    decision: str | None  # what the operator did with its proposal
    pull_request: str | None
    post: Post | None
    commands: dict[str, str]  # what to type next, by purpose

    @property
    def is_approved_step(self) -> bool:
        forward = self.outcome == Outcome.PROPOSED or (self.outcome == Outcome.NO_OP and self.verdict == "APPROVE")
        return bool(forward and self.step and not self.step.is_last_review)


def explain_flag(flag: str, runs: Iterable[RunView]) -> str:
    """What it means, and where in these runs' changes the gates saw cause for it."""
    places = "; ".join(dict.fromkeys(run.flagged[flag] for run in runs if flag in run.flagged))
    return FLAGS.get(flag, flag) + (f" ({one_line(places, 600)})" if places else "")


def format_omitted(runs: Iterable[RunView]) -> str:
    """Return the paths whose edits are not in these runs' changes, with the reasons."""
    paths_by_reason: dict[str, list[str]] = {}
    for path, reason in {path: reason for run in runs for path, reason in run.omitted.items()}.items():
        paths_by_reason.setdefault(reason, []).append(path)
    return "; ".join(f"{', '.join(paths)} ({reason})" for reason, paths in paths_by_reason.items())


def of_run(journal: Journal, run: Run) -> RunView:
    calls = journal.calls(run)
    decision = journal.fates(run.work).get(run.id) if run.approved else None
    renamed = {"id", "rejections", "earlier"}
    return RunView(
        **{name: getattr(run, name) for name in set(RunView.__struct_fields__) & set(Run.__struct_fields__) - renamed},
        id=run.name,
        unfinished=plan_progress.unfinished(journal.state(run.work).of(run.identity))
        if run.plan or run.status == "progress"
        else "",
        earlier_attempts=run.earlier,
        open_rejections=run.rejections,
        commit=run.approved,
        cost_usd=round(sum((call.cost for call in calls), 0.0), 6),
        cost_estimated=any(call.estimated for call in calls),
        tokens=_tokens(calls),
        models={"maker": run.maker, "checker": run.checker},
        calls=calls,
        decision=decision,
        commands={} if decision else _commands(run),
    )


def log_entry(journal: Journal, run: Run) -> dict[str, Any]:
    """The view, and its usage by call and by model."""
    view = of_run(journal, run)
    sessions = [
        {
            "role": call.role,
            "attempt": call.attempt,
            "model": call.model,
            **_usage([call]),
            "cost_estimated": call.estimated,
        }
        for call in view.calls
    ]
    by_model = {call.model: _usage([it for it in view.calls if it.model == call.model]) for call in view.calls}
    usage = _usage(view.calls) | {"sessions": sessions, "by_model": by_model}
    return get_encoded_fields(view) | {"loop_name": run.work, "has_changes": bool(run.files), "usage_json": usage}


def _usage(calls: list[Call]) -> dict[str, Any]:
    tokens = _tokens(calls)
    counts = {f"{kind}_tokens": count for kind, count in get_encoded_fields(tokens).items()}
    return counts | {"total_tokens": tokens.total, "cost_usd": round(sum((call.cost for call in calls), 0.0), 6)}


def _tokens(calls: list[Call]) -> Tokens:
    return sum((used for call in calls for used in call.tokens.values()), Tokens())


def _commands(run: Run) -> dict[str, str]:
    show, work = f"automaton show {run.name}", shlex.quote(run.work)
    if run.branch:
        show = f"automaton show {work}" if run.step and run.step.is_last_review else show
        return {"review": show, "accept": f"automaton accept {work}", "reject": f'automaton reject {work} --why "..."'}
    if run.outcome == Outcome.LANDED:
        return {"review": show, "undo": f"automaton undo {run.name}"}
    found = {"details": show}
    if run.question:
        found["answer"] = f'automaton revise {work} "..."'
    if run.outcome in CUT_SHORT and run.files and not run.approved:
        found["its edits are kept for the next run; to take them yourself"] = f"{show} --patch | git apply"
    return found
