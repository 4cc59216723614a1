"""An operator's way through automaton, which must go in any repository as it does in a plain one."""

import os
import subprocess
from pathlib import Path

from tests.support.project_fixture import loop

# It names the file for the goal, so that proposals do not conflict. The git in its checkout must work, and be clean.
MAKER = """set -e; test -z "$(git status --porcelain)"; git log -1 >/dev/null
name=$(echo "$prompt" | grep -o 'Write [a-z]*' | head -1 | cut -c7-); echo made >> "${name:-looped}.txt"
"""
DETECTOR = """#!/bin/sh\necho '{"skip": false, "result": {}}'\n"""
UNDER_WAY = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "BISECT_LOG", "rebase-merge/done", "rebase-apply/next")


def sh(world, script):
    """As the operator, in their folder."""
    done = subprocess.run(["sh", "-ec", script], cwd=world.root, env=world.env, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def own_state(world):
    """All that is the operator's: files, index, stash, HEAD, settings and whatever they are in the middle of."""
    paths = [arg for name in ("index", "HEAD", "config", "logs/refs/stash", *UNDER_WAY) for arg in ("--git-path", name)]
    held = [world.root / name for name in world.git("rev-parse", *paths).split("\n")]
    for folder, folders, names in os.walk(world.root):
        folders[:] = set(folders) - {".git", ".automaton"}
        held += [Path(folder, name) for name in names]
    return {path: path.read_bytes() for path in held if path.is_file()}


class Journey:
    def __init__(self, world, base="main", lands=True, env=None, cwd=None):
        """`lands` is whether the base may move. `env` and `cwd` are automaton's alone."""
        self.world, self.base, self.lands = world, f"refs/heads/{base}", lands
        self.options = {"env": world.env | (env or {}), "cwd": cwd or world.root}

    def say(self, *args, code=0):
        return self.world.json(*args, code=code, **self.options)

    def has(self, name):
        return bool(self.world.git("rev-parse", "-q", "--verify", f"{self.base}:{name}", check=False))

    def proposed(self, *command):
        runs = self.say(*command)["runs"]
        assert runs and all((run["outcome"], len(run["files"])) == ("proposed", 1) for run in runs), runs
        assert all(run["check"]["exit_code"] == 0 for run in runs)
        return runs

    def move_base(self):
        """By plumbing, so that the files can stay as they are."""
        sh_name = self.base.replace("'", "'\\''")
        commit = (
            f"git -c user.name=O -c user.email=o@example.com commit-tree -m moved -p '{sh_name}' '{sh_name}^{{tree}}'"
        )
        sh(self.world, f"git update-ref '{sh_name}' $({commit})")

    def changes(self, name, present, *command):
        """The command moves the base, and where that is checked out the files follow and nothing else differs."""
        world, status = self.world, ("status", "--porcelain", "--untracked-files=all")
        before = world.git(*status)
        self.say(*command)
        assert (self.has(name), world.git(*status)) == (present, before)
        if world.git("symbolic-ref", "-q", "HEAD", check=False) == self.base:
            assert (world.root / name).exists() == present

    def short(self):
        self.world.agents(MAKER)
        self.world.charter(check="grep -q first notes.txt")
        before = own_state(self.world)
        (run,) = self.proposed("run", "Write one")
        assert own_state(self.world) == before
        self.finish(run["work"], "one.txt", moved=True)

    def finish(self, work, name, moved):
        if not self.lands:
            before = own_state(self.world)
            assert "Finish it first" in self.say("accept", work, code=1)["error"]
            assert (own_state(self.world), self.has(name)) == (before, False)
            return
        if moved:
            self.move_base()
        self.changes(name, True, "accept", work)

    def whole(self):
        world = self.world
        world.agents(MAKER)
        world.charter(check="grep -q first notes.txt")
        before = own_state(world)
        assert self.say("init")["proof"]["status"] == "passed"
        world.loops(loop(uses="own"))
        world.control("loops/own/loop.json", '{"detect": "detect.sh"}')
        world.control("loops/own/detect.sh", DETECTOR)
        assert not [each for each in self.say("doctor")["checks"] if each["status"] == "failed"]
        self.say("order", "Write two")
        self.proposed("run", "Write one")
        assert [run["work"] for run in self.proposed("run-night")] == ["write-two", "L-01"]
        assert self.say("status")["loops"][0]["id"] == "L-01"
        assert "+made\n" in self.say("show", "write-one")["diff"]
        assert "write-one" in str(self.say("inbox"))
        self.say("reject", "L-01", "--why", "No.")
        assert own_state(world) == before
        self.finish("write-one", "one.txt", moved=False)
        if self.lands:
            self.finish("write-two", "two.txt", moved=True)
            self.changes("one.txt", False, "undo", "write-one")
            assert not world.branches()
        assert self.say("audit")["findings"] == []
        self.options["env"]["AUTOMATON_NOW"] = "2027-06-01T23:00"
        self.say("cleanup")
        assert not (world.home / "errors.log").exists()
