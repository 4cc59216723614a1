"""Why a command that works for the user may have failed in the sandbox, and the charter line that mends it."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from msgspec import Struct

from automaton import secrets
from automaton.config.charter import Charter
from automaton.config.default_check import text_of
from automaton.environment import package_managers, services
from automaton.environment.toolchain_config import ask
from automaton.git.user_repository import UserRepo
from automaton.sandbox import program_mounts
from automaton.sandbox.base import LimitKey
from automaton.text import one_line

_NO_PROGRAM = re.compile(
    r"""([\w./+-]+): (?:command )?not found|make(?:\[\d+\])?: ([\w.+-]+): No such file"""
    r"""|env: .?([\w.+-]+).?: No such file"""
    r"""|exec: "([\w.+-]+)": executable file not found|spawn(?:Sync)? ([\w.+-]+) ENOENT"""
    r"""|No such file or directory: '([\w+-]+)'"""
)
_NO_PACKAGE = {
    "python": r"No module named '?[\w.]+|Couldn't import Django|(\.?venv/\S+|pytest): not found",
    "node": r"Cannot find (module|package) '[^./][^']*'|ERR_MODULE_NOT_FOUND|node_modules missing",
    "go": r"module lookup disabled by GOPROXY=off|could not create module cache|go: .*read-only file system",
    "rust": r"--offline was specified|using offline mode|failed to (download|unpack package)",
}
_REFUSED = re.compile(
    r"(?i)connection refused|ECONNREFUSED|could not connect|can't connect|connection to server .*failed"
)
_PORT = re.compile(r"(?:localhost|127\.0\.0\.1|::1\]?):(\d{4,5})\b|port[ =](\d{4,5})\b|\.s\.PGSQL\.(\d+)")
_NO_NETWORK = re.compile(
    r"(?i)name resolution|name or service not known|EAI_AGAIN|ENOTFOUND|could not resolve host|no such host"
    r"|network is unreachable|dial (tcp|udp):? lookup|nodename nor servname"
)
_MISSING = re.compile(
    r"(?i)no such file|ENOENT|not found|not exist|cannot (find|open)|can't open|failed to (read|load)"
)
_PATH = re.compile(
    r"(?:ory|ENOENT|open|read|stat|find|load)\W+(?:\w+ )?['\"`]([^'\"`\n]+)|(?<![\w/.@+-])([\w/.@+-]+): "
)
_UNSET = re.compile(
    r"(?i)KeyError|environ|env(\.| )?var|not (set|defined|found)|unset|missing|must be|required|unbound"
)


class Cause(Struct):
    why: str
    fix: str
    line: str = ""  # for CHARTER.md

    @property
    def remedy(self) -> str:
        return f"{self.fix} in CHARTER.md: {self.line}" if self.line else self.fix

    def __str__(self) -> str:
        return f"Likely cause: {self.why}. Fix: {self.remedy}"


class Failure(Struct, kw_only=True):
    root: Path
    charter: Charter
    output: str
    timed_out: bool = False
    refused_hosts: list[str] = []
    hosts: list[str] = []  # those that it could reach
    has_services: bool = True  # whether this sandbox can run any

    def lines(self, pattern: re.Pattern[str]) -> str:
        return "\n".join(line for line in self.output.split("\n") if pattern.search(line[:1000]))


def likely(failure: Failure) -> Cause | None:
    found = next(filter(None, (rule(failure) for rule in _RULES)), None)
    return (
        Cause(*(secrets.mask(one_line(each, 1000)) for each in (found.why, found.fix, found.line))) if found else None
    )


def _listing(key: str, items: Iterable[object]) -> str:
    """With what the charter has already, since a key may be set only once."""
    texts = dict.fromkeys(map(str, items))
    return f"- {key}: " + ", ".join(f"`{text}`" if re.search(r"[\s,;]", text) else text for text in texts)


def _host(failure: Failure) -> Cause | None:
    if not (refused := [re.sub(":(443|80)$", "", each) for each in failure.refused_hosts]):
        return None
    line = _listing("setup_hosts", [*failure.hosts, *refused])
    return Cause(f"it may reach only registries, and asked for {', '.join(refused)}", "if you trust that, write", line)


def _find_resource_limit_cause(failure: Failure) -> Cause | None:
    last_line = failure.output.rstrip().rpartition("\n")[2]
    for key in LimitKey:
        if failure.timed_out and f"went past {key}" in last_line:
            return Cause(f"it went past {key}", f"choose a command that needs less, or raise {key} in CHARTER.md")
    return None


def _time(failure: Failure) -> Cause | None:
    if services.NEVER_RETURNED in failure.output:
        fix = "make `services` start its servers in the background, wait until they answer, and end"
        return Cause("`services` never returned", fix)
    if not failure.timed_out:
        return None
    line = f"- check_minutes: {max(2 * failure.charter.check_minutes, 1):g}"
    return Cause("it needs more time, or it waits for changes", "choose a quicker command, or write", line)


def _packages(failure: Failure) -> Cause | None:
    root = failure.root
    kinds = [kind for kind, sign in _NO_PACKAGE.items() if re.search(sign, failure.output)]
    kinds += ["node"] if _NO_PROGRAM.search(failure.output) and _lacks_node_modules(root) else []
    for kind in kinds:
        if failure.charter.setup:
            return Cause("a package is missing that `setup` does not install", "add it to `setup` in CHARTER.md")
        if command := package_managers.usual_setup(root, kind):
            why = "a package is not among the installed dependencies that can be lent"
            return Cause(why, "install them in the project's folder, or write", f"- setup: `{command}`")
    return None


def _lacks_node_modules(root: Path) -> bool:
    return "ependencies" in text_of(root, "package.json") and not (root / "node_modules").exists()


def _program(failure: Failure) -> Cause | None:
    if not (found := _NO_PROGRAM.search(failure.output)) or "/" in (name := found[found.lastindex or 0]):
        return None
    if (path := program_mounts.find(name, failure.root)) and not program_mounts.is_system(path):
        line = _listing("read_paths", [*failure.charter.read_paths, _short(path, failure.root)])
        return Cause(f"it starts {name}, which the sandbox was not given", "write", line)
    if path or (failure.root / name).exists() or found.lastindex == _NO_PROGRAM.groups:
        return None
    return Cause(f"{name} is not on PATH", "install what it names and put that on PATH, or correct CHARTER.md")


def _library(failure: Failure) -> Cause | None:
    found = re.search(r"(\S+): error while loading shared libraries: ([^\s:]+)", failure.output)
    if (
        not found
        or not (program := program_mounts.find(found[1], failure.root))
        or program.is_relative_to(failure.root)
    ):
        return None
    listed = re.search(rf"{re.escape(found[2])} => (/.+) \(", ask(["ldd", program], Path("/")))
    place = _short(Path(os.path.normpath(listed[1])).parent, failure.root) if listed else "FOLDER"
    line = _listing("read_paths", [*failure.charter.read_paths, place])
    return Cause(f"{program.name} needs {found[2]}, from outside its own installation", "write", line)


def _services(failure: Failure) -> Cause | None:
    if services.FAILED in failure.output:
        return Cause("`services` failed", "correct `services` in CHARTER.md; only /tmp and the checkout are writable")
    if "docker.sock" in failure.output or "Docker daemon" in failure.output:
        fix = "start the containers yourself, have the tests use them, and name their ports"
        return Cause("Docker cannot be reached from the sandbox", fix, "- local_ports: PORT")
    if not (found := _PORT.search(failure.lines(_REFUSED))) or _NO_NETWORK.search(failure.output):
        return None
    port, charter = int(found[found.lastindex or 0]), failure.charter
    why, line = f"it needs a server on port {port}", _listing("local_ports", [*charter.local_ports, port])
    if port in charter.local_ports:
        return Cause(why, "start that server, and have the tests reach it at 127.0.0.1")
    if failure.has_services and not charter.services and (command := services.usual(port)):
        return Cause(why, f"to let your own in, write `{line}`; for a fresh one, write", f"- services: `{command}`")
    return Cause(why, "start one with `services`, or to let your own in, write", line)


def _variable(failure: Failure) -> Cause | None:
    """Only names are shown: the values may be real keys."""
    in_file = re.findall(r"(?m)^(?:export +)?([A-Z][A-Z0-9_]+) *=", text_of(failure.root, ".env"))
    said = failure.lines(_UNSET)
    named = [name for name in re.findall(r"\b[A-Z][A-Z0-9_]{2,}\b", said) if name in {*in_file, *os.environ}]
    named += re.findall(r"KeyError: '([A-Z][A-Z0-9]*_[A-Z0-9_]+)'", said)
    named += in_file[:10] if not named and re.search(r"\.env\b", failure.lines(_MISSING)) else []
    if not (named := [name for name in named if name not in {*failure.charter.env, "PATH", "HOME", "LANG", "USER"}]):
        return None
    pairs = [*(f"{name}={value}" for name, value in failure.charter.env.items()), *(f"{name}=VALUE" for name in named)]
    why = f"it needs {', '.join(dict.fromkeys(named))}, and neither your variables nor .env are lent"
    return Cause(why, "give values for tests", _listing("env", pairs))


def _file(failure: Failure) -> Cause | None:
    root, charter = failure.root, failure.charter
    for word in _PATH.findall(failure.lines(_MISSING))[:200]:
        path = Path(os.path.normpath(root / "".join(word)))
        if path.is_relative_to(root / "target") and "CARGO_TARGET_DIR" not in charter.env:
            pairs = [*(f"{name}={value}" for name, value in charter.env.items()), "CARGO_TARGET_DIR=target"]
            return Cause("it looks in target/, and cargo builds in a cache", "write", _listing("env", pairs))
        private = path.name.startswith(".env") or root.is_relative_to(path) or Path.home().is_relative_to(path)
        if (
            os.path.exists(path)
            and not private
            and not program_mounts.is_system(path)
            and not _is_committed(path, root)
        ):
            line = _listing("read_paths", [*charter.read_paths, _short(path, root)])
            fix = "commit it, have the check make it, or" if path.is_relative_to(root) else "if agents may read it,"
            return Cause(f"it needs {_short(path, root)}, which is in no commit", f"{fix} write", line)
    return None


def _is_committed(path: Path, root: Path) -> bool:
    return path.is_relative_to(root) and UserRepo(root).git.succeeds("cat-file", "-e", f"HEAD:{_short(path, root)}")


def _short(path: Path, root: Path) -> str:
    if path.is_relative_to(root):
        return path.relative_to(root).as_posix()
    return f"~/{path.relative_to(Path.home())}" if path.is_relative_to(Path.home()) else str(path)


def _network(failure: Failure) -> Cause | None:
    if failure.hosts or not _NO_NETWORK.search(failure.output):
        return None
    fix = "leave those tests out of `check` in CHARTER.md, or fetch what they need with `setup`"
    return Cause("it reaches for the network, and a check has none", fix)


_RULES: tuple[Callable[[Failure], Cause | None], ...] = (
    *(_find_resource_limit_cause, _host, _time, _packages, _program, _library, _services, _variable, _file, _network),
)
