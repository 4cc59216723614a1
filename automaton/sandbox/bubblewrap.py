"""The Linux sandbox. The checkout is mounted at the project's own path, so editable installs import the candidate."""

import os
import shutil
from contextlib import ExitStack, closing, suppress
from functools import cache
from hashlib import sha256
from pathlib import Path

from msgspec.structs import replace

from automaton import files, process
from automaton.sandbox import WAY_OUT, dependency_masks, program_mounts, staging, state_directory
from automaton.sandbox.base import Cache, Ended, Job, Loan, MustStop, NoSandbox, OnLine, Setting
from automaton.sandbox.resources.cgroup import create_job_cgroup
from automaton.sandbox.resources.monitor import ResourceMonitor, get_memory_limit_bytes
from automaton.sandbox.resources.namespace import Namespace
from automaton.text import decode, one_line

Mount = tuple[str, ...]  # an option with its arguments; the last is the path inside
# Claude Code refuses to work unattended as root, so the user inside is never root.
_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000", "--cap-drop", "ALL"),
    *("--hostname", "sandbox", "--new-session", "--as-pid-1", "--die-with-parent"),
)
# Each mount costs time at every start, so /etc is one folder of copies.
_ETC_FILES = (
    *("ld.so.cache", "localtime", "os-release", "mime.types", "services", "protocols"),
    *("ssl/cert.pem", "ssl/openssl.cnf"),
)
_ETC_FOLDERS = ("alternatives", "ssl/certs", "pki/tls/certs", "pki/ca-trust", "ca-certificates/extracted")
# The kernel's limits are above the charter's by these margins, so that a poll sees the excess and can name the key.
_PROCESS_MARGIN_COUNT = 1024
_TMPFS_MARGIN_BYTES = 256 << 20
# RLIMIT_NPROC is set inside the sandbox, where the operator's other processes do not count. Its option is -u in bash
# and -p in dash. The OOM score makes the kernel kill the job before the supervisor or the operator's programs.
_RLIMIT_SCRIPT = '{ ulimit -u "$1" || ulimit -p "$1"; echo 1000 >/proc/self/oom_score_adj; } 2>&-; shift; exec "$@"'


