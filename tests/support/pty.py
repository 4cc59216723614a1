"""A command on a real pseudo-terminal."""

import fcntl
import os
import pty
import re
import select
import struct
import termios

COLOUR = re.compile(r"\x1b\[\d+m|\x1b\[K")  # and the wiping of the progress line


class Terminal:
    def __init__(self, world, *args, verb="inbox"):
        self.fd, inner = pty.openpty()
        fcntl.ioctl(inner, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        self.child = world.start(verb, *args, stdin=inner, stdout=inner, stderr=inner, env=world.env | {"PAGER": "cat"})
        self.inner, self.before, self.all = inner, termios.tcgetattr(inner), ""

    def until(self, words="quit "):
        """What is printed up to those words."""
        data = b""
        while words not in COLOUR.sub("", data.decode(errors="replace")):
            assert select.select([self.fd], [], [], 30)[0], data
            data += os.read(self.fd, 1 << 16)
        self.all += data.decode()
        return COLOUR.sub("", data.decode()).replace("\r\n", "\n")

    def press(self, keys, then="quit "):
        os.write(self.fd, keys.encode())
        return self.until(then)

    def ends(self):
        """With the terminal as it was."""
        return self.child.wait(30) == 0 and termios.tcgetattr(self.inner) == self.before
