"""The macOS sandbox. Seatbelt has path rules and no mounts, so a job is staged as `Off` stages it, then confined."""

import os
import shlex
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from msgspec.structs import replace

from automaton import files, process
from automaton.proxy import egress
from automaton.proxy.listener import EgressListener
from automaton.sandbox import dependency_masks, piped_secret, program_mounts, sandbox_runtime, staging
from automaton.sandbox.base import Ended, Job, Loan, MustStop, OnLine, Setting
from automaton.sandbox.resources.monitor import ResourceMonitor
from automaton.sandbox.resources.process_tree import ProcessTree
from automaton.sandbox.unsandboxed import Off

# All else can be read: the system, Xcode, Homebrew's programs.
PRIVATE = (
    *("/Users", "/home", "/var/root", "/Volumes", "/Network", "/cores", "/Library/Keychains"),
    *("/tmp", "/var/tmp", "/var/folders", "/var/mail", "/opt/homebrew/var", "/usr/local/var"),
)
_START = ".start"
_SYSTEM_CERTIFICATES = "/etc/ssl/cert.pem"


class Seatbelt(Off):
    def __init__(self, setting: Setting) -> None:
        self.runtime, project = sandbox_runtime.Runtime(setting.hidden), setting.project
        inside = {
            str(path.relative_to(project)): Loan(path)
            for path in setting.readable
            if project in path.parents
            and ".." not in path.parts
            and not any(path.is_relative_to(taken) for taken in (setting.hidden, *map(project.joinpath, setting.loans)))
        }
        # Git refuses a submodule that is a link, so those are copied in.
        exported = {
            n: replace(its, scratch=True) for n, its in setting.loans.items() if setting.store in its.source.parents
        }
        super().__init__(replace(setting, loans=inside | setting.loans | exported))
        own = map(str, (Path.home(), project, setting.hidden, tempfile.gettempdir()))
        sources = {loan.source for loan in setting.loans.values() if not loan.scratch}  # Copies are already masked.
        sources.update(setting.readable, (program.parent for program in setting.programs))
        masked = [str(path / name) for path in sources for name in dependency_masks.find_mount_masks(setting, path)]
        self.hidden = sorted({Path(path).resolve() for path in (*PRIVATE, *own, *masked)} - {Path("/")})
        sandbox_runtime.require_names([*map(str, self.hidden), *self._readable([])])  # now, so that nothing is spent

    def _watch(self, job: Job, home: Path, on_line: OnLine, must_stop: MustStop) -> Ended:
        setting, refused = self.setting, list[str]()
        with ExitStack() as stack:
            # Not in the store: a socket's path may have only 104 bytes.
            outer = Path(tempfile.mkdtemp(prefix="automaton-", dir="/tmp")).resolve()
            stack.callback(files.remove, outer)
            stack.callback(files.empty, home)
            (scratch := outer / "tmp").mkdir()
            env = {"TMPPREFIX": str(scratch / "zsh"), "CLAUDE_CODE_TMPDIR": str(scratch)}
            writable = [home, scratch, *[setting.checkout] * job.writable, *[self.state] * (job.state is not None)]
            writable += [job.cache.path] if job.cache else []
            rules = sandbox_runtime.Rules(
                command=shlex.join(["exec", "/bin/sh", str(self.given / _START)]),
                hidden=[str(path) for path in self.hidden],
                readable=self._readable(job.programs),
                writable=[str(path.resolve()) for path in writable],
                local_ports=job.ports,
            )
            if job.hosts:
                listener = stack.enter_context(EgressListener(job.hosts, job.ports))
                env, refused = env | _connect(stack, listener, rules, outer / "proxy"), listener.refused
            # The package sets these over ours. With no exceptions, a local model too is reached through the proxy.
            start = ["exec", "/usr/bin/env", f"TMPDIR={scratch}", "no_proxy=", "NO_PROXY="]
            start += process.tethered(job.argv, self.given / staging.STDIN)
            (self.given / _START).write_bytes(os.fsencode(shlex.join(start)))
            # Keys go in the environment, because any user can read a command line.
            env |= staging.environment(setting, job, setting.checkout, home)
            launch = process.Launch(self.runtime.wrap(rules, self.given), env, setting.checkout)
            if job.secret:
                launch.fds = (stack.enter_context(piped_secret.open_secret_pipe(job.secret)),)
                launch.env[job.secret.descriptor_variable] = str(launch.fds[0])
            monitor = ResourceMonitor(setting, ProcessTree(), [scratch, *self._list_scratch_directories(job, home)])
            return replace(monitor.watch_job(launch, on_line, must_stop), refused_hosts=refused)

    def _readable(self, programs: list[Path]) -> list[str]:
        setting = self.setting
        tools = program_mounts.mounts([*setting.programs, *programs], (Path.home(), setting.project, setting.hidden))
        linked = [loan.source for loan in setting.loans.values() if not (loan.scratch or loan.copied)]
        found = set[Path]()
        for path in (setting.checkout, self.given, *tools, *linked, *setting.readable):
            if (real := path.resolve()) not in (setting.project.resolve(), setting.hidden):
                parts = [*_around(real, self.hidden)]
                found |= {*parts, *[path] * (path.is_symlink() and parts == [real])}
        return sorted(map(str, found))

    def _lend(self, stack: ExitStack, name: str, loan: Loan) -> None:
        super()._lend(lent := ExitStack(), name, loan)
        target = self.setting.checkout / name
        scratch_caches = staging.list_empty_caches(target) if loan.scratch else []
        before = _state_of(target, scratch_caches) if loan.scratch else None
        stack.callback(self._take_back, lent, name, before, scratch_caches)

    def _take_back(
        self, lent: ExitStack, name: str, before: set[tuple[str, int]] | None, scratch_caches: list[str]
    ) -> None:
        """A copy serves the next job only if this one left it as it was. No link that the job made is followed."""
        checkout, target = self.setting.checkout, self.setting.checkout / name
        with suppress(OSError, RecursionError):  # what the job has locked goes with the checkout's other leftovers
            if files.through_link(checkout, str(Path(name).parent)):
                return
            if before is not None and not target.is_symlink() and _state_of(target, scratch_caches) == before:
                for cache in scratch_caches:
                    files.empty(target / cache)
            else:
                files.remove(target)
            lent.close()


