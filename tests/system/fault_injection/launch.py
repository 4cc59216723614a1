"""Running one of this folder's programs with mounts, processes and a network of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.paths import REPOSITORY_ROOT

HERE = Path(__file__).parent
UNSHARE = ("unshare", "--map-root-user", "--mount", "--net", "--pid", "--kill-child", "--mount-proc")


def launch(program, folder, *args):
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "PYTHONPATH": str(REPOSITORY_ROOT)}
    argv = [*UNSHARE, sys.executable, HERE / program, folder.resolve(), *map(str, args)]
    done = subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=3000)
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout)
