"""Failures of the project's own check, run in the sandbox."""

import time
from collections.abc import Callable
from typing import Any

from automaton.domain.recipe import Detection, Failed, Scene
from automaton.domain.run import Evidence
from automaton.recipes.common import capped
from automaton.text import one_line, tail

LOOKING_BACK = 64  # commits, so that the search takes seven checks at most
SEARCH_SECONDS = 20 * 60
GREEN, TRIED = "green", "tried"  # in the ledger: commits


def detect(scene: Scene) -> Detection:
    check, commit = scene.check, scene.start
    if not check or commit == scene.ledger.get(GREEN if scene.again else TRIED):
        return Detection(skip=True, note=f"the check on {commit[:12]} has been looked into" if check else "")
    if (first := check(commit)).passed:
        return Detection(skip=True, note=f"the check passes on {commit[:12]}", settled={GREEN: commit, TRIED: ""})
    tried, names = {TRIED: commit}, ", ".join(first.failing[:10]) or one_line(first.output[-300:])
    if first.timed_out:
        return Detection(False, watch=f"The check on {commit[:12]} did not finish within check_minutes.", tried=tried)
    if (second := check(commit)).passed:
        return Detection(
            False, watch=f"The check on {commit[:12]} is flaky: it failed, then passed. {names}", tried=tried
        )
    steady = [name for name in second.failing if name in first.failing]
    if first.failing and second.failing and not steady:
        return Detection(
            False, watch=f"The check on {commit[:12]} is flaky: other tests fail each time. {names}", tried=tried
        )
    origin = _origin(scene, check, steady)
    if second.exit_code in (126, 127) and "first_bad_commit" not in origin:
        raise Failed(f"The check cannot be run in the sandbox; see `automaton doctor`. {tail(second.output, 500)}")
    failure = {"source": "check", "command": second.command, "exit_code": second.exit_code, "failed_twice": True}
    failure |= capped("failing", steady, 30) | origin
    return Detection(False, {"failures": [failure]}, f"The failure on {scene.branch}: {failure}", tried=tried)


def _origin(scene: Scene, check: Callable[[str], Evidence], failing: list[str]) -> dict[str, Any]:
    """A binary search along the branch's own line, so a merge stands for all that it brought."""

    def is_bad(commit: str) -> bool:  # in this way, and not in some older one
        found = check(commit)
        return not found.passed and not (failing and found.failing and set(failing).isdisjoint(found.failing))

    commits = scene.git.line("rev-list", "--first-parent", f"--max-count={LOOKING_BACK + 1}", scene.start).split()
    green, deadline = scene.ledger.get(GREEN), time.monotonic() + SEARCH_SECONDS
    bad, good = 0, commits.index(green) if green in commits[1:] else len(commits) - 1
    if commits[good] != green and (not good or is_bad(commits[good])):
        return {"origin": f"unknown: it also fails on {commits[good][:12]}, {good} commits back"}
    while good - bad > 1:
        if time.monotonic() > deadline:
            return {"origin": f"in {commits[good][:12]}..{commits[bad][:12]}; the search ran out of time"}
        middle = (bad + good) // 2
        bad, good = (middle, good) if is_bad(commits[middle]) else (bad, middle)
    subject = scene.git.line("rev-list", "--no-walk", "--format=%s", commits[bad]).partition("\n")[2]
    paths = sorted(scene.git.differing(commits[good], commits[bad]))
    return {"first_bad_commit": {"sha": commits[bad], "subject": one_line(subject), **capped("files", paths, 30)}}
