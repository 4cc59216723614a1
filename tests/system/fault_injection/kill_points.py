"""Choosing the moment, and striking."""

import ctypes
import mmap
import os
import re
import select
import signal
import struct
import time

from tests.system.fault_injection.isolated_filesystem import cut_power

CHANGES = 0x2 | 0x80 | 0x100 | 0x200  # inotify: written, renamed, made, removed
LIBC = ctypes.CDLL(None)


class Watch:
    """Changes in the operator's repository, as the kernel reports them. It is how a kill lands inside git."""

    def __init__(self, root):
        self.fd = LIBC.inotify_init1(os.O_CLOEXEC | os.O_NONBLOCK)
        assert self.fd >= 0
        for folder, inner, _ in os.walk(root):
            inner[:] = [name for name in inner if name not in (".automaton", "objects")]
            LIBC.inotify_add_watch(self.fd, os.fsencode(folder), CHANGES)

    def count(self):
        data = os.read(self.fd, 1 << 20) if select.select([self.fd], [], [], 0)[0] else b""
        count = at = 0
        while at < len(data):
            at, count = at + 16 + struct.unpack_from("I", data, at + 12)[0], count + 1
        return count


class Course:
    """How a command goes when it is left alone."""

    def __init__(self, world, args):
        log, watch, began = mmap.mmap(-1, 1 << 20), Watch(world.root), time.monotonic()
        self.done = world.attempt(*args, act=lambda event, what: log.write(f"{event} {what!r}\n".encode()))
        self.seconds, self.changes = time.monotonic() - began, watch.count()
        self.lines = log[:].rstrip(b"\0").decode().splitlines()
        self.effects = [line.partition(" ")[0] for line in self.lines]
        os.close(watch.fd)

    def effect(self, random):
        """Each kind is as likely as another, so the few commits to the journal are not lost among the files."""
        kind = random.choice(sorted(set(self.effects)))
        numbers = [number for number, each in enumerate(self.effects, 1) if each == kind]
        return random.choice(numbers) + random.randrange(2)  # just before it, or just after

    def after(self, pattern):
        """The number of the effect that follows the last one of this kind."""
        return max(number for number, line in enumerate(self.lines, 1) if re.search(pattern, line)) + 1

    def moment(self, random):
        way = random.choice(["effect", "effect", "jitter", "time", *["git"] * 2 * (self.changes > 3)])
        found = {"everything": way == "git" or random.random() < 0.5}
        if way == "time":
            return found | {"effect": 1, "delay": round(random.uniform(0, self.seconds), 4)}
        if way == "git":
            return found | {"change": random.randint(1, self.changes)}
        return found | {"effect": self.effect(random), "delay": round(random.uniform(0, 0.006), 4) * (way == "jitter")}


def at_effect(number, action):
    passed = [0]

    def act(*_):
        passed[0] += 1
        if passed[0] == number:
            action()

    return act


def kill(world, args, everything, effect=0, delay=0, change=0):
    """Returns whether the command was still at work."""
    (told, tell), watch = os.pipe(), Watch(world.root) if change else None

    def reached():
        os.write(tell, b"!")
        if not delay:
            time.sleep(60)

    pid = world.fork(args, at_effect(effect, reached))
    ended = os.pidfd_open(pid)
    while ended not in select.select([ended, watch.fd if watch else told], [], [])[0]:
        if not watch or (change := change - watch.count()) <= 0:
            if delay:
                select.select([ended], [], [], delay)
            break
    os.kill(pid, signal.SIGKILL)
    if everything:
        cut_power(but=pid)
    landed = world.finish(pid).returncode == -signal.SIGKILL
    for fd in (told, tell, ended, *([watch.fd] if watch else [])):
        os.close(fd)
    return landed