def _connect(stack: ExitStack, listener: EgressListener, rules: sandbox_runtime.Rules, door: Path) -> dict[str, str]:
    """Open the proxy and add it to the rules. Returns the variables that TLS needs."""
    port = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    listener.adopt_listeners([port, stack.enter_context(socket.create_server(str(door), family=socket.AF_UNIX))])
    rules.proxy_port, rules.proxy_socket = port.getsockname()[1], str(door)
    rules.local_ports = sorted({number for host, number in listener.allowed if host in egress.LOOPBACK})
    rules.readable += [str(door), *(os.path.realpath(path) for path in listener.certificates.values())]
    # Without the Keychain, a program must find the authorities in a file.
    system = {"SSL_CERT_FILE": _SYSTEM_CERTIFICATES} if os.path.isfile(_SYSTEM_CERTIFICATES) else {}
    return system | listener.certificates


def _around(path: Path, hidden: list[Path]) -> Iterator[Path]:
    """The path, or its parts if it holds a hidden folder: the package would then hide what is lent from that too.

    A hidden file is no reason to part it, which would lose its links, such as a virtual environment's interpreter.
    """
    if not any(path in each.parents and not each.is_file() for each in hidden):
        yield path
        return
    for part in path.iterdir():
        if part not in hidden and not part.is_symlink() and sandbox_runtime.can_name(str(part)):
            yield from _around(part, hidden)


def _state_of(copy: Path, scratch_caches: list[str]) -> set[tuple[str, int]]:
    """Each name in a lent folder, but for its caches, with its change time, which a process cannot set."""
    found = set[tuple[str, int]]()
    for folder, folders, names in os.walk(copy):
        if folder == str(copy):
            folders[:] = set(folders) - set(scratch_caches)
        found |= {(path := f"{folder}/{name}", os.lstat(path).st_ctime_ns) for name in (*folders, *names)}
    return found
