"""Runs, and how they end. Records are stored as JSON: a new field needs a default, and a changed one a migration."""

from enum import StrEnum
from typing import Literal

from msgspec import Struct

from automaton.domain.plan_progress import Step


class Outcome(StrEnum):
    PROPOSED = "proposed"
    LANDED = "landed"
    REPORTED = "reported"
    NO_OP = "no-op"
    WATCH = "watch"
    REJECTED = "rejected"
    BLOCKED = "blocked"
    INCONCLUSIVE = "inconclusive"
    OVER_BUDGET = "over-budget"
    TIMED_OUT = "timed-out"
    DEFERRED = "deferred"
    INTERRUPTED = "interrupted"
    ERROR = "error"


class Reason(StrEnum):
    PAUSED = "paused"
    LOOPS_OFF = "loops-off"
    INACTIVE = "inactive"
    INVALID = "invalid"
    UNTRUSTED = "untrusted"
    EXPIRED = "expired"
    STOPPED = "stopped"
    NOT_DUE = "not-due"
    PARKED = "parked"
    CIRCUIT_BREAKER = "circuit-breaker"
    BUDGET = "budget"
    CAPACITY = "capacity"
    AWAITING_REVIEW = "awaiting-review"
    NO_CHANGES = "no-changes"
    NO_MODEL = "no-model"


class Trouble(StrEnum):
    """How a call failed, where that is no fault of the work."""

    LIMIT = "limit"
    LOGIN = "login"
    BUSY = "overload"
    UNKNOWN = "unknown-model"
    CRASH = "crash"


class Skip(Struct, frozen=True):
    work: str
    reason: Reason
    detail: str


class Rejection(Struct):
    files: list[str] = []
    issue: str = ""
    fix: str = ""

    def __str__(self) -> str:
        where = f"{', '.join(self.files)}: " if self.files else ""
        return f"{where}{self.issue}" + (f" Fix: {self.fix}" if self.fix else "")


class FileStat(Struct):
    path: str
    added: int
    removed: int


class Evidence(Struct):
    """One execution of the check."""

    command: str
    exit_code: int
    seconds: float
    output: str  # its end
    timed_out: bool = False
    failing: list[str] = []
    passing: int = 0
    flaky: bool = False
    steps: list[int] = []  # exit codes, where the check went on after a command failed
    failed: int = 0  # counted as `passing` is
    note: str | None = None  # why `exit_code` is not the shell's, or what could not be measured
    ignored_failures: dict[str, int] = {}  # exit codes that the shell discarded, of commands that are not tests
    is_inconclusive: bool = False  # it exited with 0, but did not test what the change asks for; `note` says why

    @property
    def passed(self) -> bool:
        return self.exit_code == 0 and not self.timed_out and not self.is_inconclusive


