"""A real night in a temporary home, on a temporary clone."""

import os
import tempfile
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path

from automaton import clock, files, recipes
from automaton.config import charter, home_directory, loops
from automaton.config.loader import Control
from automaton.errors import BadInput
from automaton.git import diff
from automaton.git.command import Git, GitError, users_environment
from automaton.git.history import FIRST_RANGE
from automaton.git.user_repository import UserRepo
from automaton.planning.input_loader import tonight
from automaton.project import Project
from automaton.reports import night as night_report
from automaton.supervisor.night import Night, Result

_SAMPLE = ("chore: start", "feat: accept 1h30m as a duration", "fix(cli): exit with 2 on bad usage", "docs: fix a typo")
_LOOP = """
## {name}
- status: active
- ratified: {today}
- uses: {name}
- scope: {description}
- iteration: One pass.
- cadence: nightly
- budget_per_iteration_usd: 0
- budget_loop_total_usd: 0
- stop: review_by
- review_by: {later}
- definition_of_done_per_iteration: The pass is complete.
- out_of_scope: Everything else.
- if_blocked: Report it.
"""


def trial(source: str | None) -> tuple[Result, night_report.Report, str]:
    """The night's result, its report, and the diff of what it proposed."""
    scratch = Path(tempfile.mkdtemp(prefix="automaton-try-")).resolve()
    with ExitStack() as stack:
        stack.callback(files.remove, scratch)
        project = Project(_clone(source, scratch), scratch / "home")
        stack.callback(project.journal.db.connection.close)  # Windows does not remove an open file
        _write_control(project)
        night = Night(project, tonight(project.control()), lambda *_: None)
        result = night.run()
        found = night_report.build(project, result.night, night.gatherer.facts(), result.runs, result.skipped, [])
        for need in found.needs_you:  # there will be nothing left to type them at
            need.command = ""
        for view in found.runs:
            view.commands, view.flags = {}, [flag for flag in view.flags if flag != "no-check"]
        changes = [
            each for run in result.runs if run.branch for each in diff.changes(project.repo.git, run.start, run.branch)
        ]
        return result, found, diff.readable(changes)


def _clone(source: str | None, scratch: Path) -> Path:
    git = Git(scratch, users_environment())
    try:
        if not source or Path(source).is_dir():
            source = str(UserRepo(Path(source or ".").absolute()).root)
    except BadInput:
        if not source:
            return _sample(git, scratch / "sample")
        source = os.path.abspath(source)  # perhaps a bare repository
    clone = scratch / "clone" / (Path(source).name.removesuffix(".git") or "project")
    try:
        # Without a checkout, none of the repository's own control files, filters or links come into play.
        git("clone", "-q", "--no-checkout", "--no-local", f"--depth={20 * FIRST_RANGE}", "--", source, str(clone))
    except GitError as error:
        raise BadInput(f"{source} cannot be cloned ({error}). Give a git repository's folder or URL.") from None
    inside = Git(clone, git.env)
    if not inside.resolve("HEAD"):
        raise BadInput(f"{source} has no commits yet. Commit something, or try another repository.")
    if not inside.succeeds("symbolic-ref", "-q", "HEAD"):
        inside("update-ref", "refs/heads/main", "HEAD")
    return clone


def _sample(git: Git, root: Path) -> Path:
    git("init", "-q", "--initial-branch=main", str(root))
    own = Git(root, git.env).using(**UserRepo(root).identity())
    for subject in _SAMPLE:
        own("commit", "-q", "--allow-empty", "--no-gpg-sign", "-m", subject)
    return root


def _write_control(project: Project) -> None:
    free = [recipe for name in recipes.built_in() if (recipe := recipes.find(name, Control())).make]
    today = clock.now().date()
    dates = {"today": today, "later": today + timedelta(days=30)}
    text = "".join(_LOOP.format(name=recipe.name, description=recipe.description, **dates) for recipe in free)
    files.write(project.home / home_directory.CONFIG, f"[{home_directory.NOTIFY}]\ndesktop = false\n".encode())
    project.folder.write(loops.FILE, text.encode())
    # The clone has none of the project's dependencies, so its tests are not run.
    project.folder.write(charter.FILE, f"- check: none\n- night_orders_per_night: {len(free)}\n".encode())
