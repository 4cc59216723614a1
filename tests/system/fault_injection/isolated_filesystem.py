"""A world on small file systems of its own, whose commands can be stopped at any of their effects.

It runs as the first process of private namespaces, so every other process that it sees is its own descendant.
A command is a fork of it, with the product already imported: no kill is spent on the interpreter's start.
"""

import gc
import os
import signal
import sqlite3
import subprocess
import sys
import time
import traceback
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import automaton
from automaton.cli.main import main
from tests.support.project_fixture import World

WRITES = ("COMMIT", "INSERT", "UPDATE", "REPLACE", "DELETE")
EFFECTS = ("os.rename", "os.remove", "os.rmdir", "subprocess.Popen")


def preload():
    root = Path(automaton.__file__).parent
    for path in sorted(root.rglob("*.py")):
        if not any(part in str(path.relative_to(root)) for part in ("dashboard", "daemon", "windows", "__main__")):
            import_module(".".join(path.relative_to(root.parent).with_suffix("").parts).removesuffix(".__init__"))
    for name in ("filelock", "psutil", "markdown_it", "pathspec", "tomli_w", "wakepy"):
        import_module(name)
    gc.freeze()


def before_each_effect(act):
    """An effect is a file written, renamed or removed, a process started, or a commit to the journal."""

    def hook(event, args):
        if event in EFFECTS or (event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR) and type(args[0]) is not int):
            act(event, args[:2])

    def connect(*args, real=sqlite3.connect, **options):
        made = real(*args, **options)
        made.set_trace_callback(
            lambda query: query.startswith("COMMIT" if made.in_transaction else WRITES) and act("journal", query)
        )
        return made

    sqlite3.connect = connect
    sys.addaudithook(hook)


def descendants(but=0):
    """Those that a command started and that still run. The dead are reaped."""
    found = []
    for pid in (int(name) for name in os.listdir("/proc") if name.isdigit() and int(name) not in (1, but)):
        with suppress(OSError):
            if os.getsid(pid) != os.getsid(0):  # or it serves the stand-in for GitHub
                with suppress(ChildProcessError):
                    if os.waitpid(pid, os.WNOHANG)[0]:
                        continue
                found.append(pid)
    return found


def survivors(seconds=10):
    deadline = time.monotonic() + seconds
    while (found := descendants()) and time.monotonic() < deadline:
        time.sleep(0.003)
    return found


def cut_power(but=0):
    """A remote is on another machine, so what works in it lives."""
    while True:
        ended = False
        for pid in reversed(descendants(but)):
            with suppress(OSError):
                if "hub.git" not in os.readlink(f"/proc/{pid}/cwd"):
                    os.kill(pid, signal.SIGKILL)
                    ended = True
        if not ended:
            return
        time.sleep(0.001)


class Stage(World):
    def __init__(self, outer):
        assert os.getpid() == 1, "run this through tests/crashes/launch.py"
        os.setsid()
        self.outer, folder = outer, outer / "world"
        self.disks = {"home": folder / "user", "project": folder / "project"}
        for path, size in ((outer, "200m"), *((disk, "12m") for disk in self.disks.values())):
            path.mkdir(parents=True, exist_ok=True)
            subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "scratch", path], check=True)
        super().__init__(folder)
        self.env["TMPDIR"] = str(outer)
        # A pipe takes writes even on a read-only mount, so models can say that they began without the supervisor.
        self.pipe = outer / "witness/pipe"
        self.pipe.parent.mkdir()
        os.mkfifo(self.pipe)
        self._heard = os.open(self.pipe, os.O_RDWR | os.O_NONBLOCK)

    def heard(self):
        """The calls that began since this was last asked, as (role, work)."""
        with suppress(BlockingIOError):
            return [tuple(line.split()) for line in os.read(self._heard, 1 << 16).decode().splitlines()]
        return []

    def keep(self):
        subprocess.run(["cp", "-a", self.folder, self.outer / "kept"], check=True)

    def restore(self):
        script = 'find "$1" -mindepth 1 ! -path "$2" ! -path "$3" -delete; cp -a "$0/." "$1"'
        subprocess.run(["sh", "-ec", script, self.outer / "kept", self.folder, *self.disks.values()], check=True)
        self.git("update-index", "-q", "--refresh", check=False)
        self.heard()

    def fill(self, disk, spare_pages):
        room = os.statvfs(self.disks[disk])
        file = os.open(self.disks[disk] / "ballast", os.O_WRONLY | os.O_CREAT)
        with suppress(OSError):
            os.posix_fallocate(file, 0, (room.f_bavail - spare_pages) * room.f_frsize)
        os.close(file)

    def free(self):
        for disk in self.disks.values():
            (disk / "ballast").unlink(missing_ok=True)

    def fork(self, args, act=None):
        (self.outer / "said").unlink(missing_ok=True)
        said = os.open(self.outer / "said", os.O_WRONLY | os.O_CREAT)
        if pid := os.fork():
            os.close(said)
            return pid
        code = 0
        try:
            os.setsid()
            os.dup2(said, 1)
            os.dup2(said, 2)
            os.chdir(self.root)
            os.environ.clear()
            os.environ.update(self.env)
            time.tzset()
            sys.argv = ["automaton", *args]
            if act:
                before_each_effect(act)
            main()
        except SystemExit as leaving:
            code = leaving.code or 0
        except BaseException:
            traceback.print_exc()
            code = 70
        finally:
            sys.stdout.flush()
            os._exit(code)

    def finish(self, pid, args=()):
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        return subprocess.CompletedProcess(args, code, (self.outer / "said").read_text())

    def attempt(self, *args, act=None):
        return self.finish(self.fork(args, act), args)

    def cli(self, *args, code=0):
        done = self.attempt(*args)
        assert done.returncode == code, done
        return done
