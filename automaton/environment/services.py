"""Test servers, started in a job's own sandbox just before it. They end with that sandbox."""

import shlex
from pathlib import Path

from automaton.config.charter import Charter
from automaton.sandbox import program_mounts
from automaton.sandbox.base import Job

FAILED, NEVER_RETURNED = "[automaton: services exited with", "[automaton: services did not return"
LONGEST_SECONDS = 300
# The output goes to a file, since a server would hold the job's pipes open and write among an agent's events.
_START = f"""
log=$(mktemp) limit=$1 unset=$2 services=$3 needed=$4; shift 4
(unset $unset; exec timeout -k 1 "$limit" /bin/sh -ec "$services") </dev/null >"$log" 2>&1
code=$?
if [ $code != 0 ] && [ "$needed" ]; then
  tail -n 50 "$log"
  [ $code = 124 ] && echo "{NEVER_RETURNED} in $limit seconds]" || echo "{FAILED} $code]"
  exit 125
fi
exec "$@"
"""


def start_before(job: Job, charter: Charter, needed: bool) -> None:
    """A maker goes on without them, since its own edits may be what they need mended. They get none of its keys."""
    if charter.services:
        seconds = f"{min(LONGEST_SECONDS, charter.check_minutes * 30):g}"
        terms = [seconds, " ".join(job.env.keys() - {"HOME", "PATH"}) or "_", charter.services, "yes" * needed]
        job.argv = ["/bin/sh", "-c", _START, "services", *terms, *job.argv]


def usual(port: int) -> str | None:
    """A command that starts the server that is known by this port, if the user has it."""
    if port == 6379 and program_mounts.find("redis-server", Path("/")):
        return "redis-server --daemonize yes --dir /tmp && until redis-cli ping; do sleep 0.1; done"
    debians = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: path.parts[-3].zfill(4))
    if port == 5432 and (initdb := program_mounts.find("initdb", Path("/")) or next(reversed(debians), None)):
        make, control = (shlex.quote(str(initdb.with_name(name))) for name in ("initdb", "pg_ctl"))
        return f"{make} -N -A trust -U postgres /tmp/pg && {control} -D /tmp/pg -o '-F -k /tmp' -w start"
    return None
