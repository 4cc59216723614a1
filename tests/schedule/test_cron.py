"""A real cron daemon and a throw-away user, in namespaces where the machine's own tables and users are hidden."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import automaton
from tests.support.project_fixture import World

UID = 54321
MINE = '# my own\nMAILTO=""\n0 0 31 2 * true\n'
SCRIPT = """
set -eu
cd "$SCRATCH"
cp /etc/passwd /etc/group .
printf 'sleeper:x:%s:%s::%s:/bin/sh\\n' $ID $ID "$USER_HOME" >> passwd
echo "sleeper:x:$ID:" >> group
echo 'sleeper:*:20000:0:99999:7:::' > shadow
: > crontab
for name in passwd group shadow crontab; do mount --bind $name /etc/$name; done
mount -t tmpfs -o mode=1730,gid=crontab none /var/spool/cron/crontabs
mount -t tmpfs -o mode=755 none /etc/cron.d
mount -t tmpfs -o mode=755 none /run
{expose}
chown -R sleeper: "$WORLD"
ip link set lo up
cron -f &
sleep 2  # it tells that a table has changed by its time, in whole seconds
as() {{ runuser -u sleeper -- env -i HOME="$USER_HOME" PATH="$WORLD_PATH" "$@"; }}
cd "$PROJECT"
printf %s "$MINE" | as crontab -
as "$PYTHON" -m automaton install night --poll 1 </dev/null
as "$PYTHON" -m automaton install --no-doctor </dev/null
for _ in $(seq 300); do as git rev-parse -q --verify automaton/N-01 && break; sleep 0.5; done
cat "$USER_HOME"/.automaton/logs/night.log || true
as git log -1 --format=tformat:PROPOSED automaton/N-01
as "$PYTHON" -m automaton status
as "$PYTHON" -m automaton uninstall
as crontab -l > "$SCRATCH/left"
"""


def exposing(paths):
    """Mounts that let the user through the private folders above these, such as root's home."""
    closed = {
        path: blocked[-1]
        for path in paths
        if (blocked := [each for each in path.parents if not each.stat().st_mode & 0o001])
    }
    steps = []
    for number, path in enumerate(closed):
        steps += [["mkdir", f"kept{number}"], ["mount", "--bind", path, f"kept{number}"]]
    steps += [["mount", "-t", "tmpfs", "-o", "mode=755", "none", each] for each in set(closed.values())]
    for number, path in enumerate(closed):
        steps += [["mkdir", "-p", path], ["mount", "--bind", f"kept{number}", path]]
    return "\n".join(shlex.join(map(str, step)) for step in steps)


@pytest.mark.heavy
def test_cron_fires_the_stub_and_a_proposal_appears():
    scratch = Path(tempfile.mkdtemp(prefix="automaton-cron-", dir="/var/tmp"))
    sudo = ["sudo"] if os.geteuid() else []
    try:
        scratch.chmod(0o755)
        (folder := scratch / """it's 100% \\\\ "odd" \\%""").mkdir()
        world = World(folder)
        (world.bin / "crontab").unlink()  # the real one
        world.charter(night_starts="00:00", night_ends="00:00", check="test -s notes.txt")
        world.orders("N-01 One")
        needed = {Path(sys.base_prefix), Path(sys.prefix), Path(automaton.__file__).parent.parent}
        variables = {"SCRATCH": scratch, "WORLD": folder, "USER_HOME": world.user_home, "PROJECT": world.root}
        variables |= {"ID": UID, "PYTHON": sys.executable, "MINE": MINE, "WORLD_PATH": world.env["PATH"]}
        variables["PATH"] = "/usr/sbin:/usr/bin:/sbin:/bin"
        apart = ["unshare", "--mount", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
        clean = ["env", "-i", *(f"{name}={value}" for name, value in variables.items())]
        script = SCRIPT.format(expose=exposing(needed))
        done = subprocess.run([*sudo, *clean, *apart, "sh", "-c", script], capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stdout + done.stderr
        assert "PROPOSED" in done.stdout and "- night: Enabled (cron); last run" in done.stdout
        assert (scratch / "left").read_text() == MINE
    finally:
        subprocess.run([*sudo, shutil.which("rm"), "-rf", "--one-file-system", scratch], check=True)
