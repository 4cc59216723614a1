"""The parts of GitHub's replies that are read."""

from datetime import datetime
from typing import Any

from msgspec import Struct


class User(Struct):
    login: str
    type: str = "User"


class Authored(Struct, kw_only=True):
    user: User | None = None  # None if the account was deleted

    @property
    def author(self) -> str:
        return self.user.login if self.user else ""

    @property
    def by_bot(self) -> bool:
        return bool(self.user and self.user.type == "Bot")


class Label(Struct):
    name: str = ""


class Repository(Struct):
    full_name: str
    default_branch: str = ""
    allow_merge_commit: bool = True
    allow_squash_merge: bool = True
    permissions: dict[str, bool] = {}

    def merge_method(self, squash: bool) -> str:
        """One that the repository allows, unless a squash was asked for."""
        if squash or (self.allow_squash_merge and not self.allow_merge_commit):
            return "squash"
        return "merge" if self.allow_merge_commit else "rebase"


class Issue(Authored, kw_only=True):
    number: int
    title: str
    state: str
    body: str | None = None
    labels: list[str | Label] = []
    comments: int = 0
    draft: bool = False
    locked: bool = False
    updated_at: datetime
    pull_request: dict[str, Any] | None = None


class Comment(Authored, kw_only=True):
    """On an issue or on a line; or a review."""

    id: int
    body: str | None = None
    created_at: datetime | None = None
    submitted_at: datetime | None = None
    updated_at: datetime | None = None
    path: str | None = None
    line: int | None = None
    diff_hunk: str | None = None

    @property
    def at(self) -> float:
        """Never, for a review that is still a draft."""
        return moment.timestamp() if (moment := self.created_at or self.submitted_at) else float("inf")

    @property
    def edited(self) -> float:
        return self.updated_at.timestamp() if self.updated_at else 0


class Event(Struct):
    id: int
    event: str
    created_at: datetime
    actor: User | None = None
    label: Label | None = None


class LastEdit(Struct, rename="camel"):
    """The latest edit of an issue's body, which only GraphQL gives."""

    last_edited_at: datetime | None = None
    editor: User | None = None


class Side(Struct):
    ref: str
    sha: str
    repo: Repository | None = None


class PullRequest(Authored, kw_only=True):
    number: int
    node_id: str
    html_url: str
    state: str
    title: str
    body: str | None = None
    head: Side
    base: Side
    merged_at: datetime | None = None
    merge_commit_sha: str | None = None
    auto_merge: dict[str, Any] | None = None

    @property
    def is_fork(self) -> bool:
        return not (self.head.repo and self.base.repo and self.head.repo.full_name == self.base.repo.full_name)


class Branch(Struct):
    protected: bool


class Permission(Struct):
    permission: str


class WorkflowRun(Struct):
    id: int
    workflow_id: int
    event: str
    head_sha: str
    html_url: str
    head_branch: str | None = None
    name: str | None = None
    conclusion: str | None = None
    repository: Repository | None = None
    head_repository: Repository | None = None


class WorkflowRuns(Struct):
    workflow_runs: list[WorkflowRun]


class Step(Struct):
    name: str
    conclusion: str | None = None


class Job(Step, kw_only=True):
    id: int
    steps: list[Step] = []


class Jobs(Struct):
    jobs: list[Job]


class Alert(Struct):
    number: int
    html_url: str
    dependency: dict[str, Any]
    security_advisory: dict[str, Any]
    security_vulnerability: dict[str, Any]
