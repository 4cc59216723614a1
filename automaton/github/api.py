"""Requests to one repository, with every failure turned into one of two errors."""

import re
from collections.abc import Iterator, Mapping
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlencode, urlsplit

import msgspec
from msgspec import Struct, json

from automaton import clock, process, secrets
from automaton.config import home_directory
from automaton.errors import Refusal
from automaton.github.addresses import Address
from automaton.github.schemas import Repository
from automaton.text import decode, one_line

T = TypeVar("T")
SECONDS, PAGE, PAGE_LIMIT = 60, 100, 200
_VERSION = "X-GitHub-Api-Version: 2022-11-28"
_QUIET = {"GH_NO_UPDATE_NOTIFIER": "1", "GH_PROMPT_DISABLED": "1", "GH_TELEMETRY": "0", "NO_COLOR": "1"}
_DROPPED = ("GH_FORCE_TTY", "GH_DEBUG", "DEBUG", "CLICOLOR_FORCE", "GH_REPO")


class Unreachable(Refusal):
    """Nothing is wrong but the moment: no network, an outage or a rate limit."""

    def __init__(self, message: str, wait_until: float = 0, is_general: bool = True) -> None:
        super().__init__(message)
        self.wait_until, self.is_general = wait_until, is_general  # if not, other requests may well succeed


