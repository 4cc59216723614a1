# Written by `automaton install`, which also rewrites it. Keys do not belong here, but in the home's `env` file.
# It is Python, for pythonw.exe, because a batch file would open a console at every poll.
import os
import subprocess
import sys

os.environ.update($variables)
os.chdir(os.path.abspath(os.sep))


def run(arguments, out, err):
    hidden = getattr(subprocess, "CREATE_NO_WINDOW", 0)
    argv = [$python, "-P", "-m", "automaton", *arguments]
    return subprocess.call(argv, stdin=subprocess.DEVNULL, stdout=out, stderr=err, creationflags=hidden)


if sys.argv[1:] == ["doctor"]:
    with open($diagnosis + ".part", "wb") as out, open($diagnosis + ".err", "wb") as err:
        run(["doctor", "--all", "--json"], out, err)
    os.replace($diagnosis + ".part", $diagnosis)
    sys.exit()
log = $log
os.makedirs(os.path.dirname(log), exist_ok=True)
if os.path.exists(log) and os.path.getsize(log) > $log_limit:
    os.replace(log, log + ".1")
with open(log, "ab") as out:
    sys.exit(run($poll, out, out))
