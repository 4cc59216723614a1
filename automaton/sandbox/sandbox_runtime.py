"""Anthropic's sandbox-runtime, which turns rules into a Seatbelt profile and the command line that applies it."""

import json
import os
import shlex
import shutil
from pathlib import Path

import msgspec

from automaton import process
from automaton.errors import Refusal
from automaton.sandbox import WAY_OUT, program_mounts
from automaton.sandbox.base import NoSandbox
from automaton.text import decode, one_line

# sandbox_runtime.mjs calls functions that are not in the package's index, so no other version will do.
PACKAGE, VERSION = "@anthropic-ai/sandbox-runtime", "0.0.78"
SANDBOX_EXEC = "/usr/bin/sandbox-exec"
_KEYCHAIN = ("com.apple.SecurityServer", "com.apple.securityd.xpc")


class Rules(msgspec.Struct, kw_only=True):
    command: str
    hidden: list[str]
    readable: list[str]  # exceptions to `hidden`
    writable: list[str]
    proxy_port: int | None = None
    proxy_socket: str | None = None  # the same proxy, as the package reaches it on Linux
    local_ports: list[int] = []


class _Wrapped(msgspec.Struct):
    command: str
    writable: list[str]  # as the disk spells them


def is_installed(home: Path) -> bool:
    try:
        return bool(json.loads((_package(home) / "package.json").read_bytes())["version"] == VERSION)
    except (OSError, ValueError, KeyError):
        return False


def install_command(home: Path) -> list[str]:
    return ["npm", "install", "--prefix", str(home / "tools"), "--ignore-scripts", "-E", f"{PACKAGE}@{VERSION}"]


def install(home: Path) -> None:
    if not shutil.which("npm"):
        raise Refusal("npm is not on PATH. Install Node.js 20.11 or later (brew install node).")
    (home / "tools").mkdir(exist_ok=True)
    # Not in the project, whose .npmrc could name another registry.
    if (done := process.run(install_command(home), env=os.environ, cwd=home / "tools")).code:
        raise Refusal(f"npm could not install {PACKAGE}: {one_line(decode(done.err))}")


class Runtime:
    def __init__(self, home: Path) -> None:
        if not (node := program_mounts.find("node", home)):
            raise NoSandbox(f"There is no sandbox: install Node.js 20.11 or later (brew install node). {WAY_OUT}")
        if not is_installed(home):
            raise NoSandbox(f"There is no sandbox: run `{shlex.join(install_command(home))}`. {WAY_OUT}")
        self.node, self.package = node, _package(home)

    def wrap(self, rules: Rules, cwd: Path) -> list[str]:
        """The package guards names such as .vscode under `cwd`, on Linux with empty files. So give no checkout."""
        require_names([*rules.hidden, *rules.readable, *rules.writable])
        argv = [str(self.node), str(Path(__file__).with_suffix(".mjs")), str(self.package)]
        done = process.run(argv, env={"PATH": os.defpath}, cwd=cwd, stdin=msgspec.json.encode(rules), seconds=60)
        if done.code:
            raise NoSandbox(f"{PACKAGE} failed ({one_line(decode(done.err))}). It needs Node.js 20.11. {WAY_OUT}")
        wrapped = msgspec.json.decode(done.out, type=_Wrapped)
        program, *arguments = shlex.split(wrapped.command)
        if SANDBOX_EXEC in arguments:
            arguments[arguments.index(SANDBOX_EXEC) + 2] += _amendments(wrapped.writable, rules.local_ports)
        # This runs outside the sandbox, so it is not looked up on the job's PATH, which leads into the checkout.
        return [str(Path("/usr/bin", program)), *arguments]


def can_name(path: str) -> bool:
    """The package reads these characters as a pattern, and has no way to escape them."""
    return not any(character in "*?[]" or character < " " or "\ud800" <= character <= "\udfff" for character in path)


def require_names(paths: list[str]) -> None:
    for path in paths:
        if not can_name(path):
            raise NoSandbox(f"The sandbox cannot take {path!r}. Rename it, without * ? [ ] or control characters.")


def _package(home: Path) -> Path:
    return home / "tools/node_modules" / PACKAGE


def _amendments(writable: list[str], local_ports: list[int]) -> str:
    """What the package has no setting for. In a profile the last rule that matches wins."""
    rules = [
        *(f'(deny mach-lookup (global-name "{service}"))' for service in _KEYCHAIN),
        # "deny default" leaves this open, and with it the environments of the operator's other processes.
        "(deny process-info*)",
        "(allow process-info* (target self) (target same-sandbox))",
        # A writable folder that was swapped for a link would lead the supervisor out of the sandbox.
        *(
            f"(deny file-write-unlink file-write-create (literal {json.dumps(path, ensure_ascii=False)}))"
            for path in writable
        ),
        # Version managers reach their programs through linked folders. What a link leads to is judged by itself.
        "(allow file-read-metadata (vnode-type SYMLINK))",
        # For clients that never send loopback traffic to a proxy.
        *(f'(allow network-outbound (remote ip "localhost:{port}"))' for port in local_ports),
    ]
    return "".join(f"\n{rule}" for rule in rules)
