"""One command's dealings with a project's repository on GitHub."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from urllib.parse import quote

from automaton import clock
from automaton.errors import Refusal
from automaton.git import remote
from automaton.github import addresses, sanitize
from automaton.github.api import Api, Refused, Unreachable
from automaton.github.schemas import Branch, Comment, Permission, PullRequest, Repository, User
from automaton.process import orphans
from automaton.project import Project
from automaton.storage.github import ForgeLog, Pull


class Hub:
    def __init__(self, project: Project) -> None:
        self.project, self.journal, self.log = project, project.journal, ForgeLog(project.journal)
        self.link = self.log.link()
        self._down: Unreachable | None = None
        self._rights: dict[str, bool] = {}

    @contextmanager
    def talking(self, wait: float) -> Iterator[bool]:
        """Yields whether no other command is at it."""
        with orphans.lock(self.project.store / "forge.lock", wait) as alone:
            self.link = self.log.link()
            try:
                yield alone
            finally:
                if alone:
                    self.log.put(self.link)

    @property
    def api(self) -> Api:
        """Once GitHub is out of reach or has asked for a rest, nothing more is sent."""
        if self._down:
            raise self._down
        if self.link.wait_until > clock.now().timestamp():
            raise Unreachable(self.link.offline, self.link.wait_until)
        return self._api

    def note(self, error: Refusal | None) -> None:
        """How the latest step went."""
        if isinstance(error, Unreachable):
            self._down = error if error.is_general else self._down
            self.link.offline, self.link.wait_until = str(error), error.wait_until
        elif not self._down:
            self.link.offline = ""

    @cached_property
    def remote(self) -> str:
        """The one that the base follows."""
        control, repo = self.project.control(), self.project.repo
        return remote.name_for(repo, repo.branches().base(control.charter.base))

    @cached_property
    def _api(self) -> Api:
        if not (found := addresses.find_api_address(self.project.repo, self.remote)):
            raise Refused(f"The remote {self.remote} is not a repository on GitHub. Add it with `git remote add`.")
        return Api(found, self.project.home)

    @cached_property
    def login(self) -> str:
        return self.api.get("/user", User).login

    @cached_property
    def repository(self) -> Repository:
        return self.api.get("", Repository)

    def may_write(self, login: str) -> bool:
        """An author's association with the repository says nothing of that."""
        if login and login not in self._rights:
            try:
                found = self.api.get(f"collaborators/{quote(login, safe='')}/permission", Permission)
                self._rights[login] = found.permission in ("admin", "write")
            except Refused as error:
                if error.status != 404:
                    raise
                self._rights[login] = False
        return self._rights.get(login, False)

    def is_protected(self, branch: str) -> bool:
        return self.api.get(f"branches/{quote(branch, safe='')}", Branch).protected

    def pull(self, number: int) -> PullRequest:
        return self.api.get(f"pulls/{number}", PullRequest)

    def own(self, pull: Pull) -> PullRequest:
        """Its number is another's once the remote names another repository."""
        if (found := self.pull(pull.number)).head.ref != pull.branch:
            fix = f"Point {self.remote} back at the repository of {pull.url}, or reject the proposal"
            raise Refused(f"Pull request #{pull.number} of {self.api.repository} is not this work's. {fix}.", 404)
        return found

    def comments(self, number: int) -> list[Comment]:
        return self.api.every(f"issues/{number}/comments", list[Comment])

    def answers(self, comment: Comment) -> set[str] | None:
        """What a loop's comment answers, be it a teammate's loop. A mark by anyone else is none."""
        keys = sanitize.answers(comment.body)
        return keys if keys is not None and (comment.author == self.login or self.may_write(comment.author)) else None