class Refused(Refusal):
    """It will be refused again until the operator acts."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class Reply(Struct):
    body: bytes
    headers: dict[str, str]


def environment(home: Path) -> dict[str, str]:
    env = {name: value for name, value in home_directory.keys(home).items() if name not in _DROPPED} | _QUIET
    for name in ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"):
        secrets.remember(env.get(name, ""))
    return env


class Api:
    def __init__(self, repository: Address, home: Path) -> None:
        self.repository, self._env = repository, environment(home)
        self.server_time = 0.0  # of the last reply
        self._name = f"{repository.owner}/{repository.name}"

    def get(self, path: str, shape: type[T], **query: object) -> T:
        return _parse(self._request("GET", path, urlencode(query)).body, shape)

    def pages(self, path: str, shape: type[T], **query: object) -> Iterator[tuple[T, bool]]:
        """Each page, and whether it is the last. A page is asked for only when it is taken."""
        asked = urlencode(query | {"per_page": PAGE})
        for _ in range(PAGE_LIMIT):
            reply = self._request("GET", path, asked)
            following = re.search(r'<([^>]*)>; *rel="next"', reply.headers.get("link", ""))
            yield _parse(reply.body, shape), not following
            if not following:
                return
            asked = urlsplit(following[1]).query
        raise Refused(f"GitHub lists over {PAGE * PAGE_LIMIT:,} of {path}, which is more than automaton reads.")

    def every(self, path: str, shape: type[list[T]], **query: object) -> list[T]:
        return [each for page, _ in self.pages(path, shape, **query) for each in page]

    def send(self, method: str, path: str, shape: type[T], **body: object) -> T:
        return _parse(self._request(method, path, body=body or None).body or b"{}", shape)

    def do(self, method: str, path: str, **body: object) -> None:
        self._request(method, path, body=body or None)

    def mutate(self, name: str, **given: object) -> None:
        query = (
            f"mutation($input: {name[0].upper()}{name[1:]}Input!) {{ {name}(input: $input) {{ clientMutationId }} }}"
        )
        self._request("POST", "/graphql", body={"query": query, "variables": {"input": given}})

    def query_issue(self, number: int, fields: str, shape: type[T]) -> T:
        """Return the GraphQL `fields` of the issue `number`."""
        parameters = "$owner: String!, $name: String!, $number: Int!"
        selection = f"repository(owner: $owner, name: $name) {{ issue(number: $number) {{ {fields} }} }}"
        owner, name = self._name.split("/")
        variables = {"owner": owner, "name": name, "number": number}
        body = {"query": f"query({parameters}) {{ {selection} }}", "variables": variables}
        reply = _parse(self._request("POST", "/graphql", body=body).body, dict[str, Any])
        return _parse(json.encode(reply["data"]["repository"]["issue"]), shape)

    def log(self, path: str) -> str:
        """Newer versions of gh refuse text with colours unless they get a flag, which older ones do not know."""
        knows = b"--allow-escape-sequences" in self._gh("api", "--help").out
        return decode(self._request("GET", path, flags=("--allow-escape-sequences",) if knows else ()).body)

    def _gh(self, *args: str, stdin: bytes = b"") -> process.Finished:
        if not (program := process.which("gh")):
            raise Refused("gh is not on PATH. Install the GitHub CLI, then run `gh auth login`.")
        try:
            return process.run([program, *args], env=self._env, cwd=Path("/"), stdin=stdin, seconds=SECONDS)
        except process.TooMuchOutput:
            raise Refused("GitHub's reply is too large.") from None
        except Refusal:
            raise Unreachable(f"GitHub did not answer within {SECONDS} seconds.") from None

    def _request(
        self, method: str, path: str, query: str = "", body: object = None, flags: tuple[str, ...] = ()
    ) -> Reply:
        """`path` is within the repository, unless it starts with a slash."""
        at = self.repository
        target = path[1:] if path.startswith("/") else f"repos/{self._name}/{path}".rstrip("/")
        argv = ["api", "-i", "-X", method, "--hostname", at.host, "-H", _VERSION, *flags]
        argv += ["--input", "-"] if body else []
        done = self._gh(*argv, f"{target}?{query}".rstrip("?"), stdin=json.encode(body) if body else b"")
        if not (status := re.match(rb"HTTP/\S+ (\d+).*\n", done.out)):
            if done.code == 4:
                raise Refused(f"gh is not logged in to {at.host}. Run `gh auth login`.", 401)
            raise Unreachable(f"GitHub is out of reach ({secrets.mask(one_line(decode(done.err), 160))}).")
        head, _, content = done.out[status.end() :].partition(b"\r\n\r\n")
        headers = {name.lower(): value for name, value in re.findall(r"(?m)^([\w-]+): (.*?)\r?$", decode(head))}
        if "date" in headers:
            self.server_time = parsedate_to_datetime(headers["date"]).timestamp()
        # gh follows a renamed repository's redirects, but not with a body. A moved issue's are not followed.
        if status[1] == b"307" and body and (name := self.get("", Repository).full_name) != self._name:
            self._name = name
            return self._request(method, path, query, body, flags)
        if done.code:
            raise self._failure(f"{method} {target}", int(status[1]), headers, _said(content) or decode(done.err))
        return Reply(content, headers)

    def _failure(self, what: str, status: int, headers: Mapping[str, str], said: str) -> Refusal:
        said, now = secrets.mask(one_line(said, 300)).rstrip("."), clock.now().timestamp()
        if status == 429 or (status in (200, 403) and ("rate limit" in said.lower() or "retry-after" in headers)):
            is_spent = headers.get("x-ratelimit-remaining") == "0" and "retry-after" not in headers
            wait = float(headers.get("x-ratelimit-reset", 0)) - self.server_time if is_spent else 0
            until = now + min(max(wait, float(headers.get("retry-after", 0)), 60), 3660)
            return Unreachable(f"GitHub's rate limit holds until {clock.at(until):%H:%M}.", until)
        if status >= 500 or (status < 300 and what != "POST graphql"):  # the second is a reply that broke off
            return Unreachable(f"GitHub is out of order (HTTP {status}).", is_general=False)
        fixes = {
            401: " Run `gh auth login`.",
            403: " See that your gh login may do this: `gh auth status`.",
            404: f" See that your gh login can reach {self.repository}: `gh auth status`.",
        }
        return Refused(f"GitHub refused {what} with {status}: {said}.{fixes.get(status, '')}", status)


def _said(content: bytes) -> str:
    try:
        given: Any = json.decode(content)
        details = [
            each if isinstance(each, str) else each.get("message") or str(each) for each in given.get("errors", [])
        ]
        return ": ".join(filter(None, [given.get("message"), *details]))
    except (msgspec.DecodeError, AttributeError, TypeError):
        return ""


def _parse(content: bytes, shape: type[T]) -> T:
    try:
        return json.decode(content, type=shape)
    except msgspec.DecodeError as error:
        raise Unreachable(f"GitHub's reply cannot be read ({error}).", is_general=False) from None
