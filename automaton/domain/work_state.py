"""What carries over from run to run. As with runs, a new field needs a default, and a changed one a migration."""

from msgspec import Struct

from automaton.config.project_directory import Write
from automaton.domain.plan_progress import Course
from automaton.domain.run import Outcome, Reason, Rejection, Rework, Trouble
from automaton.domain.upstream import Upstream


class Edits(Struct):
    """Two commits in the mirror: where a maker began, and what it left."""

    start: str
    snapshot: str
    unreviewed: int | None = None  # the run, if its maker had finished and only a verdict was lacking
    authors: list[str] = []  # the models that made them, none of which may check them
    onto: str | None = None  # of a refresh: the tip of the proposal that they hold


class Hold(Struct):
    """A pause or a kill."""

    reason: Reason
    why: str
    until: float | None = None
    automatic: bool = False
    spared: list[str] = []  # work that has been resumed by name, where the whole project is killed

    def at(self, moment: float) -> "Hold | None":
        return self if self.until is None or moment < self.until else None


class Proposal(Struct):
    branch: str
    base: str
    start: str
    tip: str
    runs: list[int]
    identity: str
    title: str
    cursor: str | None = None
    seen: list[str | None] = []  # the base and the branch when they were last compared
    edited: bool = False  # by the operator's own commits
    fork: tuple[str, str] | None = None  # a tip of its branch, and where that parted from the base
    delivery: str = "branch"
    url: str = ""  # of its pull request
    after: str = ""  # the work on whose proposal it stands
    copies: list[str] = []  # of its commits, which `accept` signed or moved, and is putting in the base


class Decision(Struct):
    """The operator's, or a landing."""

    at: str
    kind: str  # accepted, rejected, landed, undone; explained, revised, answered, overridden; and a few more
    runs: list[int] = []
    night: str = ""  # of the first of those
    why: str = ""  # the operator's words
    identity: str = ""  # of the goal that they are about
    edited: bool = False
    commits: list[str] = []  # as they are in the base
    since: str | None = None  # if known, the change is all from here to the last of those
    patch: str = ""  # the fingerprint of a change that was turned down


class Undoing(Struct):
    """A revert, from before its base moves until that is recorded."""

    base: str
    head: str  # what it is made on
    commit: str
    decision: Decision


class WorkState(Struct):
    identity: str = ""
    retired: bool = False
    iterations: int = 0
    accepted: int = 0
    failures: int = 0
    idle_nights: int = 0
    question: str = ""
    wording: str = ""  # when the question was asked; any other is taken as the answer
    goal: str = ""  # only of an order that is in no file
    own_terms: tuple[list[str], str | None] | None = None  # that goal's allowlist and check
    last_night: str | None = None  # of the last run that counts for cadence
    last_run: int | None = None
    last_run_at: str | None = None
    last_run_night: str | None = None
    last_outcome: Outcome | None = None
    last_idle_night: str | None = None
    last_reject_reason: str = ""
    rejections: list[Rejection] = []
    base: str = ""
    first_cursor: str | None = None
    cursor: str | None = None
    kept: Edits | None = None
    undelivered: int | None = None  # an approved run
    proposal: Proposal | None = None  # the one that waits
    dropped: Proposal | None = None  # the last one, if its branch was deleted; it may yet be merged elsewhere
    settled_tip: str | None = None  # of a merged proposal, whose branch may be used again
    own_commits: list[str] = []  # what a squash or a cherry-pick made of its last proposal
    retry_at: float = 0
    purpose: str = ""
    purpose_since: int = 0  # the first run that had it; earlier ones earn it nothing
    hold: Hold | None = None
    rework: Rework | None = None
    course: Course | None = None
    dismissed: str | None = None  # the commit at which its last run's triage found nothing to do
    item: str = ""  # the key of its last work item
    items: dict[str, bool] = {}  # by key: True if it is dealt with, False if it is put off behind the others
    target: str = ""  # its key, if it is one of a loop's targets
    unposted: list[int] = []  # runs
    ledger: dict[str, str] = {}  # its detector's memory
    quiet: str = ""  # a digest of all that its detector had before it, when it last found nothing
    undoing: Undoing | None = None

    def of(self, identity: str) -> "WorkState":
        """A new goal under an old id inherits nothing but a hold, and the branch, which it must wait for."""
        if identity == self.identity:
            return self
        return WorkState(
            identity, undelivered=self.undelivered, proposal=self.proposal, settled_tip=self.settled_tip, hold=self.hold
        )


class PlanUse(Struct):
    """A subscription's tightest window, as its CLI last reported it."""

    left_percent: float
    resets_at: float


class Outage(Struct):
    """Why a model, or every model of one credential, is not being called."""

    trouble: Trouble
    message: str
    until: float
    count: int = 1  # in a row
    since: float = 0


class JobRun(Struct):
    """The last turn of a periodic job."""

    at: float
    result: str
    failed: bool = False
    retry_at: float = 0


class ProjectState(Struct):
    git_dir: str
    caps: dict[str, float] = {}
    trusted: dict[str, str] = {}  # control file: digest
    first_poll: str | None = None
    paused: str = ""  # why automaton paused it
    advised: bool = False  # that one model reviews its own work
    hold: Hold | None = None
    queue: list[str] = []  # tasks
    unsent: str = ""  # why the last notification failed
    jobs: dict[str, JobRun] = {}
    upstreams: dict[str, Upstream] = {}  # by base
    owed: list[Write] = []  # files that are still to be written
    premature_nights: list[str] = []  # nights that were planned before they began, by a clock that was ahead
