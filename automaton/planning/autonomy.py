"""The level at which a loop really runs, and whether it is slowed down. Pure."""

from collections.abc import Sequence
from datetime import date

from automaton.domain import review_statistics
from automaton.domain.run import RunSummary
from automaton.domain.run_spec import Brief
from automaton.storage.spend import LoopSpend, Spend

THROTTLE = 0.8


def short_of_l3(
    brief: Brief, runs: Sequence[RunSummary], settled: Sequence[review_statistics.Review], night: date
) -> list[str]:
    """What keeps a loop from landing its own work. Empty if nothing does."""
    everything = any(not pattern.strip("*/?") for pattern in brief.allowlist)
    fenced = brief.allowlist and (not everything or brief.allowlist[-1].startswith("!"))
    lacks = [*(["an allowlist"] if not fenced else []), *(["a check"] if not brief.check else [])]
    return lacks + review_statistics.short_of_l3(runs, settled, night)


def slowed(brief: Brief, spend: Spend, settled: Sequence[review_statistics.Review], night: date) -> str | None:
    """Why a loop runs half as often, if it does."""
    if any(spend.project[period] > THROTTLE * brief.charter.caps[period] for period in ("week", "month")):
        return f"spend is above {THROTTLE:.0%} of the 7-day or monthly cap"
    if brief.loop_total and spend.loops.get(brief.owner, LoopSpend()).total > THROTTLE * brief.loop_total:
        return f"it has spent over {THROTTLE:.0%} of its total budget"
    return review_statistics.slow_down(settled, night)
