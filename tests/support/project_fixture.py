"""A scratch home and project, and the real command run against them with a cleared environment."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

NOW = "2027-03-01T23:00"
APPROVE = """echo '{"verdict": "APPROVE", "reason": "Sound.", "cost_usd": 0.05}'"""
EDIT = (
    """echo "line $(date +%N)" >> notes.txt; echo '{"status": "done", "summary": "Added a line.", "cost_usd": 0.1}'"""
)
# The system's folders, and wherever the tools that tests need are. No agent CLI of the machine's is among them.
TOOLS = ("git", "bwrap", "node", "npm")


def say(**answer):
    """A shell line that prints this answer."""
    return f"cat <<'ANSWER'\n{json.dumps(answer)}\nANSWER\n"


def loop(name="L-01", **changes):
    fields = {
        "status": "active",
        "ratified": "2027-03-01",
        "scope": "The notes.",
        "iteration": "Add a line.",
        "cadence": "nightly",
        "budget_per_iteration_usd": 1,
        "budget_loop_total_usd": 20,
        "stop": "review_by",
        "review_by": "2027-04-15",
        "definition_of_done_per_iteration": "There is a new line.",
        "out_of_scope": "Other files.",
        "if_blocked": "Ask.",
    } | changes
    return f"## {name} — Keep notes\n" + "".join(f"- {key}: {value}\n" for key, value in fields.items()) + "\n"


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def processes_with(marker):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            found += [int(path.parent.name)] if marker.encode() in path.read_bytes() else []
    return found


class World:
    def __init__(self, folder, name="project"):
        self.folder, self.user_home, self.root = folder, folder / "user", folder / name
        self.home, self.bin = self.user_home / ".automaton", folder / "bin"
        for path in (self.user_home, self.root, self.bin):
            path.mkdir(exist_ok=True)
        for tool in TOOLS:
            if (found := shutil.which(tool)) and not (self.bin / tool).exists() and not found.startswith("/usr/bin/"):
                (self.bin / tool).symlink_to(found)
        # No test's notification reaches a real desktop.
        self.write(
            {"notify-send": f'#!/bin/sh\nprintf "%s|" "$@" >> "{folder}/notified"; echo >> "{folder}/notified"\n'},
            self.bin,
        )
        # Nor does any test reach the machine's own schedulers.
        refusing = '#!/bin/sh\necho "not in a test" >&2; exit 99\n'
        self.write(dict.fromkeys(("crontab", "systemctl", "systemd-run", "loginctl"), refusing), self.bin)
        (self.user_home / ".gitconfig").write_text("[user]\nname = Operator\nemail = operator@example.com\n")
        self.env = {"HOME": str(self.user_home), "PATH": f"{self.bin}:/usr/bin:/bin", "TZ": "UTC", "AUTOMATON_NOW": NOW}
        self.env["DBUS_SESSION_BUS_ADDRESS"] = f"unix:path={folder}/bus"  # nor does a night keep it awake
        self.env |= {name: value for name, value in os.environ.items() if name.startswith("COVERAGE_")}
        self.started = []
        self.servers = []  # Closed when the test ends.
        self.git("init", "-q", "--initial-branch=main")
        self.commit("chore: start", {"notes.txt": "first\n"})
        self.agents()

    def git(self, *args, check=True):
        done = subprocess.run(["git", *args], cwd=self.root, env=self.env, capture_output=True, errors="replace")
        assert not (check and done.returncode), done.stderr
        return done.stdout.strip()

    def write(self, files, under=None):
        for name, text in files.items():
            path = (under or self.root) / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
            if path.read_bytes().startswith(b"#!"):
                path.chmod(0o755)

    def commit(self, message, files=None):
        self.write(files or {})
        self.git("add", "--force", "--", *(files or {}))
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def control(self, name, text):
        self.write({f".automaton/{name}": text, ".automaton/.gitignore": "*\n"})

    def charter(self, **settings):
        self.control("CHARTER.md", "".join(f"- {key}: {value}\n" for key, value in settings.items()) or "# Charter\n")

    def orders(self, *goals, **settings):
        lines = "".join(f"  - {key}: {value}\n" for key, value in settings.items())
        self.control("ORDERS.md", "## Tonight\n" + "".join(f"- [ ] {goal}\n{lines}" for goal in goals))

    def loops(self, *sections):
        self.control("LOOPS.md", "".join(sections))

    def agents(self, maker=EDIT, checker=APPROVE, **entry):
        """Two scripted models. Each is a shell script that finds its prompt in $prompt."""
        for name, body in (("maker", maker), ("checker", checker)):
            self.write({name: f"#!/bin/sh\nprompt=$(cat)\n{body}\n"}, self.folder / "agents")
        listed = [
            {"name": f"{name}-model", "provider": "command", "command": [str(self.folder / "agents" / name)], **entry}
            for name in ("maker", "checker")
        ]
        self.control("models.json", json.dumps({"default": "maker-model", "models": listed}))

    def at(self, moment):
        """A day of March 2027, at 23:00; or a whole time."""
        self.env["AUTOMATON_NOW"] = f"2027-03-{moment:02}T23:00" if isinstance(moment, int) else moment
        return self

    def on_platform(self, name):
        """Commands choose their sandbox, find logins and notify as they would there. All else is still this machine."""
        code = "from automaton import notifications\nfrom automaton.harness import credentials\n"
        code += "from automaton.sandbox import backends\n"
        code += "from automaton.schedule import backends as schedulers\n"
        code += f"schedulers.PLATFORM = notifications.PLATFORM = credentials.PLATFORM = backends.PLATFORM = {name!r}\n"
        self.write({"sitecustomize.py": code}, self.folder / "platform")
        self.env["PYTHONPATH"] = str(self.folder / "platform")

    def start(self, *args, **options):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        options = {"cwd": self.root, "env": self.env, "text": True, **streams, **options}
        self.started.append(subprocess.Popen([sys.executable, "-P", "-m", "automaton", *args], **options))
        return self.started[-1]

    def cli(self, *args, code=0, **options):
        child = self.start(*args, **options)
        out, err = child.communicate(timeout=600)
        log = self.home / "errors.log"
        assert child.returncode == code, f"{log.read_text()[-600:] if log.exists() else ''}\n{err}\n{out}"
        return subprocess.CompletedProcess(args, child.returncode, out, err)

    def json(self, *args, code=0, **options):
        return json.loads(self.cli(*args, "--json", code=code, **options).stdout)

    def night(self, *args, code=0):
        return self.json("run-night", *args, code=code)

    def one(self, code=0):
        """A night that has exactly one run."""
        night = self.night(code=code)
        assert len(night["runs"]) == 1, night
        return night["runs"][0]

    def order(self, maker=EDIT, checker=APPROVE, code=0, **settings):
        """A night with one order."""
        self.agents(maker, checker)
        self.orders("N-01 Add a line", **settings)
        return self.one(code)

    def summary(self, *args, code=0):
        """A night as {work: outcome or skip reason}."""
        night = self.night(*args, code=code)
        return {skip["work"]: skip["reason"] for skip in night["skipped"]} | {
            run["work"]: run["outcome"] for run in night["runs"]
        }

    @property
    def store(self):
        return self.home / "projects" / (self.root / ".git/automaton-id").read_text().strip()

    def prompt(self, run, role, attempt=1):
        return (self.store / "runs" / run["id"].removeprefix("run-") / f"{attempt}-{role}.prompt.md").read_text()

    def notified(self):
        path = self.folder / "notified"
        return path.read_text().splitlines() if path.exists() else []

    def branches(self):
        return self.git("for-each-ref", "--format=%(refname:short)", "refs/heads/automaton").split()

    def target(self, work="L-01"):
        found = self.json("status")
        return next(each for each in found["loops"] + found["orders"] if each["id"] == work)["targets"][
            "integration:main"
        ]

    def once_in_checkout(self, name):
        """Wait until a running agent has made this file."""
        return wait_for(lambda: next(self.home.glob(f"projects/*/checkout/{name}"), None))

    def stop_started(self):
        for child in self.started:
            if child.poll() is None:
                child.kill()
                child.communicate()
        for server in self.servers:
            server.__exit__()
