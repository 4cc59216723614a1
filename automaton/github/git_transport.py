"""Commits to and from GitHub. They go through a mirror, so no hook of the operator's runs."""

import re
from functools import partial
from pathlib import Path

from automaton.git import remote
from automaton.git.mirror import Mirror, upstream_ref
from automaton.github import addresses, api
from automaton.github.api import Refused, Unreachable
from automaton.github.client import Hub
from automaton.project import Project

SECONDS = 300
_NOT_LET_IN = re.compile(
    r"(?i)\(publickey|host key verification|authentication failed|could not read (username|password)"
    r"|error: 40[13]|repository (\S+ )?not found"
)
_TURNED_DOWN = re.compile(rf"{_NOT_LET_IN.pattern}|\bGH\d{{3}}\b|rejected|declined|denied|archived|find remote ref")


class Wire:
    def __init__(self, hub: Hub, mirror: Mirror) -> None:
        self.hub, self.mirror = hub, mirror
        self._down: Unreachable | None = None  # git may be silent where the API answers, and is waited for once

    def tip(self, branch: str) -> str | None:
        rows = (row.split("\t") for row in self._talk(["ls-remote"], f"refs/heads/{branch}").splitlines())
        return next((commit for commit, ref in rows if ref == f"refs/heads/{branch}"), None)

    def fetch(self, branch: str, under: str) -> str:
        """Returns its tip. `under` is the name of the base that it stands for."""
        branches = self.hub.project.repo.branches()
        if branches.default:  # so that only what is new crosses the network
            self.mirror.fetch(branches.default, branches.tips[branches.default])
        self._talk(remote.FETCH, f"+refs/heads/{branch}:{upstream_ref(under)}")
        return self.mirror.git.line("rev-parse", upstream_ref(under))

    def push(self, commit: str | None, branch: str, over: str | None) -> None:
        """Only if the branch is still at `over`, or is absent where that is None. With no commit, it deletes."""
        ref = f"refs/heads/{branch}"
        options = ["-q", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"]
        if commit and (user := self.mirror.user).lfs_store().is_dir() and self.mirror.survey(commit).pointers:
            self._talk(["lfs", "push"], commit, user.git_dir)  # what the hook of Git LFS would have done
        self._talk(["push", *options, f"--force-with-lease={ref}:{over or ''}"], f"{commit or ''}:{ref}")

    def _talk(self, command: list[str], spec: str, git_dir: Path | None = None) -> str:
        if self._down:
            raise self._down
        at = self.hub.api.repository  # which raises while GitHub is to be left alone
        try:
            return _talk(self.hub.project, git_dir or self.mirror.path, self.hub.remote, command, spec, SECONDS)
        except remote.Unreachable as error:
            said = f"git could not reach or change {at}: {error}."
            if _TURNED_DOWN.search(str(error)) and "stale info" not in said:
                raise Refused(said) from None
            failure = Unreachable(said, is_general=False)
            self._down = failure if isinstance(error, remote.Silent) else None
            raise failure from None


def fetch_upstream(project: Project, mirror: Path, where: str, ref: str, into: str) -> None:
    _talk(project, mirror, where, remote.FETCH, f"+{ref}:{into}", remote.SECONDS)


def _talk(project: Project, mirror: Path, where: str, command: list[str], spec: str, seconds: float) -> str:
    """gh's login serves where git has none, as under a scheduler, which has no ssh agent."""
    env = {name: value for name, value in api.environment(project.home).items() if name.startswith(("GH_", "GITHUB_"))}
    talk = partial(remote.talk, project.repo, mirror, seconds=seconds, more=env)
    try:
        return talk(*command, "--", where, spec)
    except remote.Unreachable as error:
        if not _NOT_LET_IN.search(str(error)):
            raise
        url = addresses.find_https_url(project.repo, where, for_push="push" in command)
        if not url:
            raise
    # The operator's own helpers would be handed the token to store, and their insteadOf may lead back to ssh.
    settings = ["credential.helper=", "credential.helper=!gh auth git-credential"]
    settings += [f"url.{url}.{key}={url}" for key in ("insteadOf", "pushInsteadOf")]
    return talk(*(part for each in settings for part in ("-c", each)), *command, "--", url, spec)