class Bubblewrap:
    given, state = Path("/run/automaton"), Path("/run/agent")

    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self.program, self._can_size_tmpfs = _probe_program()
        home = Path.home()
        self.home = Path("/tmp/home") if home == home.parent or home.is_relative_to(setting.project) else home
        self._mounts: dict[tuple[Path, ...], tuple[list[Mount], dict[str, Path]]] = {}
        self._etc = _make_etc(setting.store / "etc", self.home)

    def run(self, job: Job, on_line: OnLine, must_stop: MustStop) -> Ended:
        setting, listener = self.setting, None
        staging.give(setting.store / "given", job)
        env = staging.environment(setting, job, setting.project, self.home)
        argv, programs = process.tethered(job.argv, self.given / staging.STDIN), job.programs
        fds: tuple[int, ...] = ()
        with ExitStack() as stack:
            if job.hosts or job.ports:
                from automaton.proxy.listener import EgressListener

                listener = stack.enter_context(EgressListener(job.hosts, job.ports))
                argv, programs = [*listener.argv, *argv], [*programs, *listener.required_paths]
                env, fds = env | listener.env, listener.fds
            outside, inside = self._tools(tuple(programs))
            loans = {name: Loan(path) for name, path in inside.items()} | setting.loans
            lent = stack.enter_context(staging.places(setting, loans))
            stack.enter_context(state_directory.create_state_directory(setting.store / "state", job))
            cache_mounts = [self._cache(stack, job.cache)] if job.cache else []
            scratch_directories = [setting.store / "state", *map(_get_written_directory, cache_mounts)]
            mounts = [
                *_system(),
                *self._etc,
                ("--tmpfs", str(self.home)),
                ("--ro-bind", str(setting.store / "given"), str(self.given)),
                *([] if job.state is None else [("--bind", str(setting.store / "state"), str(self.state))]),
                *outside,
                *(mask for mount in outside for mask in self._build_tool_masks(mount)),
                *cache_mounts,
                ("--bind" if job.writable else "--ro-bind", str(setting.checkout), str(setting.project)),
                *(mount for name in lent for mount in self._lend(stack, name, loans[name])),
            ]
            if job.secret:
                descriptor, loader_mount, on_line = self._open_secret_pipe(stack, job, on_line)
                env[job.secret.descriptor_variable] = str(descriptor)
                fds += (descriptor,)
                mounts.append(loader_mount)
            mounts.sort(key=lambda mount: mount[-1].count("/"))
            options = [*_ISOLATION, *(part for mount in mounts for part in self._add_tmpfs_size(mount))]
            options += ["--remount-ro", "/", "--chdir", str(setting.project)]
            max_process_count = setting.limits.process_count + _PROCESS_MARGIN_COUNT
            argv = ["/bin/sh", "-c", _RLIMIT_SCRIPT, "automaton", str(max_process_count), *argv]
            # Keys go in the environment, because any user can read a command line.
            ended = self._watch_job([*options, *argv], env, fds, scratch_directories, on_line, must_stop)
        return replace(ended, refused_hosts=listener.refused, connected=listener.connected) if listener else ended

    def _watch_job(
        self,
        arguments: list[str],
        env: dict[str, str],
        descriptors: tuple[int, ...],
        scratch_directories: list[Path],
        on_line: OnLine,
        must_stop: MustStop,
    ) -> Ended:
        """Run bubblewrap with `arguments`, within the resource limits."""
        limits = self.setting.limits
        with (
            create_job_cgroup(get_memory_limit_bytes(limits), limits.process_count) as cgroup,
            closing(Namespace()) as namespace,
        ):
            argv = [self.program, "--info-fd", str(namespace.info_descriptor), *arguments]
            if cgroup:
                argv = cgroup.wrap_command(argv)
            launch = process.Launch(argv, env, fds=(*descriptors, namespace.info_descriptor))
            monitor = ResourceMonitor(self.setting, namespace, scratch_directories, cgroup)
            return monitor.watch_job(launch, on_line, must_stop)

    def _add_tmpfs_size(self, mount: Mount) -> Mount:
        if mount[0] != "--tmpfs" or not self._can_size_tmpfs:
            return mount
        limits = self.setting.limits
        size_bytes = min(get_memory_limit_bytes(limits), limits.disk_mb << 20) + _TMPFS_MARGIN_BYTES
        return ("--size", str(size_bytes), *mount)

    def _open_secret_pipe(self, stack: ExitStack, job: Job, on_line: OnLine) -> tuple[int, Mount, OnLine]:
        """Return the pipe for `job.secret`, the mount that protects its reader, and the replacement for `on_line`."""
        from automaton.sandbox import piped_secret

        assert job.secret
        loader_copy = self.setting.store / "loader"
        loader_path = piped_secret.create_execute_only_loader(Path(job.argv[0]), loader_copy)
        descriptor = stack.enter_context(piped_secret.open_secret_pipe(job.secret))
        is_loader_readable = False

        def read_line(line: str, is_error: bool) -> None:
            nonlocal is_loader_readable
            if not is_loader_readable and piped_secret.is_pipe_empty(descriptor):
                piped_secret.make_loader_readable(loader_copy)
                is_loader_readable = True
            on_line(line, is_error)

        return descriptor, ("--ro-bind", str(loader_copy), str(loader_path)), read_line

    def _tools(self, programs: tuple[Path, ...]) -> tuple[list[Mount], dict[str, Path]]:
        if programs not in self._mounts:
            setting = self.setting
            needed = program_mounts.mounts(
                [*setting.programs, *programs], (Path.home(), setting.project, setting.hidden)
            )
            needed |= dict.fromkeys(setting.readable)
            for path in (path for path in needed if path.is_relative_to("/etc")):  # which is read-only inside
                place = setting.store / path.relative_to("/")
                place.parent.mkdir(parents=True, exist_ok=True)
                place.mkdir(exist_ok=True) if path.is_dir() else place.touch()
                needed[path] = None
            found: list[Mount] = [
                ("--symlink", str(to), str(path)) if to else ("--ro-bind", str(path), str(path))
                for path, to in needed.items()
                if not (to and any(parent in needed for parent in path.parents))
            ]
            if setting.hidden.exists() and any(
                setting.hidden.is_relative_to(p) for p in (*needed, *program_mounts.SYSTEM)
            ):
                found.insert(0, ("--tmpfs", str(setting.hidden)))
            self._mounts[programs] = self._split(found)
        return self._mounts[programs]

    def _split(self, mounts: list[Mount]) -> tuple[list[Mount], dict[str, Path]]:
        """What lies in the project needs a place in the checkout, as a loan does."""
        outside, inside, project = [], {}, self.setting.project
        for mount in mounts:
            path = Path(mount[-1])
            if not path.is_relative_to(project) or self.setting.hidden in (path, *path.parents):
                outside.append(mount)
            elif not any(path.is_relative_to(project / name) for name in self.setting.loans):
                inside[str(path.relative_to(project))] = path
        return outside, inside

    def _cache(self, stack: ExitStack, cache: Cache) -> Mount:
        """Changes that are not kept go to an overlay on disk, where there can be one: a build may outgrow memory."""
        path, source = cache.path, cache.source
        if source and not cache.keep and source.is_dir() and _can_layer(self.program, source):
            stack.enter_context(staging.cache(cache, copy=False))
            return _layer(source, path, path)
        stack.enter_context(staging.cache(cache))
        return ("--bind", str(path), str(path))

    def _lend(self, stack: ExitStack, name: str, loan: Loan) -> list[Mount]:
        source, target = loan.source, self.setting.project / name
        masks = dependency_masks.find_mount_masks(self.setting, source)
        if not loan.scratch:
            return [("--ro-bind", str(source), str(target)), *self._build_mask_mounts(source, target, masks)]
        if _can_overlay(self.program, source):
            # Unlike a mount over each masked path, a layer lets the job remove and create a cache directory.
            layer = self.setting.store / "covers" / sha256(os.fsencode(name)).hexdigest()
            stack.callback(files.remove, layer)
            with suppress(PermissionError):
                dependency_masks.write_overlay_layer(layer, masks)
                return [("--overlay-src", str(source), "--overlay-src", str(layer), "--tmp-overlay", str(target))]
        copy = staging.private_copy(self.setting.store, name, source, masks)
        writable_caches = [("--tmpfs", str(target / cache)) for cache in staging.list_empty_caches(copy)]
        return [("--ro-bind", str(copy), str(target)), *writable_caches]

    def _build_tool_masks(self, mount: Mount) -> list[Mount]:
        """Return the mounts that hide the operator's files in an installation outside the project."""
        if mount[0] != "--ro-bind":
            return []
        path = Path(mount[-1])
        return self._build_mask_mounts(path, path, dependency_masks.find_mount_masks(self.setting, path))

    def _build_mask_mounts(self, source: Path, target: Path, masks: dependency_masks.Masks) -> list[Mount]:
        """Return the mounts that apply `masks` where `source` is mounted at `target`."""
        mounts: list[Mount] = []
        for name, content in masks.items():
            if (source / name).is_dir():
                mounts.append(("--tmpfs", str(target / name)))
                continue
            replacement = self.setting.store / "covers" / sha256(content or b"").hexdigest()
            if not replacement.exists():
                files.write(replacement, content or b"")
            mounts.append(("--ro-bind", str(replacement), str(target / name)))
        return mounts


