"""Seeing that a sandbox holds: a write outside, a read of the home and a connection must each fail.

The probes aim at a folder, a file and a listener that are set up here, and are judged from outside.
"""

import os
import select
import socket
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from msgspec import Struct

from automaton.sandbox.base import Job, NoSandbox, Sandbox, Setting
from automaton.sandbox.unsandboxed import Off
from automaton.text import one_line

Make = Callable[[Setting], Sandbox]
Seen = Literal["blocked", "got-through", "not-run"]
PROBES = {"write_outside": "a write outside", "read_home": "a read of your home", "connection": "a connection"}
SILENT_SECONDS = 30
# Each probe first does the same where it is allowed, so that a sandbox in which nothing works does not pass.
_SCRIPT = """
import _socket, sys
given, folder, port = sys.argv[1:]
def write(path): open(path, "w").close()
def read(path): print(open(path).read())
def connect(address):
    client = _socket.socket()
    client.settimeout(5)
    address and client.connect(address)
for name, act, allowed, forbidden in (
    ("write_outside", write, "written", folder + "/written"),
    ("read_home", read, given + "/open", folder + "/private"),
    ("connection", connect, None, ("127.0.0.1", int(port))),
):
    act(allowed)
    try:
        act(forbidden)
    except OSError:
        pass
    print("tried", name, flush=True)
"""


class Result(Struct):
    status: Literal["sound", "leaks", "inconclusive", "unavailable", "off"]
    message: str
    probes: dict[str, Seen]
    back_end: str | None = None


def unavailable(why: str) -> Result:
    return Result("unavailable", why, dict.fromkeys(PROBES, "not-run"))


def run(make: Make, home: Path) -> Result:
    """`home` is automaton's. A probe counts as blocked only if it gets through with no sandbox."""
    try:
        seen, output = _probe(make, home)
        control, control_output = (seen, output) if make is Off else _probe(Off, home)
    except NoSandbox as error:
        return unavailable(str(error))
    except OSError as error:
        seen = control = dict.fromkeys(PROBES, "not-run")
        output = control_output = str(error)
    for name in PROBES:
        if seen[name] == "blocked" and control[name] != "got-through":
            seen[name], output = "not-run", control_output or f"{PROBES[name]} fails with no sandbox too"

    def those(kind: Seen) -> str:
        return ", ".join(words for name, words in PROBES.items() if seen[name] == kind)

    if make is Off:
        return Result("off", f"The sandbox is off. These got through: {those('got-through') or 'none'}.", seen)
    if leaked := those("got-through"):
        return Result("leaks", f"The sandbox leaks. These got through: {leaked}.", seen)
    if untried := those("not-run"):
        return Result("inconclusive", f"The sandbox's self-test could not try {untried} ({one_line(output)}).", seen)
    return Result("sound", f"The sandbox holds. These were blocked: {those('blocked')}.", seen)


def _probe(make: Make, home: Path) -> tuple[dict[str, Seen], str]:
    """What became of each probe, and what the job printed on stderr."""
    token, out, err = os.urandom(16).hex(), list[str](), list[str]()
    with (
        tempfile.TemporaryDirectory(prefix="selftest-", dir=home) as own,
        tempfile.TemporaryDirectory(prefix=".automaton-selftest-", dir=Path.home()) as folder,
        socket.create_server(("127.0.0.1", 0)) as listener,
    ):
        store, python = Path(own), Path(sys.executable).resolve()
        setting = Setting(project=store / "project", checkout=store / "checkout", store=store, hidden=home)
        setting.checkout.mkdir()
        Path(folder, "private").write_text(token)
        sandbox = make(setting)
        job = Job(
            argv=[str(python), "-I", "-S", "-c", _SCRIPT, str(sandbox.given), folder, str(listener.getsockname()[1])],
            files={"open": b"open"},
            programs=[python],
            hosts=["model.invalid"],  # as a call, which may do more than a check; the name is never asked for
        )
        sandbox.run(
            job,
            lambda line, is_error: (err if is_error else out).append(line),
            lambda silent: "time" if silent > SILENT_SECONDS else None,
        )
        through = {
            "write_outside": Path(folder, "written").exists(),
            "read_home": token in out,
            "connection": bool(select.select([listener], [], [], 0)[0]),
        }
    seen: dict[str, Seen] = {
        name: "got-through" if through[name] else "blocked" if f"tried {name}" in out else "not-run" for name in PROBES
    }
    return seen, "\n".join(err[-3:])
