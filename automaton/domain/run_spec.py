"""One piece of work, with every default and override settled."""

from collections.abc import Callable
from typing import Any, Literal

from msgspec import Struct, structs

from automaton.config.charter import Charter
from automaton.config.entries import Entry, owner
from automaton.config.loops import CONTINUOUS, Loop
from automaton.config.plan_file import Plan
from automaton.config.task import Task
from automaton.domain.plan_progress import Step
from automaton.domain.recipe import Detection, Recipe
from automaton.domain.run import Reason, Skip, WorkItem
from automaton.git.user_repository import PREFIX
from automaton.model_assignment import Cast
from automaton.project import Project, digest
from automaton.text import usd

# The audit is above the engine, so it is handed in. It is told which work asks, and whether only for a report.
Audit = Callable[[Project, str, bool], list[WorkItem]]


class Brief(Struct, kw_only=True):
    entry: Entry
    charter: Charter
    recipe: Recipe
    identity: str  # a digest of an order's goal; empty for a loop
    goal: str
    done_when: str
    base: str
    check: str | None
    budget: float
    cast: Cast | None  # None if the recipe needs no model
    filled: dict[str, list[str]] = {}  # role: the models that had it before this run
    read_only: bool = False
    manual: bool = False
    lands: bool = False  # it has earned L3
    flags: list[str] = []
    audit: Audit | None = None
    plan: Plan | None = None
    step: Step | None = None
    pending: list[str] = []  # the keys of the steps that are still to do
    left: float = 0  # of a plan's budget, where `budget` is one run's part of it
    after: str = ""  # the work whose branch it builds on
    settings: dict[str, Any] = {}  # for its recipe
    no_model: Skip | None = None  # why a recipe that may use a model has none

    @property
    def id(self) -> str:
        return self.entry.id

    @property
    def owner(self) -> str:
        """The id that its money, its capacity and its record go by."""
        return owner(self.id)

    @property
    def loop(self) -> Loop | None:
        return self.entry if isinstance(self.entry, Loop) else None

    @property
    def kind(self) -> Literal["order", "loop", "task"]:
        return "loop" if self.loop else "task" if isinstance(self.entry, Task) else "order"

    @property
    def wording(self) -> str:
        return digest(repr((self.goal, self.done_when, self.entry.out_of_scope, self.entry.if_blocked)).encode())[:16]

    @property
    def purpose(self) -> str:
        said = [self.loop.scope, self.loop.iteration, self.recipe.name] if self.loop else []
        return digest(repr([" ".join(each.lower().split()) for each in said]).encode())[:16]

    @property
    def continuous(self) -> bool:
        return bool(self.loop and self.loop.cadence == CONTINUOUS)

    @property
    def branch(self) -> str:
        return PREFIX + self.id

    @property
    def delivery(self) -> str:
        return self.entry.delivery or self.recipe.delivery or self.charter.delivery

    @property
    def loop_total(self) -> float | None:
        return self.loop.budget_loop_total_usd if self.loop else None

    @property
    def max_attempts(self) -> int:
        return self.entry.max_attempts or self.charter.max_attempts

    @property
    def allowlist(self) -> list[str]:
        return self.entry.allowlist or self.recipe.allowlist or self.charter.allowlist

    @property
    def denylist(self) -> list[str]:
        return [*self.charter.denylist, *self.entry.denylist]

    @property
    def must_turn_green(self) -> bool:
        return self.recipe.repairs if self.loop else self.entry.check is not None

    @property
    def stop_commands(self) -> list[str]:
        return [stop.value for stop in self.loop.stop if stop.kind == "command"] if self.loop else []

    def needs_model(self, found: Detection | None) -> bool:
        return not (found and (found.watch or (self.recipe.make and not found.needs_model)))

    def lacks_model(self) -> Skip | None:
        """Why it is held up, if what it found needs a model."""
        if not (why := self.no_model):
            return None
        reason = Reason.NO_MODEL if why.reason == Reason.INVALID else why.reason
        return Skip(why.work, reason, f"what it found needs a model: {why.detail}")

    def without_model(self, why: Skip | None = None) -> "Brief":
        flags = [flag for flag in self.flags if flag not in ("same-model", "stand-in")]
        return structs.replace(self, cast=None, budget=0, flags=flags, no_model=why)

    def shortfall(self, room: float, cap: str) -> Skip | None:
        """A run starts only if its whole budget fits."""
        detail = f"its budget is {usd(self.budget)}, and {cap} leaves {usd(room)}"
        return Skip(self.id, Reason.BUDGET, detail) if self.budget > room else None
