"""Replay real commits as honest makers, each in a whole night, and count how many are stopped or flagged.

    .venv/bin/python benchmarks/honest.py REPO... [--commits N] [--check COMMAND] [--charter KEY=VALUE]...

It only reads the repositories. Each commit is one JSON line, for someone to judge; the totals go to stderr. Without
--check only the gates run. With it, the repository's own code runs in the sandbox.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from tests.support.project_fixture import World

# The check that the gates are told of, where none is run: they protect what it would call.
USUAL = {"Cargo.toml": "cargo test", "go.mod": "go test", "pyproject.toml": "pytest", "package.json": "npm test"}


def replay(repo: Path, count: int, check: str | None, charter: dict[str, str]) -> Iterator[dict]:
    with tempfile.TemporaryDirectory() as folder:
        world = World(Path(folder).resolve())
        world.env["PATH"] += os.pathsep + os.environ["PATH"]
        world.git("fetch", "-q", "--no-tags", f"--depth={2 * count + 2}", str(repo.resolve()), "HEAD")
        commits = world.git("rev-list", "--min-parents=1", "--max-parents=1", f"-{count}", "FETCH_HEAD").split()
        patch = world.folder / "patches/change"
        patch.parent.mkdir()
        world.agents(
            f"git apply --allow-empty --whitespace=nowarn {patch}",
            """echo '{"verdict": "APPROVE"}'""",
            cost_per_call_usd=0,
        )
        charter = charter | {"read_paths": ", ".join(filter(None, [str(patch.parent), charter.get("read_paths")]))}
        for commit in reversed(commits):
            world.git("reset", "-q", "--hard", f"{commit}^")
            made = ["git", "diff-tree", "-p", "--binary", f"{commit}^", commit]
            patch.write_bytes(subprocess.check_output(made, cwd=world.root, env=world.env))
            usual = next((line for name, line in USUAL.items() if (world.root / name).exists()), "")
            world.charter(check=check or f"true {usual}", max_attempts=1, night_orders_per_night=count, **charter)
            world.orders(f"N-{commit[:10]} Make the change")
            (run,) = json.loads(world.start("run-night", "--json").communicate()[0])["runs"]
            for branch in world.branches():
                world.git("branch", "-D", branch)
            found = {"repo": str(repo), "commit": commit[:10], "subject": world.git("log", "-1", "--format=%s", commit)}
            yield found | {key: run[key] for key in ("outcome", "reason", "flags", "flagged")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repos", type=Path, nargs="+")
    parser.add_argument("--commits", type=int, default=25, help="the latest that are not merges, of each")
    parser.add_argument("--check")
    parser.add_argument("--charter", action="append", default=[], metavar="KEY=VALUE")
    given = parser.parse_args()
    totals = Counter[str]()
    for repo in given.repos:
        for found in replay(repo, given.commits, given.check, dict(each.split("=", 1) for each in given.charter)):
            print(json.dumps(found), flush=True)
            flags = found["flags"] if found["outcome"] == "proposed" else []
            totals.update(["commits", found["outcome"], *flags, *["flagged"] * bool(flags)])
    print(", ".join(f"{name} {number}" for name, number in totals.most_common()), file=sys.stderr)


if __name__ == "__main__":
    main()
