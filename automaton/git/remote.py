"""Talking to the operator's remotes from a mirror: with their settings and credentials, and never with a prompt."""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from automaton.errors import Refusal
from automaton.git.command import Git, GitError
from automaton.git.user_repository import UserRepo
from automaton.secrets import without_login
from automaton.text import decode, one_line

SECONDS = 30
FETCH = [
    *("-c", "fetch.unpackLimit=1", "-c", "fetch.writeCommitGraph=false", "fetch", "-q", "--no-tags", "--no-prune"),
    *("--no-recurse-submodules", "--update-shallow", "--refmap="),
]
# How a remote is reached. Refspecs and filters are left out, since they would shape what the mirror holds.
_REACHING = (
    r"^(url|credential|http|ssh|protocol)\.|^core\.(sshcommand|gitproxy)$"
    r"|^remote\..*\.(url|pushurl|proxy|proxyauthmethod|uploadpack|receivepack|vcs)$"
)
# With no terminal either, nothing is left that git, ssh or a credential manager could ask through.
_UNASKED = {"GIT_ASKPASS": "", "SSH_ASKPASS_REQUIRE": "never", "GCM_INTERACTIVE": "never", "DISPLAY": ""}


class Unreachable(GitError):
    pass


class Silent(Unreachable):
    """It did not answer in time."""


def talk(user: UserRepo, mirror: Path, *args: str, seconds: float = SECONDS, more: Mapping[str, str] = {}) -> str:
    """Run a git command on the mirror, in which the user's remotes go by their own names. Returns its output."""
    # In the user's folder, from which a relative address is meant.
    git = Git(user.root, user.git.env).using(GIT_DIR=str(mirror), **_UNASKED, **more)
    seen = _settings(git)
    missing = [*(each for each in _settings(user.git) if each not in seen), "credential.interactive\nfalse"]
    parts = (entry.partition("\n") for entry in missing)
    git = git.configured([(key, value if has_value else "true") for key, has_value, value in parts])
    try:
        done = git.attempt(*args, seconds=seconds)
    except Refusal:
        raise Silent(f"no answer within {seconds:g} seconds") from None
    if done.code:
        said = without_login(decode(done.err or done.out)).partition("\n\n")[0]
        raise Unreachable(one_line(said.replace("fatal: ", ""), 300).rstrip("."))
    return decode(done.out)


def fetch(user: UserRepo, mirror: Path, remote: str, ref: str, into: str, seconds: float = SECONDS) -> None:
    talk(user, mirror, *FETCH, "--", remote, f"+{ref}:{into}", seconds=seconds)


def name_for(user: UserRepo, branch: str) -> str:
    """The remote that a branch follows."""
    return user.branches().upstreams.get(branch, ("origin",))[0]


def get_configured_url(user: UserRepo, remote: str) -> str:
    """Return the URL of `remote` as it is written, before `insteadOf` rewrites it."""
    return os.fsdecode(user.git.attempt("config", f"remote.{remote}.url").out).strip()


def list_effective_urls(user: UserRepo, remote: str, *, for_push: bool = False) -> list[str]:
    """Return the URLs that git connects to for `remote`. A push goes to each of them, a fetch to only one."""
    options = ["--push", "--all"] if for_push else []
    return os.fsdecode(user.git.attempt("remote", "get-url", *options, "--", remote).out).splitlines()


def resolve_ssh_host(user: UserRepo, destination: str) -> str | None:
    """Return the host name that git's SSH command connects to for `[user@]host`, or None if it does not tell."""
    env = user.git.env
    command = env.get("GIT_SSH_COMMAND") or os.fsdecode(user.git.attempt("config", "core.sshCommand").out).strip()
    command = command or shlex.quote(env.get("GIT_SSH", "ssh"))
    # As an alias, the command runs in the same shell as for a fetch, also on Windows. -G only prints settings.
    git = user.git.using(**_UNASKED).configured([("alias.automaton-ssh", f"!{command}")])
    try:
        result = git.attempt("automaton-ssh", "-G", destination, seconds=SECONDS)
    except Refusal:
        return None
    match = re.search(r"(?m)^hostname (\S+)", decode(result.out))
    return match[1].lower() if match and not result.code else None


def _settings(git: Git) -> list[str]:
    return os.fsdecode(git.attempt("config", "-z", "--get-regexp", _REACHING).out).split("\0")[:-1]
