"""Keep a run's summary about its whole change, when a later maker describes only its own correction."""

import re

from msgspec import Struct

from automaton.execution.context import Context
from automaton.git import diff
from automaton.process import TooMuchOutput

_DESCRIBING_STATUSES = ("done", "progress", "nothing")


class EarlierWork(Struct):
    """The edits that a maker starts from, and how their makers described them."""

    snapshot_commit: str
    summary: str
    subject: str


def find_earlier_work(ctx: Context) -> EarlierWork | None:
    """Return the work of earlier attempts, of the proposal that is refreshed, or of the run that is resumed."""
    run = ctx.run
    if not run.snapshot:
        return None
    if run.summary:
        sources = [run]
    elif run.refreshes and ctx.state.proposal:
        sources = list(filter(None, map(ctx.journal.run, ctx.state.proposal.runs)))
    else:
        last_run = ctx.journal.run(ctx.state.last_run or 0) if "resumed" in run.flags else None
        sources = [last_run] if last_run else []
    sources = [source for source in sources if source.summary and source.status in _DESCRIBING_STATUSES]
    if not sources:
        return None
    paragraphs = dict.fromkeys(paragraph for source in sources for paragraph in source.summary.split("\n\n"))
    return EarlierWork(run.snapshot, "\n\n".join(paragraphs), sources[0].subject)


def merge_summaries(ctx: Context, earlier: EarlierWork) -> None:
    """Put the earlier summary before the run's own, unless that restates it or its edits are mostly gone."""
    run = ctx.run
    if not run.snapshot or run.status not in _DESCRIBING_STATUSES:
        return
    if _contains_most(_list_word_stems(run.summary), _list_word_stems(earlier.summary)):
        return
    try:
        earlier_edits = _list_edits(ctx, earlier.snapshot_commit)
        if not earlier_edits or not _contains_most(_list_edits(ctx, run.snapshot), earlier_edits):
            return
    except TooMuchOutput:
        return
    run.summary = f"{earlier.summary}\n\n{run.summary}".strip()
    run.subject = earlier.subject


def _list_edits(ctx: Context, commit: str) -> set[str]:
    """Return the changed paths, and the words of the changed lines."""
    changes = diff.changes(ctx.bench.mirror.git, ctx.run.start, commit)
    lines = (line for change in changes for line in (*change.added, *change.removed))
    return {change.path for change in changes} | {word for line in lines for word in re.findall(r"\w+", line)}


def _list_word_stems(text: str) -> set[str]:
    return {word[:5] for word in re.findall(r"\w{4,}", text.lower())}


def _contains_most(container: set[str], items: set[str]) -> bool:
    return 2 * len(container & items) > len(items)
