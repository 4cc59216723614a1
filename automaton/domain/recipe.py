"""How a loop works. The engine takes this as an argument and knows no recipe by name."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from automaton.config.fields import Parsers
from automaton.config.recipe import WorkSource
from automaton.domain.run import Evidence, Post, Rejection
from automaton.git.command import Git
from automaton.git.history import Commit
from automaton.project import Project


class Failed(Exception):
    """A detector or a model-free maker could not do its job. The run ends in `error`, with this message."""


class Scene(Struct, kw_only=True):
    """What a detector may look at."""

    git: Git  # the user's repository, for reading
    head: str  # the base branch's tip
    start: str  # what a maker would build on: `head`, or the loop's waiting proposal
    since: str
    commits: list[Commit]  # after the cursor, without the loop's own
    # Runs a program, read-only and sandboxed, with these files and variables, and returns its stdout.
    execute: Callable[[Sequence[str], Mapping[str, bytes], Mapping[str, str]], str]
    check: Callable[[str], Evidence] | None = None  # runs the check once, on a commit in the history of `start`
    today: date = date.min
    branch: str = ""  # the base
    target: str = ""  # such as integration:main
    again: bool = False  # the operator asks, so what was tried before may be tried again
    has_model: bool = True
    rejected: bool = False  # the operator turned its last proposal down
    first: bool = True  # no cursor has moved yet
    settings: Mapping[str, Any] = {}  # those that the operator gave, read by the recipe's `options`
    ledger: Mapping[str, str] = {}  # what this target's earlier detections asked to have remembered
    work: str = ""
    project: Project | None = None  # for a detector whose facts are in the journal
    may_change: Callable[[str], bool] = lambda _: True  # by the allowlist and the denylist


class Detection(Struct):
    skip: bool
    result: Any = None
    verifier_context: str | None = None
    note: str = ""  # why it skips
    watch: str = ""  # ends the run as `watch`, for this reason, with no model call
    until: str | None = None  # where the cursor goes, if the facts stop short of `head`
    needs_model: bool = False  # of a recipe with `may_use_model`; what `make` writes is then the maker's draft
    # For the ledger, which only finalize writes. An empty value removes its key.
    settled: dict[str, str] = {}  # on a skip, a proposal, a landing, a report or an approved "nothing to do"
    tried: dict[str, str] = {}  # also when the run is rejected, changes nothing, or ends in `watch`
    observations: list[str] = []  # suggested orders that need no model
    finding: str = ""  # all that a maker would go by. Once it has left this as it was, it is not paid for it again
    private: Any = None  # for the recipe's `make` and `verify`; no prompt gets it


class Answer(Struct):
    """A maker's."""

    status: Literal["done", "progress", "nothing", "watch", "blocked"] = "done"
    summary: str = ""
    next: str = ""
    observations: list[str] = []
    question: str = ""
    subject: str = ""
    resolve: bool = False  # it has changed a manifest, and waits for the packages
    actions: list[dict[str, str]] = []  # on GitHub, each with its `type` and `value`


class Attempt(Struct):
    """A change that has passed the gates, for a recipe to measure."""

    git: Git  # the mirror
    start: str
    snapshot: str
    detection: Detection


class Revision(Struct):
    """A model's second go at a proposal, for which no detector was asked."""

    git: Git  # the mirror
    fork: str  # where `start` leaves the base
    start: str
    earlier: str  # the proposal's tip. It is `start`, unless the proposal is made anew on the base
    snapshot: str
    settings: Mapping[str, Any]


class Overview(Struct):
    """A repository, as far as is needed to say whether a recipe suits it."""

    git: Git
    head: str
    paths: list[str]
    has_check: bool


class Recipe(Struct, frozen=True, kw_only=True):
    name: str = ""
    description: str = ""
    detect: Callable[[Scene], Detection] | None = None
    looks_outside: bool = False  # its detector's answer can change while the branch stands still
    make: Callable[[Path, Detection], Answer] | None = None  # a maker that needs no model; it edits that folder
    may_use_model: bool = False  # besides `make`, where a detection asks for one
    verify: Callable[[Attempt], list[Rejection]] | None = None  # mechanical; it comes before the check
    verify_revision: Callable[[Revision], list[Rejection]] | None = None
    repairs: bool = False  # it may start on a red base, and must turn the check green
    needs_check: bool = False
    maker_prompt: str = ""
    checker_prompt: str = ""
    triage_prompt: str = ""
    has_triage: bool = False
    models: dict[str, str] = {}  # by role
    command: tuple[str, ...] = ()  # a harness of its own
    allowlist: list[str] = []
    source: WorkSource | None = None  # where each iteration gets its one item
    level: str = "L2"  # of a loop that names none
    only_reports: bool = False  # it has no other level than L1
    delivery: str = ""  # of a loop that names none, before the charter's
    intake: str = ""  # the module whose INTAKE says what it needs from GitHub
    acts: Callable[[Detection, Answer], Post] | None = None  # which of a maker's actions are applied
    options: Parsers = {}  # the settings that it takes
    required: tuple[str, ...] = ()  # those of them that it cannot do without
    settings: dict[str, str] = {}  # as loop.json gives them; a loop's own come first
    entry: dict[str, str] = {}  # what `loop add` writes, by key of LOOPS.md; and its `title`
    fits: Callable[[Overview], str | None] | None = None  # why `init` suggests it, if it does
