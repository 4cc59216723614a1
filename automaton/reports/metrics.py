"""How well each loop, and each maker, is doing."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, time
from statistics import fmean

from msgspec import Struct

from automaton.config.entries import owner
from automaton.domain import review_statistics
from automaton.domain.run import Reason, RunSummary
from automaton.storage.project_store import Journal
from automaton.storage.rules import ERRANDS


class Measures(Struct, kw_only=True):
    """A rate is from 0 to 1, and None where there is nothing to divide by."""

    id: str
    runs: int
    skips: int
    reviewed: int
    accepted: int
    landed: int
    cost_usd: float
    approval_rate: float | None
    skip_rate: float | None
    average_runtime_seconds: float | None
    token_usage: float | None  # for each run
    merge_rate: float | None
    override_rate: float | None
    consecutive_failures: int


class Maker(Struct):
    model: str
    runs: int = 0
    accepted: int = 0
    cost_usd: float = 0  # of all its runs, with their checkers, whatever became of them
    cost_per_accepted_usd: float | None = None


class Metrics(Struct):
    loops: list[Measures]
    orders: Measures  # all of them together
    makers: list[Maker]


def measure(
    journal: Journal, listed: Sequence[str], starts: time, first: date = date.min, last: date = date.max
) -> Metrics:
    """Over the runs of those nights, and the proposals that were settled in them. Nights begin at `starts`."""
    span = (first.isoformat(), last.isoformat())
    runs, states = [run for run in journal.summaries(*span) if run.work not in ERRANDS], journal.states()
    every: dict[str, list[review_statistics.Review]] = defaultdict(list)
    for work, decisions in journal.all_decisions().items():
        every[owner(work)] += review_statistics.reviews(decisions)
    failing: dict[str, int] = defaultdict(int)
    for work, state in states.items():
        failing[owner(work)] = max(failing[owner(work)], state.failures)
    settled = {work: [each for each in its if each.settled_in(first, last, starts)] for work, its in every.items()}
    skips = [
        owner(skip.work)
        for night in journal.nights(*span)
        for skip in night.skipped
        if skip.reason == Reason.NO_CHANGES
    ]
    by_loop: dict[str, list[RunSummary]] = defaultdict(list, {work: [] for work in listed})
    for run in runs:
        by_loop[owner(run.work) if run.kind == "loop" else ""].append(run)
    of_orders = by_loop.pop("", [])
    loops = [
        _measures(work, its, settled.get(work, []), skips.count(work), failing[work]) for work, its in by_loop.items()
    ]
    orders = [each for work, its in settled.items() if work in states and states[work].identity for each in its]
    kept = [each.runs for its in every.values() for each in its if not each.turned_down]
    failures = max((states[run.work].failures for run in of_orders if run.work in states), default=0)
    return Metrics(loops, _measures("orders", of_orders, orders, 0, failures), _makers(runs, kept))


def _measures(
    work: str, runs: list[RunSummary], settled: list[review_statistics.Review], skips: int, failures: int
) -> Measures:
    rates = review_statistics.rates(runs, settled)
    return Measures(
        id=work,
        runs=len(runs),
        skips=skips,
        reviewed=rates.reviewed,
        accepted=sum(each.fate == "accepted" for each in settled),
        landed=sum(each.fate == "landed" for each in settled),
        cost_usd=round(sum((run.cost for run in runs), 0.0), 6),
        approval_rate=rates.approval,
        skip_rate=skips / (skips + len(runs)) if skips or runs else None,
        average_runtime_seconds=round(fmean(run.seconds for run in runs), 2) if runs else None,
        token_usage=round(fmean(run.tokens for run in runs)) if runs else None,
        merge_rate=rates.merge,
        override_rate=rates.override,
        consecutive_failures=failures,
    )


def _makers(runs: list[RunSummary], kept: list[list[int]]) -> list[Maker]:
    """Each iteration of a loop is a change. An order's proposal is one, however many runs made it."""
    firsts, stacked = {each[0] for each in kept}, {run for each in kept for run in each[1:]}
    found: dict[str, Maker] = {}
    for run in runs:
        if run.maker and (run.attempts or run.cost):
            maker = found.setdefault(run.maker, Maker(run.maker))
            maker.runs += 1
            maker.cost_usd += run.cost
            maker.accepted += run.id in firsts or (run.id in stacked and run.kind == "loop" and not run.reworks)
    for maker in found.values():
        maker.cost_usd = round(maker.cost_usd, 6)
        maker.cost_per_accepted_usd = round(maker.cost_usd / maker.accepted, 6) if maker.accepted else None
    return list(found.values())
