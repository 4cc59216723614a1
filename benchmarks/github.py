"""An idle poll with the four loops on issues and pull requests, through the real gh and the tests' stand-in."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from rig import ROOT, Row

RECIPES = ("github-issue-triage", "github-issue-autofix", "github-pr-revise", "stale-pr")
POLLS = 11


def measure(issues: int) -> list[tuple[float, float]]:
    from tests.support.fake_github import serving
    from tests.support.project_fixture import World, loop

    with tempfile.TemporaryDirectory() as name, serving(world := World(Path(name))) as hub:
        for _ in range(issues):
            hub.open_issue(labels=["bug"])
        world.loops(*(loop(f"L-0{number}", uses=each) for number, each in enumerate(RECIPES)))
        hub.time += 3600
        world.night("--if-due"), hub.asked()
        samples = []
        for _ in range(POLLS):
            began = time.perf_counter()
            assert world.night("--if-due")["runs"] == []
            samples.append((time.perf_counter() - began, 0.0))
        assert len(hub.asked()) == POLLS, "one request for each poll"
    return samples


def rows(scratch: Path, repeats: int) -> Iterator[Row]:
    """gh runs where there is no network but loopback."""
    apart = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--setenv", "PYTHONPATH", "."]
    sizes = json.loads(subprocess.check_output([*apart, sys.executable, __file__], cwd=ROOT))
    yield Row("An idle poll with four GitHub loops; 500 issues", *sizes)


if __name__ == "__main__":
    print(json.dumps([measure(issues) for issues in (500, 5000)]))
