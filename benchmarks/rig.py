"""What the benchmarks share: both tools installed, a stub for the model, repositories, and timing a command."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
PEER = "runproof==0.2.1"
STUB = """#!/bin/sh
cat >/dev/null
case "$*" in
    *dontAsk*) answer='{"verdict":"APPROVE","reason":"ok"}' ;;
    *) read -r unique </proc/sys/kernel/random/uuid; echo "x = $unique" >> d0/f0.py
       answer='{"status":"done","summary":"ok"}' ;;
esac
echo '{"type":"result","subtype":"success","is_error":false,"result":"done","total_cost_usd":0.001,' \\
     '"structured_output":'"$answer}"
"""
COMMAND_STUB = """#!/bin/sh
cat >/dev/null
[ "$AUTOMATON_ROLE" = checker ] && echo '{"verdict":"APPROVE","reason":"ok","cost_usd":0.001}' && exit
read -r unique </proc/sys/kernel/random/uuid; echo "x = $unique" >> d0/f0.py
echo '{"status":"done","summary":"ok","cost_usd":0.001}'
"""
JOB = """name: bench
prompt: edit one file
adapter: claude
attempts: {count}
checks:
  - run: "true"
  - must_not_touch: ["d0/f1.py"]
"""
# A child's peak memory is never less than its parent's, so a small process starts it.
TIMER = """import os, sys, time
streams = [(0, os.devnull, 0), (1, sys.argv[1], os.O_WRONLY | os.O_CREAT | os.O_TRUNC), (2, os.devnull, os.O_WRONLY)]
actions, began = [(os.POSIX_SPAWN_OPEN, *each, 0o600) for each in streams], time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ, file_actions=actions), 0)
print(time.perf_counter() - began, usage.ru_maxrss, os.waitstatus_to_exitcode(status))
"""
Sample = tuple[float, float]  # seconds, MiB


class Row(NamedTuple):
    title: str
    small: list[Sample]
    large: list[Sample]  # at ten times the size
    peer: tuple[list[Sample], list[Sample]] | None = None


class Case:
    """A fresh copy of a repository, and a fresh home, for one tool."""

    def __init__(self, scratch: Path, template: Path) -> None:
        self.scratch, self.folder = scratch, Path(tempfile.mkdtemp(dir=scratch))
        self.repo = self.folder / "repo"
        subprocess.run(["cp", "-a", template, self.repo], check=True)
        (self.folder / "tmp").mkdir()
        (self.folder / ".gitconfig").write_text("[user]\nname = Bench\nemail = bench@example.com\n")
        self.env = {"PATH": f"{scratch}/bin:/usr/bin:/bin", "HOME": str(self.folder), "TMPDIR": f"{self.folder}/tmp"}
        self.env |= {"ANTHROPIC_API_KEY": "made-up-key", "AUTOMATON_NOW": "2027-03-01T23:00"}
        subprocess.run(["git", "update-index", "-q", "--refresh"], cwd=self.repo, env=self.env, check=True)
        os.sync()

    def time(self, tool: str, *args: str, codes: tuple[int, ...] = (0,)) -> Sample:
        argv = [self.scratch / tool / "bin" / tool, *args]
        timer = [sys.executable, "-SI", "-c", TIMER, self.folder / "out"]
        seconds, kib, code = subprocess.check_output([*timer, *argv], cwd=self.repo, env=self.env).split()
        assert int(code) in codes, (args, (self.folder / "out").read_text())
        return float(seconds), int(kib) / 1024

    def peer(self, count: int) -> Sample:
        (self.folder / "job.yaml").write_text(JOB.format(count=count))
        return self.time("runproof", "run", str(self.folder / "job.yaml"))

    def night(self, count: int, day: int = 1, provider: str = "claude") -> Sample:
        control = self.repo / ".automaton"
        control.mkdir(exist_ok=True)
        charter = f"- check: true\n- denylist: d0/f1.py\n- night_orders_per_night: {count}\n- max_attempts: 1\n"
        reach = {"claude": {"location": "http://127.0.0.2:9"}, "command": {"command": ["agent"]}}[provider]
        models = [{"name": name, "provider": provider, **reach} for name in ("one", "two")]
        (control / "CHARTER.md").write_text(charter)
        (control / "models.json").write_text(json.dumps({"models": models}))
        orders = "".join(f"- [ ] N-{day}{number:03} Edit one file\n" for number in range(count))
        (control / "ORDERS.md").write_text(f"## Tonight\n{orders}")
        self.env["AUTOMATON_NOW"] = f"2027-03-{day:02}T23:00"
        sample = self.time("automaton", "run-night", "--if-due", "--json")
        runs = json.loads((self.folder / "out").read_text())["runs"]
        found = [(run["outcome"], run["verdict"], run["check"]["exit_code"], run["flags"]) for run in runs]
        assert found == [("proposed", "APPROVE", 0, [])] * count, found
        return sample


def install(scratch: Path) -> None:
    """Each tool in an environment of its own, as its users would have it."""
    uv = Path(sys.executable).with_name("uv")
    for tool, package in (("automaton", str(ROOT)), ("runproof", PEER)):
        subprocess.run([uv, "venv", "-q", "--python", sys.executable, scratch / tool], check=True)
        options = ["--compile-bytecode", "--reinstall-package", "automaton-night", "--python", scratch / tool]
        subprocess.run([uv, "pip", "install", "-q", *options, package], check=True)
    (scratch / "bin").mkdir()
    for name, script in (("claude", STUB), ("agent", COMMAND_STUB)):
        (scratch / "bin" / name).write_text(script)
        (scratch / "bin" / name).chmod(0o755)


def repository(scratch: Path, files: int) -> Path:
    root = scratch / f"files-{files}"
    if not root.exists():
        for number in range(files):
            path = root / f"d{number // 100}" / f"f{number % 100}.py"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("".join(f"v{line} = {number}\n" for line in range(10)))
        identity = ["-c", "user.name=Bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"]
        for command in (["init", "-qb", "main"], ["add", "."], ["commit", "-qm", "Start"], ["gc", "-q"]):
            subprocess.run(["git", *identity, *command], cwd=root, env={"PATH": os.defpath}, check=True)
    return root
