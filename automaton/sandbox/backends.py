"""Which sandbox a platform has, and whether runs may rely on it."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from automaton import files
from automaton.sandbox import WAY_OUT
from automaton.sandbox.base import NoSandbox, Sandbox, Setting
from automaton.sandbox.bubblewrap import Bubblewrap
from automaton.sandbox.unsandboxed import Off

if TYPE_CHECKING:
    from automaton.sandbox.selftest import Result

PLATFORM = sys.platform
LEAKED = "sandbox-leaked"  # in the home, from a self-test that found a leak until one that passes


class BackEnd(Struct, frozen=True):
    name: str
    make: Callable[[Setting], Sandbox]
    moved: bool  # jobs see the checkout at its own path, and not at the project's
    no_services: str = ""  # why it cannot run test servers, and what to do
    always_tested: bool = False  # before each command's first job, and not only by `init`


def _seatbelt(setting: Setting) -> Sandbox:
    from automaton.sandbox.seatbelt import Seatbelt

    return Seatbelt(setting)


_OUTLIVING = "with sandbox: off nothing would end its servers; start them yourself, since every port is in reach"
_NOT_LISTENING = "on macOS nothing in the sandbox can listen on a port; start the servers yourself, and set local_ports"
OFF = BackEnd("off", Off, moved=True, no_services=_OUTLIVING)
BUBBLEWRAP = BackEnd("bubblewrap", Bubblewrap, moved=False)
# Apple has deprecated sandbox-exec, so any update of the system may change what it does.
SEATBELT = BackEnd("seatbelt", _seatbelt, moved=True, no_services=_NOT_LISTENING, always_tested=True)
BY_PLATFORM = {"linux": BUBBLEWRAP, "darwin": SEATBELT}
_passed: set[Path] = set()  # homes whose self-test this process has seen pass


def chosen(on: bool) -> BackEnd | None:
    return BY_PLATFORM.get(PLATFORM) if on else OFF


def self_test(on: bool, home: Path) -> "Result":
    """Test the back end that runs would use, and remember a leak."""
    from automaton.sandbox import selftest

    if not (back_end := chosen(on)):
        return selftest.unavailable(f"There is no sandbox for this system. Use Linux, WSL2 or macOS. {WAY_OUT}")
    result = selftest.run(back_end.make, home)
    result.back_end = back_end.name
    if result.status == "leaks":
        result.message += f" Runs are blocked until it holds: reinstall {back_end.name}, or see docs/sandbox.md."
        files.write(home / LEAKED, f"{result.message}\n".encode())
    elif result.status == "sound":
        (home / LEAKED).unlink(missing_ok=True)
        _passed.add(home)
    return result


def trusted(on: bool, home: Path) -> BackEnd:
    """Raises NoSandbox, with the fix, if there is none or it is not seen to hold."""
    back_end = chosen(on)
    if not back_end or (on and ((back_end.always_tested and home not in _passed) or (home / LEAKED).exists())):
        result = self_test(on, home)
        if not back_end or result.status != "sound":
            raise NoSandbox(result.message)
    return back_end
