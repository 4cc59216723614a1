"""What the journal holds about GitHub: what was last seen there, and what is still to be sent."""

from collections.abc import Mapping
from typing import Any, TypeVar

from msgspec import Struct, json

from automaton.storage.project_store import Journal

ISSUES, RUNS, ALERTS = "issues", "workflow runs", "Dependabot alerts"  # the feeds
LABEL = "loop-automation"
ISSUE, PULL_REQUEST = "issue", "pull_request"


class Item(Struct, kw_only=True):
    """An open issue or pull request."""

    number: int
    title: str
    is_pull: bool
    author: str
    by_bot: bool = False
    draft: bool = False
    locked: bool = False
    labels: list[str] = []  # in lower case
    comments: int = 0
    closes: int = 0  # the issue, if this is a loop's fix for one
    updated: float


class FailedRun(Struct):
    workflow: int
    name: str
    branch: str
    commit: str
    url: str


class Seen(Struct):
    """The repository's feeds, as far as they have been read."""

    repository: str = ""
    since: float = 0  # by GitHub's clock
    items: dict[int, Item] = {}
    failed: dict[int, FailedRun] = {}
    runs: list[int] = []  # the newest completed ones
    alerts: dict[int, dict[str, Any]] = {}


class Link(Struct):
    """How talking to GitHub goes."""

    read: dict[str, int] = {}  # feed: when it was last read, in turns
    problems: dict[str, str] = {}  # by feed, work or run: what GitHub refused
    retry_at: dict[str, float] = {}
    offline: str = ""
    wait_until: float = 0
    version: int = 0  # rises with all that could give a detector something to do


class Case(Struct, kw_only=True):
    """An issue or a pull request as one loop's target."""

    number: int = 0
    kind: str = ""  # empty if it was looked at and is not for this loop
    stamp: str = ""  # of all that it was made from
    branch: str = ""  # this and the next three are set where the work is on a pull request's head
    head: str = ""
    into: str = ""
    fork_point: str = ""  # once its commits have been fetched
    subject: dict[str, Any] = {}
    events: dict[str, Any] | None = None  # what asks for a run, by keys that never come back; None if nothing need
    once: bool = False  # whether its events are all one request

    @property
    def base_name(self) -> str:
        return f"pull request #{self.number}"

    def fresh(self, ledger: Mapping[str, str]) -> dict[str, Any]:
        found = {key: event for key, event in (self.events or {}).items() if key not in ledger}
        return {} if self.once and found != self.events else found

    def is_open(self, ledger: Mapping[str, str]) -> bool:
        return bool(self.kind and (self.events is None or self.fresh(ledger)))


class Pull(Struct, kw_only=True):
    """A work's proposal on GitHub."""

    branch: str = ""
    pushed: list[str] = []  # the last commits that were, or were about to be, put on that branch
    sent: str = ""  # the proposal's tip, once all has been done for it
    number: int = 0
    url: str = ""
    stamp: float = 0  # its `updated`, when it was last looked at
    runs: list[int] = []
    merges_itself: bool = False
    shared: bool = False  # others have pushed to it, so it only ever moves forward
    followed: str = ""  # their tip, to which the local branch was moved
    ground: str = ""  # the head of an earlier pull request, on which it may build


T = TypeVar("T", Seen, Link, Case, Pull)
# The values of the `kind` column. They stay as they are when a class is renamed.
STORED_KINDS: dict[type[Struct], str] = {Seen: "Seen", Link: "Link", Case: "Case", Pull: "Pull"}


class ForgeLog:
    def __init__(self, journal: Journal) -> None:
        self.db, self.project = journal.db, journal.project

    def all(self, kind: type[T]) -> dict[str, T]:
        rows = self.db.rows(
            "SELECT key, data FROM forge WHERE project = ? AND kind = ?", self.project, STORED_KINDS[kind]
        )
        return {key: json.decode(data, type=kind) for key, data in rows}

    def get(self, kind: type[T], key: str = "") -> T | None:
        query = "SELECT data FROM forge WHERE project = ? AND kind = ? AND key = ?"
        rows = self.db.rows(query, self.project, STORED_KINDS[kind], key)
        return json.decode(rows[0][0], type=kind) if rows else None

    def put(self, record: T, key: str = "") -> None:
        values = (self.project, STORED_KINDS[type(record)], key, json.encode(record))
        self.db.rows("REPLACE INTO forge VALUES (?, ?, ?, ?)", *values)

    def drop(self, kind: type[T], key: str) -> None:
        self.db.rows(
            "DELETE FROM forge WHERE project = ? AND kind = ? AND key = ?", self.project, STORED_KINDS[kind], key
        )

    def link(self) -> Link:
        return self.get(Link) or Link()

    def has_business(self) -> bool:
        """Whether anything is open on GitHub, waits to be sent there, or stands refused."""
        query = """SELECT 1 FROM forge WHERE project = ?1 AND (kind = 'Pull'
                       OR kind = 'Link' AND json_extract(CAST(data AS TEXT), '$.problems') != '{}') UNION ALL
                   SELECT 1 FROM work WHERE project = ?1 AND (
                       json_extract(CAST(data AS TEXT), '$.proposal.delivery') != 'branch'
                       OR json_array_length(CAST(data AS TEXT), '$.unposted')) LIMIT 1"""
        return bool(self.db.rows(query, self.project))