def _make_etc(folder: Path, home: Path) -> list[Mount]:
    made = {
        "passwd": os.fsencode(f"automaton:x:1000:1000::{home}:/bin/sh\n"),
        "group": b"automaton:x:1000:\n",
        "hosts": b"127.0.0.1 localhost sandbox\n::1 localhost\n",
    }
    made |= {name: path.read_bytes() for name in _ETC_FILES if os.access(path := Path("/etc", name), os.R_OK)}
    for name, data in made.items():
        if not (folder / name).exists() or (folder / name).read_bytes() != data:
            files.write(folder / name, data)
    lent = [name for name in _ETC_FOLDERS if Path("/etc", name).is_dir()]
    for name in lent:
        (folder / name).mkdir(parents=True, exist_ok=True)
    return [("--ro-bind", str(folder), "/etc"), *(("--ro-bind", f"/etc/{name}", f"/etc/{name}") for name in lent)]


@cache
def _system() -> list[Mount]:
    folders = [
        ("--symlink", os.readlink(path), str(path)) if path.is_symlink() else ("--ro-bind", str(path), str(path))
        for path in program_mounts.SYSTEM
        if path.exists()
    ]
    return [*folders, ("--proc", "/proc"), ("--dev", "/dev"), ("--tmpfs", "/tmp")]


def _try(program: str, *options: str) -> process.Finished:
    system = [part for mount in _system() for part in mount]
    return process.run([program, *_ISOLATION, *system, *options, "/bin/sh", "-c", ":"], env={}, seconds=30)


@cache
def _can_overlay(program: str, source: Path) -> bool:
    """Overlays came with bubblewrap 0.11, and not every file system can be one's lower layer."""
    return _try(program, "--overlay-src", str(source), "--tmp-overlay", "/tmp/lent").code == 0


def _layer(source: Path, scratch: Path, place: Path) -> Mount:
    for name in ("upper", "work"):
        (scratch / name).mkdir(parents=True, exist_ok=True)
    return ("--overlay-src", str(source), "--overlay", str(scratch / "upper"), str(scratch / "work"), str(place))


def _get_written_directory(mount: Mount) -> Path:
    """Return the directory that receives the writes to a bind mount or an overlay.

    An overlay's work directory is left out, since a user who is not root cannot list it.
    """
    option = "--overlay" if "--overlay" in mount else "--bind"
    return Path(mount[mount.index(option) + 1])


@cache
def _can_layer(program: str, source: Path) -> bool:
    try:
        return _try(program, *_layer(source, source.with_name("trial"), Path("/tmp/lent"))).code == 0
    finally:
        files.remove(source.with_name("trial"))


@cache
def _probe_program() -> tuple[str, bool]:
    """Return the path of a working bubblewrap, and whether it has --size, which old versions lack."""
    program = shutil.which("bwrap")
    if not program:
        raise NoSandbox(f"There is no sandbox: install bubblewrap (apt install bubblewrap; Linux and WSL2). {WAY_OUT}")
    if not _try(program, "--size", "4096", "--tmpfs", "/tmp/sized").code:
        return program, True
    if (done := _try(program)).code:
        raise NoSandbox(
            f"bubblewrap cannot start a sandbox here ({one_line(decode(done.err))}). Allow user namespaces; on Ubuntu "
            f"24.04, give {program} an AppArmor profile with `userns,` (see docs/sandbox.md). {WAY_OUT}"
        )
    return program, False
