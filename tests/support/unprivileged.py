"""A project whose commands run as a user who is not root, also when the tests run as root."""

import os
import stat
import subprocess
import sys
from pathlib import Path

import automaton
from tests.support.project_fixture import World

USER_ID = 54321  # It needs no entry in /etc/passwd.


def build_unprivileged_prefix(writable_directory):
    """Return the arguments that run a command as USER_ID, with this Python and `writable_directory` in reach.

    Those may lie under a directory that only root can enter. In a private mount namespace, an empty directory that
    holds only them replaces it.
    """
    required_paths = [Path(sys.base_prefix), Path(sys.prefix), Path(automaton.__file__).parents[1], writable_directory]
    covers = {}
    binds = []
    for path in sorted({path.resolve() for path in required_paths}):
        closed_parents = [parent for parent in path.parents if not parent.stat().st_mode & stat.S_IXOTH]
        if closed_parents:
            covers[closed_parents[-1]] = ["--tmpfs", str(closed_parents[-1])]
            binds += ["--dir", str(path), "--bind", str(path), str(path)]
    mounts = ["--dev-bind", "/", "/", *(argument for cover in covers.values() for argument in cover), *binds]
    identity = [f"--reuid={USER_ID}", f"--regid={USER_ID}", "--clear-groups", "--inh-caps=-all"]
    return ["bwrap", "--die-with-parent", *mounts, "setpriv", *identity]


class UnprivilegedProject(World):
    def start(self, *args, **options):
        if os.getuid() != 0:
            return super().start(*args, **options)
        subprocess.run(["chown", "-hR", f"{USER_ID}:{USER_ID}", self.folder], check=True)
        argv = [*build_unprivileged_prefix(self.folder), sys.executable, "-P", "-m", "automaton", *args]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.started.append(subprocess.Popen(argv, cwd=self.root, env=self.env, text=True, **streams, **options))
        return self.started[-1]
