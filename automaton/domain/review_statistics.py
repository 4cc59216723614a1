"""A work's record with the operator, and what follows from it: L3, slowing down and an automatic kill. Pure."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime, time, timedelta
from typing import Literal, TypeVar

from msgspec import Struct

from automaton import clock
from automaton.domain.run import Outcome, RunSummary
from automaton.domain.work_state import Decision
from automaton.text import counted

WINDOW, LEAST = timedelta(days=14), 5
L3_APPROVAL, L3_MERGE, L3_OVERRIDE, SLOW_DOWN = 0.8, 0.9, 0.1, 0.3
APPROVED = (Outcome.PROPOSED, Outcome.LANDED)
Fate = Literal["accepted", "rejected", "landed", "undone"]
_FATES: dict[str, Fate] = {"accepted": "accepted", "rejected": "rejected", "landed": "landed", "undone": "undone"}
T = TypeVar("T")


class Review(Struct):
    """One proposal or landing, however many runs it holds, as it stands now."""

    runs: list[int]
    made: date
    at: datetime  # when it was settled
    fate: Fate
    edited: bool  # revised, or changed by the operator's own hand
    decision: Decision

    @property
    def turned_down(self) -> bool:
        return self.fate in ("rejected", "undone")

    def settled_in(self, first: date, last: date, night_starts: time) -> bool:
        return first <= clock.night_of(self.at, night_starts) <= last


class Rates(Struct):
    """None where there is nothing to divide by."""

    approval: float | None
    merge: float | None
    override: float | None
    reviewed: int


def reviews(decisions: Sequence[Decision]) -> list[Review]:
    """In the order in which they were first settled."""
    edited = {run for each in decisions if each.edited for run in each.runs}
    found: dict[int, Review] = {}
    for each in decisions:
        if each.runs and (fate := _FATES.get(each.kind)):
            at = datetime.fromisoformat(each.at).replace(tzinfo=None)
            made = date.fromisoformat(each.night) if each.night else at.date()
            found[each.runs[0]] = Review(each.runs, made, at, fate, not edited.isdisjoint(each.runs), each)
    return list(found.values())


def rates(runs: Sequence[RunSummary], settled: Sequence[Review]) -> Rates:
    """A landing is not reviewed, unless it is undone."""
    verdicts, reviewed = _verdicts(runs), _reviewed(settled)
    return Rates(
        share([run.outcome in APPROVED for run in verdicts]),
        share([each.fate == "accepted" for each in reviewed]),
        share([each.turned_down or each.edited for each in reviewed]),
        len(reviewed),
    )


def recent(runs: Sequence[RunSummary], settled: Sequence[Review], night: date) -> Rates:
    """Over two weeks, or the last five if those are more, so that a weekly loop can earn L3 and any can keep it."""
    since, verdicts = night - WINDOW, _verdicts(runs)
    reviewed = sorted(_reviewed(settled), key=lambda each: each.at)
    return rates(
        _at_least(verdicts, sum(run.night >= since.isoformat() for run in verdicts)),
        _at_least(reviewed, sum(each.at.date() >= since for each in reviewed)),
    )


def short_of_l3(runs: Sequence[RunSummary], settled: Sequence[Review], night: date) -> list[str]:
    """What the record lacks. Empty once L3 is earned."""
    now, age = recent(runs, settled, night), night - min((each.made for each in settled), default=night)
    lacks = [f"{counted((WINDOW - age).days, 'more day')} of record"] if age < WINDOW else []
    lacks += [counted(LEAST - now.reviewed, "more reviewed proposal")] if now.reviewed < LEAST else []
    for name, rate, bar in (("approval", now.approval, L3_APPROVAL), ("merge", now.merge, L3_MERGE)):
        lacks += [f"{name} above {bar:.0%} (it is {rate:.0%})"] if rate is not None and rate <= bar else []
    if now.override is not None and now.override >= L3_OVERRIDE:
        lacks.append(f"override below {L3_OVERRIDE:.0%} (it is {now.override:.0%})")
    return lacks


def slow_down(settled: Sequence[Review], night: date) -> str | None:
    now = recent([], settled, night)
    down = round(1 - now.merge, 9) if now.merge is not None else 0
    too_many = now.reviewed >= LEAST and down > SLOW_DOWN
    return f"{down:.0%} of its last {now.reviewed} proposals were turned down" if too_many else None


def kill(decisions: Sequence[Decision], night: date, all_rejected: bool) -> str | None:
    """Counted from when a kill was last lifted. `all_rejected` is false if it is free, or a proposal waits."""
    resumed = max((at for at, each in enumerate(decisions) if each.kind == "revived"), default=-1)
    since = {each.runs[0] for each in decisions[resumed + 1 :] if each.runs}
    settled = [each for each in reviews(decisions) if each.runs[0] in since]
    if [each.fate for each in settled if each.fate != "rejected"][-2:] == ["undone", "undone"]:
        return "you undid two of its changes in a row"
    last_kept = max((at for at, each in enumerate(settled) if not each.turned_down), default=-1)
    streak = settled[last_kept + 1 :]
    if (
        all_rejected
        and streak[1:]
        and night - streak[0].made >= WINDOW
        and streak[-1].made - streak[0].made >= WINDOW / 2
    ):
        return f"it has spent since {streak[0].made}, and all {len(streak)} of its proposals were turned down"
    return None


def turned_down(fates: Mapping[int, str]) -> bool:
    """Whether the latest of a work's proposals that was settled is rejected or undone."""
    return bool(fates) and fates[max(fates)] != "accepted"


def share(facts: Sequence[bool]) -> float | None:
    return sum(facts) / len(facts) if facts else None


def _verdicts(runs: Sequence[RunSummary]) -> list[RunSummary]:
    return [run for run in runs if run.outcome == Outcome.REJECTED or (run.outcome in APPROVED and not _is_part(run))]


def _is_part(run: RunSummary) -> bool:
    """An order that takes several runs is approved once, by its last."""
    return not run.step.is_last_review if run.step else run.kind != "loop" and run.status == "progress"


def _reviewed(settled: Sequence[Review]) -> list[Review]:
    return [each for each in settled if each.fate != "landed"]


def _at_least(items: list[T], count: int) -> list[T]:
    return items[-max(count, LEAST) :]
