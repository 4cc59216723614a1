"""Print what a detector finds in a repository's history, for someone to judge. It only reads the repository.

.venv/bin/python benchmarks/replay.py REPO RECIPE --commits 1000 --step 10
"""

import argparse
import json
from datetime import date
from itertools import pairwise
from pathlib import Path

from automaton import recipes
from automaton.config.loader import Control
from automaton.domain.recipe import Detection, Scene
from automaton.gates.paths import matches
from automaton.git import history
from automaton.git.command import Git, users_environment


def detect(git: Git, name: str, since: str, head: str, **more) -> Detection:
    recipe = recipes.find(name, Control())
    scene = Scene(
        git=git,
        head=head,
        start=head,
        since=since,
        commits=history.between(git, since, head),
        execute=None,
        today=date.today(),
        may_change=lambda path: not recipe.allowlist or matches(tuple(recipe.allowlist), path),
        **more,
    )
    return recipe.detect(scene)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repo", type=Path)
    parser.add_argument("recipe")
    parser.add_argument("--commits", type=int, default=10, help="how far back, along the first parents")
    parser.add_argument("--step", type=int, default=10, help="commits to a night")
    given = parser.parse_args()
    git = Git(given.repo, users_environment())
    line = git.line("rev-list", "--first-parent", f"--max-count={given.commits + 1}", "HEAD").split()[:: given.step]
    for head, since in pairwise(line):
        found = detect(git, given.recipe, since, head)
        print(json.dumps({"head": head, "skip": found.skip, "result": None if found.skip else found.result}))


if __name__ == "__main__":
    main()