class Tokens(Struct):
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(*(getattr(self, name) + getattr(other, name) for name in self.__struct_fields__))

    @property
    def total(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write


class Call(Struct, kw_only=True):
    id: int = 0
    role: str
    attempt: int
    model: str
    reserved: float
    cost: float  # the reservation, until something is measured
    estimated: bool = True
    tokens: dict[str, Tokens] = {}  # by the name of the model that answered
    billing: str = ""
    answered_as: list[str] = []
    repair: bool = False  # it only restated the last call's answer
    trouble: Trouble | None = None
    seconds: float = 0


class Rework(Struct):
    """Why a work runs again out of turn."""

    note: str = ""  # the operator's words
    misfit: str = ""  # why its proposal no longer fits the base, and so must be made anew on it
    authors: list[str] = []  # of that proposal


class WorkItem(Struct, frozen=True):
    """What one iteration takes from a loop's work source."""

    key: str
    text: str
    once: bool = False  # whatever a finished run makes of it, it gets no other


class Post(Struct, kw_only=True):
    """What a run has to say on an issue or a pull request."""

    number: int
    keys: list[str]  # of the events that it answers
    comment: str = ""
    tells_outcome: bool = False  # in place of a comment of the maker's
    add: list[str] = []  # labels
    remove: list[str] = []
    refused: list[str] = []  # actions that its recipe does not allow
    sent: bool = False


class Run(Struct, kw_only=True):
    id: int = 0
    work: str
    kind: Literal["order", "loop", "task"]
    identity: str  # of an order's goal; empty for a loop
    wording: str = ""  # a digest of all that its entry says
    purpose: str = ""  # a digest of what a loop is for
    goal: str = ""  # only of an order that is in no file
    own_terms: tuple[list[str], str | None] | None = None  # that goal's allowlist and check
    title: str
    asked: str = ""  # its goal, for the operator to read
    night: str
    started: str
    budget: float
    manual: bool = False
    listed: bool = True  # in a control file
    has_detector: bool = False
    item: WorkItem | None = None
    plan: str = ""  # its order's file
    step: Step | None = None
    after: str = ""  # the work on whose proposal its own stands
    seconds: float = 0
    phase: str = "starting"
    outcome: Outcome | None = None  # None while it runs
    reason: str = ""
    attempts: int = 0
    flags: list[str] = []
    flagged: dict[str, str] = {}  # where in the change the gates saw cause for a flag
    maker: str | None = None
    checker: str | None = None
    answered_as: list[str] = []  # each model that edited, as the roster and as its API name it
    triaged: bool = False  # or, of a task, planned or reviewed
    trouble: Trouble | None = None  # what ended it, if that was no fault of the work
    crash_was_paid: bool = False  # then it takes its turn, or it would be paid for again at every chance
    base: str = ""
    start: str = ""  # the commit that it builds on
    behind: str | None = None  # the operator's own base, if `start` is its upstream and ahead of it
    base_note: str = ""
    onto: str | None = None  # where its branch was when it began
    stacked: bool = False  # whether `start` is a waiting proposal
    rework: Rework | None = None
    reworks: bool = False  # whether it revises or refreshes a waiting proposal, and adds no change of its own
    lands: bool = False  # at L3
    since: str | None = None
    cursor: str | None = None  # where the cursor goes if this work is accepted
    snapshot: str | None = None
    approved: str | None = None  # the commit to deliver; journalled before any ref moves
    branch: str | None = None
    files: list[FileStat] = []
    omitted: dict[str, str] = {}  # by path, why the maker's edit of it is not in the change
    packages: list[str] = []  # those that it adds to a manifest or a lock file
    baseline: Evidence | None = None  # only a red one
    check: Evidence | None = None
    base_tests: Evidence | None = None  # the base's own suite, on the candidate
    verdict: str | None = None
    verdict_reason: str = ""
    rejections: list[Rejection] = []
    earlier: list[str] = []  # why each attempt before the last failed
    status: str = ""
    summary: str = ""
    subject: str = ""  # as the maker offers it, and then as its commit has it
    next: str = ""
    observations: list[str] = []
    question: str = ""
    retry_at: float = 0
    cursor_moves: bool = False  # it found nothing to do, and the checker agreed
    target: str = ""
    if_settled: dict[str, str] = {}  # for the ledger
    if_tried: dict[str, str] = {}
    delivery: str = "branch"
    remote_base: str = ""  # the base's name on GitHub
    on_pull: int = 0  # the pull request whose head is its base
    closes: int = 0  # the issue that it fixes
    pull_request: str | None = None  # its address
    post: Post | None = None

    @property
    def name(self) -> str:
        return f"run-{self.id}"

    @property
    def worked(self) -> bool:
        """Whether it counts as a go at the work."""
        return bool(self.attempts or self.triaged) and (not self.trouble or self.crash_was_paid)

    @property
    def refreshes(self) -> bool:
        return bool(self.reworks and self.rework and self.rework.misfit)

    def flag(self, name: str) -> None:
        if name not in self.flags:
            self.flags.append(name)


class RunSummary(Struct, kw_only=True):
    """A few fields of a stored Run, which are quick to read for a year of them; and what it used."""

    id: int
    work: str
    kind: str
    night: str
    outcome: Outcome | None
    manual: bool = False
    reworks: bool = False
    step: Step | None = None
    status: str = ""
    seconds: float = 0
    attempts: int = 0
    maker: str | None = None
    observations: list[str] = []
    cost: float = 0
    tokens: int = 0


class RunRemains(Struct, kw_only=True):
    """The fields of a stored Run that say what it holds on disk."""

    id: int
    outcome: Outcome | None = None
    started: str
    base: str = ""
    start: str = ""
    snapshot: str | None = None
    approved: str | None = None
