"""Which repository, on which host, a remote's URL names."""

import re

from msgspec import Struct

from automaton.git import remote
from automaton.git.user_repository import UserRepo

GITHUB_HOST = "github.com"
_GITHUB_HOSTS = (GITHUB_HOST, "ssh.github.com", "www.github.com")
# Neither a user nor a host starts with a dash, which ssh would read as an option. One letter is a Windows drive.
_URL = re.compile(
    r"(?:(?P<scheme>[\w+]+)://)?(?P<user>(?!-)[^/]*@)?(?P<host>\w[\w.-]+)(?(scheme)(?::\d+)?/|:/?)"
    r"(?P<owner>[\w.-]+)/(?P<name>[\w.-]+?)(?:\.git)?/*"
)
_SSH_SCHEMES = (None, "ssh", "git+ssh", "ssh+git")
_NUMERIC_OR_LOCAL_HOST = re.compile(r"[\d.]+|.*:.*|localhost")


class Address(Struct, frozen=True):
    host: str
    owner: str
    name: str

    def __str__(self) -> str:
        return f"{self.host}/{self.owner}/{self.name}"


def resolve_url(repo: UserRepo, url: str) -> Address | None:
    """Return the repository that `url` names, with an SSH alias resolved, or None if it names none on a host."""
    match = _URL.fullmatch(url)
    if not match or match["scheme"] == "file":
        return None
    host = match["host"].lower()
    if match["scheme"] in _SSH_SCHEMES:
        resolved_host = remote.resolve_ssh_host(repo, (match["user"] or "") + match["host"])
        # A pinned IP address or a tunnel is a route to the named host, and has no TLS certificate of its own.
        if resolved_host and not _NUMERIC_OR_LOCAL_HOST.fullmatch(resolved_host):
            host = resolved_host
    return Address(GITHUB_HOST if host in _GITHUB_HOSTS else host, match["owner"], match["name"])


def find_api_address(repo: UserRepo, remote_name: str) -> Address | None:
    """Return the repository that API requests for `remote_name` go to.

    `insteadOf` either expands a shorthand, which is no host, or sends git to a mirror, which has no API.
    """
    configured_url = remote.get_configured_url(repo, remote_name)
    configured = resolve_url(repo, configured_url)
    effective_urls = remote.list_effective_urls(repo, remote_name)
    if effective_urls in ([], [configured_url]):
        return configured
    effective = resolve_url(repo, effective_urls[0])
    is_shorthand = "://" not in configured_url and "@" not in configured_url
    if effective and (is_shorthand or not configured or effective.host == GITHUB_HOST):
        return effective
    return configured


def find_https_url(repo: UserRepo, remote_name: str, *, for_push: bool) -> str | None:
    """Return the HTTPS URL of the repository that git has just connected to, if it is on the host of the API."""
    addresses = {resolve_url(repo, url) for url in remote.list_effective_urls(repo, remote_name, for_push=for_push)}
    address = addresses.pop() if len(addresses) == 1 else None
    api_address = find_api_address(repo, remote_name)
    if address and api_address and address.host == api_address.host:
        return f"https://{address}.git"
    return None
