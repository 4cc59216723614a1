"""What the steps of one run share."""

import time
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from msgspec import structs

from automaton import process, secrets
from automaton.domain.recipe import Detection
from automaton.domain.run import Outcome, Reason, Rejection, Run, Skip
from automaton.domain.run_spec import Brief
from automaton.domain.work_state import Decision, WorkState
from automaton.workspace.workspace import Bench

KILL_SECONDS = 0.2
Progress = Callable[[Run, float, str], None]  # the run, its spend, and the agent's last action


class Ending(Exception):
    """Ends the run from wherever it is."""

    def __init__(self, outcome: Outcome, reason: str) -> None:
        self.outcome, self.reason = outcome, reason


class CalledOff(Ending):
    def __init__(self, why: Skip) -> None:
        outcome = Outcome.DEFERRED if why.reason == Reason.PAUSED else Outcome.INTERRUPTED
        super().__init__(outcome, f"Called off while it ran ({why.reason}): {why.detail}")
        self.why = why


def interruption() -> Ending:
    return Ending(Outcome.INTERRUPTED, "Stopped by a signal, such as Ctrl-C.")


class Context:
    def __init__(
        self, bench: Bench, brief: Brief, run: Run, state: WorkState, reread: Callable[[], Brief | Skip], show: Progress
    ) -> None:
        self.bench, self.brief, self.run, self.state = bench, brief, run, state
        self.project, self.journal = bench.project, bench.project.journal
        self._reread, self._show = reread, show
        self.head = run.start  # the base branch's tip
        self.detection: Detection | None = None
        self.spent = 0.0  # by the calls that have ended
        self.call_seconds = 0.0
        self.passing_before = 0  # tests, on a green base; on one that must turn green, those that fail too
        self.plan_base_commit: str | None = None  # where a plan's branch begins, if this run builds on its steps
        self.plan_base_passing_count: int | None = None  # the tests that pass there
        self.changed_paths: list[str] = []
        self.guidance: str | None = None
        self.reviewers: dict[str, list[str]] = {}  # role: the names that answered in it, about this candidate
        self.triage_note = ""
        self.briefing = ""  # for the next prompt: what a task's phase is for, and what earlier ones left
        self.part: tuple[str, str] | None = None  # the goal and the definition of done of a plan's step
        self.review_from: str | None = None  # where the checker's diff begins, if before this run
        self.conflicts: list[str] = []  # the files in which a refresh begins with git's markers
        self.resolution = ""  # for a maker that is called again: what became of its manifests
        self.unresolved: list[Rejection] = []
        self.killable, self._looked = True, time.monotonic()
        self._names: Counter[str] = Counter()

    @cached_property
    def folder(self) -> Path:
        return self.project.store / "runs" / str(self.run.id)

    @property
    def decisions(self) -> list[Decision]:
        """The operator's, about this goal."""
        return [each for each in self.journal.decisions(self.run.work) if each.identity == self.run.identity]

    def enter(self, phase: str) -> None:
        if process.interrupted.is_set():
            raise interruption()
        self.run.phase = phase
        self.journal.save(self.run)
        self.show()

    def show(self, spending: float = 0, action: str = "") -> None:
        """This is called several times a second while anything runs, so it is also where a kill ends the run."""
        if self.killable and time.monotonic() > self._looked + KILL_SECONDS:
            self._looked = time.monotonic()
            names = {self.run.work, self.brief.owner}
            for hold in (self.journal.settings().hold, *(self.journal.state(name).hold for name in names)):
                if hold and hold.reason == Reason.STOPPED and names.isdisjoint(hold.spared):
                    raise CalledOff(Skip(self.run.work, hold.reason, hold.why))
        self._show(self.run, self.spent + spending, action)

    def refresh(self) -> None:
        """Read the control files again. Ends the run if the operator has called it off."""
        found = self._reread()
        if isinstance(found, Skip):
            raise CalledOff(found)
        before = self.brief
        if (found.check, found.base, found.read_only) != (before.check, before.base, before.read_only):
            raise Ending(Outcome.DEFERRED, "Its check, base or level was changed while it ran.")
        self.brief = structs.replace(found, cast=before.cast, filled=before.filled, recipe=before.recipe)

    def unused_name(self, name: str) -> str:
        self._names[name] += 1
        return name if self._names[name] == 1 else f"{name}-{self._names[name]}"

    def keep(self, name: str, text: str) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(secrets.mask(text), "utf-8", errors="replace")
